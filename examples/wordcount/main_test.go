package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/sortshuffle/sortshuffle/internal/cli"
	"github.com/sortshuffle/sortshuffle/internal/cli/clitest"
)

func wordcount(t *testing.T, args ...string) clitest.Result {
	t.Helper()
	result := clitest.Run(t.Context(), t, run, args...)
	require.NoError(t, result.Err)
	return result
}

// inMemory is what wordcount -top 0 should print.
func inMemory(text string) string {
	counts := map[string]int{}
	for word := range strings.FieldsSeq(text) {
		counts[word]++
	}
	var out strings.Builder
	byRank := func(a, b string) int { return cmp.Or(counts[b]-counts[a], strings.Compare(a, b)) }
	for _, word := range slices.SortedFunc(maps.Keys(counts), byRank) {
		fmt.Fprintf(&out, "%d\t%s\n", counts[word], word)
	}
	return out.String()
}

func TestCountsTheSampleWithoutArguments(t *testing.T) {
	result := wordcount(t)
	assert.Equal(t, strings.Join(strings.SplitAfter(inMemory(sample), "\n")[:20], ""), result.Stdout)
	assert.Contains(t, result.Stderr, "89 words, 48 distinct")
	assert.Equal(t, "12\tthe\n7\ta\n", wordcount(t, "-top", "2").Stdout)
}

func TestSplitsAndSpillsChangeNoCount(t *testing.T) {
	random, spaces := rand.New(rand.NewPCG(1, 2)), []string{" ", "\r\n", "\t", "\u00a0", "\u3000"}
	var text strings.Builder
	for text.Len() < splitSize+splitSize/4 {
		fmt.Fprintf(&text, "é\x00\xff%020d%s", random.IntN(1+random.IntN(50_000)), spaces[random.IntN(len(spaces))])
	}
	path := clitest.File(t, "words", text.String())
	in, err := findInput(t.Context(), []string{path})
	require.NoError(t, err)
	assert.Len(t, in.splits, 2)

	result := wordcount(t, "-memory", "1MiB", "-partitions", "3", "-top", "0", path)
	assert.Equal(t, inMemory(text.String()), result.Stdout)
	assert.NotContains(t, result.Stderr, " 0 spills")
}

func TestLineEndsAndByteOrderMarksChangeNoCount(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("to be to" + strings.Repeat(" ", splitSize/2) + "é")
	require.NoError(t, err)
	for _, text := range []string{"to be\nto é\n", "to be\r\nto é", "to\rbe\rto\ré\r", "\ufeffto be to é", utf16} {
		assert.Equal(t, "2\tto\n1\tbe\n1\té\n", wordcount(t, clitest.File(t, "words", text)).Stdout)
	}
}

func TestAWordMayBeLongerThanASplitAndTheBudget(t *testing.T) {
	text := "a " + strings.Repeat("x", splitSize+1) + " a"
	assert.Equal(t, inMemory(text), wordcount(t, "-memory", "1MiB", clitest.File(t, "words", text)).Stdout)
}

func TestCountsFoldersToAnyDepth(t *testing.T) {
	folder := t.TempDir()
	assert.Empty(t, wordcount(t, folder).Stdout)
	require.NoError(t, os.Rename(filepath.Dir(clitest.File(t, "deep", "b a")), filepath.Join(folder, "inner")))
	assert.Equal(t, "2\tb\n1\ta\n", wordcount(t, folder, clitest.File(t, "empty", ""), clitest.File(t, "other", "b")).Stdout)
}

func TestErrorsNameTheirCause(t *testing.T) {
	for cause, args := range map[string][]string{
		"absent.txt":     {"absent.txt"},
		"1 MiB":          {"-memory", "64"},
		"such as 64MiB":  {"-memory", "much"},
		"partition":      {"-partitions", "0"},
		"for flag -top:": {"-top", "-1"},
	} {
		assert.ErrorContains(t, clitest.Run(t.Context(), t, run, args...).Err, cause)
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestStoppingMidwayLeavesNoFile(t *testing.T) {
	var text strings.Builder
	for i := range 100_000 {
		fmt.Fprintln(&text, i)
	}
	path := clitest.File(t, "words", text.String())
	into := func(stdout writerFunc) cli.Command {
		return func(ctx context.Context, args []string, _, stderr io.Writer) error {
			return run(ctx, args, stdout, stderr)
		}
	}
	closed := into(func([]byte) (int, error) { return 0, syscall.EPIPE })
	assert.ErrorIs(t, clitest.Run(t.Context(), t, closed, "-top", "0", path).Err, syscall.EPIPE)

	ctx, cancel := context.WithCancel(t.Context())
	interrupted := into(func(p []byte) (int, error) { cancel(); return len(p), nil })
	assert.ErrorIs(t, clitest.Run(ctx, t, interrupted, "-top", "0", path).Err, context.Canceled)
}
