package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/internal/cli"
	"github.com/sortshuffle/sortshuffle/internal/cli/clitest"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

func TestSortsAndValidates(t *testing.T) {
	for want, args := range map[string][]string{
		"valid: 100000 records": {"-size", "10MB", "-memory", "1MiB"},
		"valid: 50000 records":  {"-size", "5MB", "-memory", "1MiB", "-partitions", "1"},
		"valid: 1 record ":      {"-size", "100", "-partitions", "5"},
		"valid: 0 records":      {"-size", "99"},
	} {
		result := clitest.Run(t.Context(), t, run, args...)
		require.NoError(t, result.Err)
		assert.Contains(t, result.Stdout, want)
	}
}

func TestPartitionsAreBalanced(t *testing.T) {
	m, err := shuffle.NewManager(shuffle.Config{Dirs: []string{t.TempDir()}})
	require.NoError(t, err)
	defer m.Close()
	_, read, err := sort(t.Context(), m, dataset{records: 40_000, maps: 3}, 4, cli.NewProgress(nil))
	require.NoError(t, err)
	for _, partition := range read {
		assert.InEpsilon(t, 10_000, partition.records, 0.3)
	}
}

func TestValidationCatchesEachKindOfWrongAnswer(t *testing.T) {
	check := func(partitions ...string) error {
		var written tally
		for _, key := range []string{"a", "b", "c"} {
			written.add([]byte(key), nil)
		}
		read := make([]sortedRun, len(partitions))
		for i, keys := range partitions {
			for key := range strings.FieldsSeq(keys) {
				if err := read[i].extend([]byte(key), nil); err != nil {
					return err
				}
			}
		}
		return validate([]tally{written}, read)
	}
	assert.NoError(t, check("a b", "", "c"))
	assert.EqualError(t, check("b a", "c"), "key 61 came after key 62")
	assert.EqualError(t, check("a c", "", "b"), "partition 2: key 62 came after key 63")
	assert.ErrorContains(t, check("a", "c"), "read 2 with")
	assert.ErrorContains(t, check("a a", "c"), "read 3 with checksum")
}

func TestErrorsNameTheirCause(t *testing.T) {
	assert.ErrorContains(t, clitest.Run(t.Context(), t, run, "5GB").Err, "-size 5GB")
	assert.ErrorContains(t, clitest.Run(t.Context(), t, run, "-partitions", "-1").Err, "-partitions is -1")
}
