package shuffle_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/merge"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// A victim is a finished job, of which each test damages a copy of map 1's output.
type victim struct {
	*rig
	config   shuffle.Config
	inputs   [][]pair
	statuses []shuffle.MapStatus
}

func newVictim(t *testing.T, c shuffle.Config, d stringDependency, inputs ...[]pair) *victim {
	c.Job = "job"
	r := newRig(t, c, d)
	v := &victim{r, c, inputs, writeMaps(t, r, inputs...)}
	r.close()
	return v
}

func (v *victim) content(mapID int, suffix string) []byte {
	return v.disk.Content(v.path(mapID, suffix))
}

// requireCaught gives some of map 1's files new content. Reads must then be right or blame that output,
// never pass on a record that was not written, and be right once the task has run again.
func (v *victim) requireCaught(what string, files map[string][]byte) {
	t, r := v.t, rigOn(v.t, v.disk.AfterPowerLoss(0), v.config, v.dependency)
	for suffix, content := range files {
		r.disk.Overwrite(r.path(1, suffix), content)
	}
	defer func() {
		if t.Failed() {
			t.Log("the damage:", what)
		}
	}()
	right, failures := rightAnswer(v.dependency, v.inputs...), 0
	for partition := range r.Partitions() {
		got, err := tryRead(t.Context(), r, v.statuses, partition, partition+1)
		want := slices.DeleteFunc(slices.Clone(right), func(p pair) bool { return partitionOfRecord(v.dependency, p) != partition })
		if err == nil {
			requireSameRecords(t, want, got)
			continue
		}
		failures++
		var blamed *shuffle.FetchError
		require.ErrorIs(t, err, shuffle.ErrCorrupt)
		require.ErrorAs(t, err, &blamed)
		require.Equal(t, v.statuses[1], blamed.Status)
		require.False(t, slices.ContainsFunc(got, func(p pair) bool { return !slices.Contains(want, p) }), "a record that nobody wrote")
	}
	require.NotZero(t, failures, "no read noticed")
	_, err := tryRead(t.Context(), r, v.statuses, 0, r.Partitions())
	require.ErrorIs(t, err, shuffle.ErrCorrupt)

	statuses := slices.Clone(v.statuses)
	require.NoError(t, r.Discard(statuses[1]))
	statuses[1], err = attemptMap(t.Context(), r.stringHandle, 1, v.inputs[1])
	require.NoError(t, err)
	r.requireAnswer(statuses, v.inputs...)
	r.close()
}

// byteDamages yields content with a bit of each byte flipped, cut at each length, and extended.
func byteDamages(content []byte) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for i := range content {
			flipped := bytes.Clone(content)
			flipped[i] ^= 1 << (i % 8)
			if !yield(fmt.Sprint("flip at ", i), flipped) || !yield(fmt.Sprint("cut at ", i), content[:i]) {
				return
			}
		}
		yield("a byte more", append(bytes.Clone(content), 0))
	}
}

var damagedFormats = map[string]func(*shuffle.Config, *stringDependency){
	"lz4":       func(*shuffle.Config, *stringDependency) {},
	"none":      func(_ *shuffle.Config, d *stringDependency) { d.Compression = codec.None },
	"encrypted": func(c *shuffle.Config, _ *stringDependency) { c.EncryptionKey = rigKey },
	"combined":  func(_ *shuffle.Config, d *stringDependency) { d.Combine, d.Compression = concat, codec.Snappy },
	"gob":       func(_ *shuffle.Config, d *stringDependency) { d.Value = codec.Gob[string]() },
}

func forEachDamagedFormat(t *testing.T, inputs [][]pair, spillRecords int64, test func(t *testing.T, v *victim)) {
	for name, adjust := range damagedFormats {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, d := shuffle.Config{SpillRecords: spillRecords}, pairs(2)
			adjust(&c, &d)
			test(t, newVictim(t, c, d, inputs...))
		})
	}
}

func TestEveryFlippedByteAndEveryCutIsCaught(t *testing.T) {
	inputs := [][]pair{numbered("a", 2, 2), numbered(strings.Repeat("b", 24), 8, 5)}
	forEachDamagedFormat(t, inputs, 6, func(t *testing.T, v *victim) {
		count := 0
		for _, suffix := range []string{index.DataSuffix, index.IndexSuffix} {
			for what, content := range byteDamages(v.content(1, suffix)) {
				if count%stride() == 0 {
					v.requireCaught(what+" of the "+suffix, map[string][]byte{suffix: content})
				}
				count++
			}
		}
		t.Logf("%d damages", count)
	})
}

func TestDamageToAnyPageOfALongIndexIsCaught(t *testing.T) {
	v := newVictim(t, shuffle.Config{}, pairs(1100), nil, numbered("v", 20, 20))
	for _, at := range []int{8 * 511, 8 * 512, 8 * 1024, 8 * 1100} {
		content := v.content(1, index.IndexSuffix)
		content[at+7] ^= 1
		v.requireCaught(fmt.Sprint("offset ", at/8), map[string][]byte{index.IndexSuffix: content})
	}
}

// storedBlocks cuts a data file into its blocks.
func storedBlocks(data []byte, encrypted bool) (blocks [][]byte) {
	for len(data) > 0 {
		_, ordinal := binary.Uvarint(data[8:])
		size := 8 + ordinal + 1 + int(binary.LittleEndian.Uint16(data[6:]))
		if encrypted {
			size += 16
		}
		blocks, data = append(blocks, data[:size]), data[size:]
	}
	return blocks
}

func TestZeroedDroppedRepeatedAndSwappedBlocksAreCaught(t *testing.T) {
	forEachDamagedFormat(t, [][]pair{nil, noise(1, 64, 64, 1000)}, 48, func(t *testing.T, v *victim) {
		blocks, count := storedBlocks(v.content(1, index.DataSuffix), v.config.EncryptionKey != nil), 0
		require.GreaterOrEqual(t, len(blocks), 8)
		try := func(what string, change func(b [][]byte) [][]byte) {
			if count%stride() == 0 {
				v.requireCaught(what, map[string][]byte{index.DataSuffix: bytes.Join(change(slices.Clone(blocks)), nil)})
			}
			count++
		}
		for i, block := range blocks {
			zeros := make([]byte, len(block))
			try(fmt.Sprint("zero ", i), func(b [][]byte) [][]byte { return slices.Replace(b, i, i+1, zeros) })
			try(fmt.Sprint("end before ", i), func(b [][]byte) [][]byte { return b[:i] })
			try(fmt.Sprint("drop ", i), func(b [][]byte) [][]byte { return slices.Delete(b, i, i+1) })
			try(fmt.Sprint("drop and pad ", i), func(b [][]byte) [][]byte { return append(slices.Delete(b, i, i+1), zeros) })
			try(fmt.Sprint("repeat ", i), func(b [][]byte) [][]byte { return slices.Insert(b, i, block) })
			for j := range i {
				try(fmt.Sprint("swap ", i, j), func(b [][]byte) [][]byte { b[i], b[j] = b[j], b[i]; return b })
				try(fmt.Sprint("copy ", i, " over ", j), func(b [][]byte) [][]byte { b[j] = b[i]; return b })
				try(fmt.Sprint("copy ", j, " over ", i), func(b [][]byte) [][]byte { b[i] = b[j]; return b })
			}
		}
		t.Logf("%d damages", count)
	})
}

// All the outputs here have the same shape, so that no length gives the swap away.
func TestAnotherMapsOrAttemptsFileIsCaught(t *testing.T) {
	inputs := [][]pair{numbered("a", 8, 5), numbered("b", 8, 5)}
	forEachDamagedFormat(t, inputs, 0, func(t *testing.T, v *victim) {
		data, idx := v.content(0, index.DataSuffix), v.content(0, index.IndexSuffix)
		v.requireCaught("data", map[string][]byte{index.DataSuffix: data})
		v.requireCaught("index", map[string][]byte{index.IndexSuffix: idx})
		v.requireCaught("both", map[string][]byte{index.DataSuffix: data, index.IndexSuffix: idx})
		other := newVictim(t, v.config, v.dependency, inputs[0], inputs[0])
		v.requireCaught("another attempt's data", map[string][]byte{index.DataSuffix: other.content(1, index.DataSuffix)})
	})
}

func TestOutputDamagedOrDeletedAfterAFirstReadIsCaught(t *testing.T) {
	r := newRig(t, shuffle.Config{}, pairs(2))
	records := numbered("v", 8, 8)
	statuses := writeMaps(t, r, records)
	r.requireAnswer(statuses, records)
	r.disk.Overwrite(r.path(0, index.DataSuffix), nil)
	_, err := tryRead(t.Context(), r, statuses, 0, 2)
	require.ErrorIs(t, err, shuffle.ErrCorrupt)
	require.NoError(t, r.disk.Remove(r.path(0, index.DataSuffix)))
	_, err = tryRead(t.Context(), r, statuses, 0, 2)
	require.ErrorIs(t, err, shuffle.ErrMissing)
	require.NotErrorIs(t, err, shuffle.ErrCorrupt)
	r.close()
}

func TestTruncatedOrDeletedSpillFailsTheCommit(t *testing.T) {
	for _, s := range sampled(mapScenarios()...) {
		if s.strategy == merge.Empty || s.strategy == merge.Direct {
			continue
		}
		t.Run(s.name, func(t *testing.T) {
			for i, files := 0, 1; i < files; i++ {
				for _, damage := range []func(r *rig, path string){
					func(r *rig, path string) { require.NoError(t, r.disk.Remove(path)) },
					func(r *rig, path string) { r.disk.Overwrite(path, nil) },
					func(r *rig, path string) { r.disk.Overwrite(path, r.disk.Content(path)[1:]) },
				} {
					r := newRig(t, s.config, s.dependency)
					w := openWriter(t, r, 0, s.records)
					files = len(r.temporaries())
					damage(r, r.temporaries()[i])
					_, err := w.Commit()
					require.Error(t, err)
					require.Empty(t, r.filesNamed("shuffle_0_0_0"))
					r.close()
				}
			}
		})
	}
}

// Merges that do not decode pass a damaged block on, for reads to catch. A spill's table must not misfile one.
func TestFlippedByteInASpillOrItsTableNeverLosesARecordSilently(t *testing.T) {
	d, records := pairs(1000), noise(1, 40, 40, 2)
	for file := range 2 {
		for at, size := 0, 1; at < size; at += stride() {
			r := newRig(t, shuffle.Config{SpillRecords: 36}, d)
			w := openWriter(t, r, 0, records)
			path := r.temporaries()[file]
			content := r.disk.Content(path)
			size = len(content)
			content[at] ^= 1 << (at % 3)
			r.disk.Overwrite(path, content)
			if status, err := w.Commit(); err != nil {
				require.ErrorIs(t, err, shuffle.ErrCorrupt)
			} else {
				for _, record := range records {
					partition := partitionOfRecord(d, record)
					if got, err := tryRead(t.Context(), r, []shuffle.MapStatus{status}, partition, partition+1); err != nil {
						require.ErrorIs(t, err, shuffle.ErrCorrupt)
					} else {
						require.Contains(t, got, record)
					}
				}
			}
			r.close()
		}
	}
}
