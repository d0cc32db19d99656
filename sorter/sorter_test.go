package sorter_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/sorter"
)

type entry struct{ key, value string }

// filled returns a sorter that has taken the entries, all through the same two buffers.
func filled(t *testing.T, c sorter.Config, entries ...entry) *sorter.Sorter {
	t.Helper()
	if c.Dirs == nil {
		c.Dirs = []string{t.TempDir()}
	}
	s, err := sorter.New(t.Context(), c)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	var key, value []byte
	for i := 0; i < len(entries) && err == nil; i++ {
		key, value = append(key[:0], entries[i].key...), append(value[:0], entries[i].value...)
		err = s.Add(key, value)
	}
	require.NoError(t, err)
	return s
}

func assertSorts(t *testing.T, s *sorter.Sorter, entries []entry) {
	t.Helper()
	want := slices.SortedStableFunc(slices.Values(entries), func(a, b entry) int { return strings.Compare(a.key, b.key) })
	n := 0
	require.NoError(t, s.Sort(func(key, value []byte) error {
		if n >= len(want) || want[n] != (entry{string(key), string(value)}) {
			return fmt.Errorf("record %d of %d is wrong: %.40q, %.40q", n, len(want), key, value)
		}
		n++
		return nil
	}))
	assert.Equal(t, len(want), n)
}

// drawn returns n entries, whose values start with their number.
func drawn(n, padding int, key func(*rand.Rand) string) []entry {
	rng, entries := rand.New(rand.NewPCG(1, 2)), make([]entry, n)
	for i := range entries {
		entries[i] = entry{key(rng), strconv.Itoa(i) + strings.Repeat(".", rng.IntN(padding+1))}
	}
	return entries
}

func number(rng *rand.Rand) string { return strconv.Itoa(rng.IntN(5000)) }

func TestSortIsStableAndInByteOrderUnderAnyBudget(t *testing.T) {
	large := drawn(300, 100, number)
	large[7].value, large[90].key, large[91].value = strings.Repeat("v", 2<<20), strings.Repeat("5", 2<<20), strings.Repeat("v", 300<<10)
	for name, entries := range map[string][]entry{
		"nothing":                nil,
		"one empty record":       {{}},
		"many small":             drawn(70_000, 0, number),
		"several merge passes":   drawn(4000, 6000, number),
		"all keys equal":         drawn(20_000, 100, func(*rand.Rand) string { return "one and the same key" }),
		"only zeros":             drawn(20_000, 100, func(rng *rand.Rand) string { return strings.Repeat("\x00", rng.IntN(20)) }),
		"only ones":              drawn(20_000, 100, func(rng *rand.Rand) string { return strings.Repeat("\xff", rng.IntN(20)) }),
		"long shared prefix":     drawn(8000, 0, func(rng *rand.Rand) string { return strings.Repeat("prefix", 50) + number(rng) }),
		"larger than the budget": large,
	} {
		t.Run(name, func(t *testing.T) {
			for _, c := range []sorter.Config{{}, {MemoryLimit: 1 << 20}, {MemoryLimit: 3 << 20, Compression: codec.LZ4}} {
				assertSorts(t, filled(t, c, entries...), entries)
			}
		})
	}
}

func TestRecordsThatFitTouchNoDisk(t *testing.T) {
	dir, entries := filepath.Join(t.TempDir(), "unmade"), drawn(10_000, 100, number)
	assertSorts(t, filled(t, sorter.Config{Dirs: []string{dir}, MemoryLimit: 4 << 20}, entries...), entries)
	assert.NoDirExists(t, dir)
}

func TestSpillsGoToEveryDirectoryUntilClose(t *testing.T) {
	dirs := []string{t.TempDir(), t.TempDir()}
	s := filled(t, sorter.Config{Dirs: dirs, MemoryLimit: 1 << 20}, drawn(4000, 2000, number)...)
	for _, dir := range dirs {
		spills, err := fs.Glob(os.DirFS(dir), "*/*")
		require.NoError(t, err)
		assert.NotEmpty(t, spills)
	}
	require.NoError(t, s.Close())
	for _, dir := range dirs {
		left, err := os.ReadDir(dir)
		require.NoError(t, err)
		assert.Empty(t, left)
	}
}

func TestSortAndNextShareOnePlace(t *testing.T) {
	s := filled(t, sorter.Config{}, entry{key: "c"}, entry{key: "a"}, entry{key: "b"})
	assert.Equal(t, io.EOF, s.Sort(func(key, _ []byte) error {
		assert.Equal(t, "a", string(key))
		return io.EOF
	}), "the callback's own error")
	key, _, err := s.Next()
	require.NoError(t, err)
	assert.Equal(t, "b", string(key))
	assertSorts(t, s, []entry{{key: "c"}})
	_, _, err = s.Next()
	assert.Equal(t, io.EOF, err)
}

func TestAddIsRefusedOnceReadingHasBegun(t *testing.T) {
	for _, entries := range [][]entry{nil, {{key: "a"}}} {
		s := filled(t, sorter.Config{}, entries...)
		for range 2 {
			_, _, _ = s.Next()
			assert.ErrorContains(t, s.Add(nil, nil), "Add after reading has begun")
		}
	}
}

func TestClosedSorterRefusesUse(t *testing.T) {
	s := filled(t, sorter.Config{}, entry{"a", "1"}, entry{"b", "2"})
	assert.ErrorContains(t, s.Sort(func(key, value []byte) error {
		require.NoError(t, s.Close())
		assert.Equal(t, entry{"a", "1"}, entry{string(key), string(value)}, "what is lent outlasts Close")
		return nil
	}), "closed")
	assert.ErrorContains(t, s.Add(nil, nil), "closed")
}

func TestNewNamesWhatIsWrongWithAConfig(t *testing.T) {
	for want, c := range map[string]sorter.Config{
		"MemoryLimit is 1000 bytes": {MemoryLimit: 1000},
		"Dirs[0] is empty":          {Dirs: []string{""}},
		"zstd level 0":              {Compression: codec.ZstdLevel(0)},
	} {
		_, err := sorter.New(t.Context(), c)
		assert.ErrorContains(t, err, want)
	}
}

func TestUnusableDirectoryFailsTheFirstSpillAndAllAfterIt(t *testing.T) {
	file := filepath.Join(t.TempDir(), "a-file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	s := filled(t, sorter.Config{Dirs: []string{file}, MemoryLimit: 1 << 20})
	err := s.Add(nil, make([]byte, 2<<20))
	assert.ErrorContains(t, err, "a-file")
	assert.Equal(t, err, s.Add(nil, nil))
	assert.Equal(t, err, s.Sort(func(_, _ []byte) error { return nil }))
}

func TestSortingAllocatesNothingForARecord(t *testing.T) {
	const records = 50_000
	dirs, key := []string{t.TempDir()}, make([]byte, 8)
	allocations := testing.AllocsPerRun(1, func() {
		s := filled(t, sorter.Config{Dirs: dirs, MemoryLimit: 2 << 20})
		for i := range uint64(records) {
			binary.LittleEndian.PutUint64(key, i)
			if err := s.Add(key, key); err != nil {
				t.Fatal(err)
			}
		}
		require.NoError(t, s.Sort(func(_, _ []byte) error { return nil }))
		require.NoError(t, s.Close())
	})
	assert.Less(t, int(allocations), records/50)
}

func TestSecondSortFailsRatherThanLackRecords(t *testing.T) {
	for _, first := range []error{nil, assert.AnError} {
		s := filled(t, sorter.Config{}, entry{key: "b"}, entry{key: "a"})
		assert.Equal(t, first, s.Sort(func(_, _ []byte) error { return first }))
		assert.ErrorContains(t, s.Sort(func(_, _ []byte) error { return nil }), "Sort was called before")
	}
}
