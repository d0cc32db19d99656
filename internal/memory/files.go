package memory

// AdmitFiles reports whether files of about n more bytes may stay in memory. They get a third of the budget.
// If so, the room is set aside until the caller, having written them, calls done.
func (b *Budget) AdmitFiles(n int64) (done func(), admitted bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.inFiles+n > b.limit/3 || b.reserved+b.setAside+b.cached+n > b.limit {
		return nil, false
	}
	b.inFiles += n
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.inFiles -= n
	}, true
}

// AllocForFile returns n bytes that no consumer owns. They count as a cache's until FreeOfFile gets them.
func (b *Budget) AllocForFile(n int) []byte {
	size := Size(n)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.inFiles += int64(size)
	b.cached += int64(size)
	return b.take(size)[:n]
}

// FreeOfFile returns to the pool what AllocForFile gave.
func (b *Budget) FreeOfFile(bytes []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.inFiles -= int64(cap(bytes))
	b.cached -= int64(cap(bytes))
	b.idle.put(bytes[:cap(bytes)])
	if b.consumers.Load() == 0 {
		b.expirePools()
	}
}
