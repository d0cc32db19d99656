package memory

import "sync/atomic"

// A Lender lends state that is too large for each task to have its own, as a compressor's is.
// It has one for each task that the cores and the budget suit, but no more than a third of the budget holds, and at least one.
type Lender[T any] struct {
	budget *Budget
	size   int64
	// Each slot holds its state while that is not lent. It is nil until it is needed.
	slots    []chan *T
	reserved bool // guarded by budget.mu
}

// lender is what a budget knows of a Lender.
type lender interface{ empty() }

// NewLender returns a lender of its own, for state of unknown size.
func NewLender[T any](b *Budget) *Lender[T] { return newLender[T](b, 0, b.cores) }

func newLender[T any](b *Budget, size int64, count int) *Lender[T] {
	l := &Lender[T]{budget: b.root, size: size, slots: make([]chan *T, count)}
	for i := range l.slots {
		l.slots[i] = make(chan *T, 1)
		l.slots[i] <- nil
	}
	return l
}

// SharedLender returns the one lender of a name that the budget, or its pool, has, whose states take size bytes each.
func SharedLender[T any](b *Budget, name string, size int64) *Lender[T] {
	b.mu.Lock()
	defer b.mu.Unlock()
	l, ok := b.lenders[name].(*Lender[T])
	if !ok {
		limit := b.root.limit.Load()
		users := min(int64(b.cores), max(limit/leastShare, 2)) // a lone task has a helper
		l = newLender[T](b, size, int(min(max(limit/3/size, 1), users)))
		b.lenders[name] = l
	}
	return l
}

// Reserve takes the lender's memory out of the consumers' shares, until the budget drops what is idle.
// Borrow does that too, but by then the consumers may have filled the budget.
func (l *Lender[T]) Reserve() {
	b := l.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if !l.reserved {
		l.reserved = true
		b.setAside += l.size * int64(len(l.slots))
		b.trim()
	}
}

// Borrow calls use with a state, which create makes if need be. A state that fails is dropped.
// Last is where the borrower keeps the slot that it had last, whose state is the likeliest to be in its core's cache.
func (l *Lender[T]) Borrow(last *atomic.Int32, create func() (T, error), use func(T) error) error {
	slot, state := l.take(int(last.Load()))
	last.Store(int32(slot))
	var sound *T
	defer func() { l.slots[slot] <- sound }()
	if state == nil {
		l.Reserve()
		created, err := create()
		if err != nil {
			return err
		}
		state = new(created)
	}
	if err := use(*state); err != nil {
		return err
	}
	sound = state
	return nil
}

// take empties the first slot that is not lent, from the preferred one on, or else waits for that one.
func (l *Lender[T]) take(preferred int) (slot int, state *T) {
	for i := range l.slots {
		slot = (preferred + i) % len(l.slots)
		select {
		case state = <-l.slots[slot]:
			return slot, state
		default:
		}
	}
	slot = preferred % len(l.slots)
	return slot, <-l.slots[slot]
}

func (l *Lender[T]) empty() {
	l.reserved = false
	for _, slot := range l.slots {
		select {
		case <-slot:
			slot <- nil
		default:
		}
	}
}
