package shuffle_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// storedForms returns a dependency for each way in which records reach the digest.
func storedForms() map[string]stringDependency {
	forms := map[string]stringDependency{"bypass": pairs(3), "serialized": pairs(300)}
	gob, combined := pairs(3), pairs(3)
	gob.Value, combined.Combine = codec.Gob[string](), func(a, b string) string { return max(a, b) }
	forms["gob"], forms["combined"] = gob, combined
	combined.Value = gob.Value
	forms["combined gob"] = combined
	return forms
}

func TestSecondWriterWithOtherRecordsHearsOfItAndATrueRetryDoesNot(t *testing.T) {
	const records = "a1 a2 b3 c4"
	for name, d := range storedForms() {
		for _, key := range [][]byte{nil, rigKey} {
			h := register(t, newManager(t, shuffle.Config{SpillRecords: 3, EncryptionKey: key}), d)
			first := writeMap(t, h, 0, spelled(records))
			assert.Equal(t, first, writeMap(t, h, 0, spelled("c4 a2 b3 a1")), name)
			for _, other := range []string{"", "a1 a2 b3", "a1 a2 b3 c5", "a1 a2 b4 c3", "a1 a2 b3 d4", records + " c4"} {
				status, err := attemptMap(t.Context(), h, 0, spelled(other))
				assert.ErrorIs(t, err, shuffle.ErrChanged, "%s: %s", name, other)
				assert.Equal(t, first, status)
			}
			requireSameRecords(t, rightAnswer(d, spelled(records)), readAll(t, h, first))
		}
	}
}

func TestVersionOneJobTakesRetriesAndNewOutputsBesideItsOld(t *testing.T) {
	for _, f := range fixtures(t) {
		t.Run(f.name, func(t *testing.T) {
			dir, inputs := t.TempDir(), append(fixtureInputs(), spelled("a1 b2"))
			require.NoError(t, os.CopyFS(dir, os.DirFS(fixtureDir(1))))
			_, h := f.open(t, dir)
			old, err := h.Find(0)
			require.NoError(t, err)

			statuses := writeMaps(t, h, inputs...)
			assert.Equal(t, old, statuses[0])
			requireSameRecords(t, rightAnswer(f.dependency, inputs...), readAll(t, h, statuses...))
			_, err = attemptMap(t.Context(), h, 0, spelled("a1"))
			assert.ErrorIs(t, err, shuffle.ErrChanged)

			require.NoError(t, h.Discard(old))
			rerun := writeMap(t, h, 0, inputs[0])
			assert.NotEqual(t, old.Digest, rerun.Digest)
			assert.False(t, rerun.Differs(old), "digests of two versions were compared")
		})
	}
}

func TestDigestTellsWhichPartitionEachRecordWentTo(t *testing.T) {
	combined := pairs(4)
	combined.Combine = concat
	for _, d := range []stringDependency{pairs(4), combined} {
		for _, padding := range []string{"", strings.Repeat("long", 10)} {
			h := register(t, newManager(t, shuffle.Config{}), d)
			digests := map[uint64]string{}
			for id, values := range []string{"xxyy", "xyxy", "xyyx", "yxxy", "yxyx", "yyxx"} {
				w := openWriter(t, h, id, nil)
				for partition, value := range []byte(values) {
					require.NoError(t, w.WriteRaw(partition, []byte("k"+padding), []byte{value}))
				}
				status, err := w.Commit()
				require.NoError(t, err)
				assert.NotContains(t, digests, status.Digest, values)
				digests[status.Digest] = values
			}
		}
	}
}

func TestFloatSumHasOneDigestWhereverItSpills(t *testing.T) {
	d := shuffle.Dependency[string, float64]{
		Key: codec.String, Value: codec.Float64, Partitioner: partitioner.Hash[string](2),
		Combine: func(a, b float64) float64 { return a + b },
	}
	var records []shuffle.Record[string, float64]
	for i := range 1000 {
		records = append(records, shuffle.Record[string, float64]{Key: strings.Repeat("k", i%2*30), Value: 1 / float64(i+1)})
	}
	sums, digests := map[string]bool{}, map[uint64]bool{}
	for _, every := range []int64{0, 7, 100} {
		h := register(t, newManager(t, shuffle.Config{SpillRecords: every}), d)
		status := writeMap(t, h, 0, records)
		sums[fmt.Sprint(readAll(t, h, status))], digests[status.Digest] = true, true

		changed := slices.Clone(records)
		changed[500].Value *= 2
		assert.NotEqual(t, status.Digest, writeMap(t, h, 1, changed).Digest)
	}
	require.Greater(t, len(sums), 1, "the spills did not move the last bits")
	assert.Len(t, digests, 1)
}
