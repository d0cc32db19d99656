package block

import "github.com/sortshuffle/sortshuffle/internal/memory"

const (
	// minAhead is the least of a segment, in stored bytes, that is worth decompressing ahead.
	minAhead        = 512 << 10
	minWindow       = 4 * MaxSize
	maxWindowBlocks = 256
)

// A readAhead has idle cores decompress one window of a segment's blocks while the reader goes through another.
// Reading and verifying stay on the reader's goroutine. It has no windows until a segment is worth them.
type readAhead struct{ ready, pending *window }

// A window is some verified blocks, and the room for their records.
type window struct {
	stored, raw memory.Buffer
	blocks      []windowBlock
	taken       int // of blocks
	size        int // of their records
	workers     workerPool
}

type windowBlock struct {
	verified
	decoded Block
}

// helpers returns how many idle cores may decompress the segment.
func (d *nativeDecoder) helpers() int {
	if !d.in.Segment.Ahead || d.compressors == nil {
		return 0
	}
	return d.in.mem.Cores() - 1
}

// goesAhead reports whether the next block is to come from a window, and makes the windows if need be.
func (d *nativeDecoder) goesAhead() bool {
	if d.ahead.holds() {
		return true
	}
	if d.in.Left() < minAhead || d.helpers() == 0 {
		return false
	}
	if size := groupSize(d.in.mem); d.ahead.ready == nil && size >= minWindow && d.in.mem.Fits(4*int64(size)) {
		d.ahead = readAhead{d.newWindow(size), d.newWindow(size)}
	}
	return d.ahead.ready != nil
}

func (d *nativeDecoder) newWindow(size int) *window {
	work := &d.in.mem.Work
	w := &window{stored: work.Alloc(size), raw: work.Alloc(size)}
	w.workers.work = func(i int) error { return d.decompress(w.blocks[i].decoded.Bytes, &w.blocks[i].verified) }
	return w
}

// nextAhead is Next for a segment that has blocks left, in windows or not yet read.
func (d *nativeDecoder) nextAhead() (Block, error) {
	a := &d.ahead
	for a.ready.taken == len(a.ready.blocks) {
		if err := d.load(a.ready); err != nil {
			return Block{}, err
		}
		if err := a.pending.workers.finish(); err != nil {
			return Block{}, err
		}
		a.ready, a.pending = a.pending, a.ready
		a.pending.workers.start(d.in.mem, d.helpers(), len(a.pending.blocks), a.pending.size)
	}
	a.ready.taken++
	return a.ready.blocks[a.ready.taken-1].decoded, nil
}

// load fills a window that is used up with the segment's next blocks.
func (d *nativeDecoder) load(w *window) error {
	w.blocks, w.taken, w.size = w.blocks[:0], 0, 0
	for stored := w.stored.Bytes[:0]; d.in.Left() > 0 && w.size+MaxSize <= len(w.raw.Bytes) && len(w.blocks) < maxWindowBlocks; {
		b, err := d.next()
		if err != nil {
			return err
		}
		decoded := b.layOut(w.raw.Bytes[w.size:][:b.room()])
		w.size += b.room()
		if b.compressed() {
			stored = append(stored, b.body...)
			b.body = stored[len(stored)-len(b.body):]
		}
		w.blocks = append(w.blocks, windowBlock{b, decoded})
	}
	return nil
}

// holds reports whether any block is yet to be taken.
func (a *readAhead) holds() bool {
	return a.ready != nil && (a.ready.taken < len(a.ready.blocks) || len(a.pending.blocks) > 0)
}

// close drops the windows, once no helper uses them.
func (a *readAhead) close() {
	if a.ready == nil {
		return
	}
	for _, w := range [...]*window{a.ready, a.pending} {
		w.workers.stop()
		w.stored.Free()
		w.raw.Free()
	}
	*a = readAhead{}
}
