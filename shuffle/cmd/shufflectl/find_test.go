package main

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/cli/clitest"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

func dirsUnder(parent string, names ...string) (dirs []string) {
	for _, name := range names {
		dirs = append(dirs, filepath.Join(parent, name))
	}
	return dirs
}

func TestEitherFileLeadsToItsOutputAlone(t *testing.T) {
	j, _ := writeFruit(t, shuffle.Config{}, 3)
	const want = "[\"fig\",-1]\n[\"apple\",1]\n"
	data, offsets := j.path(1, index.DataSuffix), j.path(1, index.IndexSuffix)
	assert.Equal(t, want, succeed(t, "cat", data))
	assert.Equal(t, want, succeed(t, "cat", offsets))
	assert.Equal(t, want, succeed(t, "cat", offsets, data))

	copies := t.TempDir()
	for _, path := range []string{data, offsets} {
		require.NoError(t, os.Rename(path, filepath.Join(copies, filepath.Base(path))))
	}
	assert.Equal(t, want, succeed(t, "cat", copies))
	t.Chdir(copies)
	assert.Equal(t, want, succeed(t, "cat", filepath.Base(data)))
}

func TestAFolderMayHoldJobsAndLiveManagers(t *testing.T) {
	parent := t.TempDir()
	for _, name := range []string{"a", "b", "", ""} {
		writeFruit(t, shuffle.Config{Dirs: []string{parent}, Job: name}, 2)
	}
	assert.Contains(t, succeed(t, "verify", parent), "ok: 8 outputs")
	assert.Equal(t, 4, strings.Count(succeed(t, "inspect", parent), "Shuffle 0 in "))
}

func TestSeveralDirsAreReadInAnyOrder(t *testing.T) {
	for _, name := range []string{"job", ""} {
		parent := t.TempDir()
		j, lines := writeFruit(t, shuffle.Config{Dirs: dirsUnder(parent, "x", "y", "z"), Job: name}, 9)
		assert.Equal(t, sortedLines(lines), sortedLines(succeed(t, "cat", j.dirs[2], j.dirs[0], j.dirs[1])))
		assert.Equal(t, 1, strings.Count(succeed(t, "inspect", parent), "Shuffle 0 in "))
	}
}

func TestJobsThatShareSeveralDirsStayApart(t *testing.T) {
	parent := t.TempDir()
	for _, name := range []string{"a", "b"} {
		writeFruit(t, shuffle.Config{Dirs: dirsUnder(parent, "x", "y", "z"), Job: name}, 6)
	}
	assert.Contains(t, succeed(t, "verify", parent), "ok: 12 outputs")
	assert.Equal(t, 2, strings.Count(succeed(t, "inspect", parent), "outputs      6\n"))
}

func TestADirectoryLeftOutIsReported(t *testing.T) {
	j, _ := writeFruit(t, shuffle.Config{Dirs: dirsUnder(t.TempDir(), "x", "y", "z"), Job: "job"}, 9)
	result := shufflectl(t, "cat", j.dirs[0])
	assert.ErrorContains(t, result.Err, "found faults")
	assert.Contains(t, result.Stderr, "if the shuffle has several directories, give them all")
	assert.Empty(t, result.Stdout)

	// Of two directories, each has whole outputs.
	j, _ = writeFruit(t, shuffle.Config{Dirs: dirsUnder(t.TempDir(), "x", "y"), Job: "job"}, 4)
	result = shufflectl(t, "cat", j.dirs[0])
	assert.ErrorContains(t, result.Err, "outputs are missing")
	assert.Contains(t, result.Stderr, "was spread over at least 2 directories")
}

func TestMistakesAreNamed(t *testing.T) {
	j, _ := writeFruit(t, shuffle.Config{}, 1)
	dir := j.dirs[0]
	for want, args := range map[string][]string{
		"give a command":              {},
		`"list" is none of`:           {"list"},
		"give a PATH":                 {"inspect"},
		"absent":                      {"verify", "absent"},
		"there is no map output":      {"verify", t.TempDir()},
		"is not named as":             {"cat", clitest.File(t, "notes.txt", "")},
		"shuffle 7 has no output":     {"cat", "-shuffle", "7", dir},
		"has partitions 0 to 5":       {"cat", dir, "-partition", "6"},
		"want a number from 0 up":     {"cat", "-partition", "-1", dir},
		"must name two types":         {"cat", "-schema", "string", dir},
		`"text" is none of`:           {"cat", "-schema", "text,long", dir},
		"written as int64, not as ui": {"cat", "-schema", "string,uint", dir},
		`"gzip" is none of`:           {"cat", "-spark", "gzip", dir},
		"leave out -spark":            {"cat", "-spark", "lz4", dir},
		"key has 0 bytes":             {"cat", "-key-file", clitest.File(t, "key", ""), dir},
	} {
		assert.ErrorContains(t, shufflectl(t, args...).Err, want)
	}
}

func TestEveryCommandHasHelp(t *testing.T) {
	assert.Equal(t, clitest.Result{Stderr: usage}, shufflectl(t, "-h"))
	for _, command := range []string{"inspect", "verify", "cat", "serve"} {
		result := shufflectl(t, command, "-h")
		assert.ErrorIs(t, result.Err, flag.ErrHelp)
		assert.Contains(t, result.Stderr, "Usage: shufflectl "+command)
	}
}
