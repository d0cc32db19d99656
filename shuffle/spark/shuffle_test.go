package spark_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/remote"
	"github.com/sortshuffle/sortshuffle/shuffle/spark"
)

// sampledCodecs returns all the codecs, or under -short one, in which tests differ.
func sampledCodecs(t *testing.T) []spark.Codec {
	if testing.Short() {
		return codecs[len(t.Name())%len(codecs):][:1]
	}
	return codecs
}

func eachCodec(t *testing.T, test func(t *testing.T, settings spark.Settings, key []byte)) {
	for _, codec := range sampledCodecs(t) {
		for _, key := range [][]byte{nil, testKey} {
			t.Run(fmt.Sprintf("%s-key%d", codec, 8*len(key)), func(t *testing.T) { test(t, spark.Settings{Codec: codec}, key) })
		}
	}
}

func byPartition(p partitioner.Partitioner[spark.Row], rows []spark.Row) map[int][][]byte {
	want := map[int][][]byte{}
	for _, row := range rows {
		partition := p.Partition(row, nil)
		want[partition] = append(want[partition], row.Bytes())
	}
	return want
}

func TestRowsPassThroughTheSmallestBudget(t *testing.T) {
	rows := slices.Collect(randomPairs(1, 12_000))
	eachCodec(t, func(t *testing.T, settings spark.Settings, key []byte) {
		for _, config := range []shuffle.Config{{}, {BypassThreshold: -1}, {NoFastMerge: true}} {
			config.MemoryLimit, config.EncryptionKey = shuffle.MinMemoryLimit, key
			m, d := newManager(t, config), pairDependency(settings, 3)
			h := must(shuffle.Register(m, d))
			status, metrics := write(t, h, 0, slices.Values(rows))
			assert.Greater(t, metrics.Spills, 1)
			requirePartitions(t, h, []shuffle.MapStatus{status}, byPartition(d.Partitioner, rows))
			assert.LessOrEqual(t, m.Stats().MemoryPeak, config.MemoryLimit*5/4) // and the longest row
			assert.Zero(t, m.Stats().MemoryReserved)
		}
	})
}

func TestManySpillsMergeInSeveralPasses(t *testing.T) {
	rows := slices.Collect(randomPairs(2, 600))
	eachCodec(t, func(t *testing.T, settings spark.Settings, key []byte) {
		d := pairDependency(settings, 3)
		h := must(shuffle.Register(newManager(t, shuffle.Config{MemoryLimit: shuffle.MinMemoryLimit, SpillRecords: 4, EncryptionKey: key}), d))
		status, _ := write(t, h, 0, slices.Values(rows))
		requirePartitions(t, h, []shuffle.MapStatus{status}, byPartition(d.Partitioner, rows))
	})
}

func TestSortedReadSpillsThroughTheSameFraming(t *testing.T) {
	compare := func(a, b spark.Row) int {
		return strings.Compare(must(spark.Get[string](a, 0)), must(spark.Get[string](b, 0)))
	}
	rows := slices.Collect(randomPairs(3, 5000))
	want := slices.SortedStableFunc(slices.Values(rows), compare)
	eachCodec(t, func(t *testing.T, settings spark.Settings, key []byte) {
		m, d := newManager(t, shuffle.Config{MemoryLimit: shuffle.MinMemoryLimit, EncryptionKey: key}), pairDependency(settings, 3)
		d.Compare = compare
		h := must(shuffle.Register(m, d))
		status, metrics := write(t, h, 0, slices.Values(rows))
		require.Equal(t, bytesOf(want), bytesOf(must(read(t, h, []shuffle.MapStatus{status}, 0, 3))))
		assert.Greater(t, m.Stats().Spills, int64(metrics.Spills))
	})
}

func TestRowsAreFetchedOverHTTP(t *testing.T) {
	rows := slices.Collect(randomPairs(4, 1500))
	eachCodec(t, func(t *testing.T, settings spark.Settings, key []byte) {
		server := httptest.NewUnstartedServer(nil)
		defer server.Close()
		d := pairDependency(settings, 3)
		writer := newManager(t, shuffle.Config{Location: "http://" + server.Listener.Addr().String(), EncryptionKey: key})
		server.Config.Handler = must(remote.NewHandler(writer.Store(), remote.HandlerConfig{NoToken: true}))
		server.Start()
		status, _ := write(t, must(shuffle.Register(writer, d)), 0, slices.Values(rows))

		client := must(remote.NewClient(remote.ClientConfig{NoToken: true, Peers: []string{server.URL}}))
		defer client.Close()
		h := must(shuffle.Register(newManager(t, shuffle.Config{Source: client, EncryptionKey: key}), d))
		requirePartitions(t, h, []shuffle.MapStatus{status}, byPartition(d.Partitioner, rows))
	})
}

func files(t *testing.T, dir string) []string {
	t.Helper()
	return must(fs.Glob(os.DirFS(dir), "??/*"))
}

func TestFilesLieWhereSparkLooksUntilDiscarded(t *testing.T) {
	dir := t.TempDir()
	h := must(shuffle.Register(newManager(t, shuffle.Config{Dirs: []string{dir}, Job: job}), pairDependency(spark.Settings{Codec: spark.None}, 2)))
	dir = filepath.Join(dir, job)
	w := must(h.NewWriter(t.Context(), 0))
	require.NoError(t, w.WriteRaw(1, []byte("any row."), nil))
	status := must(w.Commit())

	want := map[string]string{
		"0c/shuffle_0_0_0.data":             "\x00\x00\x00\x08any row.",
		"30/shuffle_0_0_0.index":            strings.Repeat("\x00", 23) + "\x0c",
		"34/shuffle_0_0_0.checksum.ADLER32": "\x00\x00\x00\x00\x00\x00\x00\x01" + "\x00\x00\x00\x00\x0e\x05\x02\xf7",
	}
	got := map[string]string{}
	for _, name := range files(t, dir) {
		got[name] = string(must(os.ReadFile(filepath.Join(dir, name))))
	}
	assert.Equal(t, want, got)
	require.NoError(t, h.Discard(status))
	assert.Empty(t, files(t, dir))
}

func TestFirstAttemptWinsAndOutlivesItsManager(t *testing.T) {
	config, d := shuffle.Config{Dirs: []string{t.TempDir(), t.TempDir()}, Job: job}, pairDependency(spark.Settings{}, 3)
	m := newManager(t, config)
	h := must(shuffle.Register(m, d))
	first, _ := write(t, h, 7, randomPairs(5, 10))
	second, _ := write(t, h, 7, randomPairs(5, 10))
	assert.Equal(t, first, second)
	require.NoError(t, m.Close())

	h = must(shuffle.Register(newManager(t, config), d))
	found := must(h.Find(7))
	assert.Equal(t, first.Ref(), found.Ref())
	requirePartitions(t, h, []shuffle.MapStatus{first}, byPartition(d.Partitioner, slices.Collect(randomPairs(5, 10))))
	require.NoError(t, h.Remove())
	for _, dir := range config.Dirs {
		assert.Empty(t, files(t, filepath.Join(dir, job)))
	}
}

func TestStaleStatusNeitherReadsNorDiscardsALaterAttempt(t *testing.T) {
	h := must(shuffle.Register(newManager(t, shuffle.Config{}), pairDependency(spark.Settings{}, 1)))
	stale, _ := write(t, h, 0, randomPairs(7, 1))
	for range 50 { // some within one tick of the file system's clock
		require.NoError(t, h.Discard(stale))
		fresh, _ := write(t, h, 0, randomPairs(7, 1))
		_, err := read(t, h, []shuffle.MapStatus{stale}, 0, 1)
		require.ErrorIs(t, err, shuffle.ErrMissing)
		require.NoError(t, h.Discard(stale))
		require.Len(t, must(read(t, h, []shuffle.MapStatus{fresh}, 0, 1)), 1)
		stale = fresh
	}
}

func TestJobRefusesAnotherChecksumSinceTheOldFilesWouldStay(t *testing.T) {
	config := shuffle.Config{Dirs: []string{t.TempDir()}, Job: job}
	old := must(shuffle.Register(newManager(t, config), pairDependency(spark.Settings{}, 2)))
	status, _ := write(t, old, 0, randomPairs(8, 10))
	m := newManager(t, config)
	_, err := shuffle.Register(m, pairDependency(spark.Settings{Checksum: spark.CRC32}, 2))
	assert.ErrorContains(t, err, "ADLER32")
	assert.Equal(t, spark.Adler32, must(spark.Verify(t.Context(), m.Store(), status.Ref().ID)))
}

func TestZeroSchemaPassesAnyRowThrough(t *testing.T) {
	rows := []spark.Row{must(pairs.Row("a", 1)), {}, must(spark.Schema{}.Parse(words(1, 2, 3)))}
	for _, threshold := range []int{0, -1} {
		d := must(spark.Dependency(spark.Schema{}, spark.Settings{}, partitioner.Func("first", 2, func(spark.Row) int { return 0 })))
		h := must(shuffle.Register(newManager(t, shuffle.Config{BypassThreshold: threshold}), d))
		status, _ := write(t, h, 0, slices.Values(rows))
		got := must(read(t, h, []shuffle.MapStatus{status}, 0, 2))
		assert.True(t, slices.EqualFunc(bytesOf(rows), bytesOf(got), bytes.Equal), "%v", got)
	}
}

func TestWriterRefusesWhatSparkCouldNotRead(t *testing.T) {
	h := must(shuffle.Register(newManager(t, shuffle.Config{}), pairDependency(spark.Settings{}, 2)))
	for cause, f := range map[string]func(*shuffle.Writer[spark.Row, struct{}]) error{
		`the row has schema "int", and the shuffle "string,long"`: func(w *shuffle.Writer[spark.Row, struct{}]) error {
			return w.Write(must(must(spark.ParseSchema("int")).Row(1)), struct{}{})
		},
		"stores keys alone": func(w *shuffle.Writer[spark.Row, struct{}]) error { return w.WriteRaw(0, words(0), []byte("value")) },
	} {
		w := must(h.NewWriter(t.Context(), 0))
		_ = f(w) // its error sticks, or comes with a later call
		_, err := w.Commit()
		assert.ErrorContains(t, err, cause)
	}
}

func TestDependencyThatSparkCannotStoreIsRefused(t *testing.T) {
	_, err := spark.Dependency(pairs, spark.Settings{Codec: "gzip"}, nil)
	assert.ErrorContains(t, err, `codec "gzip" is none of`)
	_, err = spark.Dependency(pairs, spark.Settings{Checksum: "MD5"}, nil)
	assert.ErrorContains(t, err, `checksum "MD5" is none of`)

	m, d := newManager(t, shuffle.Config{}), pairDependency(spark.Settings{}, 2)
	_, err = shuffle.Register(m, shuffle.Dependency[string, int64]{
		Key: codec.String, Value: codec.Int64, Partitioner: spark.RDDPartitioner[string](2), Format: d.Format,
	})
	assert.ErrorContains(t, err, "Value must be codec.Empty")
	d.Combine = func(a, _ struct{}) struct{} { return a }
	_, err = shuffle.Register(m, d)
	assert.ErrorContains(t, err, "no values to combine")
}

func TestEncryptionHidesRowsAndNeverRepeatsAnIV(t *testing.T) {
	m := newManager(t, shuffle.Config{EncryptionKey: testKey, SpillRecords: 30})
	h := must(shuffle.Register(m, pairDependency(spark.Settings{Codec: spark.None}, 5)))
	ivs := map[string]bool{}
	for mapID := range 2 {
		status, _ := write(t, h, mapID, randomPairs(9, 100))
		data := must(os.ReadFile(m.Store().Path(status.Ref().ID, index.DataSuffix)))
		assert.NotContains(t, string(data), "padding")
		require.NoError(t, must(m.Store().Output(status.Ref())).Each(func(s index.Segment) error {
			ivs[string(data[s.Offset:][:16])] = true
			return nil
		}))
	}
	assert.Len(t, ivs, 10)
}
