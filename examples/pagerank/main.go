// Command pagerank ranks the packages of a Go source tree by what imports them, in a fixed amount of memory.
//
// It is a pipeline that iterates. The import graph is kept once, and all the rounds are one plan.
package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/sortshuffle/sortshuffle/internal/cli"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/pipeline"
)

const usage = `pagerank [flags] [FOLDER]
Ranks the packages that the Go files under a folder import, or belong to, leaving out tests. The folder is "." by default:
try "$(go env GOROOT)/src". Prints "rank<TAB>package", highest first. A package that nothing imports has 0.15.`

// damping is the part of its rank that a package passes on to those that it imports.
const damping = 0.85

// A link is an import, with the part of its importer's imports that it is.
type link struct {
	edge
	Share float64
}

type rank = pipeline.Pair[string, float64]

func main() { cli.Main("pagerank", run) }

func run(ctx context.Context, args []string, stdout, stderr io.Writer) (err error) {
	flags := cli.NewFlags(usage, stderr)
	memory := flags.Size("memory", 64*cli.MiB, "the memory budget, a `size`")
	rounds := flags.Uint("rounds", 20, "how often to pass the ranks on")
	top := flags.Int("top", 20, "how many packages to print, or 0 for all")
	folders, err := flags.Parse(args)
	if err != nil {
		return err
	}
	if len(folders) > 1 || *rounds > 1000 {
		return errors.New("want one folder, and at most 1000 rounds")
	}
	files, err := findFiles(ctx, append(folders, ".")[0])
	if err != nil {
		return err
	}
	m, err := shuffle.NewManager(shuffle.Config{MemoryLimit: int64(*memory)})
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, m.Close()) }()

	edges := pipeline.Distinct(pipeline.FlatMap(pipeline.FromSlice(files), file.imports).Named("parse"))
	links, _, err := pipeline.Keep(ctx, m, pipeline.GroupBy(edges, func(e edge) string { return e.From }, share))
	if err != nil {
		return err
	}
	ranked := pipeline.SortBy(pageRank(links, *rounds), func(r rank) place { return place{r.Value, r.Key} })
	if *top != 0 {
		ranked = pipeline.Take(ranked, *top)
	}
	out, escape := bufio.NewWriter(stdout), cli.EscapeFor(stdout)
	err = pipeline.Each(ctx, m, ranked, func(r rank) error {
		_, err := fmt.Fprintf(out, "%.3f\t%s\n", r.Value, escape(r.Key))
		return err
	})
	return cmp.Or(err, out.Flush())
}

// A place sorts by falling rank, and then by name.
type place struct {
	Rank float64 `shuffle:"desc"`
	Name string
}

// share divides a package among its imports.
func share(_ string, edges iter.Seq[edge], emit func(link) error) error {
	all := slices.Collect(edges)
	for _, e := range all {
		if err := emit(link{e, 1 / float64(len(all))}); err != nil {
			return err
		}
	}
	return nil
}

func pageRank(links pipeline.Dataset[link], rounds uint) pipeline.Dataset[rank] {
	packages := pipeline.Distinct(pipeline.FlatMap(links, func(l link, emit func(string) error) error {
		return cmp.Or(emit(l.From), emit(l.To))
	}))
	least := pipeline.Map(packages, func(name string) rank { return rank{Key: name, Value: 1 - damping} })
	ranks := least
	for range rounds {
		passed := pipeline.Join(links, ranks,
			func(l link) string { return l.From },
			func(r rank) string { return r.Key },
			func(l link, r rank) rank { return rank{Key: l.To, Value: damping * l.Share * r.Value} })
		ranks = pipeline.ReduceBy(pipeline.Concat(least, passed),
			func(r rank) (string, float64) { return r.Key, r.Value },
			func(a, b float64) float64 { return a + b })
	}
	return ranks
}
