package index_test

import (
	"encoding/binary"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// openJob is writeJob for map 0 of shuffle 0, and opens the job.
func openJob(t *testing.T, partitions int, filled ...int) (*index.Store, shuffle.MapStatus) {
	t.Helper()
	dirs, status, err := writeJob([]string{t.TempDir(), t.TempDir()}, index.ID{}, partitions, filled...)
	require.NoError(t, err)
	return open(t, dirs...), status
}

func open(t *testing.T, dirs ...string) *index.Store {
	t.Helper()
	store, err := index.Open(dirs...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, store.Close()) })
	return store
}

func TestNamesAreSparksAndParseBack(t *testing.T) {
	id := index.ID{Shuffle: 3, Map: 120}
	assert.Equal(t, "shuffle_3_120_0.data", id.Name(index.DataSuffix))
	for _, suffix := range []string{index.DataSuffix, index.IndexSuffix, "checksum.ADLER32"} {
		gotID, gotSuffix, ok := index.ParseName(id.Name(suffix))
		assert.True(t, ok)
		assert.Equal(t, id, gotID)
		assert.Equal(t, suffix, gotSuffix)
	}
	for _, name := range []string{
		"", "shuffle_3.schema", "shuffle_3_120_0.", "shuffle_3_120_1.data", "shuffle_03_120_0.data", "shuffle_-3_120_0.data",
		"a/shuffle_3_120_0.data", "shuffle_3_99999999999999999999_0.data",
	} {
		_, _, ok := index.ParseName(name)
		assert.False(t, ok, name)
	}
}

func TestScanFindsTheSegmentsOfAnyRangeAcrossPages(t *testing.T) {
	for _, partitions := range []int{1, 511, 512, 513, 8191, 8192, 20_000} {
		edges := slices.DeleteFunc([]int{0, 1, 510, 511, 512, 1024, 8191, 8192}, func(p int) bool { return p >= partitions-1 })
		edges = append(edges, partitions-1)
		store, status := openJob(t, partitions, edges...)
		output, err := store.Output(status.Ref())
		require.NoError(t, err)
		var all []index.Segment
		var end int64
		require.NoError(t, output.Each(func(s index.Segment) error {
			assert.Equal(t, index.Segment{Partition: edges[len(all)], Offset: end, Length: s.Length}, s)
			all, end = append(all, s), end+s.Length
			return nil
		}))
		require.Len(t, all, len(edges))
		assert.Equal(t, status.Bytes, end)

		for i, from := range edges {
			for j := i; j < len(edges); j++ {
				scan, err := output.Scan(from, edges[j])
				require.NoError(t, err)
				assert.Equal(t, [2]int64{all[i].Offset, all[j].Offset}, [2]int64{scan.Start, scan.End})
				for _, want := range all[i:j] {
					got, err := scan.Next()
					require.NoError(t, err)
					assert.Equal(t, want, got)
				}
				_, err = scan.Next()
				assert.Equal(t, io.EOF, err)
			}
		}
		_, err = output.Scan(0, partitions+1)
		assert.ErrorContains(t, err, "not a range")
	}
}

func TestIndexDescribesItsOutput(t *testing.T) {
	store, status := openJob(t, 4, 1, 1, 3)
	output, err := store.Stat(index.ID{}, false)
	require.NoError(t, err)
	assert.Equal(t, status.Ref(), output.Ref)
	assert.Equal(t, status.Totals, output.Totals)
	assert.Equal(t, index.Schema{Partitions: 4, Partitioner: `func("own", 4)`, Key: codec.Int.Name(), Value: "string", Compression: "lz4"}, output.Schema)

	_, err = store.Stat(index.ID{Map: 1}, false)
	assert.ErrorIs(t, err, shuffle.ErrMissing)
	_, err = store.Output(index.Ref{Attempt: index.Attempt{1}})
	assert.ErrorIs(t, err, shuffle.ErrMissing)
	require.NoError(t, store.Close())
	_, err = store.Output(status.Ref())
	assert.ErrorIs(t, err, shuffle.ErrClosed)
}

func TestListGivesOutputsInNumericOrder(t *testing.T) {
	parents, want := []string{t.TempDir(), t.TempDir()}, []index.ID{{Shuffle: 2, Map: 9}, {Shuffle: 2, Map: 10}, {Shuffle: 10, Map: 0}}
	var dirs []string
	var err error
	for _, id := range slices.Backward(want) {
		dirs, _, err = writeJob(parents, id, 1)
		require.NoError(t, err)
	}
	got, err := open(t, dirs...).List()
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func TestOpenNeedsDirectoriesAndMakesNone(t *testing.T) {
	_, err := index.Open()
	assert.ErrorContains(t, err, "no directory")
	missing := filepath.Join(t.TempDir(), "missing")
	_, err = index.Open(missing)
	assert.ErrorIs(t, err, fs.ErrNotExist)
	assert.NoDirExists(t, missing)
}

func TestPlainIndexIsOffsetsAlone(t *testing.T) {
	dir := t.TempDir()
	var offsets []byte
	for _, offset := range []uint64{0, 2, 2, 5} {
		offsets = binary.BigEndian.AppendUint64(offsets, offset)
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, index.IndexSuffix), offsets, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, index.DataSuffix), []byte("aabbb"), 0o600))
	store := index.OpenAt(func(_ index.ID, suffix string) string { return filepath.Join(dir, suffix) })
	defer store.Close()

	output, err := store.Stat(index.ID{}, true)
	require.NoError(t, err)
	var got []index.Segment
	require.NoError(t, output.Each(func(s index.Segment) error {
		got = append(got, s)
		return nil
	}))
	assert.Equal(t, []index.Segment{{Partition: 0, Offset: 0, Length: 2}, {Partition: 2, Offset: 2, Length: 3}}, got)
	_, err = store.Stat(index.ID{}, false)
	assert.ErrorIs(t, err, shuffle.ErrCorrupt)
}

func TestAttemptRefusesTextThatIsNotItsOwn(t *testing.T) {
	var attempt index.Attempt
	for _, text := range []string{"", "abcd", strings.Repeat("g", 32), strings.Repeat("a", 34)} {
		assert.Error(t, attempt.UnmarshalText([]byte(text)), text)
	}
}

func TestVersionOneOfA32BitMachineNamesBigNumbersAsItDid(t *testing.T) {
	now, stored := index.Schema{Value: "struct(*{neg bool; abs []big.Word32})"}, index.Schema{Value: "struct(*{neg bool; abs []uint})"}
	assert.NoError(t, now.InVersion(0).Match(stored))
	assert.ErrorContains(t, now.InVersion(2).Match(stored), "value serializer")
}
