package memory_test

import (
	"context"
	"math"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/internal/memory"
)

const (
	limit = 16 << 20
	page  = 32 << 10
)

// fill takes pages for as long as they fit, and returns them.
func fill(task *memory.Consumer) (pages []memory.Buffer) {
	for task.Fits(page) {
		pages = append(pages, task.Records.Alloc(page))
	}
	return pages
}

func TestTasksGetEqualSharesThatFitTheLimitTogether(t *testing.T) {
	for _, n := range []int{1, 2, 5, 16} {
		budget, tasks := memory.NewBudget(limit), make([]*memory.Consumer, n)
		for i := range tasks {
			tasks[i] = budget.Open(nil)
			tasks[i].Records.Alloc(page)
		}
		budget.Open(nil) // it holds no records, and so takes no share
		for _, task := range tasks {
			fill(task)
			assert.Equal(t, tasks[0].Held(), task.Held())
		}
		assert.LessOrEqual(t, budget.Usage().Reserved, int64(limit))
		assert.GreaterOrEqual(t, budget.Usage().Reserved, int64(limit/2))
	}
}

func TestLatecomerGetsTheFloorAtOnceAndItsShareAfterASpill(t *testing.T) {
	budget := memory.NewBudget(limit)
	first := budget.Open(nil)
	pages := fill(first)
	alone := first.Held()

	late := budget.Open(nil)
	assert.True(t, late.Fits(memory.Floor))
	assert.True(t, first.Fits(0), "the latecomer holds nothing yet")
	late.Records.Alloc(page)
	assert.False(t, first.Fits(0), "the first must spill")
	for i := range pages {
		pages[i].Free()
	}
	fill(first)
	fill(late)
	assert.Equal(t, first.Held(), late.Held())

	late.Close()
	fill(first)
	assert.Equal(t, alone, first.Held())
}

func TestPoolAndReservationsFitTheLimitTogether(t *testing.T) {
	budget, rng := memory.NewBudget(limit), rand.New(rand.NewPCG(1, 2))
	task := budget.Open(nil)
	var held [8]memory.Buffer
	for range 300 {
		buffer, size := &held[rng.IntN(len(held))], 1+rng.IntN(limit/10)
		buffer.Free()
		*buffer = task.Work.Alloc(size)
		require.GreaterOrEqual(t, len(buffer.Bytes), size)
		require.LessOrEqual(t, budget.Usage().Reserved+budget.Usage().Pooled, int64(limit))
	}
	task.Close()
	budget.Drain()
	assert.Equal(t, memory.Usage{Peak: task.Peak()}, budget.Usage())
}

func TestPoolLeavesRoomForGarbageUntilTheLastOfManyTasksEnds(t *testing.T) {
	budget, tasks := memory.NewBudget(limit), make([]*memory.Consumer, 33)
	for i := range tasks {
		tasks[i] = budget.Open(nil)
		tasks[i].Records.Alloc(page)
	}
	for _, task := range tasks {
		task.Work.Alloc(limit/len(tasks) - 2*page)
	}
	for _, task := range tasks {
		task.Close()
	}
	assert.LessOrEqual(t, budget.Usage().Pooled, int64(limit*3/4))

	alone := budget.Open(nil)
	alone.Work.Alloc(limit)
	alone.Close()
	assert.Equal(t, int64(limit), budget.Usage().Pooled)
}

func TestFreeingTwiceLendsABufferOnce(t *testing.T) {
	budget := memory.NewBudget(limit)
	task := budget.Open(nil)
	early, late := task.Work.Alloc(page), task.Work.Alloc(page)
	early.Free()
	early.Free()
	task.Close()
	task.Close()
	late.Free()
	assert.Equal(t, memory.Usage{Peak: 2 * page, Pooled: 2 * page}, budget.Usage())

	next, lent := budget.Open(nil), map[*byte]bool{}
	for range 4 {
		lent[&next.Work.Alloc(page).Bytes[0]] = true
	}
	assert.Len(t, lent, 4)
}

func TestRevokedTasksBuffersAreNeverLentAgain(t *testing.T) {
	budget := memory.NewBudget(limit)
	task := budget.Open(nil)
	inUse := task.Records.Alloc(page)
	task.Revoke()
	task.Work.Alloc(page)
	inUse.Free()
	task.Close()
	assert.Equal(t, memory.Usage{Peak: page}, budget.Usage())
}

func TestArraysCountAndKeepTheirPointersVisible(t *testing.T) {
	task := memory.NewBudget(limit).Open(nil)
	numbers, pointers := memory.Make[int64](&task.Records, 1024), memory.Make[*[64]byte](&task.Records, 1024)
	assert.Equal(t, memory.SizeOf[int64](1024)+memory.SizeOf[uintptr](1024), task.Held())
	pointers.Items[0] = new([64]byte)
	watched := weak.Make(pointers.Items[0])
	runtime.GC()
	assert.NotNil(t, watched.Value())
	numbers.Free()
	pointers.Free()
	assert.Zero(t, task.Held())
}

func TestDefaultLimitFollowsTheGoRuntimes(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	for runtimeLimit, want := range map[int64]int64{math.MaxInt64: 256 << 20, 400 << 20: 100 << 20, 2 << 20: memory.MinLimit} {
		debug.SetMemoryLimit(runtimeLimit)
		got, err := memory.Limit(0)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestPoolIsGivenBackSoonAfterTheLastTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := memory.NewBudget(64 << 20)
		for range 2 {
			first := budget.Open(nil)
			first.Records.Alloc(1 << 20)
			first.Close()
			second := budget.Open(nil)
			time.Sleep(time.Minute)
			second.Close()
			time.Sleep(time.Second)
			assert.Positive(t, budget.Usage().Pooled)
			time.Sleep(2 * time.Second)
			assert.Zero(t, budget.Usage().Pooled)
		}
	})
}

func TestShortConsumerReclaimsFromTheLargestThatCanSpill(t *testing.T) {
	budget := memory.NewBudget(limit)
	var asked []int
	open := func(mib int, spills bool) (c *memory.Consumer) {
		c = budget.Open(func(context.Context, int64) bool {
			asked = append(asked, mib)
			if spills {
				c.Records.Charge(-c.Held())
			}
			return spills
		})
		c.Records.Charge(int64(mib) << 20)
		return c
	}
	within, above, stuck := open(1, true), open(6, true), open(7, false)
	assert.False(t, above.Reclaim(t.Context()) || stuck.Reclaim(t.Context()), "they have their shares")
	assert.True(t, within.Reclaim(t.Context()))
	assert.Equal(t, []int{7, 6}, asked)
	assert.False(t, within.Reclaim(t.Context()), "the last is within its larger share now")
}

func TestLenderHasNoMoreStatesThanItsPartOfTheBudgetHolds(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(16))
	synctest.Test(t, func(t *testing.T) {
		budget := memory.NewBudget(limit)
		consumer := budget.Open(nil)
		room := consumer.Room()
		var made atomic.Int64
		var borrowers sync.WaitGroup
		for range 16 {
			borrowers.Go(func() {
				assert.NoError(t, memory.SharedLender[int64](budget, "state", limit/7).Borrow(new(atomic.Int32),
					func() (int64, error) { return made.Add(1), nil },
					func(int64) error { time.Sleep(time.Second); return nil }))
			})
		}
		borrowers.Wait()
		assert.Equal(t, int64(2), made.Load())
		assert.Less(t, consumer.Room(), room-limit/7)
		consumer.Close()
		time.Sleep(time.Minute)
		assert.Equal(t, room, budget.Open(nil).Room())
	})
}

func TestSmallBudgetSetsNoMoreAsideOnManyCoresThanOnTwo(t *testing.T) {
	roomOn := func(cores int) int64 {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
		budget := memory.NewBudget(8 << 20)
		memory.SharedLender[int64](budget, "state", 256<<10).Reserve()
		return budget.Open(nil).Room()
	}
	assert.Equal(t, roomOn(2), roomOn(64))
}
