package shuffle_test

import (
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// withIdleCores runs a test in a bubble, which must end with no goroutine left.
func withIdleCores(t *testing.T, test func(*testing.T)) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	synctest.Test(t, test)
}

// probingHelpers is a compression that calls probe on the library's goroutines. On the test's own it lets those go first.
func probingHelpers(probe func()) codec.Compression {
	return probedCompression{func() {
		stack := make([]byte, 16<<10)
		if strings.Contains(string(stack[:runtime.Stack(stack, false)]), "created by testing") {
			synctest.Wait()
		} else {
			probe()
		}
	}}
}

// halfNoise returns 6 MB of records. Runs that compress to half take turns with some that do not shrink.
func halfNoise() []pair {
	records := noise(1, 6000, 6000, 1000)
	for i, r := range records {
		if i/200%2 == 0 {
			records[i].Value = r.Value[:500] + r.Value[:500]
		}
	}
	return records
}

func TestLoneTaskCompressesAndDecompressesOnIdleCores(t *testing.T) {
	records := halfNoise()
	forEachWriterRecipe(t, func(t *testing.T, recipe writerRecipe) {
		for _, limit := range []int64{20 << 20, 256 << 20} {
			withIdleCores(t, func(t *testing.T) {
				var helped atomic.Int64
				c, d := recipe.apply(shuffle.Config{MemoryLimit: limit, EncryptionKey: rigKey}, 2)
				d.Compression = probingHelpers(func() { helped.Add(1) })
				r := newRig(t, c, d)
				statuses := writeMaps(t, r, records)
				assert.Positive(t, helped.Swap(0), "blocks compressed beside the writer")
				r.requireAnswer(statuses, records)
				assert.Positive(t, helped.Load(), "blocks decompressed beside the reader")
				assert.LessOrEqual(t, r.manager.Stats().MemoryPeak, limit)
				r.close()
			})
		}
	})
}

func TestPanicOnAnIdleCoreReachesTheCaller(t *testing.T) {
	records := halfNoise()
	forEachWriterRecipe(t, func(t *testing.T, recipe writerRecipe) {
		withIdleCores(t, func(t *testing.T) {
			var armed atomic.Bool
			c, d := recipe.apply(shuffle.Config{MemoryLimit: 256 << 20}, 2)
			d.Compression = probingHelpers(func() {
				if armed.Load() {
					panic(errPanicked)
				}
			})
			r := newRig(t, c, d)
			statuses := writeMaps(t, r, records)
			armed.Store(true)
			assert.PanicsWithValue(t, errPanicked, func() { _, _ = attemptMap(t.Context(), r.stringHandle, 1, records) })
			assert.PanicsWithValue(t, errPanicked, func() { _, _ = tryRead(t.Context(), r, statuses, 0, 2) })
			r.close()
		})
	})
}

func TestEndingATaskOrItsManagerWaitsForTheIdleCores(t *testing.T) {
	records := halfNoise()
	for _, closesManager := range []bool{false, true} {
		withIdleCores(t, func(t *testing.T) {
			var working atomic.Int64
			d := pairs(1)
			d.Compression = probingHelpers(func() {
				working.Add(1)
				defer working.Add(-1)
				time.Sleep(time.Hour) // of the bubble's clock
			})
			r := newRig(t, shuffle.Config{MemoryLimit: 256 << 20}, d)
			end := func(task func()) {
				synctest.Wait()
				require.Positive(t, working.Load())
				if closesManager {
					require.NoError(t, r.manager.Close())
				} else {
					task()
				}
				assert.Zero(t, working.Load())
				task()
			}
			if !closesManager {
				reader, err := r.Open(t.Context(), writeMaps(t, r, records), 0, 1)
				require.NoError(t, err)
				_, _, err = reader.Next()
				require.NoError(t, err)
				end(func() { assert.NoError(t, reader.Close()) })
			}
			end(openWriter(t, r, 1, records).Abort)
			require.NoError(t, r.manager.Close())
		})
	}
}
