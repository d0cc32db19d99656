// Package record has the batches of encoded keys and values that pass between the engine's layers,
// and the headers that frame records where they are stored.
package record

import (
	"fmt"

	"github.com/sortshuffle/sortshuffle/internal/fault"
)

// MaxSize is the most bytes that a record's key and value may take together.
const MaxSize = 512 << 20

// Ended returns nil for the end of a sequence, and any other error as it is.
func Ended(err error) error {
	if fault.IsEnd(err) {
		return nil
	}
	return err
}

// CheckSize refuses a record whose key and value take more than MaxSize bytes.
func CheckSize(key, value []byte) error {
	if size := int64(len(key)) + int64(len(value)); size > MaxSize {
		return fmt.Errorf("a record of %d bytes is over the limit of %d (512 MiB)", size, MaxSize)
	}
	return nil
}
