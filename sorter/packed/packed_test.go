package packed_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/merge"
	"github.com/sortshuffle/sortshuffle/sorter/packed"
)

var sizes = []int{0, 1, 2, 5, 24, 25, 300, 3000, 40_000}

func TestRadixSortByPrefixIsStable(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, mask := range []uint64{0, 1, 1 << 63, 0xff, 0x8000_0100_0000_0003, math.MaxUint64} {
		for _, n := range sizes {
			entries := make([]packed.Entry, n)
			for i := range entries {
				entries[i] = packed.Entry{Prefix: rng.Uint64() & mask >> rng.IntN(2), Ref: packed.Pointer(i)}
			}
			want := slices.Clone(entries)
			slices.SortStableFunc(want, func(a, b packed.Entry) int { return cmp.Compare(a.Prefix, b.Prefix) })
			require.NoError(t, packed.Sort{Ctx: t.Context()}.ByPrefix(entries, make([]packed.Entry, n)))
			assert.True(t, slices.Equal(want, entries), "%d entries under mask %x", n, mask)
		}
	}
}

func TestSortByKeyIsStableAndInByteOrder(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for _, stem := range []struct {
		fill        byte
		least, most int
	}{{0, 0, 0}, {0, 0, 20}, {0xff, 0, 20}, {'a', 100, 100}, {'a', 0, 500}} {
		for _, n := range sizes[:len(sizes)-1] {
			keys, entries, want := make([][]byte, n), make([]packed.Entry, n), make([]packed.Pointer, n)
			for i := range keys {
				keys[i] = bytes.Repeat([]byte{stem.fill}, stem.least+rng.IntN(stem.most-stem.least+1))
				for range rng.IntN(4) {
					keys[i] = append(keys[i], "\x00\x01a\xff"[rng.IntN(4)])
				}
				entries[i].Ref, want[i] = packed.Pointer(i), packed.Pointer(i)
			}
			slices.SortStableFunc(want, func(a, b packed.Pointer) int { return bytes.Compare(keys[a], keys[b]) })
			sort := packed.Sort{Ctx: t.Context(), Key: func(at packed.Pointer) []byte { return keys[at] }}
			require.NoError(t, sort.ByKey(entries, make([]packed.Entry, n)))
			assert.True(t, slices.EqualFunc(want, entries, func(at packed.Pointer, e packed.Entry) bool { return at == e.Ref }), "%d keys on %+v", n, stem)
		}
	}
}

func TestPartitionedFillsItsShareAndGivesRecordsBackByPartitionAsAdded(t *testing.T) {
	const limit = 2 << 20
	rng := rand.New(rand.NewPCG(5, 6))
	for _, partitions := range []int{1, 3, 300, 5000, index.MaxPartitions} {
		mem := memory.NewBudget(limit).Open(nil)
		buffer := packed.NewPartitioned(mem, partitions)
		for _, longest := range []int{20, 300, 100_000} {
			want, got, size := map[int][]byte{}, map[int][]byte{}, 0
			for serial := 0; ; serial++ {
				partition, bytes := partitions-1-rng.IntN(partitions)*rng.IntN(2), make([]byte, 4+rng.IntN(longest))
				binary.LittleEndian.PutUint32(bytes[rng.IntN(len(bytes)-3):], uint32(serial))
				if buffer.Add(&record.Batch{Bytes: bytes, Spans: []record.Span{{End: len(bytes), Partition: partition}}}, 0, 1) == 0 {
					break
				}
				want[partition], size = append(want[partition], bytes...), size+len(bytes)
			}
			assert.LessOrEqual(t, mem.Peak(), int64(limit))
			assert.Greater(t, size, limit/8)

			last := 0
			require.NoError(t, buffer.Drain(t.Context(), func(partition int, records []byte) error {
				if partition < last {
					return fmt.Errorf("partition %d comes after %d", partition, last)
				}
				last, got[partition] = partition, append(got[partition], records...)
				return nil
			}))
			assert.True(t, maps.EqualFunc(want, got, bytes.Equal), "%d partitions, records of up to %d bytes", partitions, longest)
			buffer.Reset()
			assert.Zero(t, mem.Held())
		}
	}
}

// Up to eight ascending runs are merged, and more are sorted.
func TestKeyedGivesAscendingRunsBackInOrderAndEqualKeysAsAdded(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 8))
	for runs := 1; runs <= 10; runs++ {
		for _, stem := range []string{"", "a-stem-longer-than-a-prefix-"} {
			var want [][2]string
			for range runs {
				start := len(want)
				for range 300 + rng.IntN(300) {
					want = append(want, [2]string{fmt.Sprint(stem, rng.IntN(500)), fmt.Sprint(len(want))})
				}
				slices.SortStableFunc(want[start:], byKey)
			}
			got := sortByKeyed(t, merge.Order{}, want)
			slices.SortStableFunc(want, byKey)
			assert.True(t, slices.Equal(want, got), "%d runs on %q", runs, stem)
		}
	}
}

func TestKeyedSortsKeysWhoseSharedStartAndBitsEndLate(t *testing.T) {
	rng := rand.New(rand.NewPCG(9, 10))
	for _, stranger := range []string{"user-0000", "user-00000\xff", "user-1", "user", "", "v", "user-0000000000000000"} {
		for _, place := range []int{0, 1, 300, 2999} {
			want := make([][2]string, 3000)
			for i := range want {
				want[i] = [2]string{fmt.Sprintf("user-%012d", rng.IntN(2000)*rng.IntN(2000)), fmt.Sprint(i)}
			}
			want[place][0] = stranger
			got := sortByKeyed(t, merge.Order{}, want)
			slices.SortStableFunc(want, byKey)
			assert.True(t, slices.Equal(want, got), "%q at %d", stranger, place)
		}
	}
}

func TestKeyedGivesKeysInTheOrderOfTheirHashesAndEqualOnesAsAdded(t *testing.T) {
	rng, order := rand.New(rand.NewPCG(11, 12)), merge.Order{Hashed: true}
	for _, n := range sizes {
		for _, keys := range []int{1, 30, n + 1} {
			var want [][2]string
			for i := range n {
				want = append(want, [2]string{strconv.Itoa(rng.IntN(keys)), strconv.Itoa(i)})
			}
			got := sortByKeyed(t, order, want)
			slices.SortStableFunc(want, func(a, b [2]string) int { return order.Compare([]byte(a[0]), []byte(b[0])) })
			assert.True(t, slices.Equal(want, got), "%d records of %d keys", n, keys)
		}
	}
}

func byKey(a, b [2]string) int { return cmp.Compare(a[0], b[0]) }

// sortByKeyed returns keys and values as a buffer gives them back, which gets them in batches of seven.
func sortByKeyed(t *testing.T, order merge.Order, records [][2]string) (sorted [][2]string) {
	t.Helper()
	mem := memory.NewBudget(16 << 20).Open(nil)
	buffer, batch := packed.NewKeyed(mem, order), record.NewBuilder(&mem.Work)
	for some := range slices.Chunk(records, 7) {
		batch.Reset(len(some))
		for _, r := range some {
			batch.Add([]byte(r[0]+r[1]), len(r[0]), 0)
		}
		require.Equal(t, len(some), buffer.Add(batch.Finish(), 0, len(some)))
	}
	require.NoError(t, buffer.Sort(t.Context(), 1, func(_ int, cursor *packed.Cursor) error {
		return record.EachBatch(cursor, func(b *record.Batch) error {
			for _, s := range b.Spans {
				sorted = append(sorted, [2]string{string(b.Key(&s)), string(b.Value(&s))})
			}
			return nil
		})
	}))
	return sorted
}
