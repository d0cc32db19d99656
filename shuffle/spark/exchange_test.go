package spark_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/merge"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/spark"
)

// These tests have Spark as their judge: through small fixtures, or through all that interop/run has it write.

func TestExchangeReadsTheRowsThatSparkWrote(t *testing.T) {
	made := madeBySpark()
	for _, s := range made.Shuffles {
		if table := made.Tables[s.Table]; table != nil {
			t.Run(s.Name, func(t *testing.T) {
				d := must(spark.Dependency(table.schema, spark.Settings{Codec: s.Codec}, nil))
				d.ID = s.ID
				h, statuses, err := spark.Open(newManager(t, shuffle.Config{EncryptionKey: s.Key}), d, made.dirs(t, s)...)
				require.NoError(t, err)
				require.Len(t, statuses, 3)
				require.Equal(t, s.Partitions, h.Partitions())
				requirePartitions(t, h, statuses, table.byPartition(s.Partitions))
			})
		}
	}
}

// The rows were built from Spark's text, and the test above finds them equal to Spark's bytes.
func TestExchangeGetsTheValuesThatSparkGets(t *testing.T) {
	for _, table := range madeBySpark().Tables {
		for i, row := range table.rows {
			const typed = "%T %[1]v" // which, unlike ==, tells the zeros apart and finds NaN equal
			for field, want := range table.values(table.Rows[i].Fields) {
				if got := row.Values()[field]; fmt.Sprintf(typed, got) != fmt.Sprintf(typed, want) {
					require.Failf(t, "wrong value", "row %d, field %d: got %#v, want %#v", i, field, got, want)
				}
				if d, ok := want.(spark.BigDecimal); ok {
					require.Equal(t, *table.Rows[i].Fields[field], d.String())
				}
			}
		}
	}
}

func TestExchangeHashesRowsAsSparkDoes(t *testing.T) {
	for _, table := range madeBySpark().Tables {
		for k, field := range table.By {
			alone := must(table.schema.Partitioner(math.MaxInt32, field))
			for i, row := range table.rows {
				require.Equal(t, floorMod(table.Rows[i].Hashes[k], math.MaxInt32), alone.Partition(row, nil), "row %d, field %d", i, field)
			}
		}
		together := table.partitioner(math.MaxInt32)
		for i, row := range table.rows {
			require.Equal(t, floorMod(table.Rows[i].Hash, math.MaxInt32), together.Partition(row, nil), "row %d", i)
		}
	}
}

func TestExchangePartitionsRDDKeysAsSparkDoes(t *testing.T) {
	keys := madeBySpark().JavaKeys
	require.NotEmpty(t, keys)
	for _, key := range keys {
		got := spark.RDDPartitioner[string](key.Partitions).Partition(key.Text, nil)
		switch key.Type {
		case "Integer":
			got = spark.RDDPartitioner[int32](key.Partitions).Partition(int32(must(strconv.Atoi(key.Text))), nil)
		case "Long":
			got = spark.RDDPartitioner[int64](key.Partitions).Partition(must(strconv.ParseInt(key.Text, 10, 64)), nil)
		}
		assert.Equal(t, key.Partition, got, "%+v", key)
	}
}

func TestExchangeReadsRDDSegmentsAsBytes(t *testing.T) {
	made, blocks := madeBySpark(), 0
	for _, s := range made.Shuffles {
		store := openStore(t, made.dirs(t, s)...)
		for _, block := range s.Blocks {
			output := must(store.Stat(index.ID{Shuffle: s.ID, Map: block.Map}, true))
			segment := must(spark.OpenSegment(t.Context(), output, block.Partition, s.Codec, s.Key))
			assert.Equal(t, block.Bytes, must(io.ReadAll(segment)), s.Name)
			blocks++
		}
	}
	assert.Positive(t, blocks)
}

func TestExchangeVerifiesSparksChecksums(t *testing.T) {
	made := madeBySpark()
	for _, s := range made.Shuffles {
		store := openStore(t, made.dirs(t, s)...)
		for _, id := range must(store.List()) {
			algorithm, err := spark.Verify(t.Context(), store, id)
			empty := must(store.Stat(id, true)).Bytes == 0
			if !empty { // for an empty map, only some of Spark's writers leave the file
				assert.Equal(t, s.Checksum, algorithm, s.Name)
			}
			if s.StaleChecksums && !empty && s.Checksum != spark.NoChecksum {
				assert.ErrorIs(t, err, spark.ErrChecksum, s.Name)
			} else {
				assert.NoError(t, err, s.Name)
			}
		}
	}
}

// A way is one path through the writers and the merger.
type way struct {
	name   string
	config shuffle.Config
	kind   shuffle.WriterKind
	merge  merge.Strategy
}

func ways(spillRecords int64) []way {
	return []way{
		{"bypass", shuffle.Config{}, shuffle.Bypass, merge.Direct},
		{"bypass_spills", shuffle.Config{SpillRecords: spillRecords, NoKernelCopy: true}, shuffle.Bypass, "buffered-copy"},
		{"serialized", shuffle.Config{BypassThreshold: -1}, shuffle.Serialized, merge.Direct},
		{"serialized_spills", shuffle.Config{BypassThreshold: -1, SpillRecords: spillRecords, NoKernelCopy: true}, shuffle.Serialized, "buffered-copy"},
		{"recompressed", shuffle.Config{BypassThreshold: -1, SpillRecords: spillRecords, NoFastMerge: true}, shuffle.Serialized, "recompress"},
	}
}

func TestExchangeWritesRowsForSpark(t *testing.T) {
	tables, out, root := madeBySpark().Tables, new(manifest), cmp.Or(*forSpark, t.TempDir())
	add := func(s exchanged, w way) {
		s.ID, s.Name = len(out.Shuffles), fmt.Sprintf("%s-%s-%s-key%d", s.Codec, s.Table, w.name, 8*len(s.Key))
		s.Checksum = []spark.Checksum{spark.Adler32, spark.CRC32, spark.CRC32C, spark.NoChecksum}[s.ID%4]
		t.Run(s.Name, func(t *testing.T) { s.Blocks = writeTable(t, tables[s.Table], s, w, filepath.Join(root, s.Name)) })
		out.Shuffles = append(out.Shuffles, s)
	}
	all := ways(int64(len(tables["types"].rows) / 6))
	for i, codec := range sampledCodecs(t) {
		for _, key := range [][]byte{nil, slices.Repeat(testKey, 2)[:16+8*(i%3)]} {
			for _, w := range all {
				add(exchanged{Table: "types", Partitions: 7, Codec: codec, Key: key}, w)
			}
		}
	}
	add(exchanged{Table: "wide", Partitions: 4001, Codec: spark.LZ4}, all[2])
	if *forSpark != "" { // rows take the base writer only with an index of 128 MiB
		add(exchanged{Table: "wide", Partitions: 1<<24 + 1, Codec: spark.LZ4}, way{"base", shuffle.Config{}, shuffle.Base, merge.Direct})
		add(exchanged{Table: "wide", Partitions: 1<<24 + 1, Codec: spark.Zstd}, way{"base_spills", shuffle.Config{SpillRecords: 1}, shuffle.Base, "buffered-copy"})
	}
	require.NoError(t, os.WriteFile(filepath.Join(root, "manifest.json"), must(json.Marshal(out)), 0o600))
}

// writeTable writes half the rows in the first of three maps and half in the last, and reads them back.
func writeTable(t *testing.T, table *table, s exchanged, w way, dir string) (blocks []exchangedBlock) {
	w.config.Dirs, w.config.Job, w.config.EncryptionKey = []string{filepath.Join(dir, "0"), filepath.Join(dir, "1")}, job, s.Key
	m := newManager(t, w.config)
	d := must(spark.Dependency(table.schema, spark.Settings{Codec: s.Codec, Checksum: s.Checksum}, table.partitioner(s.Partitions)))
	d.ID = s.ID
	h := must(shuffle.Register(m, d))
	require.Equal(t, w.kind, h.Kind())

	var statuses []shuffle.MapStatus
	half := len(table.rows) / 2
	for mapID, rows := range [][]spark.Row{table.rows[:half], nil, table.rows[half:]} {
		status, metrics := write(t, h, mapID, slices.Values(rows))
		if statuses = append(statuses, status); rows != nil {
			assert.Equal(t, w.merge, metrics.Merge)
		}
		for partition, size := range status.Sizes.All() {
			if size > 0 {
				blocks = append(blocks, exchangedBlock{Map: mapID, Partition: partition})
			}
		}
		algorithm, err := spark.Verify(t.Context(), m.Store(), status.Ref().ID)
		require.NoError(t, err)
		assert.Equal(t, s.Checksum, algorithm)
	}
	requirePartitions(t, h, statuses, table.byPartition(s.Partitions))
	return blocks
}
