package deep

import (
	"math/bits"
	"reflect"
	"time"
	"unsafe"
)

// Weigher returns a function that estimates the heap bytes reachable from a value, not counting the value itself.
// It is safe for concurrent use. It takes constant time for a string, and for a slice or map of flat elements;
// for any other it visits every element. Memory that is reached twice may count twice, but cycles end.
func Weigher[T any]() func(*T) int64 {
	pl := weighPlanner{plans: map[reflect.Type]*weighFunc{}, dynamic: new(dynamicPlans[weighFunc])}
	weigh := pl.plan(reflect.TypeFor[T]())
	switch {
	case weigh == nil:
		return func(*T) int64 { return 0 }
	case !pl.mayCycle:
		return func(v *T) int64 { return weigh(nil, unsafe.Pointer(v)) }
	}
	return func(v *T) int64 {
		var w walk
		total := weigh(&w, unsafe.Pointer(v))
		for len(w.pending) > 0 {
			last := len(w.pending) - 1
			next := w.pending[last]
			w.pending = w.pending[:last]
			total += next.weigh(&w, next.target)
		}
		return total
	}
}

// A weighFunc weighs what the value at p refers to. It is nil for a type that refers to nothing.
type weighFunc func(w *walk, p unsafe.Pointer) int64

// A walk follows references that may form a cycle or a long chain: each once, and without recursion.
type walk struct {
	seen    map[visit]struct{}
	pending []pendingWeight
}

// A visit has a type because a struct and its first field have the same address.
type visit struct {
	target sliceHeader
	typ    reflect.Type
}

type pendingWeight struct {
	weigh  func(*walk, sliceHeader) int64
	target sliceHeader
}

// follow weighs the target of a reference of type t: at once if w is nil, and else later.
// A pointer or a map is passed as a header with only data set.
func (w *walk) follow(t reflect.Type, target sliceHeader, weigh func(*walk, sliceHeader) int64) int64 {
	if target.data == nil {
		return 0
	}
	if w == nil {
		return weigh(nil, target)
	}
	if w.seen == nil {
		w.seen = map[visit]struct{}{}
	}
	if _, ok := w.seen[visit{target, t}]; !ok {
		w.seen[visit{target, t}] = struct{}{}
		w.pending = append(w.pending, pendingWeight{weigh, target})
	}
	return 0
}

type weighPlanner struct {
	plans    map[reflect.Type]*weighFunc // nil while the type is being planned
	dynamic  *dynamicPlans[weighFunc]
	mayCycle bool
}

func (pl *weighPlanner) plan(t reflect.Type) weighFunc {
	if flat(t) || t == reflect.TypeFor[*time.Location]() { // Times share their zones.
		return nil
	}
	planned, ok := pl.plans[t]
	if !ok {
		planned = new(weighFunc)
		pl.plans[t] = planned
		*planned = pl.build(t)
	}
	if *planned == nil {
		pl.mayCycle = true
		return func(w *walk, p unsafe.Pointer) int64 { return (*planned)(w, p) }
	}
	return *planned
}

func (pl *weighPlanner) build(t reflect.Type) weighFunc {
	switch t.Kind() {
	case reflect.String:
		return func(_ *walk, p unsafe.Pointer) int64 { return allocated(int64(len(*(*string)(p)))) }
	case reflect.Struct:
		return pl.fields(t)
	case reflect.Array:
		each, n := pl.elements(t.Elem()), t.Len()
		return func(w *walk, p unsafe.Pointer) int64 { return each(w, p, n) }
	case reflect.Slice:
		each, size := pl.elements(t.Elem()), int64(t.Elem().Size())
		weigh := func(w *walk, s sliceHeader) int64 { return allocated(int64(s.cap)*size) + each(w, s.data, s.len) }
		return func(w *walk, p unsafe.Pointer) int64 { return w.follow(t, *(*sliceHeader)(p), weigh) }
	case reflect.Pointer:
		each, size := pl.elements(t.Elem()), allocated(int64(t.Elem().Size()))
		return throughPointer(t, func(w *walk, s sliceHeader) int64 { return size + each(w, s.data, 1) })
	case reflect.Map:
		return throughPointer(t, pl.mapOf(t))
	case reflect.Interface:
		return pl.interfaceOf(t)
	default: // Channels and functions belong to no one value.
		return func(*walk, unsafe.Pointer) int64 { return 0 }
	}
}

func throughPointer(t reflect.Type, weigh func(*walk, sliceHeader) int64) weighFunc {
	return func(w *walk, p unsafe.Pointer) int64 {
		return w.follow(t, sliceHeader{data: *(*unsafe.Pointer)(p)}, weigh)
	}
}

func (pl *weighPlanner) fields(t reflect.Type) weighFunc {
	type field struct {
		offset uintptr
		weigh  weighFunc
	}
	var fields []field
	for f := range t.Fields() {
		if weigh := pl.plan(f.Type); weigh != nil {
			fields = append(fields, field{f.Offset, weigh})
		}
	}
	return func(w *walk, p unsafe.Pointer) (total int64) {
		for _, f := range fields {
			total += f.weigh(w, unsafe.Add(p, f.offset))
		}
		return total
	}
}

// elements plans the weighing of n values of type t that lie side by side.
func (pl *weighPlanner) elements(t reflect.Type) func(w *walk, base unsafe.Pointer, n int) int64 {
	weigh, size := pl.plan(t), t.Size()
	return func(w *walk, base unsafe.Pointer, n int) (total int64) {
		for i := 0; weigh != nil && i < n; i++ {
			total += weigh(w, element(base, i, size))
		}
		return total
	}
}

func (pl *weighPlanner) mapOf(t reflect.Type) func(*walk, sliceHeader) int64 {
	keys, elems := pl.elements(t.Key()), pl.elements(t.Elem())
	entry := reflect.StructOf([]reflect.StructField{{Name: "Key", Type: t.Key()}, {Name: "Elem", Type: t.Elem()}})
	slot, isFlat := int64(entry.Size()), flat(entry)
	return func(w *walk, s sliceHeader) int64 {
		m := valueAt(t, unsafe.Pointer(new(s.data)))
		total := mapSize(m.Len(), slot)
		if !isFlat {
			for key, elem := range entries(m) {
				total += keys(w, key, 1) + elems(w, elem, 1)
			}
		}
		return total
	}
}

func (pl *weighPlanner) interfaceOf(t reflect.Type) weighFunc {
	pl.mayCycle = true
	dynamic := pl.dynamic
	plan := func(t reflect.Type) weighFunc {
		return (&weighPlanner{plans: map[reflect.Type]*weighFunc{}, dynamic: dynamic}).plan(t)
	}
	return func(w *walk, p unsafe.Pointer) (total int64) {
		v := valueAt(t, p).Elem()
		if !v.IsValid() {
			return 0
		}
		if v.Kind() != reflect.Pointer && v.Kind() != reflect.Map { // Anything else is boxed.
			total = allocated(int64(v.Type().Size()))
		}
		if weigh := dynamic.get(v.Type(), plan); weigh != nil {
			total += weigh(w, addressOfCopy(v))
		}
		return total
	}
}

// mapSize models the runtime's maps: a header, and a power of two of slots that are at most 7/8 full, each with a
// control byte. Up to eight entries share one group of slots.
func mapSize(entries int, slotSize int64) int64 {
	const header, group, tableSlots = 48, 8, 1024
	switch {
	case entries == 0:
		return header
	case entries <= group:
		return header + allocated(group*(slotSize+1))
	}
	slots := int64(1) << bits.Len64(uint64(entries-1)*8/7)
	perTable := min(slots, tableSlots)
	return header + slots/perTable*(header+allocated(perTable*(slotSize+1)))
}

// allocated approximates the allocator's size classes: multiples of 8, then of 16, then eight steps to each
// doubling, and whole pages for large objects.
func allocated(size int64) int64 {
	const page = 8 << 10
	step := int64(8)
	switch {
	case size > 4*page:
		step = page
	case size > 32:
		step = max(16, int64(1)<<bits.Len64(uint64(size-1))>>4)
	}
	return (size + step - 1) &^ (step - 1)
}
