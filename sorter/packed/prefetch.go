package packed

import (
	"runtime"
)

const (
	// prefetchCount is how many items to load before reading them. Loads that depend on nothing
	// wait for memory together, where reading the items one by one would wait for each in turn.
	prefetchCount = 64
	// prefetchReach is how far into an item to load. The processor fetches the rest of a longer one by itself.
	prefetchReach = 8 * cacheLine
)

// Prefetch brings items into the cache, as far as their mean size. It is safe for concurrent use.
// It goes across the items and not along each, since only a tight loop keeps many loads in flight.
func (p *Pages) Prefetch(pointers []Pointer) {
	var items [prefetchCount][]byte // each to the end of its page
	var loaded byte
	for len(pointers) > 0 {
		some := pointers[:min(len(pointers), prefetchCount)]
		pointers = pointers[len(some):]
		for i, at := range some {
			items[i] = p.from(at)
		}
		mean := p.mean()
		for line := 0; line < min(mean, prefetchReach)+cacheLine; line += cacheLine {
			at := uint(min(line, mean-1))
			for _, item := range items[:len(some)] {
				if at < uint(len(item)) {
					loaded += item[at]
				}
			}
		}
	}
	runtime.KeepAlive(loaded)
}
