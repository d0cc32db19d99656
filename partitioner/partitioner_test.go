package partitioner_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
)

func partitionOf[K any](t *testing.T, p partitioner.Partitioner[K], key codec.Serializer[K], k K) int {
	encoded, err := key.Append(nil, k)
	require.NoError(t, err)
	return p.Partition(k, encoded)
}

func sizes(t *testing.T, p partitioner.Partitioner[int], keys []int) []int {
	counts := make([]int, p.Partitions())
	for _, k := range keys {
		counts[partitionOf(t, p, codec.Int, k)]++
	}
	return counts
}

// span returns n numbers from start, step apart.
func span(start, step, n int) []int {
	keys := make([]int, n)
	for i := range keys {
		keys[i] = start + i*step
	}
	return keys
}

// With 2^28 partitions, a key's is the first seven hex digits of its XXH3 as the reference implementation gives it.
func TestHashIsPinned(t *testing.T) {
	key := make([]byte, 2000)
	for i := range key {
		key[i] = byte(i)
	}
	for length, want := range map[int]int{
		0: 0x2d06800, 1: 0xc44bdff, 4: 0x60dab03, 9: 0xe961259, 16: 0x8355e3a,
		17: 0x9ef341a, 129: 0xec7642b, 241: 0x02e8cd9, 2000: 0x26af799,
	} {
		assert.Equal(t, want, partitioner.Hash[[]byte](1<<28).Partition(nil, key[:length]), length)
	}
	assert.Equal(t, 116, partitionOf(t, partitioner.Hash[string](200), codec.String, "hello"))
	assert.Equal(t, "hash(xxh3, 200)", partitioner.Hash[string](200).Fingerprint())
}

func TestHashSpreadsRegularKeys(t *testing.T) {
	for _, step := range []int{1, 16, 1 << 14} {
		counts := sizes(t, partitioner.Hash[int](16), span(0, step, 32_000))
		assert.InEpsilon(t, 2000, slices.Min(counts), 0.1)
		assert.InEpsilon(t, 2000, slices.Max(counts), 0.1)
	}
}

func TestFuncSeesTheTypedKeyAndIsKnownByName(t *testing.T) {
	p := partitioner.Func("tens", 5, func(k int) int { return k / 10 })
	assert.Equal(t, []int{10, 10, 5, 0, 0}, sizes(t, p, span(0, 1, 25)))
	assert.Equal(t, `func("tens", 5)`, p.Fingerprint())
}

func BenchmarkPartition(b *testing.B) {
	var keys [4096][]byte
	for i := range keys {
		keys[i] = []byte(strconv.Itoa(1e9 + i*7919%4096*200_003))
	}
	bounds, err := partitioner.NewBounds(codec.Bytes, slices.SortedFunc(slices.Values(keys[:199]), slices.Compare)...)
	require.NoError(b, err)
	ranges, err := partitioner.Range(codec.Bytes, bounds)
	require.NoError(b, err)
	for name, p := range map[string]partitioner.Partitioner[[]byte]{"hash": partitioner.Hash[[]byte](200), "range": ranges} {
		b.Run(name, func(b *testing.B) {
			for i := range b.N {
				p.Partition(nil, keys[i%len(keys)])
			}
		})
	}
}
