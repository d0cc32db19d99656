// Package layout holds the repository's structure as tests: its folders, and what may import what.
package layout

import (
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/sortshuffle/sortshuffle"

// layers are the top-level Go folders. Each may import itself and those after it.
var layers = []string{"examples", "shuffle", "sorter", "merge", "spill", "index", "partitioner", "codec", "internal"}

// upward holds the exceptions: a package, and the one higher package that it may import.
var upward = map[string]string{"internal/block": "codec"}

// dependencies are all that the root module may import, tests included. Anything heavy belongs in a nested module.
var dependencies = []string{
	"github.com/KimMachineGun/automemlimit",
	"github.com/gofrs/flock",
	"github.com/golang/snappy",
	"github.com/klauspost/compress",
	"github.com/pierrec/lz4/v4",
	"github.com/stretchr/testify",
	"github.com/zeebo/xxh3",
	"golang.org/x",
}

var repository = os.DirFS("../..")

func TestTopLevelGoFoldersAreTheLayers(t *testing.T) {
	folders := map[string]bool{}
	for _, file := range sources(t) {
		if file.dir != "." {
			folders[top(file.dir)] = true
		}
	}
	assert.ElementsMatch(t, layers, slices.Collect(maps.Keys(folders)))
}

// An internal package that only tests reach is a helper, and may import what it needs. So may the yardstick.
func TestImportsPointDownTheLayers(t *testing.T) {
	graph := map[string][]string{}
	var shipped []string
	for _, file := range sources(t) {
		if strings.HasSuffix(file.path, "_test.go") {
			continue
		}
		if top(file.dir) != "internal" && !slices.Contains(shipped, file.dir) {
			shipped = append(shipped, file.dir)
		}
		for _, imported := range file.imports {
			if dir, ok := strings.CutPrefix(imported, module+"/"); ok && !slices.Contains(graph[file.dir], dir) {
				graph[file.dir] = append(graph[file.dir], dir)
			}
		}
	}
	for i := 0; i < len(shipped); i++ { // shipped grows as internal packages are reached
		from := shipped[i]
		for _, to := range graph[from] {
			assert.True(t, depth(to) >= depth(from) || upward[from] == to, "%s imports %s, which is above it", from, to)
			if !slices.Contains(shipped, to) {
				shipped = append(shipped, to)
			}
		}
	}
}

func TestRootModuleImportsOnlyItsListedDependencies(t *testing.T) {
	for _, file := range sources(t) {
		if inNestedModule(file.dir) {
			continue
		}
		for _, imported := range file.imports {
			within := func(prefix string) bool { return strings.HasPrefix(imported+"/", prefix+"/") }
			standard := !strings.Contains(top(imported), ".")
			assert.True(t, standard || within(module) || slices.ContainsFunc(dependencies, within),
				"%s imports %s, which is not a listed dependency", file.path, imported)
		}
	}
}

// A source is one Go file. Its paths are relative to the repository.
type source struct {
	path, dir string
	imports   []string
}

// sources parses the files itself, since the go command would show only one module, platform and set of build tags.
func sources(t *testing.T) (files []source) {
	t.Helper()
	require.NoError(t, fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (entry.Name()[0] == '.' || entry.Name() == "testdata"):
			return fs.SkipDir
		case path.Ext(name) == ".go":
			files = append(files, source{name, path.Dir(name), importsOf(t, name)})
		}
		return nil
	}))
	return files
}

func importsOf(t *testing.T, name string) (imports []string) {
	t.Helper()
	text, err := fs.ReadFile(repository, name)
	require.NoError(t, err)
	file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.ImportsOnly)
	require.NoError(t, err)
	for _, spec := range file.Imports {
		imported, err := strconv.Unquote(spec.Path.Value)
		require.NoError(t, err)
		imports = append(imports, imported)
	}
	return imports
}

func inNestedModule(dir string) bool {
	if dir == "." {
		return false
	}
	_, err := fs.Stat(repository, path.Join(dir, "go.mod"))
	return err == nil || inNestedModule(path.Dir(dir))
}

func depth(dir string) int { return slices.Index(layers, top(dir)) }

func top(name string) string {
	first, _, _ := strings.Cut(name, "/")
	return first
}
