package pipeline

import (
	"sync/atomic"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// outputs are what a stage has stored.
type outputs struct {
	shuffle  registered          // nil until the stage is registered
	statuses []shuffle.MapStatus // by map ID
	removed  atomic.Bool

	// In a Job, a second shuffle holds one record once the stage is whole: its fingerprint and its outputs.
	manifest    *shuffle.Handle[fingerprint, []index.Ref]
	fingerprint fingerprint
}

func (o *outputs) totals() (storedBytes, rawBytes, records int64) {
	for _, status := range o.statuses {
		storedBytes += status.Bytes
		rawBytes += status.RawBytes
		records += status.Records
	}
	return storedBytes, rawBytes, records
}

func (o *outputs) remove() error {
	o.removed.Store(true)
	if o.manifest != nil {
		if err := o.manifest.Remove(); err != nil {
			return err
		}
	}
	if o.shuffle == nil {
		return nil
	}
	return o.shuffle.Remove()
}
