package memory

// A Lender lends state that is too large for each task to have its own, as a compressor's is.
// It has one for each core, but no more than a third of the budget holds, and at least one.
type Lender[T any] struct {
	budget *Budget
	size   int64
	turns  chan struct{}

	// Guarded by budget.mu:
	idle     []T
	reserved bool
}

// lender is what a budget knows of a Lender.
type lender interface{ empty() }

// NewLender returns a lender of its own, for state of unknown size.
func NewLender[T any](b *Budget) *Lender[T] {
	return &Lender[T]{budget: b, turns: make(chan struct{}, b.cores)}
}

// SharedLender returns the budget's one lender of a name, whose states take size bytes each.
func SharedLender[T any](b *Budget, name string, size int64) *Lender[T] {
	b.mu.Lock()
	defer b.mu.Unlock()
	l, ok := b.lenders[name].(*Lender[T])
	if !ok {
		count := min(max(b.limit/3/size, 1), int64(b.cores))
		l = &Lender[T]{budget: b, size: size, turns: make(chan struct{}, count)}
		b.lenders[name] = l
	}
	return l
}

// Reserve takes the lender's memory out of the consumers' shares, until the budget empties its pools.
// Borrow does that too, but by then the consumers may have filled the budget.
func (l *Lender[T]) Reserve() {
	b := l.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if !l.reserved {
		l.reserved = true
		b.setAside += l.size * int64(cap(l.turns))
		b.trim()
	}
}

// Borrow calls use with a state, which create makes if none is idle. A state that fails is dropped.
func (l *Lender[T]) Borrow(create func() (T, error), use func(T) error) (err error) {
	l.turns <- struct{}{}
	defer func() { <-l.turns }()
	state, ok := l.take()
	if !ok {
		l.Reserve()
		if state, err = create(); err != nil {
			return err
		}
	}
	if err := use(state); err != nil {
		return err
	}
	l.budget.mu.Lock()
	defer l.budget.mu.Unlock()
	l.idle = append(l.idle, state)
	return nil
}

// take returns the state that was used last, which is the likeliest to be in the cache.
func (l *Lender[T]) take() (state T, ok bool) {
	l.budget.mu.Lock()
	defer l.budget.mu.Unlock()
	last := len(l.idle) - 1
	if last < 0 {
		return state, false
	}
	state, l.idle = l.idle[last], l.idle[:last]
	return state, true
}

func (l *Lender[T]) empty() { l.idle, l.reserved = nil, false }
