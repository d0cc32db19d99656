package pipeline

import (
	"sync/atomic"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/dag"
)

// outputs are what a stage has stored.
type outputs struct {
	shuffle  registered          // nil until the stage is registered
	statuses []shuffle.MapStatus // by map ID
	removed  atomic.Bool

	// On a cluster, the stage has an index in the graph.
	inGraph bool
	index   int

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

// readBy returns what so many parts need, if each reads every output.
func (o *outputs) readBy(parts int) dag.Read { return dag.Read{Input: o.index, To: parts} }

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
