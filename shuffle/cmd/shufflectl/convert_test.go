package main

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"math/rand"
	"net/netip"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/quick"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/row"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

func shownStruct[V any](t *testing.T, values ...V) string {
	t.Helper()
	return shown(t, codec.Struct[V](), values...)
}

type (
	point struct{ X, Y int }
	uuid  [4]byte
	tree  struct {
		Name string
		Kids []tree
	}
	chain struct{ Next *chain }
)

func TestCatPrintsEveryKindOfField(t *testing.T) {
	type odd struct {
		hidden  int8
		Skipped func() `shuffle:"-"`
		_       [0]func()
		None    struct{}
		Größe   complex64
	}
	day := time.Date(2024, 2, 29, 0, 0, 0, 5, time.UTC)
	for _, c := range [][2]string{
		{`{"hidden":-128,"_":[],"None":{},"Größe":[1,-2]}`, shownStruct(t, odd{hidden: -128, Größe: 1 - 2i})},
		{`null 7`, shownStruct(t, nil, new(7))},
		{`null [] [{"X":1,"Y":2}]`, shownStruct(t, nil, []point{}, []point{{1, 2}})},
		{`[{},{}]`, shownStruct(t, make([]struct{}, 2))},
		{`["NaN","Infinity","-Infinity"]`, shownStruct(t, [3]float64{math.NaN(), math.Inf(1), math.Inf(-1)})},
		{`null {"base64":"AP8="}`, shownStruct(t, nil, []byte{0, 255})},
		{`["a\u0000\u001b[2J\u009b",{"base64":"/w=="}]`, shownStruct(t, []string{"a\x00\x1b[2J\u009b", "\xff"})},
		{`null {} {"a":1,"{\"base64\":\"/w==\"}":2}`, shownStruct(t, nil, map[string]int{}, map[string]int{"a": 1, "\xff": 2})},
		{`{"-1":true}`, shownStruct(t, map[int]bool{-1: true})},
		{`{"{\"X\":1,\"Y\":2}":"2024-02-29T00:00:00.000000005Z"}`, shownStruct(t, map[point]time.Time{{1, 2}: day})},
		{`[{"base64":"CgAAAQ=="},{"base64":""}]`, shownStruct(t, []netip.Addr{netip.MustParseAddr("10.0.0.1"), {}})},
		{`{"neg":true,"abs":[5]}`, shownStruct(t, big.NewInt(-5))},
		{`{"Name":"a","Kids":[{"Name":"b","Kids":null}]}`, shownStruct(t, tree{"a", []tree{{Name: "b"}}})},
	} {
		assert.Equal(t, c[0], c[1])
	}
}

func TestCatPrintsDescendingFieldsOfAKeyAsTheyWereGiven(t *testing.T) {
	type fields struct {
		On    bool
		N     int64
		U     uint16
		F     [2]float32
		S     string
		At    time.Time
		ID    uuid
		P     *float64
		Again int `shuffle:"desc"`
	}
	type key struct {
		Up   fields
		Down fields `shuffle:"desc"`
	}
	f := fields{true, -1 << 40, 300, [2]float32{1.5, -2}, "a\x00b", time.Unix(1, 0), uuid{1, 2, 3, 4}, new(0.25), 9}
	d := shuffle.Dependency[key, struct{}]{Key: codec.Struct[key](), Value: codec.Empty, Partitioner: partitioner.Hash[key](1)}
	dir := write(t, shuffle.Config{}, d, []shuffle.Record[key, struct{}]{{Key: key{f, f}}}).dirs[0]
	const want = `{"On":true,"N":-1099511627776,"U":300,"F":[1.5,-2],"S":"a\u0000b","At":"1970-01-01T00:00:01Z","ID":{"base64":"AQIDBA=="},"P":0.25,"Again":9}`
	assert.JSONEq(t, `[{"Up":`+want+`,"Down":`+want+"},null]\n", succeed(t, "cat", dir))
}

func TestCatPrintsTheDeepestValueThatCanBeWritten(t *testing.T) {
	var deepest chain
	for range row.MaxDepth {
		deepest = chain{new(deepest)}
	}
	assert.Equal(t, row.MaxDepth+1, strings.Count(succeed(t, "cat", writeValues(t, codec.Struct[chain](), deepest)), "Next"))
}

func TestRandomStructsComeBackThroughPackageJSON(t *testing.T) {
	type order struct {
		Tags     []string
		From, To point
		Small    int8 `shuffle:"desc"`
		Large    uint64
		Price    *float64
		Stops    map[int32][]point
		Grid     [2][3]int16
		Notes    map[string]*string
	}
	random := rand.New(rand.NewSource(1))
	orders := make([]order, 100)
	for i := range orders {
		v, ok := quick.Value(reflect.TypeFor[order](), random)
		require.True(t, ok)
		reflect.ValueOf(&orders[i]).Elem().Set(v)
	}
	result := shufflectl(t, "cat", writeValues(t, codec.Struct[order](), orders...))
	require.NoError(t, result.Err)
	var got []order
	for line := range strings.Lines(result.Stdout) {
		var record [2]order
		require.NoError(t, json.Unmarshal([]byte(line), &record))
		got = append(got, record[1])
	}
	assert.Equal(t, orders, got)
}

func TestTheRecordsDecideWhichTypeANameRepeats(t *testing.T) {
	type twoPoints struct {
		ID       [4]byte
		From, To point
	}
	type twoIDs struct {
		ID   uuid
		From point
		To   uuid
	}
	require.Equal(t, codec.Struct[twoPoints]().Name(), codec.Struct[twoIDs]().Name())
	const start = `{"ID":{"base64":"AAAAAA=="},"From":{"X":0,"Y":0},"To":`
	assert.JSONEq(t, start+`{"X":1,"Y":2}}`, shownStruct(t, twoPoints{To: point{1, 2}}))
	assert.JSONEq(t, start+`{"base64":"AQIDBA=="}}`, shownStruct(t, twoIDs{To: uuid{1, 2, 3, 4}}))
}

func TestALateRecordStillDecidesWhichTypeANameRepeats(t *testing.T) {
	type late struct {
		ID     uuid
		At     point
		Parent *uuid
	}
	assert.Contains(t, shownStruct(t, append(make([]late, 2*maxTrials), late{Parent: &uuid{1, 2, 3, 4}})...), `"Parent":{"base64":"AQIDBA=="}`)
}

func TestARepeatThatTheRecordsLeaveOpenGetsANote(t *testing.T) {
	type size struct{ W, H int }
	type box struct {
		From point
		Size size
		To   point
	}
	result := shufflectl(t, "cat", writeValues(t, codec.Struct[box](), box{To: point{1, 2}}))
	require.NoError(t, result.Err)
	assert.Contains(t, result.Stdout, `"To":{"X":1,"Y":2}`)
	assert.Contains(t, result.Stderr, "is shown as the likeliest")
}

func TestCatPrintsTheStoredStructsOfEveryFormatVersion(t *testing.T) {
	const want = `[{"City":"Lima","Day":0},{"ID":11400714819323198485,"Riders":-1,"Shared":false,"Fare":0.1,"Rating":0.14285715,` +
		`"Start":"2023-11-14T22:13:57.000001Z","Note":"trip number 1","Tip":null,"Driver":{"Name":"driver 1","Car":""},` +
		`"Corners":[-1,3],"Token":{"base64":"AQEABw=="},"Stops":null,"Payments":{"card":1}}]` + "\n"
	for version := 1; version <= index.Version; version++ {
		dir := filepath.Join("..", "..", "..", "testdata", fmt.Sprint("v", version), "structs")
		lines := sortedLines(succeed(t, "cat", dir))
		assert.Len(t, lines, 300)
		assert.Contains(t, lines, want)
		assert.Len(t, inspectJSON(t, dir).Columns, 15)
	}
}

func TestCatPrintsAShuffleOfColumnsByNumber(t *testing.T) {
	dir := t.TempDir()
	m, err := shuffle.NewManager(shuffle.Config{Dirs: []string{dir}})
	require.NoError(t, err)
	defer m.Close()
	h, err := shuffle.RegisterColumns(m, shuffle.ColumnDependency{
		Partitions: 1, Keys: shuffle.ColumnTypes{Kinds: []shuffle.ColumnKind{shuffle.BytesColumn, shuffle.NumberColumn}},
	})
	require.NoError(t, err)
	w, err := h.NewWriter(t.Context(), 0)
	require.NoError(t, err)
	require.NoError(t, w.Write([]shuffle.Column{
		{Offsets: []int32{0, 3, 4}, Bytes: []byte("fig\xff")},
		{Numbers: []int64{-3, 0}, Nulls: []bool{false, true}},
	}))
	_, err = w.Commit()
	require.NoError(t, err)
	assert.Equal(t, []string{`[{"0":"fig","1":-3},null]`, `[{"0":{"base64":"/w=="},"1":null},null]`}, strings.Fields(succeed(t, "cat", dir)))
	assert.Equal(t, "key.1", inspectJSON(t, dir).Columns[1].Name)
}
