package shuffle_test

import (
	"bytes"
	"compress/flate"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// forEachWriter runs a test on each of the three writers, where nothing is combined. The base writer's values are in gob.
func forEachWriter(t *testing.T, c shuffle.Config, p partitioner.Partitioner[string], test func(*testing.T, *shuffle.Handle[string, string])) {
	for _, kind := range []shuffle.WriterKind{shuffle.Bypass, shuffle.Serialized, shuffle.Base} {
		t.Run(kind.String(), func(t *testing.T) {
			d := shuffle.Dependency[string, string]{Key: codec.String, Value: codec.Gob[string](), Partitioner: p}
			if kind != shuffle.Base {
				d.Value = codec.String
			}
			if c.BypassThreshold = -1; kind == shuffle.Bypass {
				c.BypassThreshold = p.Partitions()
			}
			h := register(t, newManager(t, c), d)
			require.Equal(t, kind, h.Kind())
			test(t, h)
		})
	}
}

// byNumber puts a key into the partition that it spells.
func byNumber(partitions int) partitioner.Partitioner[string] {
	return partitioner.Func("number", partitions, func(key string) int {
		n, _ := strconv.Atoi(key)
		return n
	})
}

func TestBaseWriterTakesMorePartitionsThanAPointerHolds(t *testing.T) {
	needsManyRecords(t)
	const partitions = 1<<24 + 2
	d := pairs(partitions)
	d.Partitioner = byNumber(partitions)
	h := register(t, newManager(t, shuffle.Config{MemoryLimit: 1 << 20, SpillRecords: 3}), d)
	require.Equal(t, shuffle.Base, h.Kind())
	statuses := writeMaps(t, h, []pair{
		{Key: "16777217", Value: "a"}, {Key: "1", Value: "b"}, {Key: "16777216", Value: "c"},
		{Key: "0", Value: "d"}, {Key: "16777217", Value: "e"},
	})
	assert.Less(t, len(statuses[0].Sizes), 32)

	low, err := tryRead(t.Context(), h, statuses, 0, 1000)
	require.NoError(t, err)
	assert.Equal(t, []pair{{Key: "0", Value: "d"}, {Key: "1", Value: "b"}}, low)
	high, err := tryRead(t.Context(), h, statuses, partitions-1000, partitions)
	require.NoError(t, err)
	assert.Equal(t, []pair{{Key: "16777216", Value: "c"}, {Key: "16777217", Value: "a"}, {Key: "16777217", Value: "e"}}, high)
}

func TestWriteAllStopsItsSequenceAtTheFirstError(t *testing.T) {
	forEachWriter(t, shuffle.Config{}, byNumber(3), func(t *testing.T, h *shuffle.Handle[string, string]) {
		w := openWriter(t, h, 0, nil)
		require.NoError(t, w.WriteAll(maps.All(map[string]string{"0": "a", "1": "b", "2": "c"})))
		status, err := w.Commit()
		require.NoError(t, err)
		assert.Equal(t, []pair{{Key: "0", Value: "a"}, {Key: "1", Value: "b"}, {Key: "2", Value: "c"}}, readAll(t, h, status))

		next := 0
		err = openWriter(t, h, 1, nil).WriteAll(func(yield func(string, string) bool) {
			for yield(strconv.Itoa(next), "") {
				next++
			}
		})
		assert.ErrorContains(t, err, "partition 3 is out of range")
		assert.Equal(t, 3, next)
	})
}

func TestRawRecordsGoWhereTheCallerSays(t *testing.T) {
	h := register(t, newManager(t, shuffle.Config{}), pairs(4))
	w := openWriter(t, h, 0, nil)
	key, value := []byte("k"), []byte("a")
	require.NoError(t, w.WriteRaw(3, key, value))
	key[0], value[0] = 'l', 'b'
	require.NoError(t, w.WriteRaw(1, key, value))
	require.NoError(t, w.WriteRaw(3, nil, nil))
	status, err := w.Commit()
	require.NoError(t, err)
	for partition, want := range [][]pair{nil, {{Key: "l", Value: "b"}}, nil, {{Key: "k", Value: "a"}, {}}} {
		got, err := tryRead(t.Context(), h, []shuffle.MapStatus{status}, partition, partition+1)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for _, partition := range []int{-1, 4} {
		assert.ErrorContains(t, openWriter(t, h, 1, nil).WriteRaw(partition, key, value), fmt.Sprint("partition ", partition, " is out of range"))
	}
}

func TestRawAndTypedRecordsCombineTogether(t *testing.T) {
	h := register(t, newManager(t, shuffle.Config{}), shuffle.Dependency[string, int64]{
		Key: codec.String, Value: codec.Int64, Partitioner: partitioner.Hash[string](1),
		Combine: func(a, b int64) int64 { return a + b },
	})
	encoded, err := codec.Int64.Append(nil, 1000)
	require.NoError(t, err)
	w := openWriter(t, h, 0, []shuffle.Record[string, int64]{{Key: "k", Value: 1}})
	require.NoError(t, w.WriteRaw(0, []byte("k"), encoded))
	status, err := w.Commit()
	require.NoError(t, err)
	assert.Equal(t, []shuffle.Record[string, int64]{{Key: "k", Value: 1001}}, readAll(t, h, status))
	assert.ErrorContains(t, openWriter(t, h, 1, nil).WriteRaw(0, []byte("k"), encoded[:1]), "decoding a value")
}

func TestRawCallsRefuseGob(t *testing.T) {
	d := pairs(1)
	d.Value = codec.Gob[string]()
	h := register(t, newManager(t, shuffle.Config{}), d)
	statuses := writeMaps(t, h, numbered("v", 1, 1))
	assert.ErrorContains(t, openWriter(t, h, 1, nil).WriteRaw(0, nil, nil), "relocatable")
	assert.ErrorContains(t, h.ReadRaw(t.Context(), statuses, 0, 1, func(_, _ []byte) error { return nil }), "relocatable")
	r, err := h.Open(t.Context(), statuses, 0, 1)
	require.NoError(t, err)
	defer r.Close()
	_, _, err = r.NextRaw()
	assert.ErrorContains(t, err, "relocatable")
}

func TestWriterRefusesUseAfterItsEnd(t *testing.T) {
	forEachWriter(t, shuffle.Config{SpillRecords: 2}, byNumber(1), func(t *testing.T, h *shuffle.Handle[string, string]) {
		records := numbered("v", 5, 5)
		committed, aborted := openWriter(t, h, 0, records), openWriter(t, h, 1, records)
		status, err := committed.Commit()
		require.NoError(t, err)
		committed.Abort()
		aborted.Abort()
		aborted.Abort()
		for cause, w := range map[string]*shuffle.Writer[string, string]{"committed": committed, "aborted": aborted} {
			_, commitErr := w.Commit()
			for _, err := range []error{commitErr, w.Write("k", "v"), w.WriteRaw(0, nil, nil)} {
				assert.ErrorIs(t, err, shuffle.ErrClosed)
				assert.ErrorContains(t, err, cause)
			}
			assert.EqualValues(t, 5, w.Metrics().Records)
		}
		assert.Equal(t, records, readAll(t, h, status))
		_, err = h.Find(1)
		assert.ErrorIs(t, err, shuffle.ErrMissing)
	})
}

func TestZeroWriterAndReaderReturnErrors(t *testing.T) {
	var w shuffle.Writer[string, string]
	var r shuffle.Reader[string, string]
	_, commitErr := w.Commit()
	_, _, nextErr := r.Next()
	_, _, rawErr := r.NextRaw()
	for _, err := range []error{w.Write("k", "v"), w.WriteRaw(0, nil, nil), commitErr, nextErr, rawErr} {
		assert.ErrorContains(t, err, "does not come from a handle")
	}
	w.Abort()
	assert.NoError(t, r.Close())
	assert.Zero(t, w.Metrics())
}

func TestMapIDsAreChecked(t *testing.T) {
	d := pairs(1)
	d.Maps = 2
	h := register(t, newManager(t, shuffle.Config{}), d)
	for id, want := range map[int]string{-1: "map ID -1 is negative", 2: "map ID 2 is not below Dependency.Maps"} {
		_, err := h.NewWriter(t.Context(), id)
		assert.ErrorContains(t, err, want)
		_, err = h.Find(id)
		assert.ErrorContains(t, err, want)
	}
}

func TestSerializersErrorsReachTheCaller(t *testing.T) {
	refused := errors.New("refused")
	fussy := codec.Funcs("fussy",
		func(dst []byte, s string) ([]byte, error) {
			return append(dst, s...), map[string]error{"unwritable": refused}[s]
		},
		func(src []byte) (string, error) {
			return string(src), map[string]error{"unreadable": refused}[string(src)]
		},
	).DeclareCanonical()
	h := register(t, newManager(t, shuffle.Config{}), shuffle.Dependency[string, string]{Key: fussy, Value: fussy, Partitioner: byNumber(1)})
	for id, what := range []string{"key", "value"} {
		in := func(text string) []pair { return [][]pair{{{Key: text}}, {{Value: text}}}[id] }
		err := writeRecords(openWriter(t, h, id, nil), in("unwritable"))
		assert.ErrorIs(t, err, refused)
		assert.ErrorContains(t, err, fmt.Sprintf("shuffle 0: map %d: encoding a %s", id, what))

		_, err = tryRead(t.Context(), h, []shuffle.MapStatus{writeMap(t, h, id, in("unreadable"))}, 0, 1)
		assert.ErrorIs(t, err, refused)
		assert.ErrorContains(t, err, "decoding a "+what)
	}
}

func TestFirstAttemptStandsUntilItIsDiscarded(t *testing.T) {
	dir := t.TempDir()
	h := register(t, newManager(t, shuffle.Config{Dirs: []string{dir}}), pairs(1))
	first := writeMap(t, h, 0, []pair{{Key: "first"}})
	assert.Equal(t, first, writeMap(t, h, 0, []pair{{Key: "first"}}))
	assert.Equal(t, []pair{{Key: "first"}}, readAll(t, h, first))

	require.NoError(t, h.Discard(first))
	assert.Empty(t, outputNames(t, dir))
	third := writeMap(t, h, 0, []pair{{Key: "third"}})
	require.NoError(t, h.Discard(first), "discarding again")
	assert.Equal(t, []pair{{Key: "third"}}, readAll(t, h, third))

	_, err := tryRead(t.Context(), h, []shuffle.MapStatus{first}, 0, 1)
	assert.ErrorIs(t, err, shuffle.ErrMissing)
	var failed *shuffle.FetchError
	require.ErrorAs(t, err, &failed)
	assert.Equal(t, first, failed.Status)
	assert.ErrorContains(t, h.Discard(shuffle.MapStatus{}), "empty")
}

// A deflate is a user's own compression, of a type that cannot be compared.
type deflate struct{ dictionary []byte }

func (deflate) Name() string                               { return "deflate" }
func (d deflate) NewCompressor() (codec.Compressor, error) { return d, nil }

func (d deflate) Compress(dst, src []byte) ([]byte, error) {
	out := bytes.NewBuffer(dst)
	w, err := flate.NewWriterDict(out, flate.BestSpeed, d.dictionary)
	if err != nil {
		return nil, err
	}
	_, err = w.Write(src)
	err = errors.Join(err, w.Close())
	return out.Bytes(), err
}

func (d deflate) Decompress(dst, src []byte) error {
	_, err := io.ReadFull(flate.NewReaderDict(bytes.NewReader(src), d.dictionary), dst)
	return err
}

func TestEachCompressionShrinksOutputAndKeepsItsRecords(t *testing.T) {
	records := numbered("a value that repeats, and then ", 5000, 10)
	for _, compression := range []codec.Compression{nil, codec.LZ4, codec.Snappy, codec.Zstd, codec.ZstdLevel(9), deflate{}, codec.None} {
		d := pairs(1)
		d.Compression = compression
		h := register(t, newManager(t, shuffle.Config{}), d)
		status := writeMap(t, h, 0, records)
		assertSameSequence(t, records, readAll(t, h, status))
		if compression == codec.None {
			assert.InEpsilon(t, status.RawBytes, status.Bytes, 0.01)
		} else {
			assert.Less(t, status.Bytes, status.RawBytes/3, "%T", compression)
		}
	}
}

func TestSerializerMayReturnAnotherSlice(t *testing.T) {
	d, records := pairs(1), numbered("a value of some length ", 200, 200)
	d.Value = codec.Funcs("copying", func(dst []byte, s string) ([]byte, error) { return slices.Clip(slices.Concat(dst, []byte(s))), nil }, codec.String.Decode)
	d.Key = d.Value.DeclareCanonical()
	h := register(t, newManager(t, shuffle.Config{}), d)
	assert.Equal(t, records, readAll(t, h, writeMap(t, h, 0, records)))
}

// The slip is easy to make: return json.Marshal(v).
func TestSerializerThatForgetsDstLosesNothing(t *testing.T) {
	d := pairs(1)
	d.Value = codec.Funcs("forgetful", func(_ []byte, s string) ([]byte, error) { return []byte(s), nil }, codec.String.Decode)
	h := register(t, newManager(t, shuffle.Config{}), d)
	records := []pair{{Key: "a", Value: strings.Repeat("long", 100)}, {Key: "b", Value: "short"}, {Key: "c"}}
	require.NotPanics(t, func() { assert.Equal(t, records, readAll(t, h, writeMap(t, h, 0, records))) })
}
