package pipeline

import (
	"cmp"
	"math"
	"slices"

	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// write runs a stage's map tasks, and releases their input.
//
// A worker writes neighbouring parts into one output, so that outputs are few and combining pays. An output's
// map ID comes from its first part, so reads give the records in the order of the input however the parts were shared.
func write[T, K, V, A any](st *stage[K, V, A], in source[T], partitions int, record recorder[T, K, V]) error {
	r, s := st.run, st.step
	if err := st.open(partitions); err != nil {
		return err
	}
	if err := st.discardManifest(); err != nil {
		return r.blame(s, err)
	}
	workers := min(r.parallelism, in.parts)
	queue, statuses := newPartQueue(in.parts, workers), make([][]shuffle.MapStatus, workers)
	r.progress.begin(r, s, in.parts)
	err := r.tasks(s, workers, workers, func(t *task, worker int) error {
		out := newOutput(t, st, in.parts)
		defer out.abort()
		emit := record(t, out)
		for more := true; more && t.err == nil; more = queue.steal(t.ctx, worker) {
			for part := range queue.own(worker) {
				if err := out.writePart(part, func() error { return in.read(t, part, emit) }); err != nil {
					return err
				}
				r.progress.advance()
			}
			if err := out.commit(); err != nil {
				return err
			}
		}
		statuses[worker] = out.statuses
		return t.stop(t.ctx.Err())
	})
	if err != nil {
		return err
	}
	st.statuses = slices.Concat(statuses...)
	slices.SortFunc(st.statuses, func(a, b shuffle.MapStatus) int { return cmp.Compare(a.Map, b.Map) })
	if err := st.noteWhole(r.ctx); err != nil {
		return r.blame(s, err)
	}
	return r.blame(s, in.release())
}

// An output is where one worker writes a stage's records. It commits its writer before that would spill,
// and goes on with another, which spares the merge.
type output[K, V any] struct {
	writer   *shuffle.Writer[K, V]
	statuses []shuffle.MapStatus

	task       *task
	step       *step
	newWriter  func(mapID int) (*shuffle.Writer[K, V], error)
	fullAt     int64 // bytes of memory
	records    uint
	idsPerPart int
	next, end  int // of the current part's map IDs
}

func newOutput[K, V, A any](t *task, st *stage[K, V, A], parts int) *output[K, V] {
	share := st.run.memory / int64(st.run.parallelism)
	out := &output[K, V]{task: t, step: st.step, fullAt: share * 3 / 4, idsPerPart: min(max(math.MaxInt32/parts, 1), 1024)}
	if !st.combines { // more memory would only leave the cache
		out.fullAt = min(share/3, 32<<20)
	}
	out.fullAt = max(out.fullAt, 4<<20) // merged spills are better than small outputs
	out.newWriter = func(mapID int) (*shuffle.Writer[K, V], error) {
		if err := st.discardStale(mapID); err != nil {
			return nil, err
		}
		return st.handle.NewWriter(t.ctx, mapID)
	}
	return out
}

// writePart calls read, which writes a part to the output. The part must follow the last, unless the output was committed since.
func (o *output[K, V]) writePart(part int, read func() error) error {
	o.next, o.end = part*o.idsPerPart, (part+1)*o.idsPerPart
	if o.writer == nil {
		if err := o.open(); err != nil {
			return err
		}
	}
	return o.task.fail(o.step, read())
}

func (o *output[K, V]) open() (err error) {
	o.writer, err = o.newWriter(o.next)
	o.next++
	return o.task.fail(o.step, err)
}

// wrote takes the result of each Write.
func (o *output[K, V]) wrote(err error) error {
	o.records++
	if err == nil && o.records%record.BatchSize != 0 {
		return nil
	}
	return o.check(err)
}

func (o *output[K, V]) check(err error) error {
	if err != nil || o.next == o.end || o.writer.Metrics().PeakMemory < o.fullAt {
		return o.task.fail(o.step, err)
	}
	if err := o.commit(); err != nil {
		return err
	}
	return o.open()
}

func (o *output[K, V]) commit() error {
	if o.writer == nil {
		return nil
	}
	o.task.at = o.step
	status, err := o.writer.Commit()
	o.writer, o.statuses = nil, append(o.statuses, status)
	return o.task.fail(o.step, err)
}

func (o *output[K, V]) abort() {
	if o.writer != nil {
		o.writer.Abort()
	}
}
