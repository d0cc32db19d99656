package layout

import (
	"io/fs"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func readText(t *testing.T, name string) string {
	text, err := fs.ReadFile(repository, name)
	require.NoError(t, err)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func TestLinksInTheManualLeadToFiles(t *testing.T) {
	pages, err := fs.Glob(repository, "docs/*.md")
	require.NoError(t, err)
	require.NotEmpty(t, pages)
	link := regexp.MustCompile(`\]\(([\w./-]+\.\w+)(#[\w-]+)?\)`)
	for _, page := range append(pages, "README.md", "CONTRIBUTING.md") {
		for _, match := range link.FindAllStringSubmatch(readText(t, page), -1) {
			_, err := fs.Stat(repository, path.Join(path.Dir(page), match[1]))
			assert.NoError(t, err, "in %s", page)
		}
	}
}
