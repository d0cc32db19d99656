package block

import (
	"context"

	"github.com/sortshuffle/sortshuffle/internal/fork"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

const (
	maxCuts = 256
	// minShared is the least work, in bytes, that repays waking another core.
	minShared = 256 << 10
)

// A Series numbers the blocks of one attempt, across all its files.
type Series struct {
	Attempt Attempt
	encoder Encoder
	last    uint64
}

// An ordinal is a block's number in its series, above two bits that say where a record may straddle.
const (
	fromPrevious = 1 << iota
	intoNext
	ordinalStep
)

func nextOrdinal(last uint64, runsOn bool) uint64 {
	next := last&^(ordinalStep-1) + ordinalStep
	if last&intoNext != 0 {
		next |= fromPrevious
	}
	if runsOn {
		next |= intoNext
	}
	return next
}

// mayFollow reports whether two blocks can be neighbours in a segment. Last is zero at its start.
func mayFollow(last, ordinal uint64) bool {
	if last&intoNext != 0 {
		return ordinal&^intoNext == nextOrdinal(last, false)
	}
	return ordinal/ordinalStep > last/ordinalStep && ordinal&fromPrevious == 0
}

// NewSeries starts a new attempt.
func NewSeries(f Format) (*Series, error) {
	attempt := NewAttempt()
	encoder, err := f.Framing.NewEncoder(attempt)
	return &Series{Attempt: attempt, encoder: encoder}, err
}

// A Sealer cuts partitions' bytes into blocks and seals them. It stages a few blocks at a time:
// as many as the cache holds or, where cores are idle, enough to share among them.
type Sealer struct {
	// Alone keeps the sealer on its caller's goroutine.
	Alone bool

	block     []byte // the open one: a window on staged, whose capacity is the block size
	partition int

	ctx       context.Context
	task      *memory.Task
	series    *Series
	emit      func(partition int, sealed []byte) error
	blockSize int
	staged    memory.Buffer
	filled    int // bytes of staged in closed blocks
	cuts      memory.Array[cut]
	count     int // of cuts
	outputs   []output
	header    [record.MaxHeader]byte
}

// A cut is a closed block.
type cut struct {
	partition  int
	ordinal    uint64
	start, end int // in staged, and once sealed in an output
}

// An output holds what one core has sealed.
type output struct {
	buffer memory.Buffer
	sealed []byte
}

// NewSealer returns a sealer that lends each block to emit, in order.
func NewSealer(ctx context.Context, task *memory.Task, series *Series, emit func(partition int, sealed []byte) error) *Sealer {
	return &Sealer{
		ctx: ctx, task: task, series: series, emit: emit,
		partition: -1,
		blockSize: task.Portion(64, 8<<10, MaxSize),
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
	if s.count == maxCuts || s.filled+s.blockSize > len(s.staged.Bytes) {
		if err := s.Flush(); err != nil {
			return err
		}
		s.resize()
	}
	s.partition, s.block = partition, s.staged.Bytes[s.filled:s.filled:s.filled+s.blockSize]
	return nil
}

func (s *Sealer) cores() int {
	if s.Alone {
		return 1
	}
	return s.task.Cores()
}

// resize fits the empty stage to the cores that are idle now.
func (s *Sealer) resize() {
	size := 2 * s.blockSize
	if s.cores() > 1 {
		size = s.task.Portion(32, size, 1<<20)
	}
	if size != len(s.staged.Bytes) {
		s.Close()
		s.staged, s.cuts = s.task.Work.Alloc(size), memory.Make[cut](&s.task.Work, maxCuts)
	}
}

func (s *Sealer) cut(runsOn bool) {
	if n := len(s.block); n > 0 {
		s.series.last = nextOrdinal(s.series.last, runsOn)
		s.cuts.Items[s.count] = cut{s.partition, s.series.last, s.filled, s.filled + n}
		s.count++
		s.filled += n
	}
	s.block, s.partition = nil, -1
}

// Flush seals and emits all that was written, which must end with a whole record.
func (s *Sealer) Flush() error {
	s.cut(false)
	if err := s.ctx.Err(); err != nil || s.count == 0 {
		return err
	}
	cores := min(s.cores(), max(s.filled/minShared, 1))
	for len(s.outputs) < cores {
		s.outputs = append(s.outputs, output{})
	}
	for i := range cores {
		// Room for blocks that do not shrink, their headers, and a compressor's worst case.
		s.outputs[i].sealed = s.task.Work.Ensure(&s.outputs[i].buffer, len(s.staged.Bytes)/cores+s.blockSize+32*maxCuts)[:0]
	}
	var err error
	if cores == 1 { // without the closure, which would be garbage
		err = s.seal(0, 1)
	} else {
		err = fork.Join(cores, func(i int) error { return s.seal(i, cores) })
	}
	for i := 0; i < s.count && err == nil; i++ {
		c := s.cuts.Items[i]
		err = s.emit(c.partition, s.outputs[i%cores].sealed[c.start:c.end])
	}
	s.count, s.filled = 0, 0
	return err
}

// seal seals one core's part of the cuts.
func (s *Sealer) seal(core, cores int) (err error) {
	sealed := s.outputs[core].sealed
	for i := core; i < s.count; i += cores {
		c, start := &s.cuts.Items[i], len(sealed)
		sealed, err = s.series.encoder.Seal(sealed, s.staged.Bytes[c.start:c.end], c.partition, c.ordinal)
		if err != nil {
			return err
		}
		c.start, c.end = start, len(sealed)
	}
	s.outputs[core].sealed = sealed
	return nil
}

// Close frees the buffers, and drops what is not flushed.
func (s *Sealer) Close() {
	s.block, s.partition, s.count, s.filled = nil, -1, 0, 0
	s.staged.Free()
	s.cuts.Free()
	for i := range s.outputs {
		s.outputs[i].buffer.Free()
	}
}
