package block

import (
	"fmt"
	"runtime"
	"sync"

	"github.com/sortshuffle/sortshuffle/codec"
)

// Compressors lends a compression's state for one block at a time, to as many goroutines
// as there are cores. So that state does not grow with the number of tasks.
type Compressors struct {
	compression codec.Compression
	stateless   decompressor // the compression itself, if reading it needs no state
	turns       chan struct{}
	idle        sync.Pool
}

type decompressor interface{ Decompress(dst, src []byte) error }

// NewCompressors tries the compression at once, so that a bad one is refused before any work is done.
func NewCompressors(compression codec.Compression) (*Compressors, error) {
	c := &Compressors{compression: compression, turns: make(chan struct{}, runtime.GOMAXPROCS(0))}
	if compression == codec.LZ4 || compression == codec.Snappy {
		c.stateless, _ = compression.(decompressor)
	}
	return c, c.with(func(codec.Compressor) error { return nil })
}

// Compress is codec.Compressor's, and safe for concurrent use.
func (c *Compressors) Compress(dst, src []byte) ([]byte, error) {
	err := c.with(func(compressor codec.Compressor) (err error) {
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
	return c.with(func(compressor codec.Compressor) error { return compressor.Decompress(dst, src) })
}

func (c *Compressors) with(use func(codec.Compressor) error) (err error) {
	c.turns <- struct{}{}
	defer func() { <-c.turns }()
	compressor, ok := c.idle.Get().(codec.Compressor)
	if !ok {
		compressor, err = c.compression.NewCompressor()
	}
	if err == nil {
		err = use(compressor)
	}
	if err != nil {
		return fmt.Errorf("compression %s: %w", c.compression.Name(), err)
	}
	c.idle.Put(compressor)
	return nil
}
