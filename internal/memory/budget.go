// Package memory is the budget that tasks share, and the pool that their buffers come from.
//
// No task waits for memory, and nothing here calls back. A task asks whether more records fit, and spills if they do not.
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

// readCgroup reads its files once, since that takes half as long as a small sort does.
var readCgroup = sync.OnceValues(memlimit.FromCgroup)

func defaultWithin(cgroupLimit func() (uint64, error)) int64 {
	available := uint64(debug.SetMemoryLimit(-1))
	if limit, err := cgroupLimit(); err == nil { // it fails where there is no limit
		available = min(available, limit)
	}
	return int64(min(defaultLimit, max(available/4, MinLimit)))
}

// A Budget divides a limit evenly among the open tasks that buffer records.
type Budget struct {
	limit int64
	cores int
	tasks atomic.Int64

	mu       sync.Mutex
	sharers  int64 // open tasks that buffer records
	reserved int64 // by all tasks
	promised int64 // the part of reserved that is not allocated yet
	peak     int64
	idle     pool
	expiry   *time.Timer // of the pool, once a last task has ended
	lent     int         // goroutines that work beside a task
	returned sync.Cond   // one of them has ended
}

// NewBudget returns a budget of limit bytes.
func NewBudget(limit int64) *Budget {
	b := &Budget{limit: limit, cores: runtime.GOMAXPROCS(0)}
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
	return Usage{Reserved: b.reserved, Peak: b.peak, Pooled: b.idle.bytes, Tasks: int(b.tasks.Load())}
}

// Drain waits for the goroutines that tasks have lent buffers to, and gives the pooled buffers back to the system.
func (b *Budget) Drain() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.lent > 0 {
		b.returned.Wait()
	}
	b.idle.shrink(0)
	if b.expiry != nil {
		b.expiry.Stop()
	}
}

// expirePool gives the pooled buffers back after a while, if no task is open by then. It needs b.mu.
func (b *Budget) expirePool() {
	if b.expiry != nil {
		b.expiry.Reset(poolLife)
		return
	}
	b.expiry = time.AfterFunc(poolLife, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.tasks.Load() == 0 {
			b.idle.shrink(0)
		}
	})
}

func (b *Budget) share() int64 { return b.limit / max(b.sharers, 1) }

// headroom is the part of each share that records leave free for the buffers that spill them.
func (b *Budget) headroom() int64 { return min(b.share()/4, 4<<20) }
