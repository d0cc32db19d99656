package shuffle

import (
	"fmt"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// Errors to test for with errors.Is. A task whose context has ended returns the context's error.
var (
	// ErrCorrupt says that stored bytes are damaged. Discard the output that the FetchError names, and run its map task again.
	ErrCorrupt = fault.ErrCorrupt
	// ErrMissing says that a map output is gone, or that another attempt's has taken its place.
	ErrMissing = fault.ErrMissing
	// ErrChanged says that a map task has an output already, which holds other records than the writer's.
	// That output stands, and its status comes with the error.
	ErrChanged = fault.ErrChanged
	// ErrClosed says that the writer, reader, shuffle or manager has ended.
	ErrClosed = fault.ErrClosed
	// ErrKey says that output was not written with the manager's EncryptionKey.
	ErrKey = fault.ErrKey
	// ErrMemory says that a Pool cannot give its host the bytes that it asks for.
	ErrMemory = fault.ErrMemory
	// ErrQuota says that a task would have passed the manager's DiskQuota.
	ErrQuota = fault.ErrQuota
)

// Limits, past which a call is refused at once.
const (
	// MaxRecordSize is the most bytes that a record's encoded key and value may take together, whatever the budget: 512 MiB.
	MaxRecordSize = record.MaxSize
	// MaxPartitions is the most partitions that a shuffle may have: 2^26.
	MaxPartitions = index.MaxPartitions
	// MaxMaps is the most map tasks that a shuffle may declare: 2^24. Every read takes a status for each.
	MaxMaps = 1 << 24
	// MinMemoryLimit is the smallest budget: 1 MiB.
	MinMemoryLimit = memory.MinLimit
)

// A FetchError names the map output that a read could not get.
type FetchError struct {
	Status MapStatus
	Err    error
}

func (e *FetchError) Error() string {
	if e.Status.Location == "" {
		return fmt.Sprintf("output of map %d: %v", e.Status.Map, e.Err)
	}
	return fmt.Sprintf("output of map %d at %q: %v", e.Status.Map, e.Status.Location, e.Err)
}

func (e *FetchError) Unwrap() error { return fault.NotEnd(e.Err) }
