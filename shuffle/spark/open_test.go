package spark_test

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/spark"
)

// A fixture is a copy of one shuffle that Spark wrote.
type fixture struct {
	exchanged
	schema spark.Schema
	dirs   []string
	store  *index.Store
	last   index.ID // an output that has rows
}

func newFixture(t *testing.T, name string) *fixture {
	made := madeBySpark()
	s := made.Shuffles[slices.IndexFunc(made.Shuffles, func(s exchanged) bool { return s.Name == name })]
	f := &fixture{exchanged: s, schema: made.Tables[s.Table].schema, dirs: made.dirs(t, s)}
	f.store = openStore(t, f.dirs...)
	f.last = must(f.store.List())[2]
	return f
}

func (f *fixture) change(t *testing.T, suffix string, change func([]byte) []byte) {
	path := f.store.Path(f.last, suffix)
	if change == nil {
		require.NoError(t, os.Remove(path))
		return
	}
	require.NoError(t, os.WriteFile(path, change(must(os.ReadFile(path))), 0o600))
}

func (f *fixture) open(m *shuffle.Manager) (*spark.Handle, []shuffle.MapStatus, error) {
	d := must(spark.Dependency(f.schema, spark.Settings{Codec: f.Codec}, nil))
	d.ID = f.ID
	return spark.Open(m, d, f.dirs...)
}

func (f *fixture) readAll(t *testing.T) error {
	h, statuses, err := f.open(newManager(t, shuffle.Config{EncryptionKey: f.Key}))
	if err == nil {
		_, err = read(t, h, statuses, 0, h.Partitions())
	}
	return err
}

func flip(i int) func([]byte) []byte {
	return func(p []byte) []byte {
		p[i] ^= 0x40
		return p
	}
}

func cut(n int) func([]byte) []byte { return func(p []byte) []byte { return p[:len(p)-n] } }

func TestDamagedFilesAreReported(t *testing.T) {
	const checksums = "checksum.ADLER32"
	for name, c := range map[string]struct {
		suffix         string
		change         func([]byte) []byte // nil deletes the file
		read, verified error
	}{
		"data flipped":        {index.DataSuffix, flip(100), shuffle.ErrCorrupt, spark.ErrChecksum},
		"data cut":            {index.DataSuffix, cut(1), shuffle.ErrCorrupt, shuffle.ErrCorrupt},
		"data lost":           {index.DataSuffix, nil, shuffle.ErrMissing, shuffle.ErrMissing},
		"index lost":          {index.IndexSuffix, nil, shuffle.ErrMissing, shuffle.ErrMissing},
		"index cut":           {index.IndexSuffix, cut(3), shuffle.ErrCorrupt, shuffle.ErrCorrupt},
		"index not from zero": {index.IndexSuffix, flip(7), shuffle.ErrCorrupt, shuffle.ErrCorrupt},
		"index out of order":  {index.IndexSuffix, flip(20), shuffle.ErrCorrupt, shuffle.ErrCorrupt},
		"offset moved":        {index.IndexSuffix, flip(23), shuffle.ErrCorrupt, spark.ErrChecksum},
		"checksums flipped":   {checksums, flip(7), nil, spark.ErrChecksum},
		"checksums cut":       {checksums, cut(8), nil, spark.ErrChecksum},
		"checksums lost":      {checksums, nil, nil, nil},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "lz4-types-bypass")
			f.change(t, c.suffix, c.change)
			assert.ErrorIs(t, f.readAll(t), c.read)
			_, err := spark.Verify(t.Context(), f.store, f.last)
			assert.ErrorIs(t, err, c.verified)
		})
	}
}

func TestDamageThatOnlyTheRowShowsNamesItsOutput(t *testing.T) {
	for name, change := range map[string]func([]byte) []byte{
		"size":      flip(0),
		"long size": func(p []byte) []byte { return slices.Concat(binary.BigEndian.AppendUint32(nil, 500<<20), p[4:]) },
		"slot":      func(p []byte) []byte { return slices.Concat(p[:4], words(0), p[12:]) },
	} {
		f := newFixture(t, "none-types-serialized_spills")
		f.change(t, index.DataSuffix, change)
		var err error
		assert.Less(t, allocatedBy(func() { err = f.readAll(t) }), int64(16<<20), name)
		assert.ErrorIs(t, err, shuffle.ErrCorrupt, name)
		if fetch, ok := errors.AsType[*shuffle.FetchError](err); assert.True(t, ok, "%s: %v", name, err) {
			assert.Equal(t, f.last.Map, fetch.Status.Map)
		}
	}
}

func TestWrongSettingsFailTheRead(t *testing.T) {
	f := newFixture(t, "zstd-encrypted-types-bypass")
	right := *f
	for cause, change := range map[string]func(){
		"no lz4 header":          func() { f.Codec = spark.LZ4 },
		"no zstd header":         func() { f.Key = nil },
		"another codec or encry": func() { f.Key = testKey },
		"not of schema":          func() { f.schema = pairs },
		"there is no index":      func() { f.ID++ },
		"it has no index":        func() { f.dirs = append(f.dirs[:2:2], t.TempDir()) },
	} {
		*f = right
		change()
		assert.ErrorContains(t, f.readAll(t), cause)
	}
}

func TestIndexOfAnotherLengthThanItsNeighboursIsRefused(t *testing.T) {
	f := newFixture(t, "lz4-types-bypass")
	f.change(t, index.IndexSuffix, func(p []byte) []byte { return append(p, p[len(p)-8:]...) })
	assert.ErrorContains(t, f.readAll(t), `partition count "8", not "7"`)
}

func TestOutputWhoseMapIDIsTooLargeIsNotLeftOut(t *testing.T) {
	f := newFixture(t, "lz4-types-bypass")
	subdir := filepath.Dir(f.store.Path(f.last, index.DataSuffix))
	require.NoError(t, os.WriteFile(filepath.Join(subdir, "shuffle_0_9223372036854775808_0.data"), nil, 0o600))
	assert.ErrorContains(t, f.readAll(t), "no map ID that fits")
}

func TestOpenChangesNothingOfSparks(t *testing.T) {
	f, m := newFixture(t, "lz4-types-bypass"), newManager(t, shuffle.Config{})
	before := slices.Concat(files(t, f.dirs[0]), files(t, f.dirs[1]))
	h, statuses, err := f.open(m)
	require.NoError(t, err)
	_, err = h.NewWriter(t.Context(), 0)
	assert.ErrorContains(t, err, "cannot change")
	assert.ErrorContains(t, h.Discard(statuses[0]), "cannot change")
	require.NoError(t, errors.Join(h.Remove(), m.Close()))
	assert.Equal(t, before, slices.Concat(files(t, f.dirs[0]), files(t, f.dirs[1])))
}

func TestOpenThatFailsFreesTheID(t *testing.T) {
	f, m := newFixture(t, "lz4-types-bypass"), newManager(t, shuffle.Config{})
	d := pairDependency(spark.Settings{}, f.Partitions+1)
	d.ID = f.ID
	_, _, err := spark.Open(m, d, f.dirs...)
	assert.ErrorContains(t, err, "partition count")
	assert.Zero(t, m.Stats().Shuffles)
}

func TestOpenSegmentChecksItsArgumentsAndStops(t *testing.T) {
	f := newFixture(t, "zstd-encrypted-types-bypass")
	output := must(f.store.Stat(f.last, true))
	_, err := spark.OpenSegment(t.Context(), output, f.Partitions, f.Codec, f.Key)
	assert.ErrorContains(t, err, "not a range")
	_, err = spark.OpenSegment(t.Context(), output, 0, f.Codec, []byte("short"))
	assert.ErrorContains(t, err, "key size")
	_, err = io.ReadAll(must(spark.OpenSegment(t.Context(), output, 0, f.Codec, testKey)))
	assert.ErrorIs(t, err, shuffle.ErrCorrupt)

	empty := must(f.store.Stat(must(f.store.List())[1], true))
	assert.Empty(t, must(io.ReadAll(must(spark.OpenSegment(t.Context(), empty, 0, f.Codec, f.Key)))))

	ctx, cancel := context.WithCancel(t.Context())
	segment := must(spark.OpenSegment(ctx, output, 0, f.Codec, f.Key))
	cancel()
	_, err = io.ReadAll(segment)
	assert.ErrorIs(t, err, context.Canceled)
	_, err = spark.Verify(ctx, f.store, f.last)
	assert.ErrorIs(t, err, context.Canceled)
}

func TestDirectoriesOpenInAnyOrder(t *testing.T) {
	f := newFixture(t, "zstd-encrypted-types-bypass")
	slices.Reverse(f.dirs)
	assert.NoError(t, f.readAll(t))
}
