package main

import (
	"context"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// A file is a Go source file, and the import path of its package.
type file struct{ path, pkg string }

// An edge is one package's import of another.
type edge struct{ From, To string }

// findFiles leaves out what the go command does: testdata, and names that start with a dot or an underscore.
func findFiles(ctx context.Context, folder string) (files []file, _ error) {
	root, err := filepath.Abs(folder)
	if err != nil {
		return nil, err
	}
	packages := map[string]string{}    // by folder
	root += string(filepath.Separator) // which has the walk enter it even if it is a link
	err = filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == root {
			return err
		}
		ignored := entry.Name() == "testdata" || strings.ContainsAny(entry.Name()[:1], "._")
		switch {
		case ignored && entry.IsDir():
			return filepath.SkipDir
		case !ignored && entry.Type().IsRegular() && strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go"):
			files = append(files, file{name, importPath(filepath.Dir(name), root, packages)})
		}
		return ctx.Err()
	})
	return files, err
}

var moduleLine = regexp.MustCompile(`(?m)^\x{feff}?\s*module\s+"?([^\s"]+)`)

// importPath goes by the nearest go.mod, or else by the folder's place under the root.
func importPath(folder, root string, known map[string]string) string {
	if _, found := known[folder]; !found {
		within, _ := filepath.Rel(root, folder)
		known[folder] = filepath.ToSlash(within)
		if module, rest, found := nearestModule(folder); found {
			known[folder] = strings.TrimPrefix(path.Join(module, rest), "std/")
		}
		if _, vendored, found := strings.Cut("/"+known[folder], "/vendor/"); found {
			known[folder] = vendored
		}
	}
	return known[folder]
}

func nearestModule(folder string) (module, rest string, found bool) {
	for ; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		text, _ := os.ReadFile(filepath.Join(folder, "go.mod"))
		if match := moduleLine.FindSubmatch(text); match != nil {
			return string(match[1]), rest, true
		}
		rest = path.Join(filepath.Base(folder), rest)
	}
	return "", "", false
}

func (f file) imports(emit func(edge) error) error {
	parsed, err := parser.ParseFile(token.NewFileSet(), f.path, nil, parser.ImportsOnly|parser.SkipObjectResolution)
	if err != nil {
		return err
	}
	for _, spec := range parsed.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
		if err := emit(edge{f.pkg, imported}); err != nil {
			return err
		}
	}
	return nil
}
