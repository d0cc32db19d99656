package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/internal/cli/clitest"
)

func tree(t *testing.T, files map[string]string) string {
	root := t.TempDir()
	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o600))
	}
	return root
}

func TestRanksPackagesByWhatImportsThem(t *testing.T) {
	root := tree(t, map[string]string{
		"go.mod":          "\ufeffmodule example.com/m\r\n",
		"main.go":         `package main; import ("example.com/m/a"; "fmt")`,
		"other.go":        `package main; import "fmt"`,
		"main_test.go":    `package main; import "testing"`,
		"a/a.go":          "\ufeffpackage a\r\nimport \"fmt\"\r\n",
		"a/testdata/x.go": "not Go",
	})
	// a gets 0.15 + 0.85 × 0.15 / 2, and fmt as much and 0.85 of a's.
	want := "0.395\tfmt\n0.214\texample.com/m/a\n0.150\texample.com/m\n"
	assert.Equal(t, clitest.Result{Stdout: want}, clitest.Run(t.Context(), t, run, root))
	assert.Equal(t, "0.395\tfmt\n", clitest.Run(t.Context(), t, run, "-top", "1", "-memory", "1MiB", "-rounds", "40", root).Stdout)
	assert.Equal(t, "0.277\tfmt\n0.150\texample.com/m/a\n", clitest.Run(t.Context(), t, run, filepath.Join(root, "a")).Stdout)
}

func TestErrorsNameTheirCause(t *testing.T) {
	assert.ErrorContains(t, clitest.Run(t.Context(), t, run, tree(t, map[string]string{"bad.go": "package"})).Err, "bad.go:1")
	assert.ErrorContains(t, clitest.Run(t.Context(), t, run, "absent").Err, "absent")
	assert.ErrorContains(t, clitest.Run(t.Context(), t, run, "a", "b").Err, "one folder")
}
