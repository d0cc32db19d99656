// Package memory is the budget that tasks share, and the buffers that count against it.
//
// Each task is a Consumer. Those that hold records have equal shares, and one that finds no room for more
// either reclaims memory from a consumer that is above its share, or spills its own records.
// Several budgets can be members of a Pool. Their consumers then keep to both limits.
package memory

import (
	"fmt"
	"math"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const (
	// MinLimit is the smallest budget.
	MinLimit = 1 << 20
	// Floor is what a task may always hold in records, and so about the least that it spills at once.
	Floor = 256 << 10

	// garbagePerTask is left free for each further task that has held records, until it ends. Small shares mean
	// many spills and merges, and the collector lets their garbage grow as large as all that is live.
	garbagePerTask = 128 << 10

	// leastShare is what a task should have. With less, more tasks only make more spills.
	leastShare   = 4 << 20
	defaultLimit = 256 << 20
	// idleLife is how long pooled buffers outlast the last task.
	idleLife = 2 * time.Second
)

// Limit checks a configured limit. Zero stands for 256 MiB, or a quarter of GOMEMLIMIT or of the cgroup's limit if that is less.
func Limit(configured int64) (int64, error) {
	switch {
	case configured == 0:
		return defaultWithin(readCgroup), nil
	case configured < MinLimit:
		return 0, fmt.Errorf("MemoryLimit is %d bytes, and must be at least %d (1 MiB)", configured, MinLimit)
	}
	return min(configured, math.MaxInt/2), nil
}

// Parallelism returns how many tasks to run at once under a limit.
func Parallelism(limit int64) int {
	return int(min(int64(runtime.GOMAXPROCS(0)), max(limit/leastShare, 1)))
}

// readCgroup reads its files once, since that takes half as long as a small sort does.
var readCgroup = sync.OnceValues(memlimit.FromCgroup)

func defaultWithin(cgroupLimit func() (uint64, error)) int64 {
	available := uint64(debug.SetMemoryLimit(-1))
	if limit, err := cgroupLimit(); err == nil { // it fails where there is no limit
		available = min(available, limit)
	}
	return int64(min(defaultLimit, max(available/4, MinLimit)))
}

// CacheBytes returns how much of a manager's limit may hold indexes.
func CacheBytes(limit int64) int64 { return min(limit/32, 32<<20) }

// ForTasks returns a limit less its CacheBytes, and less as much again for the small objects that nothing counts.
func ForTasks(limit int64) int64 { return limit - 2*CacheBytes(limit) }

// A Budget divides a limit evenly among the consumers that hold records.
type Budget struct {
	*allocator
	parent    *Budget // its pool's, which counts all that this one does
	limit     atomic.Int64
	consumers atomic.Int64

	// Guarded by mu:
	members     map[*Budget]func()     // of a pool, each with what empties its caches
	holders     map[*Consumer]struct{} // those that hold records
	started     int                    // open consumers that hold records or have held them
	mostStarted int                    // the most of those at once, since no consumer was open
	reserved    int64                  // by all consumers
	promised    int64                  // the part of reserved that is not allocated yet
	host        int64                  // what a pool's host has reserved
	peak        int64                  // of reserved and host together
	setAside    int64                  // for the lenders
	cached      int64
	inFiles     int64 // the part of cached that files in memory take, and what they are about to
	helpers     int   // goroutines that work beside a task
}

// An allocator is what a budget shares with the other members of its pool.
type allocator struct {
	root  *Budget // the pool's, or the lone one
	cores int

	mu       sync.Mutex
	idle     freeList
	lenders  map[string]lender
	expiry   *time.Timer // of idle, once a last consumer has closed
	returned sync.Cond   // a helper has ended
}

// NewBudget returns a budget of limit bytes.
func NewBudget(limit int64) *Budget {
	a := &allocator{cores: runtime.GOMAXPROCS(0), lenders: map[string]lender{}}
	a.returned.L = &a.mu
	a.root = a.newBudget(limit)
	return a.root
}

func (a *allocator) newBudget(limit int64) *Budget {
	b := &Budget{allocator: a, parent: a.root, holders: map[*Consumer]struct{}{}}
	b.limit.Store(limit)
	return b
}

// levels yields the budget, and then its pool's if it has one.
func (b *Budget) levels(yield func(*Budget) bool) {
	if yield(b) && b.parent != nil {
		yield(b.parent)
	}
}

// Usage is a snapshot of a budget.
type Usage struct {
	Reserved, Peak, Pooled int64
	Tasks                  int
}

// Usage reports what tasks hold now. A pool's members have no pooled memory of their own.
func (b *Budget) Usage() Usage {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.usage()
}

// Drain waits for the consumers' helper goroutines. It then leaves its pool, or else gives the pooled memory back to the system.
func (b *Budget) Drain() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.helpers > 0 {
		b.returned.Wait()
	}
	if b.parent != nil {
		delete(b.parent.members, b)
		return
	}
	b.dropIdle()
	if b.expiry != nil {
		b.expiry.Stop()
	}
}

// CountCached takes bytes that a cache holds out of the consumers' shares. A negative number gives them back.
func (b *Budget) CountCached(bytes int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for level := range b.levels {
		level.cached += bytes
	}
	b.trim()
}

// The methods below need b.mu.

func (b *Budget) usage() Usage {
	u := Usage{Reserved: b.reserved, Peak: b.peak, Tasks: int(b.consumers.Load())}
	if b.parent == nil {
		u.Pooled = b.idle.bytes
	}
	return u
}

// counted returns all that counts against the limit, apart from pooled buffers.
func (b *Budget) counted() int64 { return b.reserved + b.setAside + b.cached }

// take returns a buffer that is counted already, a pooled one if it can.
func (b *Budget) take(size int) []byte {
	if bytes := b.idle.take(size); bytes != nil {
		return bytes
	}
	b.trim()
	b.mu.Unlock() // clearing a large buffer takes long
	defer b.mu.Lock()
	return make([]byte, size)
}

// expireIdle gives the pooled memory back after a while, if no consumer is open by then.
func (b *Budget) expireIdle() {
	if b.expiry != nil {
		b.expiry.Reset(idleLife)
		return
	}
	b.expiry = time.AfterFunc(idleLife, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.root.consumers.Load() == 0 {
			b.dropIdle()
		}
	})
}

func (b *Budget) dropIdle() {
	b.idle.shrink(0)
	for _, l := range b.lenders {
		l.empty()
	}
	b.root.setAside = 0
}

// available returns what the consumers share.
func (b *Budget) available() int64 { return b.availableTo(b.started) }

// availableTo is available for so many started consumers. They keep half the limit, however much else needs it.
func (b *Budget) availableTo(consumers int) int64 {
	limit, others := b.limit.Load(), int64(max(consumers-1, 0))
	return limit - min(b.setAside+b.cached+others*garbagePerTask, limit/2)
}

// trim keeps what is allocated, in use or pooled, within the limit.
// Pooled buffers do not take up the room for garbage as tasks end, since the last of many still make as much.
func (b *Budget) trim() {
	root := b.root
	b.idle.shrink(root.availableTo(root.mostStarted) - (root.reserved - root.promised))
}
