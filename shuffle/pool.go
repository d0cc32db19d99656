package shuffle

import (
	"context"
	"errors"
	"fmt"

	"github.com/sortshuffle/sortshuffle/internal/memory"
)

// A Pool is memory that several managers share with one another, and with the program that hosts them.
// Give it to each in Config.Pool. It is safe for concurrent use, and needs no closing.
type Pool struct{ pool *memory.Pool }

var errZeroPool = errors.New("the pool does not come from NewPool")

// NewPool returns a pool of size bytes, which are at least MinMemoryLimit.
func NewPool(size int64) (*Pool, error) {
	pool, err := memory.NewPool(size)
	if err != nil {
		return nil, inPackage(err)
	}
	return &Pool{pool}, nil
}

// Reserve takes n bytes for the host's own use, until it releases them. If they are not free, it spills the largest tasks,
// on the caller's goroutine. It fails with ErrMemory, and takes nothing, if that is not enough.
// Shuffles always keep 1 MiB, or 512 KiB for each open task if that is more.
func (p *Pool) Reserve(ctx context.Context, n int64) error {
	if p.pool == nil {
		return inPackage(errZeroPool)
	}
	return inPackage(p.pool.Reserve(ctx, n))
}

// Release gives back n of the bytes that the host has reserved. It panics if the host has fewer.
func (p *Pool) Release(n int64) { p.pool.Release(n) }

// Resize changes the pool's size while tasks run. It spills those that no longer fit, and any that it cannot spill
// do so themselves before they grow. It refuses a size that is not 1 MiB more than the host has reserved.
func (p *Pool) Resize(ctx context.Context, size int64) error {
	if p.pool == nil {
		return inPackage(errZeroPool)
	}
	return inPackage(p.pool.Resize(ctx, size))
}

// PoolStats is a snapshot of a pool, in bytes.
type PoolStats struct {
	Size int64
	// Host is what the host has reserved, and Shuffles what the managers hold.
	Host, Shuffles int64
	// Peak is the most that the host and the managers' tasks have held together.
	Peak int64
}

// Stats returns what the pool holds now.
func (p *Pool) Stats() PoolStats {
	size, host, members := p.pool.Usage()
	return PoolStats{Size: size, Host: host, Shuffles: members.Reserved, Peak: members.Peak}
}

// inPackage says where an error is from.
func inPackage(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("shuffle: %w", err)
}

// openBudget gives the manager a budget of its own, or a place in its pool.
func (m *Manager) openBudget() {
	limit := memory.ForTasks(m.config.MemoryLimit)
	if m.config.Pool == nil {
		m.budget = memory.NewBudget(limit)
	} else {
		m.budget = m.config.Pool.pool.Join(limit, m.readAhead.empty)
	}
	m.readAhead.budget = m.budget
}

// memoryLimit returns the most that the manager could use now.
func (m *Manager) memoryLimit() int64 {
	if m.config.Pool == nil {
		return m.config.MemoryLimit
	}
	left, _ := m.config.Pool.pool.Left()
	return min(m.config.MemoryLimit, left)
}

// evenPart returns what the manager sizes its caches by: its limit, or its part of the pool if that is less.
func (m *Manager) evenPart() int64 {
	if m.config.Pool == nil {
		return m.config.MemoryLimit
	}
	left, managers := m.config.Pool.pool.Left()
	return min(m.config.MemoryLimit, left/int64(max(managers, 1)))
}

func (m *Manager) indexCacheBytes() int64 { return memory.CacheBytes(m.evenPart()) }
