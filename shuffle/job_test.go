package shuffle_test

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

func jobConfig(t *testing.T) shuffle.Config {
	return shuffle.Config{Dirs: []string{t.TempDir(), t.TempDir()}, Job: "nightly"}
}

func TestJobOutlivesItsManagerUntilTheShuffleIsRemoved(t *testing.T) {
	c, records := jobConfig(t), numbered("v", 10, 10)
	m := newManager(t, c)
	h := register(t, m, pairs(1))
	status := writeMap(t, h, 0, records)
	openWriter(t, h, 1, records)
	require.NoError(t, m.Close())
	assert.Equal(t, []string{"shuffle_0_0_0.data", "shuffle_0_0_0.index"}, outputNames(t, c.Dirs...))

	another := c
	another.Job = "weekly"
	_, err := register(t, newManager(t, another), pairs(1)).Find(0)
	assert.ErrorIs(t, err, shuffle.ErrMissing)

	m = newManager(t, c)
	h = register(t, m, pairs(1))
	found, err := h.Find(0)
	require.NoError(t, err)
	assert.Equal(t, status, found)
	assert.Equal(t, records, readAll(t, h, found))
	_, err = h.Find(1)
	assert.ErrorIs(t, err, shuffle.ErrMissing)

	require.NoError(t, h.Remove())
	assert.Empty(t, outputNames(t, c.Dirs...))
	register(t, m, pairs(2))
}

func TestManagersThatShareAJobReadEachOthersOutput(t *testing.T) {
	c := jobConfig(t)
	one, two := register(t, newManager(t, c), pairs(1)), register(t, newManager(t, c), pairs(1))
	statuses := []shuffle.MapStatus{writeMap(t, one, 0, spelled("a1")), writeMap(t, two, 1, spelled("b1"))}
	assert.Equal(t, statuses[0], writeMap(t, two, 0, spelled("a1")))
	assert.Equal(t, spelled("a1 b1"), readAll(t, one, statuses...))
	assert.Equal(t, spelled("a1 b1"), readAll(t, two, statuses...))

	require.NoError(t, two.Discard(statuses[0]))
	statuses[0] = writeMap(t, two, 0, spelled("a3"))
	assert.Equal(t, spelled("a3 b1"), readAll(t, one, statuses...))
}

func TestJobRefusesADependencyThatDiffers(t *testing.T) {
	type dependency = shuffle.Dependency[string, string]
	rangeFrom := func(keys ...string) partitioner.Partitioner[string] {
		bounds, err := partitioner.NewBounds(codec.String, keys...)
		require.NoError(t, err)
		p, err := partitioner.Range(codec.String, bounds)
		require.NoError(t, err)
		return p
	}
	c, original := jobConfig(t), dependency{Maps: 4, Key: codec.String, Value: codec.String, Partitioner: rangeFrom("m")}
	status := writeMap(t, register(t, newManager(t, c), original), 0, spelled("b1 a1"))
	for difference, change := range map[string]func(*dependency){
		"partition count":  func(d *dependency) { d.Partitioner = rangeFrom("m", "n") },
		"partitioner":      func(d *dependency) { d.Partitioner = rangeFrom("n") },
		"key serializer":   func(d *dependency) { d.Key = codec.Struct[string]() },
		"value serializer": func(d *dependency) { d.Value = codec.Gob[string]() },
		"compression":      func(d *dependency) { d.Compression = codec.Snappy },
		"map-side combine": func(d *dependency) { d.Combine = concat },
		"map count":        func(d *dependency) { d.Maps = 8 },
	} {
		t.Run(difference, func(t *testing.T) {
			m, d := newManager(t, c), original
			change(&d)
			_, err := shuffle.Register(m, d)
			require.ErrorContains(t, err, difference)
			register(t, m, original)
		})
	}
	original.Sorted = true
	statuses := []shuffle.MapStatus{status}
	h := register(t, newManager(t, c), original)
	statuses = append(statuses, writeMap(t, h, 1, nil), writeMap(t, h, 2, nil), writeMap(t, h, 3, nil))
	assert.Equal(t, spelled("a1 b1"), readAll(t, h, statuses...), "an order is the reader's own affair")
}

func TestRunInAJobResumesWhereItFailed(t *testing.T) {
	c, d, failure := jobConfig(t), pairs(1), errors.New("out of coffee")
	d.Maps = 4
	run := func(failAt int) (ran []int, got []pair, err error) {
		m := newManager(t, c)
		h := register(t, m, d)
		err = h.Run(t.Context(), pairTasks{
			Parallelism: 1,
			Map: func(ctx context.Context, id int, w *shuffle.Writer[string, string]) error {
				ran = append(ran, id)
				return errors.Join(writeOwnID(ctx, id, w), map[int]error{failAt: failure}[id])
			},
			Reduce: func(ctx context.Context, statuses []shuffle.MapStatus, _ int) (err error) {
				got, err = tryRead(ctx, h, statuses, 0, 1)
				return err
			},
		})
		return ran, got, errors.Join(err, m.Close())
	}
	ran, _, err := run(2)
	require.ErrorIs(t, err, failure)
	assert.Equal(t, []int{0, 1, 2}, ran)

	ran, got, err := run(-1)
	require.NoError(t, err)
	assert.Equal(t, []int{2, 3}, ran)
	assert.Equal(t, spelled("0v 1v 2v 3v"), got)
	assert.Empty(t, outputNames(t, c.Dirs...))
}

func TestReadFromReadsAnotherProgramsOutputAndChangesNothing(t *testing.T) {
	c, d := jobConfig(t), pairs(3)
	writer := newManager(t, c)
	writeMaps(t, register(t, writer, d), spelled("b1 a1"), spelled("a2"))
	require.NoError(t, writer.Close())
	before := filesIn(t, c.Dirs...)

	m := newManager(t, shuffle.Config{SpillRecords: 1})
	d.Sorted, d.ReadFrom = true, []string{filepath.Join(c.Dirs[0], c.Job), filepath.Join(c.Dirs[1], c.Job)}
	h := register(t, m, d)
	statuses := make([]shuffle.MapStatus, 2)
	var err error
	for id := range statuses {
		statuses[id], err = h.Find(id)
		require.NoError(t, err)
	}
	assert.Equal(t, spelled("a1 a2 b1"), readAll(t, h, statuses...))
	_, err = h.NewWriter(t.Context(), 2)
	assert.ErrorContains(t, err, "ReadFrom")
	assert.ErrorContains(t, h.Discard(statuses[0]), "ReadFrom")
	require.NoError(t, h.Remove())
	assert.Equal(t, before, filesIn(t, c.Dirs...))

	d.Compression = codec.Zstd
	_, err = register(t, m, d).Find(0)
	assert.ErrorContains(t, err, `written with compression "lz4"`)
}

func TestReadFromRefusesADirectoryThatIsNotThere(t *testing.T) {
	d := pairs(1)
	d.ReadFrom = []string{filepath.Join(t.TempDir(), "mistyped")}
	_, err := shuffle.Register(newManager(t, shuffle.Config{}), d)
	assert.ErrorIs(t, err, fs.ErrNotExist)
}
