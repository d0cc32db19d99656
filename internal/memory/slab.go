package memory

import (
	"strings"
	"unsafe"
)

// Allocating costs more than all else that a short text meets on its way to the user, so neighbours share a slab.
// It stays in memory while any of them is kept. These bound what keeping one can pin.
const (
	SlabTexts = 64
	SlabBytes = 16 << 10
)

// Uncleared returns n new bytes, at least one, whose content is arbitrary. They count against no budget.
// It saves a pass over memory that its caller is about to fill.
func Uncleared(n int) []byte {
	var b strings.Builder // the standard library's one way to allocate without clearing
	b.Grow(n)
	b.WriteByte(0)
	return unsafe.Slice(unsafe.StringData(b.String()), n)
}
