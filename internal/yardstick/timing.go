package main

import (
	"context"
	"errors"
	"runtime"
	"runtime/pprof"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sortshuffle/sortshuffle/shuffle"
)

// repeat is medians on one manager.
func repeat(dir string, memoryMiB int, measure func(m *shuffle.Manager, run int) (result, error)) (res result, err error) {
	m, err := shuffle.NewManager(shuffle.Config{Dirs: []string{dir}, MemoryLimit: int64(memoryMiB) << 20})
	if err != nil {
		return res, err
	}
	defer func() { err = errors.Join(err, m.Close()) }()
	return medians(func(run int) (result, error) { return measure(m, run) })
}

// medians makes the warm-ups and the timed runs. It returns the last result, with the median times.
func medians(measure func(run int) (result, error)) (res result, err error) {
	var writes, reads, raws []float64
	for run := range warmups + *runs {
		if res, err = measure(run); err != nil {
			return res, err
		}
		writes, reads, raws = append(writes, res.Write), append(reads, res.Read), append(raws, res.Raw)
	}
	res.Write, res.Read, res.Raw = median(writes[warmups:]), median(reads[warmups:]), median(raws[warmups:])
	return res, nil
}

// A mapFunc writes one map task's records.
type mapFunc[K, V any] func(ctx context.Context, id int, w *shuffle.Writer[K, V]) error

// timeMaps is timeTasks for n map tasks, each to its commit.
func timeMaps[K, V any](ctx context.Context, h *shuffle.Handle[K, V], n int, write mapFunc[K, V]) ([]shuffle.MapStatus, float64, error) {
	statuses := make([]shuffle.MapStatus, n)
	seconds, err := timeTasks("write", n, func(id int) error {
		w, err := h.NewWriter(ctx, id)
		if err != nil {
			return err
		}
		defer w.Abort()
		if err := write(ctx, id, w); err != nil {
			return err
		}
		statuses[id], err = w.Commit()
		return err
	})
	return statuses, seconds, err
}

// timeTasks spreads n tasks over the threads and returns a thread's mean seconds, as for Spark.
// The phase labels their samples in a CPU profile.
func timeTasks(phase string, n int, task func(i int) error) (float64, error) {
	runtime.GC()
	errs := make([]error, threads)
	var wg sync.WaitGroup
	var busy atomic.Int64
	start := time.Now()
	for t := range threads {
		wg.Go(func() {
			pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels("phase", phase)))
			for i := n * t / threads; i < n*(t+1)/threads && errs[t] == nil; i++ {
				errs[t] = task(i)
			}
			busy.Add(int64(time.Since(start)))
		})
	}
	wg.Wait()
	return time.Duration(busy.Load()).Seconds() / threads, errors.Join(errs...)
}

// timeJob returns the seconds that a whole job takes. Its samples in a CPU profile have the phase "job".
func timeJob(job func(ctx context.Context) error) (seconds float64, err error) {
	runtime.GC()
	start := time.Now()
	pprof.Do(context.Background(), pprof.Labels("phase", "job"), func(ctx context.Context) { err = job(ctx) })
	return time.Since(start).Seconds(), err
}

func median(samples []float64) float64 { return slices.Sorted(slices.Values(samples))[len(samples)/2] }
