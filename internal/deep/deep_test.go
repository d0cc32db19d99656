package deep_test

import (
	"math"
	"math/big"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"

	"github.com/sortshuffle/sortshuffle/internal/deep"
)

type node struct {
	next  *node
	kids  []node
	index map[string]*node
	extra any
}

func TestFlatMeansNoPointers(t *testing.T) {
	assert.True(t, deep.Flat[struct{ A [2]complex128 }]())
	assert.True(t, deep.Flat[[0]*int]())
	assert.False(t, deep.Flat[struct{ A [2]string }]())
	assert.False(t, deep.Flat[time.Time]())
	assert.False(t, deep.Flat[any]())
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func checkWeight[T any](t *testing.T, copies int, build func() T) {
	t.Helper()
	values := make([]T, copies)
	before := liveHeap()
	for i := range values {
		values[i] = build()
	}
	actual := (liveHeap() - before) / int64(copies)
	assert.InEpsilon(t, actual, deep.Weigh(&values[0], &values[1]).Bytes, 0.25, "%T", values[0])
}

func TestWeightIsCloseToWhatTheHeapHolds(t *testing.T) {
	for _, n := range []int{3, 8, 9, 100, 900, 20_000} {
		copies := 60_000 / n
		checkWeight(t, copies, func() []int64 { return make([]int64, 1, n) })
		checkWeight(t, copies, func() (list []string) {
			for range n {
				list = append(list, strings.Repeat("x", 40))
			}
			return list
		})
		checkWeight(t, copies, func() map[int64]int64 {
			m := map[int64]int64{}
			for i := range int64(n) {
				m[i] = i
			}
			return m
		})
		checkWeight(t, copies, func() map[string]struct{} {
			m := map[string]struct{}{}
			for i := range n {
				m["a key of some length "+strconv.Itoa(i)] = struct{}{}
			}
			return m
		})
		checkWeight(t, copies, func() (head *node) {
			for range n {
				head = &node{next: head, extra: make([]byte, 100)}
			}
			return head
		})
	}
}

func TestFlatValuesAndTimesWeighNothing(t *testing.T) {
	assert.Zero(t, deep.Weigh(new(1), new(1)))
	assert.Zero(t, deep.Weigh(new(time.Now()), new(time.Now())))
}

func TestWhatTheTwinSharesOrLacksWeighsNothing(t *testing.T) {
	table := &node{kids: make([]node, 1000), index: map[string]*node{"a": nil}}
	value := node{next: table, kids: table.kids, index: table.index, extra: table}
	assert.Zero(t, deep.Weigh(&value, new(value)))
	assert.Zero(t, deep.Weigh(&value, &node{}))
}

func TestEstimatesFollowTheValuesAsTheyChange(t *testing.T) {
	estimator := deep.Estimator[[]int64]{Decode: func(encoded []byte) ([]int64, error) { return make([]int64, encoded[0]), nil }}
	for _, items := range []byte{8, 128, 32} {
		var weight deep.Weight
		for range 3000 {
			weight = estimator.Estimate(nil, []byte{items})
		}
		assert.InEpsilon(t, 8*int(items), weight.Bytes, 0.05)
		assert.InEpsilon(t, 1, weight.References, 0.05)
	}
}

func cycles() []*node {
	all := []*node{{}, {kids: make([]node, 2)}, {index: map[string]*node{}}, {}}
	all[0].next = all[0]
	all[1].kids[0], all[1].kids[1] = *all[1], *all[1]
	all[2].index["a"], all[2].index["b"] = all[2], all[2]
	all[3].extra = all[3]
	return all
}

func TestCyclesAreWeighedOnce(t *testing.T) {
	twins := cycles()
	for i, n := range cycles() {
		assert.Positive(t, deep.Weigh(&n, &twins[i]).Bytes)
		assert.Less(t, deep.Weigh(&n, &twins[i]).Bytes, 500.0)
	}
}

// A gobNode has only exported fields, as all that gob decodes does.
type gobNode struct {
	Next  *gobNode
	Kids  []gobNode
	Index map[string]*gobNode
	Extra any
}

func hashOf[T any](v T) uint64 { return deep.Hash(&v) }

func TestHashIgnoresWhatGobMayChange(t *testing.T) {
	now := time.Now()
	assert.Equal(t, hashOf(now), hashOf(now.Round(0)))
	assert.Equal(t, hashOf(0.0), hashOf(math.Copysign(0, -1)))
	assert.Equal(t, hashOf(gobNode{}), hashOf(gobNode{Kids: []gobNode{}, Index: map[string]*gobNode{}}))
	assert.Equal(t, hashOf(new(big.Int)), hashOf(new(big.Int).Sub(big.NewInt(5), big.NewInt(5))))
	up, down := map[int]string{}, map[int]string{}
	for i := range 100 {
		up[i], down[99-i] = strconv.Itoa(i), strconv.Itoa(99-i)
	}
	assert.Equal(t, hashOf(up), hashOf(down))
}

func TestDifferentValuesHashApart(t *testing.T) {
	seen := map[uint64]any{}
	for _, v := range []any{
		nil, 0, 1, int64(1), uint(1), true, false, 1.5, 1i, "", "a", []byte("a"), []byte("b"),
		[]int{}, []int{0}, []int{0, 0}, []int{1, 2}, []int{2, 1}, [][]int{{1}, {}}, [][]int{{}, {1}}, [2]int{1, 2},
		(*int)(nil), new(0), map[int]int{}, map[int]int{0: 0}, map[int]int{1: 2, 3: 4}, map[int]int{1: 4, 3: 2},
		time.Unix(1, 0), time.Unix(2, 0), gobNode{}, gobNode{Next: &gobNode{}}, gobNode{Extra: 0},
	} {
		assert.NotContains(t, seen, hashOf(v), "%#v", v)
		seen[hashOf(v)] = v
	}
}

func TestHashIsTheSameInEveryProcess(t *testing.T) {
	assert.Equal(t, uint64(0x4f1fda6b2e358102), hashOf(map[string][]any{"a": {1, 2.5, time.Unix(3, 4).UTC()}}))
}

func flatHashOf[T any](v T) uint64 {
	var hashes [2]uint64
	deep.FlatHasher[T]()([]T{*new(T), v}, hashes[:])
	return hashes[1]
}

func TestIntHashesAlikeOn32BitAnd64BitMachines(t *testing.T) {
	assert.Equal(t, hashOf(int64(-3)), hashOf(-3))
	assert.Equal(t, flatHashOf(int64(-3)), flatHashOf(-3))
	assert.Equal(t, flatHashOf(uint64(3)), flatHashOf(uint32(3)))
}

func TestEachFieldOfAFlatValueChangesItsHashAndPaddingDoesNot(t *testing.T) {
	type flat struct {
		A bool
		B [2]complex128
		C [3]byte
		D int16
		E float32
	}
	seen := map[uint64]bool{}
	for _, v := range []flat{{}, {A: true}, {B: [2]complex128{1}}, {B: [2]complex128{1: 1i}}, {C: [3]byte{2: 1}}, {D: 1}, {E: 1}} {
		assert.NotContains(t, seen, flatHashOf(v), "%+v", v)
		seen[flatHashOf(v)] = true
	}
	var padded flat
	(*[2]byte)(unsafe.Pointer(&padded))[1] = 0xff
	assert.Equal(t, flatHashOf(flat{}), flatHashOf(padded))
}
