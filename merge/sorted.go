package merge

import (
	"cmp"
	"fmt"
	"iter"
)

// Sorted merges sequences that are each sorted by compare. Equal items come in the order of their sequences.
//
// It holds one item of each, and takes a sequence's next only when the loop is done with its last.
// If a sequence fails or is out of order, the last pair holds the error.
func Sorted[T any](compare func(a, b T) int, sequences ...iter.Seq2[T, error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		heads := make([]pulled[T], len(sequences))
		for i, sequence := range sequences {
			next, stop := iter.Pull2(sequence)
			defer stop()
			heads[i].next = next
			if err := heads[i].advance(); err != nil {
				yield(none, err)
				return
			}
		}
		if len(heads) == 0 {
			return
		}
		tree := loserTree{before: func(i, j int) bool {
			if !heads[i].ok || !heads[j].ok {
				return heads[i].ok
			}
			return cmp.Or(compare(heads[i].item, heads[j].item), i-j) < 0
		}}
		tree.start(len(heads), func(int) uint64 { return 0 })
		for {
			head := &heads[tree.winner.sequence]
			item := head.item
			if !head.ok || !yield(item, nil) {
				return
			}
			err := head.advance()
			if err == nil && head.ok && compare(head.item, item) < 0 {
				err = fmt.Errorf("merge: sequence %d is not sorted", tree.winner.sequence)
			}
			if err != nil {
				yield(none, err)
				return
			}
			tree.replay(0)
		}
	}
}

// pulled is a sequence and its current item, if it has one.
type pulled[T any] struct {
	next func() (T, error, bool)
	item T
	ok   bool
}

func (p *pulled[T]) advance() (err error) {
	p.item, err, p.ok = p.next()
	return err
}
