package block

import (
	"fmt"
	"sync/atomic"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/memory"
)

// Compressors lends a compression's state for one block at a time, so that it does not grow with the number of tasks.
// The state of the built-in compressions counts against the budget, and all its shuffles share it.
type Compressors struct {
	compression      codec.Compression
	stateless        decompressor // the compression itself, if reading it needs no state
	writers, readers *memory.Lender[codec.Compressor]
	last             atomic.Int32 // for the lenders
}

type decompressor interface{ Decompress(dst, src []byte) error }

// sized is a built-in compression that tells about how many bytes a compressor takes, if it only writes and if it only reads.
type sized interface {
	StateSizes() (writing, reading int64)
}

// NewCompressors tries the compression at once, so that a bad one is refused before any work is done.
func NewCompressors(budget *memory.Budget, compression codec.Compression) (*Compressors, error) {
	own := memory.NewLender[codec.Compressor](budget)
	c := &Compressors{compression: compression, writers: own, readers: own}
	builtin, ok := compression.(sized)
	if !ok {
		return c, c.with(own, func(codec.Compressor) error { return nil })
	}
	if _, err := compression.NewCompressor(); err != nil {
		return nil, c.named(err)
	}
	writing, reading := builtin.StateSizes()
	c.writers = memory.SharedLender[codec.Compressor](budget, fmt.Sprint("writing ", compression.Name(), writing), writing)
	if reading == 0 {
		c.stateless, _ = compression.(decompressor)
	} else {
		c.readers = memory.SharedLender[codec.Compressor](budget, "reading "+compression.Name(), reading)
	}
	return c, nil
}

// forTask returns the same compressors for one task, which then tends to get the same state each time.
func (c *Compressors) forTask() *Compressors {
	if c == nil {
		return nil
	}
	return &Compressors{compression: c.compression, stateless: c.stateless, writers: c.writers, readers: c.readers}
}

// Reserve sets the memory for compressing aside, before a task fills the budget with records.
func (c *Compressors) Reserve() { c.writers.Reserve() }

// Compress is codec.Compressor's, and safe for concurrent use.
func (c *Compressors) Compress(dst, src []byte) ([]byte, error) {
	err := c.with(c.writers, func(compressor codec.Compressor) (err error) {
		dst, err = compressor.Compress(dst, src)
		return err
	})
	return dst, err
}

// Decompress is codec.Compressor's, and safe for concurrent use.
func (c *Compressors) Decompress(dst, src []byte) error {
	if c.stateless != nil {
		return c.stateless.Decompress(dst, src)
	}
	return c.with(c.readers, func(compressor codec.Compressor) error { return compressor.Decompress(dst, src) })
}

func (c *Compressors) with(lender *memory.Lender[codec.Compressor], use func(codec.Compressor) error) error {
	return c.named(lender.Borrow(&c.last, c.compression.NewCompressor, use))
}

func (c *Compressors) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("compression %s: %w", c.compression.Name(), err)
}

// Builtin reports whether a compression runs none of the user's code.
func Builtin(compression codec.Compression) bool {
	_, ok := compression.(sized)
	return ok || compression == codec.None
}
