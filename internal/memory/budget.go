// Package memory is the budget that tasks share, and the pool that their buffers come from.
//
// Each task is a Consumer. Those that hold records have equal shares, and one that finds no room for more
// either reclaims memory from a consumer that is above its share, or spills its own records.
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
	// poolLife is how long pooled buffers outlast the last task.
	poolLife = 2 * time.Second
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

// A Budget divides a limit evenly among the consumers that hold records.
type Budget struct {
	limit     int64
	cores     int
	consumers atomic.Int64

	mu          sync.Mutex
	holders     map[*Consumer]struct{} // those that hold records
	started     int                    // open consumers that hold records or have held them
	mostStarted int                    // the most of those at once, since no consumer was open
	reserved    int64                  // by all consumers
	promised    int64                  // the part of reserved that is not allocated yet
	peak        int64
	idle        pool
	lenders     map[string]lender
	setAside    int64 // for the lenders
	cached      int64
	inFiles     int64       // the part of cached that files in memory take, and what they are about to
	expiry      *time.Timer // of the pool, once a last consumer has closed
	helpers     int         // goroutines that work beside a task
	returned    sync.Cond   // one of them has ended
}

// NewBudget returns a budget of limit bytes.
func NewBudget(limit int64) *Budget {
	b := &Budget{limit: limit, cores: runtime.GOMAXPROCS(0), holders: map[*Consumer]struct{}{}, lenders: map[string]lender{}}
	b.returned.L = &b.mu
	return b
}

// Usage is a snapshot of a budget.
type Usage struct {
	Reserved, Peak, Pooled int64
	Tasks                  int
}

// Usage reports what tasks hold now.
func (b *Budget) Usage() Usage {
	b.mu.Lock()
	defer b.mu.Unlock()
	return Usage{Reserved: b.reserved, Peak: b.peak, Pooled: b.idle.bytes, Tasks: int(b.consumers.Load())}
}

// Drain waits for the consumers' helper goroutines, and gives the pooled memory back to the system.
func (b *Budget) Drain() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.helpers > 0 {
		b.returned.Wait()
	}
	b.emptyPools()
	if b.expiry != nil {
		b.expiry.Stop()
	}
}

// CountCached takes bytes that a cache holds out of the consumers' shares. A negative number gives them back.
func (b *Budget) CountCached(bytes int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cached += bytes
	b.trim()
}

// The methods below need b.mu.

// take returns a buffer that is counted already, from the pool if it can.
func (b *Budget) take(size int) []byte {
	if bytes := b.idle.take(size); bytes != nil {
		return bytes
	}
	b.trim()
	b.mu.Unlock() // clearing a large buffer takes long
	defer b.mu.Lock()
	return make([]byte, size)
}

// expirePools gives the pooled memory back after a while, if no consumer is open by then.
func (b *Budget) expirePools() {
	if b.expiry != nil {
		b.expiry.Reset(poolLife)
		return
	}
	b.expiry = time.AfterFunc(poolLife, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.consumers.Load() == 0 {
			b.emptyPools()
		}
	})
}

func (b *Budget) emptyPools() {
	b.idle.shrink(0)
	for _, l := range b.lenders {
		l.empty()
	}
	b.setAside = 0
}

// available returns what the consumers share.
func (b *Budget) available() int64 { return b.availableTo(b.started) }

// availableTo is available for so many started consumers. They keep half the limit, however much else needs it.
func (b *Budget) availableTo(consumers int) int64 {
	others := int64(max(consumers-1, 0))
	return b.limit - min(b.setAside+b.cached+others*garbagePerTask, b.limit/2)
}

// trim keeps what is allocated, in use or pooled, within the limit.
// The pool does not take up the room for garbage as tasks end, since the last of many still make as much.
func (b *Budget) trim() { b.idle.shrink(b.availableTo(b.mostStarted) - (b.reserved - b.promised)) }
