package pipeline

import (
	"context"
	"iter"
	"sync"
	"time"
)

// A partQueue gives each worker a range of neighbouring parts. One that runs out takes the second half of the longest that is left.
type partQueue struct {
	began time.Time
	empty chan struct{}

	mu     sync.Mutex
	ranges []partRange // by worker
	left   int
}

type partRange struct{ next, end int }

func newPartQueue(parts, workers int) *partQueue {
	q := &partQueue{began: time.Now(), empty: make(chan struct{}), left: parts}
	start := func(worker int) int { return int(int64(parts) * int64(worker) / int64(workers)) }
	for worker := range workers {
		q.ranges = append(q.ranges, partRange{start(worker), start(worker + 1)})
	}
	return q
}

// own yields the parts of a worker's range, for as long as others leave them.
func (q *partQueue) own(worker int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for part, ok := q.take(worker); ok && yield(part); {
			part, ok = q.take(worker)
		}
	}
}

func (q *partQueue) take(worker int) (part int, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	own := &q.ranges[worker]
	if own.next == own.end {
		return 0, false
	}
	own.next++
	q.left--
	if q.left == 0 {
		close(q.empty)
	}
	return own.next - 1, true
}

// steal gives a worker a new range, or reports that no part is left.
func (q *partQueue) steal(ctx context.Context, worker int) bool {
	const patience = 2 * time.Millisecond // in a shorter stage, another output would cost more than it saves
	select {
	case <-time.After(patience - time.Since(q.began)):
	case <-q.empty:
	case <-ctx.Done():
		return false
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	longest := &q.ranges[0]
	for i, other := range q.ranges {
		if other.end-other.next > longest.end-longest.next {
			longest = &q.ranges[i]
		}
	}
	middle, end := (longest.next+longest.end)/2, longest.end
	longest.end = middle
	q.ranges[worker] = partRange{middle, end}
	return middle < end
}
