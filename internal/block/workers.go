package block

import (
	"sync/atomic"

	"github.com/sortshuffle/sortshuffle/internal/fork"
	"github.com/sortshuffle/sortshuffle/internal/memory"
)

// minShared is the least work, in bytes, that repays waking another core.
const minShared = 64 << 10

// groupSize returns how many bytes of blocks to give a worker pool at a time.
// Two such groups, raw and compressed, must fit in the headroom that a task keeps for spilling.
func groupSize(mem *memory.Consumer) int { return mem.Portion(32, 1, 512<<10) / 2 * 3 }

// A workerPool works through numbered blocks. Helpers begin on idle cores while their task goes on,
// and the task does what is left when it needs the result. So it never waits for more than one block.
type workerPool struct {
	work    func(i int) error
	count   int
	claimed atomic.Int32
	helpers fork.Group
}

// start sets up to that many helpers to work on count blocks of size bytes in all.
func (p *workerPool) start(mem *memory.Consumer, helpers, count, size int) {
	p.count = count
	p.claimed.Store(0)
	for range min(helpers, size/minShared) {
		done := mem.AddHelper()
		p.helpers.Go(func() error {
			defer done()
			return p.claim()
		})
	}
}

func (p *workerPool) finish() error {
	if err := p.claim(); err != nil {
		return err
	}
	return p.helpers.Wait()
}

// stop drops the blocks that are not begun, and waits for the others.
func (p *workerPool) stop() {
	p.claimed.Store(int32(p.count))
	p.helpers.Abandon()
}

func (p *workerPool) claim() error {
	for {
		i := int(p.claimed.Add(1) - 1)
		if i >= p.count {
			return nil
		}
		if err := p.work(i); err != nil {
			return err
		}
	}
}
