package arrow

// An arena lends slices until it is reset. It grows until one array holds them all, and then allocates no more.
type arena[T any] struct{ items []T }

// take returns n items of any content.
func (a *arena[T]) take(n int) []T {
	if a.items == nil || n > cap(a.items)-len(a.items) {
		a.items = make([]T, 0, max(n, 2*cap(a.items)))
	}
	return a.keep(a.rest()[:n])
}

// rest returns an empty slice to append to, and to give to keep before the arena's next call.
func (a *arena[T]) rest() []T { return a.items[len(a.items):] }

// keep takes what rest returned, and lends it.
func (a *arena[T]) keep(items []T) []T {
	if len(items) > cap(a.rest()) {
		a.items = items
	} else {
		a.items = a.items[:len(a.items)+len(items)]
	}
	return items[:len(items):len(items)]
}

func (a *arena[T]) reset() {
	if cap(a.items) > 2*usualRoom { // which only a large row needs
		a.items = nil
	}
	a.items = a.items[:0]
}

func fill[T any](items []T, value T) []T {
	for i := range items {
		items[i] = value
	}
	return items
}
