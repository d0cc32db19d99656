package block

import (
	"context"
	"fmt"

	"github.com/sortshuffle/sortshuffle/internal/memory"
)

const (
	maxCuts = 256
	// cutRoom and a sixth of a block's size hold its header and tag, and a compressor's worst case.
	cutRoom = 96
)

// A stage holds blocks on their way to be sealed.
type stage struct {
	ctx     context.Context
	task    *memory.Task
	encoder Encoder

	raw, sealed memory.Buffer
	size        int // of raw that is in use
	filled      int // bytes of raw in cuts
	cuts        memory.Array[cut]
	count       int // of cuts
	crew        crew
}

// A cut is a closed block.
type cut struct {
	partition  int
	ordinal    uint64
	start, end int // in raw, and once it is sealed in sealed
}

func newStage(ctx context.Context, task *memory.Task, encoder Encoder) *stage {
	s := &stage{ctx: ctx, task: task, encoder: encoder}
	s.crew.work = s.seal
	return s
}

// place returns where the i-th cut is sealed, if it starts there in raw.
func place(i, start int) int { return start + start/6 + i*cutRoom }

func (s *stage) fits(n int) bool { return s.count < maxCuts && s.filled+n <= s.size }

// window returns room for a block of n bytes, which must fit.
func (s *stage) window(n int) []byte { return s.raw.Bytes[s.filled : s.filled : s.filled+n] }

// cut closes the block of n bytes in the window.
func (s *stage) cut(partition int, ordinal uint64, n int) {
	s.cuts.Items[s.count] = cut{partition, ordinal, s.filled, s.filled + n}
	s.count++
	s.filled += n
}

// resize gives an empty stage room for that many bytes.
func (s *stage) resize(size int) {
	if work := &s.task.Work; size != s.size {
		s.free()
		s.size, s.raw, s.sealed, s.cuts = size, work.Alloc(size), work.Alloc(place(maxCuts, size)), memory.Make[cut](work, maxCuts)
	}
}

// start has the crew seal the cuts.
func (s *stage) start(helpers int) { s.crew.start(s.task, helpers, s.count, s.filled) }

func (s *stage) seal(i int) error {
	if err := s.ctx.Err(); err != nil {
		return err
	}
	c := &s.cuts.Items[i]
	start, end := place(i, c.start), place(i+1, c.end)
	sealed, err := s.encoder.Seal(s.sealed.Bytes[start:start:end], s.raw.Bytes[c.start:c.end], c.partition, c.ordinal)
	if err != nil {
		return err
	}
	if len(sealed) > end-start {
		return fmt.Errorf("a block of %d bytes grew to %d", c.end-c.start, len(sealed))
	}
	c.start, c.end = start, start+copy(s.sealed.Bytes[start:], sealed) // nothing moves, unless a compressor wanted more room
	return nil
}

// empty emits the blocks of a finished stage.
func (s *stage) empty(emit func(partition int, sealed []byte) error) (err error) {
	for i := 0; i < s.count && err == nil; i++ {
		c := s.cuts.Items[i]
		err = emit(c.partition, s.sealed.Bytes[c.start:c.end])
	}
	s.count, s.filled = 0, 0
	return err
}

func (s *stage) free() {
	s.crew.stop()
	s.raw.Free()
	s.sealed.Free()
	s.cuts.Free()
	s.size, s.count, s.filled = 0, 0, 0
}
