package pipeline

import (
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/dag"
)

// A readFunc emits what some of a stage's outputs have in a range of partitions.
type readFunc[U any] func(t *task, statuses []shuffle.MapStatus, from, to int, emit func(U) error) error

// A section is a part of a stage's outputs.
type section struct {
	statuses []shuffle.MapStatus
	from, to int
	bytes    int64
}

// byOutput returns a section for each output.
func byOutput(statuses []shuffle.MapStatus, from, to int) []section {
	sections := make([]section, len(statuses))
	for i, status := range statuses {
		sections[i] = section{statuses[i : i+1], from, to, status.Bytes}
	}
	return sections
}

// divide returns the stage's partitions in ranges that suit a task.
func (st *stage[K, V, A]) divide() (sections []section, _ error) {
	_, raw, _ := st.totals()
	parts, err := decide(st.run, func() ([]shuffle.Part, error) {
		return st.handle.Plan(st.statuses, st.run.partBytes(raw, len(st.statuses)))
	})
	for _, part := range parts {
		sections = append(sections, section{st.statuses, part.From, part.To, part.Bytes})
	}
	return sections, st.run.blame(st.step, err)
}

// reading returns a source that has a part for each section.
func reading[U any](s *step, o *outputs, sections []section, read readFunc[U]) source[U] {
	stored, raw, records := o.totals()
	weight := (2*float64(raw) + float64(records)*float64(memory.SizeOf[U](2))) / float64(max(stored, 1)) // of a stored byte
	return source[U]{
		parts: len(sections), bytes: raw, release: o.remove, reads: []dag.Read{o.readBy(len(sections))},
		weigh: func(part int) int64 { return int64(weight * float64(sections[part].bytes)) },
		read: func(t *task, part int, emit func(U) error) error {
			t.at = s
			own := &sections[part]
			return t.fail(s, read(t, own.statuses, own.from, own.to, emit))
		},
	}
}

// readingOutputs returns a source that has a part for each output of a stage with one partition.
func readingOutputs[U any](s *step, o *outputs, read readFunc[U]) source[U] {
	items := reading(s, o, byOutput(o.statuses, 0, 1), read)
	items.reads[0].OneToOne = true
	return items
}

// through returns a dataset that is read from a stage which its input fills.
func through[T, K, V, A, U any](st *stage[K, V, A], input opener[T], record recorder[T, K, V], read readFunc[U]) opener[U] {
	return func() (source[U], error) {
		if err := fill(st, input, record); err != nil {
			return source[U]{}, err
		}
		sections, err := st.divide()
		return reading(st.step, st.outputs, sections, read), err
	}
}

// keyedBy returns the recorder that stores whole items under their keys.
func keyedBy[T, K any](s *step, key func(T) K) recorder[T, K, T] {
	return func(t *task, out *output[K, T]) func(T) error {
		return func(item T) error {
			t.at = s
			return out.wrote(out.writer.Write(key(item), item))
		}
	}
}

// readRecords returns the readFunc that emits what result makes of each of a stage's records.
func readRecords[K, V, U any](st *stage[K, V, V], result func(K, V) U) readFunc[U] {
	return func(t *task, statuses []shuffle.MapStatus, from, to int, emit func(U) error) error {
		return st.handle.Read(t.ctx, statuses, from, to, func(key K, value V) error {
			err := emit(result(key, value))
			t.at = st.step
			return err
		})
	}
}

// readValues returns the readFunc that emits the values of a shuffle. It copies a large one less often than readRecords would.
func readValues[K, V any](s *step, h func() handle[K, V, V]) readFunc[V] {
	return func(t *task, statuses []shuffle.MapStatus, from, to int, emit func(V) error) error {
		return h().Read(t.ctx, statuses, from, to, func(_ K, value V) error {
			err := emit(value)
			t.at = s
			return err
		})
	}
}
