package spark_test

import (
	"archive/zip"
	"encoding/hex"
	"encoding/json"
	"flag"
	"io/fs"
	"math"
	"math/big"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle/spark"
)

// interop/run sets both flags.
var (
	bySpark  = flag.String("by-spark", "", "a directory that Spark wrote, to read in place of testdata/spark.zip")
	forSpark = flag.String("for-spark", "", "a directory in which to leave shuffles for Spark to read")
)

// A manifest is what one side tells the other of its files. interop/Manifest.java explains the fields.
type manifest struct {
	files    fs.FS
	Tables   map[string]*table `json:"tables,omitempty"`
	Shuffles []exchanged       `json:"shuffles"`
	JavaKeys []struct {
		Type, Text            string
		Partitions, Partition int
	} `json:"javaKeys,omitempty"`
}

type table struct {
	Schema string
	By     []int
	Rows   []struct {
		Fields []*string
		Hashes []int
		Hash   int
	}

	schema spark.Schema
	rows   []spark.Row // built here, from the text
}

type exchanged struct {
	Name           string           `json:"name"`
	Table          string           `json:"table"`
	ID             int              `json:"id"`
	Partitions     int              `json:"partitions"`
	Codec          spark.Codec      `json:"codec"`
	Checksum       spark.Checksum   `json:"checksum"`
	Key            []byte           `json:"key"`
	StaleChecksums bool             `json:"staleChecksums"`
	Blocks         []exchangedBlock `json:"blocks"`
}

type exchangedBlock struct {
	Map       int    `json:"map"`
	Partition int    `json:"partition"`
	Bytes     []byte `json:"bytes"`
}

// madeBySpark returns what Spark wrote.
var madeBySpark = sync.OnceValue(func() *manifest {
	m := &manifest{files: os.DirFS(*bySpark)}
	if *bySpark == "" {
		m.files = must(zip.OpenReader("testdata/spark.zip"))
	}
	check(json.Unmarshal(must(fs.ReadFile(m.files, "manifest.json")), m))
	for _, table := range m.Tables {
		table.schema = must(spark.ParseSchema(table.Schema))
		for _, row := range table.Rows {
			table.rows = append(table.rows, must(table.schema.Row(table.values(row.Fields)...)))
		}
	}
	return m
})

const job = "job"

// dirs returns a copy of a shuffle's directories, which the test may damage.
func (m *manifest) dirs(t testing.TB, s exchanged) []string {
	t.Helper()
	root := t.TempDir()
	require.NoError(t, os.CopyFS(root, must(fs.Sub(m.files, s.Name))))
	return []string{filepath.Join(root, "0", job), filepath.Join(root, "1", job)}
}

func (t *table) partitioner(partitions int) partitioner.Partitioner[spark.Row] {
	return must(t.schema.Partitioner(partitions, t.By...))
}

// byPartition returns the rows' bytes where Spark's hash puts them.
func (t *table) byPartition(partitions int) map[int][][]byte {
	rows := map[int][][]byte{}
	for i, row := range t.rows {
		partition := floorMod(t.Rows[i].Hash, partitions)
		rows[partition] = append(rows[partition], row.Bytes())
	}
	return rows
}

func floorMod(hash, n int) int { return int((int64(hash)%int64(n) + int64(n)) % int64(n)) }

func (t *table) values(fields []*string) []any {
	values := make([]any, len(fields))
	for i, field := range t.schema.Types() {
		if fields[i] != nil {
			values[i] = parseValue(field.Kind, *fields[i])
		}
	}
	return values
}

// parseValue is the inverse of Tables.text.
func parseValue(kind spark.Kind, text string) any {
	switch kind {
	case spark.Boolean:
		return must(strconv.ParseBool(text))
	case spark.Byte:
		return int8(must(strconv.ParseInt(text, 10, 8)))
	case spark.Short:
		return int16(must(strconv.ParseInt(text, 10, 16)))
	case spark.Int:
		return int32(must(strconv.ParseInt(text, 10, 32)))
	case spark.Long:
		return must(strconv.ParseInt(text, 10, 64))
	case spark.Float:
		return math.Float32frombits(uint32(must(strconv.ParseUint(text, 10, 32))))
	case spark.Double:
		return math.Float64frombits(must(strconv.ParseUint(text, 10, 64)))
	case spark.Date, spark.Timestamp:
		return must(time.Parse(time.RFC3339Nano, text))
	case spark.Decimal:
		return decimal(text)
	case spark.String:
		return text
	}
	return must(hex.DecodeString(text))
}

func decimal(text string) spark.BigDecimal {
	whole, fraction, _ := strings.Cut(text, ".")
	unscaled, _ := new(big.Int).SetString(whole+fraction, 10)
	return spark.BigDecimal{Unscaled: unscaled, Scale: len(fraction)}
}
