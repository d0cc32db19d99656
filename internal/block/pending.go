package block

import (
	"fmt"

	"github.com/sortshuffle/sortshuffle/internal/memory"
)

const (
	// A group has a place for a block for each so many of its bytes, up to maxPending.
	bytesPerPending = 512
	maxPending      = 256
	// blockOverhead and a sixth of a block's size hold its header and tag, and a compressor's worst case.
	blockOverhead = 96
)

// A group holds a writer's pending blocks: those that have ended, and are yet to be encoded or emitted.
type group struct {
	writer       *Writer
	raw, encoded memory.Buffer
	size         int // of raw that is in use
	filled       int // bytes of raw in pending blocks
	blocks       memory.Array[pendingBlock]
	count        int // of blocks
	workers      workerPool
}

type pendingBlock struct {
	Place
	start, end int // in raw, and once it is encoded in encoded
	rawSize    int
}

func newGroup(w *Writer) *group {
	g := &group{writer: w}
	g.workers.work = g.encode
	return g
}

// encodedOffset returns where the i-th block is encoded, if it starts at that offset in raw.
func encodedOffset(i, start int) int { return start + start/6 + i*blockOverhead }

func (g *group) fits(n int) bool { return g.count < len(g.blocks.Items) && g.filled+n <= g.size }

// room returns the space for the next block, of n bytes that must fit.
func (g *group) room(n int) []byte { return g.raw.Bytes[g.filled : g.filled : g.filled+n] }

// add takes the first n bytes of the room as a block.
func (g *group) add(place Place, n, rawSize int) {
	g.blocks.Items[g.count] = pendingBlock{place, g.filled, g.filled + n, rawSize}
	g.count++
	g.filled += n
}

// resize gives an empty group room for that many bytes.
func (g *group) resize(size int) {
	if size == g.size {
		return
	}
	g.free()
	work := &g.writer.mem.Work
	g.size = size
	pending := min(size/bytesPerPending, maxPending)
	g.raw, g.encoded = work.Alloc(size), work.Alloc(encodedOffset(pending, size))
	g.blocks = memory.Make[pendingBlock](work, pending)
}

// encode may be called from any goroutine.
func (g *group) encode(i int) error {
	if err := g.writer.ctx.Err(); err != nil {
		return err
	}
	b := &g.blocks.Items[i]
	start, end := encodedOffset(i, b.start), encodedOffset(i+1, b.end)
	encoded, err := g.writer.series.encoder.Encode(g.encoded.Bytes[start:start:end], g.raw.Bytes[b.start:b.end], b.Place)
	if err != nil {
		return err
	}
	if len(encoded) > end-start {
		return fmt.Errorf("a block of %d bytes grew to %d", b.end-b.start, len(encoded))
	}
	copy(g.encoded.Bytes[start:], encoded) // nothing moves, unless a compressor wanted more room
	b.start, b.end = start, start+len(encoded)
	return nil
}

// emit empties a group whose blocks are encoded.
func (g *group) emit() error {
	blocks := g.blocks.Items[:g.count]
	g.count, g.filled = 0, 0
	for _, b := range blocks {
		if err := g.writer.Emit(b.Partition, g.encoded.Bytes[b.start:b.end], b.rawSize); err != nil {
			return err
		}
	}
	return nil
}

func (g *group) free() {
	g.workers.stop()
	g.raw.Free()
	g.encoded.Free()
	g.blocks.Free()
	g.size, g.count, g.filled = 0, 0, 0
}
