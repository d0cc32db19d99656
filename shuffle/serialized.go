package shuffle

import (
	"github.com/sortshuffle/sortshuffle/sorter/packed"
	"github.com/sortshuffle/sortshuffle/spill"
)

// serialized keeps encoded records in pages and sorts packed pointers to them. It never decodes one.
type serialized struct {
	t       *mapTask
	records *packed.Partitioned
}

func newSerialized(t *mapTask) *serialized {
	return &serialized{t, packed.NewPartitioned(t.env.Memory, t.partitions)}
}

func (s *serialized) add(bytes []byte, items []item) (int, error) {
	for i := range items {
		if !s.records.Add(items[i].partition, items[i].record(bytes)) {
			return i, nil
		}
	}
	return len(items), nil
}

func (s *serialized) drain(w *spill.Writer) error { return s.records.Drain(s.t.env.Ctx, w.Write) }
