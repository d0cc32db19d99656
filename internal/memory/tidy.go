package memory

import (
	"runtime"
	"runtime/metrics"
)

// Tidy is called for each file written, which leaves a few KiB of garbage. The collector would let
// that pile up until it matched the live heap, budget included. So every so often this starts a collection,
// but only while the budget's buffers are most of the heap: they hold no pointers, which makes it cheap.
func (t *Task) Tidy() {
	const every = 512
	b := t.budget
	if b.files.Add(1)%every != 0 {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/gogc:percent"}}
	metrics.Read(samples)
	live, enabled := int64(samples[0].Value.Uint64()), int64(samples[1].Value.Uint64()) >= 0
	if usage := b.Usage(); enabled && 2*(usage.Reserved+usage.Pooled) > live {
		runtime.GC()
	}
}
