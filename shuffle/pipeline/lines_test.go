package pipeline_test

import (
	"fmt"
	"io/fs"
	"iter"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/pipeline"
)

func writeFile(t *testing.T, dir, name, content string) string {
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestLinesAreTheSameHoweverALargeFileIsSaved(t *testing.T) {
	rng, lines := rand.New(rand.NewPCG(1, 2)), []string{"é", "", strings.Repeat("long", 50_000)}
	for i := range 5000 {
		lines = append(lines, strings.Repeat(strconv.Itoa(i), rng.IntN(20)))
	}
	lines = append(lines, "last")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.Join(lines, "\r\n"))
	require.NoError(t, err)
	m := newManager(t, shuffle.Config{})
	for _, text := range []string{strings.Join(lines, "\n"), strings.Join(lines, "\n") + "\n", "\ufeff" + strings.Join(lines, "\r\n") + "\r\n", utf16} {
		requireSame(t, lines, collect(t, m, pipeline.Lines(writeFile(t, t.TempDir(), "text", text))))
	}
}

func TestLargeFileIsSplitAndSmallOnesAreGathered(t *testing.T) {
	m, dir := newManager(t, shuffle.Config{}), t.TempDir()
	parts := func(paths ...string) int64 {
		var n atomic.Int64
		require.NoError(t, pipeline.EachPart(t.Context(), m, pipeline.Lines(paths...), func(int, iter.Seq2[string, error]) error { n.Add(1); return nil }))
		return n.Load()
	}
	assert.Greater(t, parts(writeFile(t, dir, "large", strings.Repeat("line\n", 200_000))), int64(4))

	var paths, want []string
	for i := range 500 {
		paths, want = append(paths, writeFile(t, dir, fmt.Sprint(i), fmt.Sprint(i)), writeFile(t, dir, "empty", "")), append(want, fmt.Sprint(i))
	}
	assert.Less(t, parts(paths...), int64(70))
	assert.Equal(t, want, collect(t, m, pipeline.Lines(paths...)))
	assert.Empty(t, collect(t, m, pipeline.Lines()))
}

func TestLinesNamesAPathThatItCannotRead(t *testing.T) {
	m, dir := newManager(t, shuffle.Config{}), t.TempDir()
	_, err := pipeline.Collect(t.Context(), m, pipeline.Lines(filepath.Join(dir, "absent")))
	assert.ErrorIs(t, err, fs.ErrNotExist)
	_, err = pipeline.Collect(t.Context(), m, pipeline.Lines(dir))
	assert.ErrorContains(t, err, "is a directory")
}
