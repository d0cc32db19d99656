package main

import (
	"math/big"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/cli/clitest"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/spark"
)

const (
	rowTypes = "string,long,date,decimal(10,2)"
	rowLines = "[\"fig\",-3,\"2024-02-29\",\"12.50\"]\n[null,null,null,null]\n"
	sumsFile = "checksum.ADLER32"
)

func writeRows(t *testing.T, c shuffle.Config, codec spark.Codec) job {
	t.Helper()
	schema, err := spark.ParseSchema(rowTypes)
	require.NoError(t, err)
	full, err := schema.Row("fig", -3, time.Date(2024, 2, 29, 0, 0, 0, 0, time.UTC), spark.BigDecimal{Unscaled: big.NewInt(1250), Scale: 2})
	require.NoError(t, err)
	nulls, err := schema.Row(nil, nil, nil, nil)
	require.NoError(t, err)
	p, err := schema.Partitioner(1, 0)
	require.NoError(t, err)
	d, err := spark.Dependency(schema, spark.Settings{Codec: codec}, p)
	require.NoError(t, err)
	return write(t, c, d, []shuffle.Record[spark.Row, struct{}]{{Key: full}, {Key: nulls}})
}

func TestReadsSparksFilesInEveryCodec(t *testing.T) {
	const key = "0123456789abcdef"
	for _, codec := range []string{"lz4", "snappy", "zstd", "lzf", "none"} {
		j := writeRows(t, shuffle.Config{}, spark.Codec(codec))
		for _, path := range []string{j.dirs[0], j.path(0, index.DataSuffix), j.path(0, index.IndexSuffix), j.path(0, sumsFile)} {
			assert.Equal(t, rowLines, succeed(t, "cat", "-spark", codec, "-schema", rowTypes, path))
			assert.Contains(t, succeed(t, "verify", "-spark", codec, path), "ok: 1 output")
		}
		assert.Equal(t, amounts{2, j.statuses[0].Bytes, 4 + 48 + 4 + 40}, inspectJSON(t, "-spark", codec, j.dirs[0]).amounts)

		j = writeRows(t, shuffle.Config{EncryptionKey: []byte(key)}, spark.Codec(codec))
		assert.Equal(t, rowLines, succeed(t, "cat", "-spark", codec, "-schema", rowTypes, "-key-file", clitest.File(t, "key", key), j.dirs[0]))
	}
}

func TestAWrongGuessAtSparksFilesIsNamed(t *testing.T) {
	dir := writeRows(t, shuffle.Config{}, spark.LZ4).dirs[0]
	assert.ErrorContains(t, shufflectl(t, "inspect", dir).Err, "add -spark")
	assert.Contains(t, shufflectl(t, "verify", "-spark", "zstd", dir).Stderr, "unless Spark wrote it with another codec or key")
	assert.ErrorContains(t, shufflectl(t, "cat", "-spark", "lz4", "-schema", rowTypes+",long,long", dir).Err, "does not fit the schema")
	assert.Regexp(t, `^(\[\{"base64":".*"\}\]\n){2}$`, succeed(t, "cat", "-spark", "lz4", dir))
}

func TestSparksChecksumsDecideWhereBlocksHaveNone(t *testing.T) {
	j := writeRows(t, shuffle.Config{}, spark.None)
	flip(t, j.path(0, index.DataSuffix), 0)
	result := shufflectl(t, "verify", "-spark", "none", j.dirs[0])
	assert.Error(t, result.Err)
	assert.Contains(t, result.Stderr, "from partition 0")
	assert.Equal(t, amounts{uncounted, 96, 96}, inspectJSON(t, "-spark", "none", j.dirs[0]).amounts)
	require.NoError(t, os.Remove(j.path(0, sumsFile)))
	assert.Contains(t, shufflectl(t, "verify", "-spark", "none", j.dirs[0]).Stderr, "damage may go unseen")

	j = writeRows(t, shuffle.Config{}, spark.LZ4)
	flip(t, j.path(0, sumsFile), 7)
	result = shufflectl(t, "verify", "-spark", "lz4", j.dirs[0])
	assert.NoError(t, result.Err)
	assert.Contains(t, result.Stderr, "every block is sound")
}
