package memory

import (
	"runtime"
	"runtime/metrics"
)

// Litter is told of about n bytes of garbage that the task has made, such as the few KiB that each file leaves.
func (t *Task) Litter(n int64) {
	t.budget.idle.litter.Add(n)
	t.budget.tidy()
}

// tidy keeps garbage from piling up until it matches the live heap, budget included, as the collector would let it.
// It starts a collection only while the budget's buffers are most of the heap: they hold no pointers, which makes it cheap.
func (b *Budget) tidy() {
	const most = 4 << 20
	if litter := &b.idle.litter; litter.Load() < most || litter.Swap(0) < most {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/gogc:percent"}}
	metrics.Read(samples)
	live, enabled := int64(samples[0].Value.Uint64()), int64(samples[1].Value.Uint64()) >= 0
	if usage := b.Usage(); enabled && 2*(usage.Reserved+usage.Pooled) > live {
		runtime.GC()
	}
}
