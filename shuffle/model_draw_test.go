package shuffle_test

import (
	"cmp"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// A question is all that may change the answer of the model test.
type question struct {
	Maps, Partitions           int
	Records, DistinctKeys      int // Records is the most in one map
	LongestValue, Giants       int // a giant key or value is larger than a block, or than the budget
	KeyShape                   keyShape
	Fold                       foldWay
	Order                      orderWay
	Read                       readWay
	GroupFields                int
	GobValues, GobAccumulators bool
	Encrypted                  bool // which changes the digest
}

type (
	keyShape string
	foldWay  string
	orderWay string
	readWay  string
)

const (
	shortKeys     keyShape = "short"
	mixedKeys     keyShape = "mixed"
	prefixedKeys  keyShape = "long shared prefix"
	staircaseKeys keyShape = "branching at every byte"

	noFold              foldWay = "none"
	combineBothSides    foldWay = "combine"
	aggregateBothSides  foldWay = "aggregate on both sides"
	aggregateReduceSide foldWay = "aggregate on the reduce side"

	noOrder      orderWay = "none"
	naturalOrder orderWay = "natural"
	userOrder    orderWay = "comparison with ties"

	readCallback readWay = "callback"
	readPull     readWay = "pull"
	readGroups   readWay = "groups"
)

func oneOf[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

func drawQuestion(rng *rand.Rand, composite bool) question {
	q := question{
		Maps:       oneOf(rng, 1, 1, 2, 3, 5),
		Partitions: oneOf(rng, 1, 2, 7, 64, 201, 513, 5000),
		KeyShape:   oneOf(rng, shortKeys, mixedKeys, prefixedKeys, staircaseKeys),
		Fold:       oneOf(rng, noFold, noFold, noFold, combineBothSides, aggregateBothSides, aggregateReduceSide),
		Order:      oneOf(rng, noOrder, noOrder, naturalOrder, userOrder),
		Read:       oneOf(rng, readCallback, readPull, readGroups),
		GobValues:  rng.IntN(4) == 0, GobAccumulators: rng.IntN(4) == 0, Encrypted: rng.IntN(3) == 0,
	}
	if composite && q.Order != userOrder {
		q.GroupFields = rng.IntN(2)
	}
	switch size := rng.IntN(20); {
	case size < 3:
		q.Records, q.LongestValue = 8, 2
	case size < 13:
		q.Records, q.LongestValue = 1500/q.Maps, oneOf(rng, 0, 20, 200)
	case size < 16:
		q.Records, q.LongestValue = 1500/q.Maps, 3000
	case size < 17 && !q.GobValues && !q.GobAccumulators:
		q.Maps, q.Records, q.LongestValue, q.KeyShape = 1, 60_000, 4, oneOf(rng, shortKeys, mixedKeys)
	default:
		q.Records, q.LongestValue, q.Giants = 200, 20, 3
	}
	q.DistinctKeys = oneOf(rng, 1, 5, q.Records/4, q.Records*2)
	return q
}

// drawInputs returns the text of each map's keys, and its values.
func drawInputs(rng *rand.Rand, q question) [][]pair {
	// Half of the noise compresses, and half does not.
	noise := make([]byte, 2*q.LongestValue+16)
	for i := range len(noise) / 2 {
		noise[i] = byte(rng.Uint32())
	}
	keys := make([]string, q.DistinctKeys)
	for i := range keys {
		keys[i] = drawKey(rng, q.KeyShape)
	}
	inputs, serial := make([][]pair, q.Maps), 0
	for id := range inputs {
		n := q.Records
		if q.Maps > 1 {
			n = oneOf(rng, n, n, n, rng.IntN(n), 0)
		}
		for range n {
			r := pair{Key: oneOf(rng, keys...)}
			if serial++; q.LongestValue > 0 && rng.IntN(10) > 0 {
				r.Value = strconv.Itoa(serial) + string(noise[rng.IntN(q.LongestValue):][:rng.IntN(q.LongestValue)])
			}
			inputs[id] = append(inputs[id], r)
		}
	}
	for range q.Giants {
		if input := oneOf(rng, inputs...); len(input) > 0 {
			r := &input[rng.IntN(len(input))]
			*oneOf(rng, &r.Key, &r.Value, &r.Value) = strings.Repeat(string(noise), oneOf(rng, 70_000, 300_000, 1_200_000)/len(noise))
		}
	}
	return inputs
}

func drawKey(rng *rand.Rand, shape keyShape) string {
	letters := func(n int) string {
		text := make([]byte, n)
		for i := range text {
			text[i] = "\x00\x01aAbB\xfe\xff"[rng.IntN(8)]
		}
		return string(text)
	}
	switch shape {
	case shortKeys:
		return letters(rng.IntN(8))
	case mixedKeys:
		return strings.Repeat(oneOf(rng, "\x00", "\xff"), rng.IntN(20)) + letters(rng.IntN(12))
	case prefixedKeys:
		return strings.Repeat("/a/long/path", oneOf(rng, 11, 12)) + letters(rng.IntN(6))
	}
	return strings.Repeat("a", rng.IntN(400)) + letters(rng.IntN(3))
}

// A keyKind is a type of key, with its orders written out apart from its encoding.
type keyKind[K any] struct {
	serializer codec.Serializer[K]
	make       func(text string, rng *rand.Rand) K
	natural    func(a, b K) int
	coarse     func(a, b K) int  // a user's comparison, under which different keys tie
	sameGroup  func(a, b K) bool // by the first field
}

var stringKeys = keyKind[string]{
	serializer: codec.String,
	make:       func(text string, _ *rand.Rand) string { return text },
	natural:    strings.Compare,
	coarse:     func(a, b string) int { return cmp.Compare(len(b)%5, len(a)%5) },
}

type compositeKey struct {
	Name string
	Rank int32 `shuffle:"desc"`
}

var compositeKeys = keyKind[compositeKey]{
	serializer: codec.Struct[compositeKey](),
	make: func(text string, rng *rand.Rand) compositeKey {
		return compositeKey{text, oneOf[int32](rng, -70_000, -1, 0, 300)}
	},
	natural: func(a, b compositeKey) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), cmp.Compare(b.Rank, a.Rank))
	},
	coarse:    func(a, b compositeKey) int { return cmp.Compare(a.Rank, b.Rank) },
	sameGroup: func(a, b compositeKey) bool { return a.Name == b.Name },
}

// A tuning is all that must not change the answer.
type tuning struct {
	MemoryLimit, SpillRecords          int64
	BypassThreshold, Dirs, Parallelism int
	Compression                        codec.Compression
	NoKernelCopy, NoFastMerge          bool
	TypedPartitioner, SomeRaw          bool
	Rivals                             int // goroutines whose tasks keep taking memory from the others
}

func drawTuning(rng *rand.Rand, records int) tuning {
	return tuning{
		MemoryLimit:     oneOf[int64](rng, 1<<20, 1<<20, 3<<20, 64<<20),
		SpillRecords:    int64(oneOf(rng, 0, 0, 0, records, 1+records/3, 1+records/20)),
		BypassThreshold: oneOf(rng, 0, -1, 5000),
		Dirs:            oneOf(rng, 1, 1, 3),
		Parallelism:     oneOf(rng, 1, 1, 2, 5),
		Compression:     oneOf(rng, nil, codec.LZ4, codec.Snappy, codec.Zstd, codec.None),
		NoKernelCopy:    rng.IntN(3) == 0, NoFastMerge: rng.IntN(3) == 0,
		TypedPartitioner: rng.IntN(3) == 0, SomeRaw: rng.IntN(3) == 0,
	}
}

func (u tuning) config(t *testing.T, encrypted bool) shuffle.Config {
	c := shuffle.Config{
		MemoryLimit: u.MemoryLimit, SpillRecords: u.SpillRecords, BypassThreshold: u.BypassThreshold,
		NoKernelCopy: u.NoKernelCopy, NoFastMerge: u.NoFastMerge,
	}
	for range u.Dirs {
		c.Dirs = append(c.Dirs, t.TempDir())
	}
	if encrypted {
		c.EncryptionKey = []byte("sixteen byte key")
	}
	return c
}
