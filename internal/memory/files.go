package memory

// AdmitFiles reports whether files of about n more bytes may stay in memory. They get a third of the budget.
// If so, the room is set aside until the caller, having written them, calls done.
func (b *Budget) AdmitFiles(n int64) (done func(), admitted bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for level := range b.levels {
		if limit := level.limit.Load(); level.inFiles+n > limit/3 || level.counted()+n > limit {
			return nil, false
		}
	}
	b.countFiles(n, 0)
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.countFiles(-n, 0)
	}, true
}

// AllocForFile returns n bytes that no consumer owns. They count as a cache's until FreeOfFile gets them.
func (b *Budget) AllocForFile(n int) []byte {
	size := Size(n)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.countFiles(0, int64(size))
	return b.take(size)[:n]
}

// FreeOfFile returns to the pooled buffers what AllocForFile gave.
func (b *Budget) FreeOfFile(bytes []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.countFiles(0, -int64(cap(bytes)))
	b.idle.put(bytes[:cap(bytes)])
	if b.root.consumers.Load() == 0 {
		b.expireIdle()
	}
}

// countFiles needs b.mu.
func (b *Budget) countFiles(expected, allocated int64) {
	for level := range b.levels {
		level.inFiles += expected + allocated
		level.cached += allocated
	}
}
