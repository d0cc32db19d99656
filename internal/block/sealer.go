package block

import (
	"context"

	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// A Sealer cuts partitions' bytes into blocks and seals them, a stage of a few at a time.
// While cores are idle they seal one stage as the caller fills the next.
type Sealer struct {
	// Alone keeps the sealer on its caller's goroutine.
	Alone bool

	block     []byte // the open one: a window on the filling stage, whose capacity is the block size
	partition int

	task             *memory.Task
	series           *Series
	emit             func(partition int, sealed []byte) error
	blockSize        int
	filling, sealing *stage
	header           [record.MaxHeader]byte
}

// NewSealer returns a sealer that lends each block to emit, in order and on the caller's goroutine.
func NewSealer(ctx context.Context, task *memory.Task, series *Series, emit func(partition int, sealed []byte) error) *Sealer {
	return &Sealer{
		task: task, series: series, emit: emit,
		partition: -1,
		blockSize: task.Portion(64, 8<<10, MaxSize),
		filling:   newStage(ctx, task, series.encoder),
		sealing:   newStage(ctx, task, series.encoder),
	}
}

// BlockSize returns the most bytes that this sealer puts in a block.
func (s *Sealer) BlockSize() int { return s.blockSize }

// Write appends p to a partition's bytes.
func (s *Sealer) Write(partition int, p []byte) error {
	if partition != s.partition || len(p) > cap(s.block)-len(s.block) {
		return s.writeAcross(partition, p)
	}
	s.block = append(s.block, p...)
	return nil
}

// WriteRecord frames a record and appends it to a partition's bytes. It returns the record's size.
func (s *Sealer) WriteRecord(partition int, layout record.Layout, key, value []byte) (int, error) {
	if start := len(s.block); partition == s.partition && record.MaxHeader+len(key)+len(value) <= cap(s.block)-start {
		s.block = append(append(layout.AppendHeader(s.block, len(key), len(value)), key...), value...)
		return len(s.block) - start, nil
	}
	header := layout.AppendHeader(s.header[:0], len(key), len(value))
	for _, part := range [...][]byte{header, key, value} {
		if err := s.writeAcross(partition, part); err != nil {
			return 0, err
		}
	}
	return len(header) + len(key) + len(value), nil
}

func (s *Sealer) writeAcross(partition int, p []byte) error {
	for len(p) > 0 {
		if partition != s.partition || len(s.block) == cap(s.block) {
			if err := s.open(partition); err != nil {
				return err
			}
		}
		n := min(len(p), cap(s.block)-len(s.block))
		s.block, p = append(s.block, p[:n]...), p[n:]
	}
	return nil
}

func (s *Sealer) open(partition int) error {
	s.cut(partition == s.partition)
	if !s.filling.fits(s.blockSize) {
		if err := s.turn(); err != nil {
			return err
		}
	}
	s.partition, s.block = partition, s.filling.window(s.blockSize)
	return nil
}

func (s *Sealer) cut(runsOn bool) {
	if n := len(s.block); n > 0 {
		s.series.last = nextOrdinal(s.series.last, runsOn)
		s.filling.cut(s.partition, s.series.last, n)
	}
	s.block, s.partition = nil, -1
}

// helpers returns how many idle cores the sealer may use.
func (s *Sealer) helpers() int {
	if s.Alone {
		return 0
	}
	return s.task.Cores() - 1
}

// turn passes the full stage on, and leaves an empty one.
func (s *Sealer) turn() error {
	size := 2 * s.blockSize // which the cache holds
	if s.helpers() > 0 {
		size = max(size, sharedSize(s.task))
		if err := s.rotate(); err != nil {
			return err
		}
	} else {
		if err := s.Flush(); err != nil {
			return err
		}
		s.sealing.free()
	}
	s.filling.resize(size)
	return nil
}

// rotate has the stages change places. It sets helpers to work on the one that was filled, and emits the other.
func (s *Sealer) rotate() error {
	if err := s.sealing.crew.finish(); err != nil {
		return err
	}
	s.filling, s.sealing = s.sealing, s.filling
	s.sealing.start(s.helpers())
	return s.filling.empty(s.emit)
}

// Flush seals and emits all that was written, which must end with a whole record.
func (s *Sealer) Flush() error {
	s.cut(false)
	if err := s.rotate(); err != nil {
		return err
	}
	return s.rotate()
}

// Close frees the buffers, and drops what is not flushed.
func (s *Sealer) Close() {
	s.block, s.partition = nil, -1
	s.filling.free()
	s.sealing.free()
}
