package shuffle

import (
	"encoding/binary"

	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/sorter/packed"
	"github.com/sortshuffle/sortshuffle/spill"
)

// base is the base writer where nothing is combined; combine.go has the other case.
// It sorts records by their partition as a key, which thus may be wider than a packed pointer's.
type base struct {
	t       *mapTask
	records *packed.Keyed
}

func newBase(t *mapTask) *base { return &base{t, packed.NewKeyed(t.env.Memory, nil)} }

func (b *base) add(bytes []byte, spans []record.Span) (int, error) {
	for i := range spans {
		var key [4]byte
		binary.BigEndian.PutUint32(key[:], uint32(spans[i].Partition))
		if !b.records.Add(key[:], spans[i].In(bytes)) {
			return i, nil
		}
	}
	return len(spans), nil
}

func (b *base) drain(w *spill.Writer) error {
	defer b.records.Reset()
	return b.records.Sort(b.t.env.Ctx, 1, func(_ int, sorted record.Cursor) error {
		return record.Each(sorted, func(partition, framed []byte) error {
			return b.t.put(w.Sealer, int(binary.BigEndian.Uint32(partition)), framed)
		})
	})
}
