package packed

import "github.com/sortshuffle/sortshuffle/internal/memory"

// A list is a growing array to sort. As much again is promised, for the radix sort's second array.
type list[T Pointer | Entry] struct {
	items []T
	mem   *memory.Consumer
	array memory.Array[T]
	hint  int // the length that was needed last time
}

const (
	minList = 512
	maxList = 1 << 26 // so that counts fit 32 bits, and sizes a 32-bit int
)

func (l *list[T]) full() bool { return len(l.items) == cap(l.items) }

// grow makes the list longer, or reports that the task has no room for that.
func (l *list[T]) grow() bool {
	have, size := cap(l.items), memory.SizeOf[T](1)
	// Each item needs its share of the pages too, so growing by all that fits would be in vain.
	each := 3 * size
	if have > 0 {
		each = l.mem.Held() / int64(have)
	}
	wanted := min(max(2*have, l.hint, minList), maxList)
	fitting := min(int64(have)+max(l.mem.Room(), 0)/each, maxList)
	bytes := memory.Size(int(min(int64(wanted), fitting) * size))
	if !l.mem.Fits(2 * (int64(bytes) - memory.SizeOf[T](have))) {
		bytes = memory.SizeBelow(int(fitting * size))
	}
	n := bytes / int(size)
	if n <= have {
		return false
	}
	l.mem.Records.Promise(-memory.SizeOf[T](have)) // the old array stands in for it while both exist
	grown := memory.Make[T](&l.mem.Records, n)
	l.items = append(grown.Items[:0], l.items...)
	l.array.Free()
	l.array = grown
	l.mem.Records.Promise(memory.SizeOf[T](n))
	return true
}

// withScratch lends the promised array, as long as the list.
func (l *list[T]) withScratch(use func(scratch []T) error) error {
	size := memory.SizeOf[T](cap(l.items))
	l.mem.Records.Promise(-size)
	defer l.mem.Records.Promise(size)
	scratch := memory.Make[T](&l.mem.Records, cap(l.items))
	defer scratch.Free()
	return use(scratch.Items[:len(l.items)])
}

func (l *list[T]) reset() {
	if cap(l.items) == 0 {
		return
	}
	l.hint = cap(l.items)
	if len(l.items) < l.hint-l.hint/8 {
		l.hint = len(l.items) + len(l.items)/16
	}
	l.mem.Records.Promise(-memory.SizeOf[T](cap(l.items)))
	l.array.Free()
	l.items = nil
}
