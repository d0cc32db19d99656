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

func newBase(t *mapTask) *base { return &base{t, packed.NewKeyed(t.Memory, nil)} }

func (b *base) add(partition int, record []byte) (bool, error) {
	var key [4]byte
	binary.BigEndian.PutUint32(key[:], uint32(partition))
	return b.records.Add(key[:], record), nil
}

func (b *base) drain(w *spill.Writer) error {
	defer b.records.Reset()
	if err := b.records.Sort(b.t.Ctx, b.t.Memory.Cores()); err != nil {
		return err
	}
	return record.Each(b.records, func(partition, framed []byte) error {
		return b.t.put(w.Sealer, int(binary.BigEndian.Uint32(partition)), framed)
	})
}
