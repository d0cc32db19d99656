package spill

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// Config sets up a List. The zero Config works.
type Config struct {
	// Dirs take the spills, in private subdirectories. The default is $TMPDIR, or else /var/tmp if it can be written, or else /tmp.
	// Nothing is made in them while the items fit in memory.
	Dirs []string
	// MemoryLimit is in bytes, and at least 1 MiB.
	// The default is 256 MiB, or a quarter of GOMEMLIMIT or of the cgroup's memory limit if that is less.
	MemoryLimit int64
	// Compression is for the spills. The default is codec.None.
	Compression codec.Compression
}

// A List holds items in the order added: in memory while they fit, and then on disk. It can be read any number of times.
// It is for one goroutine, and its first error sticks.
type List[T any] struct {
	task       *Standalone
	serializer codec.Serializer[T]
	buffer     listBuffer
	loops      int // that are under way
}

// NewList returns an empty list, which works until ctx ends and must be closed.
func NewList[T any](ctx context.Context, serializer codec.Serializer[T], c Config) (*List[T], error) {
	if err := serializer.Err(); err != nil {
		return nil, fmt.Errorf("spill: %w", err)
	}
	t, err := OpenStandalone(ctx, "spill", c, nil)
	if err != nil {
		return nil, err
	}
	l := &List[T]{task: t, serializer: serializer.Stream(), buffer: listBuffer{Set: NewSet(&t.Task, t.Format)}}
	t.StartInput(&l.buffer, record.BatchSize)
	return l, nil
}

// Add copies an item in, whose encoding may take 512 MiB. It is refused during a loop over All.
func (l *List[T]) Add(item T) error {
	if l.loops > 0 {
		return errors.New("spill: Add during a loop over the list")
	}
	return l.task.Add(nil, func(dst []byte) ([]byte, error) { return l.serializer.Append(dst, item) })
}

// All yields the items added so far, which are the caller's to keep. If reading fails, the last pair holds the error.
func (l *List[T]) All() iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		l.loops++
		defer func() { l.loops-- }()
		if err := l.each(yield); err != nil && !errors.Is(err, errLoopLeft) {
			var none T
			yield(none, l.task.Fail(err))
		}
	}
}

var errLoopLeft = errors.New("the loop was left")

func (l *List[T]) each(yield func(T, error) bool) error {
	if err := l.task.EndInput(nil); err != nil {
		return err
	}
	var held listBuffer
	if err := l.task.Locked(func() error { held = l.buffer; return nil }); err != nil {
		return err
	}
	stream := l.serializer.Stream()
	return held.eachBatch(func(batch *record.Batch) error {
		for i := range batch.Spans {
			item, err := stream.Decode(batch.Value(&batch.Spans[i]))
			if err != nil {
				return fmt.Errorf("decoding an item: %w", err)
			}
			if err := l.task.Poll(); err != nil { // only now, since a list that has ended may have freed the item's page
				return err
			}
			if !yield(item, nil) {
				return errLoopLeft
			}
		}
		return nil
	})
}

// Close removes the list's files and frees its memory. Closing again does nothing.
func (l *List[T]) Close() error { return l.task.Close() }

// A listBuffer is a List's task.Buffer. Its records in memory follow those in its runs.
type listBuffer struct {
	*Set
	pages  []memory.Buffer
	framed [][]byte // what each page holds
}

func (b *listBuffer) Add(batch *record.Batch, from, to int) (int, error) {
	record.Pair.Frame(batch)
	for i := from; i < to; i++ {
		framed, last := batch.Framed(&batch.Spans[i]), len(b.framed)-1
		if last < 0 || len(framed) > cap(b.framed[last])-len(b.framed[last]) {
			size := max(len(framed), block.MaxSize)
			if !b.Memory.Fits(int64(memory.Size(size))) {
				return i - from, nil
			}
			page := b.Memory.Records.Alloc(size)
			b.pages, b.framed = append(b.pages, page), append(b.framed, page.Bytes[:0])
			last++
		}
		b.framed[last] = append(b.framed[last], framed...)
	}
	return to - from, nil
}

func (b *listBuffer) Spill(bool) (int64, error) {
	return b.Set.Spill(AnyDir, func(w *block.Writer) error {
		for _, framed := range b.framed {
			if err := w.Write(0, framed); err != nil {
				return err
			}
		}
		return nil
	})
}

// Compact has nothing to do, since runs are read one at a time.
func (*listBuffer) Compact() error { return nil }

func (b *listBuffer) Reset() {
	for i := range b.pages {
		b.pages[i].Free()
	}
	b.pages, b.framed = nil, nil
}

func (b *listBuffer) eachBatch(f func(*record.Batch) error) error {
	for _, run := range b.Runs {
		reader, err := run.Open()
		if err != nil {
			return err
		}
		err = record.EachBatch(reader.Records(), f)
		reader.Close()
		if err != nil {
			return err
		}
	}
	var batch record.Batch
	for _, framed := range b.framed {
		if err := record.Pair.EachBatch(&batch, framed, 0, f); err != nil {
			return err
		}
	}
	return nil
}
