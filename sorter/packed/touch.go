package packed

const (
	// touchAhead is how many items to touch before reading them. Loads that depend on nothing
	// wait for memory together, where reading the items one by one would wait for each in turn.
	touchAhead = 64
	// touchReach is how far into an item to touch. The processor fetches the rest of a longer one by itself.
	touchReach = 8 * cacheLine
)

// A toucher brings items into the cache.
type toucher struct {
	items   [touchAhead][]byte // each to the end of its page
	touched byte
}

// touch loads the first n items, as far as their mean size.
// It goes across the items and not along each, since only a tight loop keeps many loads in flight.
func (t *toucher) touch(n, mean int) {
	var touched byte
	for line := 0; line < min(mean, touchReach)+cacheLine; line += cacheLine {
		at := uint(min(line, mean-1))
		for _, item := range t.items[:n] {
			if at < uint(len(item)) {
				touched += item[at]
			}
		}
	}
	t.touched = touched
	clear(t.items[:n]) // or they would keep freed pages from the collector
}
