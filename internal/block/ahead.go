package block

import "github.com/sortshuffle/sortshuffle/internal/memory"

const (
	// minAhead is the least of a segment, in stored bytes, that is worth decompressing ahead.
	minAhead     = 512 << 10
	minLot       = 4 * MaxSize
	maxLotBlocks = 256
)

// A readAhead has idle cores decompress one lot of a segment's blocks while the reader goes through another.
// Reading and verifying stay on the reader's goroutine. It has no lots until a segment is worth them.
type readAhead struct{ ready, pending *lot }

// A lot is some verified blocks, and the room for their records.
type lot struct {
	stored, raw memory.Buffer
	blocks      []lotBlock
	taken       int // of blocks
	size        int // of their records
	crew        crew
}

type lotBlock struct {
	verified
	raw []byte
}

// helpers returns how many idle cores may decompress the segment.
func (d *nativeDecoder) helpers() int {
	if !d.in.Segment.Ahead || d.compressors == nil {
		return 0
	}
	return d.in.task.Cores() - 1
}

// goesAhead reports whether the next block is to come from a lot, and makes the lots if need be.
func (d *nativeDecoder) goesAhead() bool {
	if d.ahead.holds() {
		return true
	}
	if d.in.Left() < minAhead || d.helpers() == 0 {
		return false
	}
	if size := sharedSize(d.in.task); d.ahead.ready == nil && size >= minLot && d.in.task.Fits(4*int64(size)) {
		d.ahead = readAhead{d.newLot(size), d.newLot(size)}
	}
	return d.ahead.ready != nil
}

func (d *nativeDecoder) newLot(size int) *lot {
	work := &d.in.task.Work
	l := &lot{stored: work.Alloc(size), raw: work.Alloc(size)}
	l.crew.work = func(i int) error {
		if b := &l.blocks[i]; len(b.body) < b.size {
			return d.decompress(b.raw, b.verified)
		}
		return nil
	}
	return l
}

// nextAhead is Next for a segment that has blocks left, in lots or not yet read.
func (d *nativeDecoder) nextAhead() ([]byte, error) {
	a := &d.ahead
	for a.ready.taken == len(a.ready.blocks) {
		if err := d.load(a.ready); err != nil {
			return nil, err
		}
		if err := a.pending.crew.finish(); err != nil {
			return nil, err
		}
		a.ready, a.pending = a.pending, a.ready
		a.pending.crew.start(d.in.task, d.helpers(), len(a.pending.blocks), a.pending.size)
	}
	a.ready.taken++
	return a.ready.blocks[a.ready.taken-1].raw, nil
}

// load fills a lot that is used up with the segment's next blocks.
func (d *nativeDecoder) load(l *lot) error {
	l.blocks, l.taken, l.size = l.blocks[:0], 0, 0
	for stored := l.stored.Bytes[:0]; d.in.Left() > 0 && l.size+MaxSize <= len(l.raw.Bytes) && len(l.blocks) < maxLotBlocks; {
		b, err := d.next()
		if err != nil {
			return err
		}
		raw := l.raw.Bytes[l.size : l.size+b.size]
		if l.size += b.size; len(b.body) == b.size {
			copy(raw, b.body)
		} else {
			stored = append(stored, b.body...)
			b.body = stored[len(stored)-len(b.body):]
		}
		l.blocks = append(l.blocks, lotBlock{b, raw})
	}
	return nil
}

// holds reports whether any block is yet to be taken.
func (a *readAhead) holds() bool {
	return a.ready != nil && (a.ready.taken < len(a.ready.blocks) || len(a.pending.blocks) > 0)
}

// close drops the lots, once no helper uses them.
func (a *readAhead) close() {
	if a.ready == nil {
		return
	}
	for _, l := range [...]*lot{a.ready, a.pending} {
		l.crew.stop()
		l.stored.Free()
		l.raw.Free()
	}
	*a = readAhead{}
}
