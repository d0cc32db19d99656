package packed

const (
	// prefetchCount is how many items to load before reading them. Loads that depend on nothing
	// wait for memory together, where reading the items one by one would wait for each in turn.
	prefetchCount = 64
	// prefetchReach is how far into an item to load. The processor fetches the rest of a longer one by itself.
	prefetchReach = 8 * cacheLine
)

// A prefetcher brings items into the cache.
type prefetcher struct {
	items  [prefetchCount][]byte // each to the end of its page
	loaded byte
}

// prefetch loads the first n items, as far as their mean size.
// It goes across the items and not along each, since only a tight loop keeps many loads in flight.
func (p *prefetcher) prefetch(n, mean int) {
	var loaded byte
	for line := 0; line < min(mean, prefetchReach)+cacheLine; line += cacheLine {
		at := uint(min(line, mean-1))
		for _, item := range p.items[:n] {
			if at < uint(len(item)) {
				loaded += item[at]
			}
		}
	}
	p.loaded = loaded
	clear(p.items[:n]) // or they would keep freed pages from the collector
}
