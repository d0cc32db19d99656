package shuffle_test

import (
	"encoding/binary"
	"encoding/json"
	"flag"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

var writeFixtures = flag.Bool("write-fixtures", false, "replace the fixtures of the current format version, which must be unreleased")

// A fixture is a job of one shuffle and two maps, in testdata/v<version>/<name>, with its statuses beside it.
// Neither a fixture's dependency nor fixtureInputs may change, since released files hold them.
type fixture struct {
	name       string
	key        []byte
	dependency stringDependency
}

func fixtures(t *testing.T) []fixture {
	bounds, err := partitioner.NewBounds(codec.String, "key 2", "key 5")
	require.NoError(t, err)
	ranges, err := partitioner.Range(codec.String, bounds)
	require.NoError(t, err)
	hash := partitioner.Hash[string](3)
	all := []fixture{
		{"lz4", nil, stringDependency{Value: codec.String, Partitioner: hash, Compression: codec.LZ4}},
		{"snappy-range", nil, stringDependency{Value: codec.String, Partitioner: ranges, Compression: codec.Snappy}},
		{"zstd-gob", nil, stringDependency{Value: codec.Gob[string](), Partitioner: hash, Compression: codec.Zstd}},
		{"none-600-partitions", nil, stringDependency{Value: codec.String, Partitioner: partitioner.Hash[string](600), Compression: codec.None}},
		{"combined", nil, stringDependency{Value: codec.String, Partitioner: hash, Combine: concat}},
		{"encrypted", []byte("a key for the fixtures, 32 bytes"), stringDependency{Value: codec.String, Partitioner: hash}},
	}
	for i := range all {
		all[i].dependency.Key = codec.String
	}
	return all
}

// fixtureInputs has each form of a record's header, and a record that straddles blocks. Its second map is empty.
func fixtureInputs() [][]pair {
	records := []pair{{}, {Key: strings.Repeat("long key ", 20), Value: strings.Repeat("long value ", 800)}}
	for i := range 40 {
		records = append(records, pair{Key: fmt.Sprint("key ", i%9), Value: strings.Repeat("v", i) + fmt.Sprint(i)})
	}
	return [][]pair{records, nil}
}

func fixtureDir(version int) string { return filepath.Join("..", "testdata", fmt.Sprint("v", version)) }

func (f fixture) open(t *testing.T, dir string) (*shuffle.Manager, *stringHandle) {
	m := newManager(t, shuffle.Config{Dirs: []string{dir}, Job: f.name, EncryptionKey: f.key, MemoryLimit: 1 << 20, SpillRecords: 25})
	return m, register(t, m, f.dependency)
}

func (f fixture) write(t *testing.T, dir string) {
	require.NoError(t, os.RemoveAll(filepath.Join(dir, f.name)))
	m, h := f.open(t, dir)
	text, err := json.MarshalIndent(writeMaps(t, h, fixtureInputs()...), "", "\t")
	require.NoError(t, err)
	require.NoError(t, m.Close())
	require.NoError(t, os.Remove(filepath.Join(dir, f.name, "commit.lock")))
	require.NoError(t, os.WriteFile(filepath.Join(dir, f.name+".json"), append(text, '\n'), 0o600))
}

// Each partition is read alone, so this also shows that keys keep the partitions that another process gave them.
func TestFixturesOfEveryFormatVersionAreReadAndKeysKeepTheirPartitions(t *testing.T) {
	for _, f := range fixtures(t) {
		if *writeFixtures {
			f.write(t, fixtureDir(index.Version))
		}
		for version := 1; version <= index.Version; version++ {
			t.Run(fmt.Sprint("v", version, "/", f.name), func(t *testing.T) {
				dir := t.TempDir()
				require.NoError(t, os.CopyFS(dir, os.DirFS(fixtureDir(version))))
				text, err := os.ReadFile(filepath.Join(dir, f.name+".json"))
				require.NoError(t, err)
				var statuses []shuffle.MapStatus
				require.NoError(t, json.Unmarshal(text, &statuses))
				_, h := f.open(t, dir)
				for id, status := range statuses {
					found, err := h.Find(id)
					require.NoError(t, err)
					assert.Equal(t, status, found)
				}
				requireSameRecords(t, rightAnswer(f.dependency, fixtureInputs()...), readAll(t, h, statuses...))
				for partition := range h.Partitions() {
					records, err := tryRead(t.Context(), h, statuses, partition, partition+1)
					require.NoError(t, err)
					for _, record := range records {
						assert.Equal(t, partition, partitionOfRecord(f.dependency, record))
					}
				}
			})
		}
	}
}

// inNextVersion returns an index, or a job's schema, as the next format version would end it.
func inNextVersion(file []byte) []byte {
	tail := len(file) - 16
	info := tail - int(binary.BigEndian.Uint32(file[tail:]))
	binary.BigEndian.PutUint32(file[tail+4:], index.Version+1)
	binary.BigEndian.PutUint32(file[tail+8:], crc32.Checksum(file[info:tail+8], crc32.MakeTable(crc32.Castagnoli)))
	return file
}

func TestNewerVersionIsRefusedByNameAndLeftAlone(t *testing.T) {
	config := shuffle.Config{Job: "job"}
	r := newRig(t, config, pairs(2))
	statuses, path := writeMaps(t, r, numbered("v", 4, 4)), r.path(0, index.IndexSuffix)
	newer := inNextVersion(r.disk.Content(path))
	r.disk.Overwrite(path, newer)
	_, findErr := r.Find(0)
	_, readErr := tryRead(t.Context(), r, statuses, 0, 2)
	_, commitErr := attemptMap(t.Context(), r.stringHandle, 0, nil)
	discardErr := r.Discard(statuses[0])
	r.close()

	schema := r.filesNamed("shuffle_0.schema")[0]
	r.disk.Overwrite(schema, inNextVersion(r.disk.Content(schema)))
	m, err := managerOn(r.disk, config)
	require.NoError(t, err)
	defer m.Close()
	_, registerErr := shuffle.Register(m, pairs(2))

	for _, err := range []error{findErr, readErr, commitErr, discardErr, registerErr} {
		assert.ErrorIs(t, err, index.ErrVersion)
		assert.ErrorContains(t, err, fmt.Sprint("version ", index.Version+1))
		assert.NotErrorIs(t, err, shuffle.ErrCorrupt)
	}
	assert.Equal(t, newer, r.disk.Content(path))
}
