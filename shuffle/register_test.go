package shuffle_test

import (
	"math"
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
)

func TestWriterIsChosenBySparksRules(t *testing.T) {
	for name, c := range map[string]struct {
		partitions, threshold int
		gob, combine, sorted  bool
		want, reason          string
	}{
		"one partition":               {partitions: 1, want: "bypass", reason: "at most 200"},
		"at the threshold":            {partitions: 200, want: "bypass", reason: "at most 200"},
		"past the threshold":          {partitions: 201, want: "serialized", reason: "201 partitions"},
		"at a threshold of one's own": {partitions: 500, threshold: 500, want: "bypass", reason: "at most 500"},
		"bypass switched off":         {partitions: 1, threshold: -1, want: "serialized", reason: "relocatable"},
		"all that a pointer holds":    {partitions: 1 << 24, want: "serialized", reason: "relocatable"},
		"more than a pointer holds":   {partitions: 1<<24 + 1, want: "base", reason: "16777217 partitions"},
		"gob, few partitions":         {partitions: 200, gob: true, want: "bypass", reason: "at most 200"},
		"gob, many partitions":        {partitions: 201, gob: true, want: "base", reason: "not relocatable"},
		"combine":                     {partitions: 1, combine: true, want: "base", reason: "combined"},
		"sorted, few partitions":      {partitions: 200, sorted: true, want: "bypass", reason: "at most 200"},
		"sorted, many partitions":     {partitions: 201, sorted: true, want: "serialized", reason: "relocatable"},
	} {
		t.Run(name, func(t *testing.T) {
			d := pairs(c.partitions)
			d.ID, d.Maps, d.Sorted = 7, 3, c.sorted
			if c.gob {
				d.Value = codec.Gob[string]()
			}
			if c.combine {
				d.Combine = concat
			}
			h := register(t, newManager(t, shuffle.Config{BypassThreshold: c.threshold}), d)
			assert.Equal(t, c.want, h.Kind().String())
			assert.Contains(t, h.Reason(), c.reason)
			assert.Equal(t, [3]int{7, 3, c.partitions}, [3]int{h.ID(), h.Maps(), h.Partitions()})
		})
	}
}

func TestRegisterNamesWhatIsWrongWithADependency(t *testing.T) {
	type dependency = shuffle.Dependency[string, string]
	custom := codec.Funcs("custom",
		func(dst []byte, s string) ([]byte, error) { return append(dst, s...), nil },
		func(src []byte) (string, error) { return string(src), nil })
	m := newManager(t, shuffle.Config{})
	for name, c := range map[string]struct {
		spoil func(*dependency)
		want  string
	}{
		"no key":              {func(d *dependency) { d.Key = codec.Serializer[string]{} }, "Dependency.Key"},
		"no value":            {func(d *dependency) { d.Value = codec.Serializer[string]{} }, "Dependency.Value"},
		"no value to combine": {func(d *dependency) { d.Value, d.Combine = codec.Serializer[string]{}, concat }, "Dependency.Value"},
		"no partitioner":      {func(d *dependency) { d.Partitioner = nil }, "Dependency.Partitioner"},
		"no function":         {func(d *dependency) { d.Partitioner = partitioner.Func[string]("f", 2, nil) }, "Dependency.Partitioner"},
		"no partitions":       {func(d *dependency) { d.Partitioner = partitioner.Hash[string](0) }, "0 partitions"},
		"too many partitions": {func(d *dependency) { d.Partitioner = partitioner.Hash[string](shuffle.MaxPartitions + 1) }, "67108865 partitions"},
		"negative ID":         {func(d *dependency) { d.ID = -1 }, "negative"},
		"negative Maps":       {func(d *dependency) { d.Maps = -1 }, "negative"},
		"gob key":             {func(d *dependency) { d.Key = codec.Gob[string]() }, "Dependency.Key"},
		"key not canonical":   {func(d *dependency) { d.Key = custom }, "anonical"},
		"key not ordered":     {func(d *dependency) { d.Key, d.Sorted = custom.DeclareCanonical(), true }, "Sorted needs Compare"},
		"fields of a string":  {func(d *dependency) { d.GroupFields = 1 }, "GroupFields"},
		"fields and Compare":  {func(d *dependency) { d.GroupFields, d.Compare = 1, strings.Compare }, "Compare must not be set"},
		"zstd level":          {func(d *dependency) { d.Compression = codec.ZstdLevel(23) }, "level 23"},
		"empty format":        {func(d *dependency) { d.Format = &shuffle.Format{} }, "Dependency.Format"},
		"empty ReadFrom":      {func(d *dependency) { d.ReadFrom = []string{""} }, "Dependency.ReadFrom"},
	} {
		d := pairs(2)
		c.spoil(&d)
		h, err := shuffle.Register(m, d)
		assert.ErrorContains(t, err, c.want, name)
		assert.Nil(t, h, name)
	}
	assert.Zero(t, m.Stats().Shuffles, "a refused dependency holds no ID")
}

func TestRegisterRefusesValuesThatWouldLoseFields(t *testing.T) {
	type account struct {
		Name    string
		balance int
	}
	m := newManager(t, shuffle.Config{})
	d := shuffle.Dependency[string, account]{Key: codec.String, Value: codec.Gob[account](), Partitioner: partitioner.Hash[string](1)}
	_, err := shuffle.Register(m, d)
	assert.ErrorContains(t, err, "balance")

	d.Value = codec.Struct[account]()
	h, records := register(t, m, d), []shuffle.Record[string, account]{{Key: "k", Value: account{"savings", 12}}}
	assert.Equal(t, records, readAll(t, h, writeMap(t, h, 0, records)))
}

func TestRegisterNeedsAnOpenManager(t *testing.T) {
	for _, m := range []*shuffle.Manager{nil, {}} {
		_, err := shuffle.Register(m, pairs(1))
		assert.ErrorContains(t, err, "NewManager")
	}
	m := newManager(t, shuffle.Config{})
	require.NoError(t, m.Close())
	_, err := shuffle.Register(m, pairs(1))
	assert.ErrorIs(t, err, shuffle.ErrClosed)
}

func TestRemoveFreesTheIDAndSparesOtherShuffles(t *testing.T) {
	dir := t.TempDir()
	m, records := newManager(t, shuffle.Config{Dirs: []string{dir}}), numbered("v", 3, 3)
	other := pairs(1)
	other.ID = 1
	first, neighbour := register(t, m, pairs(1)), register(t, m, other)
	old, kept := writeMap(t, first, 0, records), writeMap(t, neighbour, 0, records)
	_, err := shuffle.Register(m, pairs(1))
	require.ErrorContains(t, err, "in use")

	require.NoError(t, first.Remove())
	assert.Equal(t, []string{"shuffle_1_0_0.data", "shuffle_1_0_0.index"}, outputNames(t, dir))
	assert.Equal(t, records, readAll(t, neighbour, kept))

	second := register(t, m, pairs(1))
	fresh := writeMap(t, second, 0, records[:1])
	assert.NoError(t, first.Remove(), "removing again")
	assert.ErrorIs(t, first.Discard(fresh), shuffle.ErrClosed)
	assert.Equal(t, records[:1], readAll(t, second, fresh), "the old handle has no hold on the new shuffle")
	_, err = tryRead(t.Context(), second, []shuffle.MapStatus{old}, 0, 1)
	assert.ErrorIs(t, err, shuffle.ErrMissing)
}

// outputNames returns the sorted names of the data files and indexes below some directories.
func outputNames(t *testing.T, dirs ...string) (names []string) {
	t.Helper()
	for _, path := range filesIn(t, dirs...) {
		if _, _, ok := index.ParseName(filepath.Base(path)); ok {
			names = append(names, filepath.Base(path))
		}
	}
	slices.Sort(names)
	return names
}

func TestMoreMapsThanAReadCouldListAreRefused(t *testing.T) {
	_, err := shuffle.Register(newManager(t, shuffle.Config{}), withMaps(math.MaxInt, pairs(1)))
	assert.ErrorContains(t, err, "at most 16777216")
}
