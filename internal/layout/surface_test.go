package layout

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// engine holds the packages outside internal folders that are, in whole or in part, the engine's own.
var engine = []string{"index/commit", "merge", "sorter/combine", "sorter/external", "sorter/packed", "spill"}

func TestPackagesForUsersShowNoTypeOfTheEngines(t *testing.T) {
	isInternal := func(dir string) bool { return slices.Contains(strings.Split(dir, "/"), "internal") }
	for _, file := range sources(t) {
		if isInternal(file.dir) || slices.Contains(engine, file.dir) || strings.HasSuffix(file.path, "_test.go") {
			continue
		}
		hidden := map[string]bool{}
		for _, imported := range file.imports {
			dir, ours := strings.CutPrefix(imported, module+"/")
			hidden[path.Base(dir)] = ours && (isInternal(dir) || slices.Contains(engine, dir))
		}
		syntax, err := parser.ParseFile(token.NewFileSet(), file.path, readText(t, file.path), 0)
		require.NoError(t, err)
		ast.FileExports(syntax)
		for _, name := range qualifiedTypes(syntax) {
			from, _, _ := strings.Cut(name, ".")
			assert.True(t, !hidden[from] || name == "merge.Strategy", "%s shows %s", file.path, name)
		}
	}
}

// shown matches the receivers whose methods users see: exported types, and those that they embed.
var shown = regexp.MustCompile(`^\*?([A-Z]|shuffle|(map|reduce)(Side|Task))`)

// qualifiedTypes returns the other packages' names in a file's types, and in the signatures of its functions.
func qualifiedTypes(file *ast.File) (names []string) {
	var visit func(ast.Node) bool
	visit = func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncDecl:
			if node.Recv == nil || shown.MatchString(types.ExprString(node.Recv.List[0].Type)) {
				ast.Inspect(node.Type, visit)
			}
			return false
		case *ast.ValueSpec:
			return false
		case *ast.SelectorExpr:
			names = append(names, types.ExprString(node))
		}
		return true
	}
	ast.Inspect(file, visit)
	return names
}
