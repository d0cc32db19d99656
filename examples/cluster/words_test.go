package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The script takes this count for the right one.
func TestAloneCountsEachWord(t *testing.T) {
	o := options{in: t.TempDir(), out: t.TempDir()}
	for name, text := range map[string]string{"a": "to be or\nnot to be", "b": "", "c": " be  quick "} {
		require.NoError(t, os.WriteFile(filepath.Join(o.in, name), []byte(text), 0o600))
	}
	require.NoError(t, alone(t.Context(), o))

	parts, err := os.ReadDir(o.out)
	require.NoError(t, err)
	var lines []string
	for _, part := range parts {
		text, err := os.ReadFile(filepath.Join(o.out, part.Name()))
		require.NoError(t, err)
		lines = append(lines, strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })...)
	}
	assert.ElementsMatch(t, []string{"to 2", "be 3", "or 1", "not 1", "quick 1"}, lines)
}
