package codec_test

import (
	"bytes"
	"cmp"
	"math"
	"math/big"
	"math/bits"
	"math/rand"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/quick"
	"time"
	"unique"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/codec/codectest"
)

type point struct{ X, Y float32 }

type everything struct {
	Bool   bool
	Signed struct {
		A int8
		B int16
		C int32
		D int64
		E int
	}
	Natural struct {
		A uint8
		B uint16
		C uint32
		D uint64
		E uint
	}
	Float   float64
	Complex struct {
		A complex64
		B complex128
	}
	Text    string `shuffle:"desc"`
	ID      [4]byte
	Corners [2]point
	Blob    []byte
	Words   []string
	Nothing []struct{}
	Maybe   *point
	Twice   **int
	Index   map[string][]int16
	Set     map[point]struct{}
}

type tree struct {
	Label    string
	Children []tree
	Next     *tree
	ByName   map[string]tree
}

func randomValues[T any](t *testing.T, n int) []T {
	random := rand.New(rand.NewSource(1))
	values := make([]T, n)
	for i := 1; i < n; i++ {
		v, ok := quick.Value(reflect.TypeFor[T](), random)
		require.True(t, ok)
		reflect.ValueOf(&values[i]).Elem().Set(v)
	}
	return values
}

func checkStruct[T any](t *testing.T, values ...T) {
	t.Helper()
	assert.NoError(t, codectest.TestSerializer(codec.Struct[T](), nil, values...))
}

func TestStructRoundTripsRandomValues(t *testing.T) {
	checkStruct(t, randomValues[everything](t, 12)...)
}

func TestStructRoundTripsRecursiveTypes(t *testing.T) {
	leaf := tree{Label: "leaf"}
	checkStruct(t, tree{Children: []tree{leaf, {Next: &leaf}}, ByName: map[string]tree{"a": leaf, "b": {Children: []tree{}}}})
	type nest []nest
	checkStruct(t, nest{nil, {}, {{nil}}})
}

func TestStructKeepsNilApartFromEmptyAndZero(t *testing.T) {
	checkStruct(t, nil, []string{}, []string{""})
	checkStruct(t, nil, []byte{})
	checkStruct(t, nil, map[string]struct{}{}, map[string]struct{}{"": {}})
	checkStruct(t, nil, map[struct{}]struct{}{{}: {}})
	checkStruct(t, nil, new(*int), new(new(0)))
	checkStruct(t, nil, &struct{}{})
}

func TestStructKeepsUnexportedAndEmbeddedFields(t *testing.T) {
	type day time.Time
	type private struct {
		_ [0]func()
		stamped
		when day
		big  *big.Int
	}
	now := time.Now().Round(0)
	checkStruct(t, private{stamped: stamped{now, 3}, when: day(now.UTC()), big: big.NewInt(-1 << 60)})
}

func TestStructRefusesWhatItCannotKeep(t *testing.T) {
	for want, err := range map[string]error{
		"field A: field B: a value of kind interface": codec.Struct[struct{ A []struct{ B any } }]().Err(),
		"kind chan":              codec.Struct[map[int]chan int]().Err(),
		"kind func":              codec.Struct[*func()]().Err(),
		"kind uintptr":           codec.Struct[[1]uintptr]().Err(),
		"keys cannot hold point": codec.Struct[map[struct{ P [1]*int }]int]().Err(),
		"unique.Handle":          codec.Struct[unique.Handle[int]]().Err(),
		"sync.Mutex":             codec.Struct[*sync.Mutex]().Err(),
		"time.Location":          codec.Struct[*time.Location]().Err(),
		"no order to reverse": codec.Struct[struct {
			A []int `shuffle:"desc"`
		}]().Err(),
		`unknown tag shuffle:"asc"`: codec.Struct[struct {
			A int `shuffle:"asc"`
		}]().Err(),
		"are skipped": codec.Struct[struct {
			A int `shuffle:"-"`
		}]().Err(),
	} {
		assert.ErrorContains(t, err, want)
	}
}

func TestStructRefusesCycles(t *testing.T) {
	s := codec.Struct[tree]()
	for _, cyclic := range cyclicTrees() {
		assert.ErrorContains(t, appendError(s, cyclic), "cyclic")
	}
}

func TestCycleIsFoundAfterAFewTurns(t *testing.T) {
	type node struct {
		Payload []byte
		Next    *node
	}
	for _, length := range []int{1, 3, 50} {
		ring := make([]node, length)
		for i := range ring {
			ring[i] = node{make([]byte, 1000), &ring[(i+1)%length]}
		}
		encoded, err := codec.Struct[node]().Append(nil, ring[0])
		assert.ErrorContains(t, err, "cyclic")
		assert.Less(t, len(encoded), (10+3*length)*1010)
	}
}

func TestDeepSlicesOfOneArrayAreNoCycle(t *testing.T) {
	trees := make([]tree, 40) // each has the one before it for its last child
	for i := 1; i < len(trees); i++ {
		trees[i].Children = trees[i-1 : i]
	}
	trees[2].Children = trees[:2]
	assert.NoError(t, appendError(codec.Struct[tree](), trees[len(trees)-1]))
}

func cyclicTrees() []tree {
	byPointer, bySlice, byMap := &tree{}, tree{Children: make([]tree, 2)}, tree{ByName: map[string]tree{}}
	byPointer.Next, bySlice.Children[0], bySlice.Children[1], byMap.ByName["a"] = byPointer, bySlice, bySlice, byMap
	return []tree{*byPointer, bySlice, byMap}
}

func TestStructDecodesAsDeepAsItEncodes(t *testing.T) {
	type link struct{ Next *link }
	s := codec.Struct[link]()
	var chain link
	for range 10_000 {
		chain = link{new(chain)}
	}
	deepest := encode(t, s, chain)
	assert.NoError(t, decodeError(s, deepest...))
	assert.Error(t, appendError(s, link{&chain}))
	assert.Error(t, decodeError(s, append([]byte{2}, deepest...)...))
}

func TestStructRefusesMapKeysThatWouldCollapse(t *testing.T) {
	noon := time.Unix(43_200, 0)
	m := map[time.Time]int{noon.In(time.FixedZone("A", 60)): 1, noon.In(time.FixedZone("B", 60)): 2}
	key, err := codec.Struct[map[time.Time]int]().Key()
	require.NoError(t, err)
	assert.ErrorContains(t, appendError(key, m), "same encoding")
	assert.Error(t, decodeError(codec.Struct[map[bool]struct{}](), 3, 1, 1))
}

func TestStructAllocatesInProportionToItsInput(t *testing.T) {
	type nest []nest
	s := codec.Struct[nest]()
	src := bytes.Repeat(encode(t, codec.Uint64, 5000), 4000) // Each level claims a good part of the input.
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	assert.Error(t, decodeError(s, src...))
	assert.Error(t, decodeError(s, encode(t, codec.Uint64, math.MaxUint64)...))
	runtime.ReadMemStats(&after)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(50*len(src)))
}

func TestStructAppendsWithoutAllocating(t *testing.T) {
	s, v, buf := codec.Struct[everything](), everything{Text: "text", Words: []string{"a"}, Maybe: &point{}}, make([]byte, 0, 256)
	assert.Zero(t, testing.AllocsPerRun(10, func() { _, _ = s.Append(buf, v) }))
}

type composite struct {
	Name  string
	Down  string `shuffle:"desc"`
	Inner struct {
		Count uint16
		Up    int64 `shuffle:"desc"`
	} `shuffle:"desc"`
	When  time.Time  `shuffle:"desc"`
	Score float64    `shuffle:"desc"`
	Pair  [2]float32 `shuffle:"desc"`
	ID    [2]byte    `shuffle:"desc"`
	Flag  bool       `shuffle:"desc"`
}

// compareFields compares each field of two composites.
func compareFields(a, b composite) []int {
	return []int{
		cmp.Compare(a.Name, b.Name),
		cmp.Compare(b.Down, a.Down),
		cmp.Or(cmp.Compare(b.Inner.Count, a.Inner.Count), cmp.Compare(a.Inner.Up, b.Inner.Up)),
		b.When.Compare(a.When),
		cmp.Compare(b.Score, a.Score),
		slices.Compare(b.Pair[:], a.Pair[:]),
		bytes.Compare(b.ID[:], a.ID[:]),
		compareBools(b.Flag, a.Flag),
	}
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.Intn(len(from))] }

// composites returns keys that each differ from the one before in at most one field, so that every field decides.
func composites(n int) []composite {
	r := rand.New(rand.NewSource(1))
	texts := []string{"", "\x00", "\x00\x00", "\x00\x01", "\x00\xff", "\x01", "a", "a\x00", "ab", "\xff"}
	var c composite
	changes := []func(){
		func() { c.Name = pick(r, texts...) },
		func() { c.Down = pick(r, texts...) },
		func() { c.Inner.Count = pick(r, edges[uint16]()...) },
		func() { c.Inner.Up = pick(r, edges[int64]()...) },
		func() { c.When = time.Unix(r.Int63n(2), r.Int63n(2)).In(pick(r, time.UTC, time.FixedZone("", 60))) },
		func() { c.Score = pick(r, math.NaN(), -1, negativeZero, 0, 1) },
		func() { c.Pair[r.Intn(2)] = float32(pick(r, math.NaN(), negativeZero, 0, 1)) },
		func() { c.ID[r.Intn(2)] = pick[byte](r, 0, 1, 255) },
		func() { c.Flag = !c.Flag },
	}
	keys := make([]composite, n)
	for i := range keys {
		pick(r, changes...)()
		keys[i] = c
	}
	return keys
}

func TestStructKeysSortFieldByField(t *testing.T) {
	checkOrdered(t, codec.Struct[composite](), func(a, b composite) int { return cmp.Or(compareFields(a, b)...) }, composites(500)...)
}

func TestLeadingFieldsGroupAndOrderKeys(t *testing.T) {
	s, keys := keyForm(t, codec.Struct[composite]()), composites(500)
	for fields := 1; fields <= 8; fields++ {
		leading, err := s.Leading(fields)
		require.NoError(t, err)
		for i := 1; i < len(keys); i++ {
			a, b := encode(t, s, keys[i-1]), encode(t, s, keys[i])
			require.Equal(t, cmp.Or(compareFields(keys[i-1], keys[i])[:fields]...), bytes.Compare(leading(a), leading(b)))
		}
	}
}

func TestLeadingNeedsAStructWithEnoughFieldsAndAnOrderAfterThem(t *testing.T) {
	for _, fields := range []int{-1, 0, 3} {
		_, err := codec.Struct[point]().Leading(fields)
		assert.ErrorContains(t, err, "a key that has 2")
	}
	_, err := codec.Struct[tree]().DeclareOrdered().Leading(1)
	assert.ErrorContains(t, err, "follows the leading ones, and has no order")
	_, err = codec.Struct[[]int]().Leading(1)
	assert.ErrorContains(t, err, "not a struct")
}

func TestUnorderedStructKeysAreEqualByContent(t *testing.T) {
	s := keyForm(t, codec.Struct[tree]())
	assert.False(t, s.Ordered())
	assert.Equal(t, encode(t, s, tree{}), encode(t, s, tree{Children: []tree{}, ByName: map[string]tree{}}))
	wide := tree{ByName: map[string]tree{"a": {}, "b": {}, "c": {}, "d": {}}}
	first := encode(t, s, wide)
	for range 20 {
		assert.Equal(t, first, encode(t, s, wide))
	}
}

func TestStructNameSpellsOutFieldsTypesAndDirections(t *testing.T) {
	type event struct {
		At    time.Time `shuffle:"desc"`
		Where [2]point
		Tree  tree
	}
	assert.Equal(t, "struct({At time desc; Where [2]{X float32; Y float32}; "+
		"Tree {Label string; Children []#2; Next *#2; ByName map[string]#2}})", codec.Struct[event]().Name())
}

// Jobs and statuses compare names, so a number is never read with words of another size.
func TestNameOfABigNumberTellsTheSizeOfItsWords(t *testing.T) {
	want := map[int]string{64: "struct(*{neg bool; abs []uint})", 32: "struct(*{neg bool; abs []big.Word32})"}
	assert.Equal(t, want[bits.UintSize], codec.Struct[*big.Int]().Name())
}
