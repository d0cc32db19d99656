package memory

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/sortshuffle/sortshuffle/internal/fault"
)

// A Pool is memory that several budgets share with one another, and with the host program. It is safe for concurrent use.
type Pool struct {
	budget *Budget
	// Guarded by budget.mu:
	size   int64
	wanted int64 // by the host's calls that wait for spills
}

// patience is how long the host waits for consumers that cannot be spilled. It cannot wait until they are,
// since its call may come from their own callbacks.
const patience = 200 * time.Millisecond

// NewPool returns a pool of size bytes.
func NewPool(size int64) (*Pool, error) {
	p := &Pool{budget: NewBudget(0)}
	p.budget.members = map[*Budget]func(){}
	return p, p.setSize(size)
}

// Join returns a new member, until its Drain. The pool calls emptyCaches when the host needs their memory.
func (p *Pool) Join(limit int64, emptyCaches func()) *Budget {
	b := p.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	member := b.newBudget(limit)
	b.members[member] = emptyCaches
	return member
}

// Left returns what the host leaves to the members, and how many they are.
func (p *Pool) Left() (bytes int64, members int) {
	p.budget.mu.Lock()
	defer p.budget.mu.Unlock()
	return p.size - p.budget.host, len(p.budget.members)
}

// Usage returns the size, the host's part of it, and what the members use.
func (p *Pool) Usage() (size, host int64, members Usage) {
	p.budget.mu.Lock()
	defer p.budget.mu.Unlock()
	members = p.budget.usage()
	members.Reserved = p.budget.counted()
	return p.size, p.budget.host, members
}

// Resize changes the size, and spills what it can of the consumers that no longer fit.
func (p *Pool) Resize(ctx context.Context, size int64) error {
	if err := p.setSize(size); err != nil {
		return err
	}
	if err := p.claim(ctx, 0); !errors.Is(err, fault.ErrMemory) {
		return err
	}
	return nil
}

func (p *Pool) setSize(size int64) error {
	b := p.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if least := b.host + MinLimit; size < least {
		return fmt.Errorf("a pool of %d bytes is too small: it needs 1 MiB more than the %d that its host has reserved", size, b.host)
	}
	p.size = min(size, b.host+math.MaxInt/2)
	p.setLimit()
	return nil
}

// Reserve gives the host n bytes, and spills consumers if that is needed to make room.
func (p *Pool) Reserve(ctx context.Context, n int64) error {
	if n < 0 {
		return fmt.Errorf("cannot reserve %d bytes", n)
	}
	if err := p.want(n); err != nil {
		return err
	}
	defer p.stopWanting(n)
	return p.claim(ctx, n)
}

// Release takes back bytes that the host has reserved.
func (p *Pool) Release(n int64) {
	b := p.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if n < 0 || n > b.host {
		panic(fmt.Sprintf("shuffle: the host releases %d bytes of a pool, and has reserved %d", n, b.host))
	}
	b.host -= n
	p.setLimit()
}

// want takes n bytes out of the consumers' shares, so that none takes what another's spill frees.
func (p *Pool) want(n int64) error {
	b := p.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if n > p.spare() {
		return p.refuse(n)
	}
	p.wanted += n
	p.setLimit()
	return nil
}

func (p *Pool) stopWanting(n int64) {
	p.budget.mu.Lock()
	defer p.budget.mu.Unlock()
	p.wanted -= n
	p.setLimit()
}

// claim frees memory until the host can have n bytes, and gives them to it.
func (p *Pool) claim(ctx context.Context, n int64) error {
	var freed time.Time // when memory was last freed
	for {
		if err := ctx.Err(); err != nil {
			return err
		}
		if p.spillLargest(ctx) || freed.IsZero() {
			freed = time.Now()
		}
		err := p.grant(n)
		if err == nil || time.Since(freed) > patience {
			return err
		}
		p.emptyCaches()
		time.Sleep(time.Millisecond)
	}
}

// spillLargest spills consumers until the rest fit their limit, and reports whether that has freed any memory.
func (p *Pool) spillLargest(ctx context.Context) (freed bool) {
	for _, victim := range p.victims() {
		held := victim.Held()
		victim.spill(ctx, 0)
		freed = freed || victim.Held() < held
		if len(p.victims()) == 0 {
			break
		}
	}
	return freed
}

// victims returns the consumers that are worth a spill, the largest first, or none if all fit.
func (p *Pool) victims() []*Consumer {
	b := p.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.room(nil, b.share(nil)) >= 0 && b.counted() <= b.limit.Load() {
		return nil
	}
	return b.above(0)
}

func (p *Pool) emptyCaches() {
	p.budget.mu.Lock()
	members := slices.Collect(maps.Values(p.budget.members))
	if p.budget.consumers.Load() == 0 { // so that the compressors' memory is no longer set aside
		p.budget.dropIdle()
	}
	p.budget.mu.Unlock()
	for _, empty := range members {
		empty()
	}
}

func (p *Pool) grant(n int64) error {
	b := p.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if n > 0 && n > p.spare() || b.counted() > ForTasks(p.size-b.host-n) {
		return p.refuse(n)
	}
	b.host += n
	b.peak = max(b.peak, b.reserved+b.host)
	return nil
}

// The methods below need budget.mu.

// spare returns what the host could get if all consumers spilled. Each keeps what it needs to go on.
func (p *Pool) spare() int64 {
	return p.size - p.budget.host - max(MinLimit, 2*Floor*p.budget.consumers.Load())
}

func (p *Pool) refuse(n int64) error {
	b := p.budget
	return fmt.Errorf("%w: %d bytes are wanted of a pool of %d, of which the host has %d, and %d tasks hold %d",
		fault.ErrMemory, n, p.size, b.host, b.consumers.Load(), b.counted())
}

func (p *Pool) setLimit() {
	p.budget.limit.Store(ForTasks(max(p.size-p.budget.host-p.wanted, MinLimit)))
	p.budget.trim()
}
