package block

import (
	"sync/atomic"

	"github.com/sortshuffle/sortshuffle/internal/fork"
	"github.com/sortshuffle/sortshuffle/internal/memory"
)

// minShared is the least work, in bytes, that repays waking another core.
const minShared = 64 << 10

// sharedSize returns how many bytes of blocks to give a crew at a time.
// Two such lots, each both raw and stored, fit the room that a task's records leave free.
func sharedSize(task *memory.Task) int { return task.Portion(32, 1, 512<<10) / 2 * 3 }

// A crew works through numbered blocks. Helpers begin on idle cores while their task goes on,
// and the task does what is left when it needs the result. So it never waits for more than one block.
type crew struct {
	work    func(i int) error
	count   int
	claimed atomic.Int32
	helpers fork.Group
}

// start sets up to that many helpers to work on count blocks of size bytes in all.
func (c *crew) start(task *memory.Task, helpers, count, size int) {
	c.count = count
	c.claimed.Store(0)
	for range min(helpers, size/minShared) {
		done := task.Lend()
		c.helpers.Go(func() error {
			defer done()
			return c.claim()
		})
	}
}

func (c *crew) finish() error {
	if err := c.claim(); err != nil {
		return err
	}
	return c.helpers.Wait()
}

// stop drops the blocks that are not begun, and waits for the others.
func (c *crew) stop() {
	c.claimed.Store(int32(c.count))
	c.helpers.Abandon()
}

func (c *crew) claim() error {
	for {
		i := int(c.claimed.Add(1) - 1)
		if i >= c.count {
			return nil
		}
		if err := c.work(i); err != nil {
			return err
		}
	}
}
