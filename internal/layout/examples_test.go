package layout

import (
	"go/doc"
	"go/parser"
	"go/token"
	"io/fs"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Go's documentation shows an example as a program only if all that it calls is in its own file.
func TestExamplesAreWholePrograms(t *testing.T) {
	for _, file := range sources(t) {
		if !strings.HasSuffix(file.path, "_test.go") {
			continue
		}
		text, err := fs.ReadFile(repository, file.path)
		require.NoError(t, err)
		parsed, err := parser.ParseFile(token.NewFileSet(), file.path, text, parser.ParseComments)
		require.NoError(t, err)
		for _, example := range doc.Examples(parsed) {
			assert.NotNil(t, example.Play, "Example%s in %s leans on another file", example.Name, file.path)
		}
	}
}
