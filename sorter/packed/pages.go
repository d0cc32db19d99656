// Package packed sorts records in memory without moving them: they stay in pages of bytes,
// and a radix sort orders 64-bit pointers to them. It is a part of the engine under packages shuffle and sorter.
package packed

import (
	"encoding/binary"

	"github.com/sortshuffle/sortshuffle/internal/memory"
)

// A Pointer packs a partition into its high 26 bits, then a page's number into 18 and an offset in it into 20.
type Pointer uint64

const (
	offsetBits  = 20
	pageBits    = 18
	addressBits = pageBits + offsetBits

	lengthSize = 4
	cacheLine  = 64
)

// Partition returns the pointer's high bits.
func (p Pointer) Partition() int { return int(p >> addressBits) }

func (p Pointer) page() int   { return int(p >> offsetBits & (1<<pageBits - 1)) }
func (p Pointer) offset() int { return int(p & (1<<offsetBits - 1)) }

// PageSize returns how much memory a task should take at a time for records.
func PageSize(mem *memory.Consumer) int { return mem.RecordPortion(24, 16<<10, 1<<offsetBits) }

// Pages hold items of bytes, each after its length. An item longer than a page gets one of its own.
type Pages struct {
	mem   *memory.Consumer
	pages []memory.Buffer
	free  []byte  // the rest of the last page
	next  Pointer // to free
	items int64
	bytes int64 // of all items
}

// NewPages returns empty pages, which count as the task's records.
func NewPages(mem *memory.Consumer) Pages { return Pages{mem: mem} }

// Fits reports whether an item of n bytes fits the last page.
func (p *Pages) Fits(n int) bool { return lengthSize+n <= len(p.free) }

// Grow starts a page that an item of n bytes fits, or reports that the task has no room for one.
func (p *Pages) Grow(n int) bool {
	size := p.sizeFor(n)
	if len(p.pages) == 1<<pageBits || !p.mem.Fits(int64(memory.Size(size))) {
		return false
	}
	p.start(size)
	return true
}

// Force is Grow for a caller that spills afterwards if it must.
func (p *Pages) Force(n int) { p.start(p.sizeFor(n)) }

func (p *Pages) sizeFor(n int) int {
	usual, item := PageSize(p.mem), lengthSize+n
	if item > usual/4 { // so that little of a page is left over
		return item * max(usual/item, 1)
	}
	return usual
}

func (p *Pages) start(size int) {
	page := p.mem.Records.Alloc(size)
	p.next, p.free = Pointer(len(p.pages))<<offsetBits, page.Bytes[:size]
	p.pages = append(p.pages, page)
}

// Add makes an item of n bytes, which must fit, and returns it for the caller to fill.
func (p *Pages) Add(n int) (Pointer, []byte) {
	at, item := p.next, p.free[:lengthSize+n]
	binary.LittleEndian.PutUint32(item, uint32(n))
	p.use(len(item), 1)
	return at, item[lengthSize:]
}

// use moves past some items that were written at the start of free.
func (p *Pages) use(bytes, items int) {
	p.next, p.free = p.next+Pointer(bytes), p.free[bytes:]
	p.items += int64(items)
	p.bytes += int64(bytes)
}

// Item returns the bytes that a pointer points to.
func (p *Pages) Item(at Pointer) []byte {
	item := p.from(at)
	end := lengthSize + int(binary.LittleEndian.Uint32(item))
	return item[lengthSize:end:end]
}

func (p *Pages) from(at Pointer) []byte { return p.pages[at.page()].Bytes[at.offset():] }

// mean returns the size of each item, if all were alike.
func (p *Pages) mean() int { return int(p.bytes / max(p.items, 1)) }

// Reset frees the pages.
func (p *Pages) Reset() {
	for i := range p.pages {
		p.pages[i].Free()
	}
	p.pages, p.free, p.items, p.bytes = p.pages[:0], nil, 0, 0
}
