package shuffle_test

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/faultfs"
	"github.com/sortshuffle/sortshuffle/merge"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// everyFileWritten shuffles the inputs, uncompressed and sorted, and returns the content of each file that this made.
// Each starts as a temporary file, and is closed before it is renamed or removed.
func everyFileWritten(t *testing.T, c shuffle.Config, d stringDependency, inputs ...[]pair) (contents [][]byte) {
	d.Compression, d.Sorted = codec.None, true
	r, seen := newRig(t, c, d), map[string]bool{}
	r.disk.Intercept(func(op faultfs.Op) error {
		if op.Kind == faultfs.Close && !seen[op.Path] && slices.Contains(r.temporaries(), op.Path) {
			seen[op.Path], contents = true, append(contents, r.disk.Content(op.Path))
		}
		return nil
	})
	r.requireAnswer(writeMaps(t, r, inputs...), inputs...)
	r.close()
	return contents
}

func TestNoPlaintextReachesTheDisk(t *testing.T) {
	for _, s := range mapScenarios() {
		if len(s.records) == 0 {
			continue
		}
		t.Run(s.name, func(t *testing.T) {
			records := slices.Clone(s.records)
			for i := range records {
				records[i].Value += "classified"
			}
			for _, key := range [][]byte{nil, rigKey} {
				s.config.EncryptionKey = key
				written := bytes.Join(everyFileWritten(t, s.config, s.dependency, records), nil)
				assert.Equal(t, key == nil, bytes.Contains(written, []byte("key-0000")))
				assert.Equal(t, key == nil, bytes.Contains(written, []byte("classified")))
				assert.False(t, bytes.Contains(written, rigKey))
			}
		})
	}
}

// The plaintext is nearly all one byte, so a nonce that is used twice shows as repeated ciphertext.
func TestNoNonceIsUsedTwiceAcrossBlocksTasksOrManagers(t *testing.T) {
	const window = 24
	records := slices.Repeat([]pair{{Key: "k", Value: strings.Repeat("a", 9000)}}, 3)
	forEachWriterRecipe(t, func(t *testing.T, w writerRecipe) {
		c, d := w.apply(shuffle.Config{EncryptionKey: rigKey, SpillRecords: 1, NoFastMerge: true}, 2)
		seen := map[[window]byte]bool{}
		for _, content := range slices.Concat(everyFileWritten(t, c, d, records, records), everyFileWritten(t, c, d, records)) {
			if bytes.HasSuffix(content, []byte("SSHF")) {
				continue // an index
			}
			for at := 0; at+window <= len(content); at++ {
				if seen[[window]byte(content[at:])] {
					require.Fail(t, "ciphertext repeats")
				}
				seen[[window]byte(content[at:])] = true
			}
		}
		assert.Greater(t, len(seen), 9*27_000)
	})
}

func TestEncryptedSpillsConcatenateAndOneReadCrossesTheirSegments(t *testing.T) {
	inputs := [][]pair{noise(1, 90, 90, 10<<10), noise(2, 90, 90, 10<<10)}
	for _, keySize := range []int{16, 24, 32} {
		for strategy, noKernelCopy := range map[merge.Strategy]bool{merge.KernelCopy: false, merge.BufferedCopy: true} {
			c := shuffle.Config{EncryptionKey: rigKey[:keySize], SpillRecords: 30, NoKernelCopy: noKernelCopy, MemoryLimit: 2 << 20}
			c.OnEvent = func(e shuffle.Event) {
				if e.Kind == shuffle.EventCommit {
					assert.Equal(t, strategy, e.Merge)
				}
			}
			r := newRig(t, c, pairs(3))
			r.requireAnswer(writeMaps(t, r, inputs...), inputs...)
			r.close()
		}
	}
}

func TestChangedBlockWithAMendedChecksumFailsAuthentication(t *testing.T) {
	r := newRig(t, shuffle.Config{EncryptionKey: rigKey}, pairs(1))
	statuses, path := writeMaps(t, r, numbered("v", 2, 2)), r.path(0, index.DataSuffix)
	sound := r.disk.Content(path)
	for at := 9; at < len(sound); at++ {
		block := bytes.Clone(sound)
		block[at] ^= 1
		seed := binary.LittleEndian.Uint32(statuses[0].Attempt[:])
		binary.LittleEndian.PutUint32(block, crc32.Update(seed, crc32.MakeTable(crc32.Castagnoli), block[4:]))
		r.disk.Overwrite(path, block)
		got, err := tryRead(t.Context(), r, statuses, 0, 1)
		require.ErrorIs(t, err, shuffle.ErrCorrupt)
		require.ErrorContains(t, err, "authentication")
		require.Empty(t, got)
	}
	r.close()
}

func TestWrongOrMissingKeyIsNamed(t *testing.T) {
	other := bytes.Repeat([]byte{8}, 32)
	for name, keys := range map[string][2][]byte{"wrong": {rigKey, other}, "missing": {rigKey, nil}, "unwanted": {nil, rigKey}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, shuffle.Config{Job: "job", EncryptionKey: keys[0]}, pairs(2))
			statuses := writeMaps(t, r, numbered("v", 4, 4))
			r.close()

			m, err := managerOn(r.disk, shuffle.Config{Job: "job", EncryptionKey: keys[1]})
			require.NoError(t, err)
			defer m.Close()
			_, err = shuffle.Register(m, pairs(2))
			assert.ErrorIs(t, err, shuffle.ErrKey)
			assert.ErrorContains(t, err, "encryption key")

			require.NoError(t, r.disk.Remove(r.filesNamed("shuffle_0.schema")[0])) // each output knows its key too
			h := register(t, m, pairs(2))
			_, err = h.Find(0)
			assert.ErrorIs(t, err, shuffle.ErrKey)
			_, err = tryRead(t.Context(), h, statuses, 0, 2)
			assert.ErrorIs(t, err, shuffle.ErrKey)
			assert.NotErrorIs(t, err, shuffle.ErrCorrupt)
			_, err = attemptMap(t.Context(), h, 0, nil)
			assert.ErrorIs(t, err, shuffle.ErrKey)
		})
	}
}

func TestKeyOfAnotherLengthIsRefused(t *testing.T) {
	for _, size := range []int{0, 15, 33} {
		_, err := managerOn(faultfs.New(), shuffle.Config{EncryptionKey: make([]byte, size)})
		assert.ErrorContains(t, err, "16, 24 or 32")
	}
}

func TestDigestUnderAKeyCannotConfirmAGuess(t *testing.T) {
	digest := func(key []byte) uint64 {
		r := newRig(t, shuffle.Config{EncryptionKey: key}, pairs(1))
		defer r.close()
		return writeMap(t, r, 0, numbered("v", 1, 1)).Digest
	}
	first := digest(rigKey)
	assert.Equal(t, first, digest(rigKey))
	assert.NotEqual(t, first, digest(nil))
	assert.NotEqual(t, first, digest(make([]byte, 32)))
}
