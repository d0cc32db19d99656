// Command join joins two CSV files of any size by a column, in a fixed amount of memory.
//
// It is one pipeline, which joins the two streams of rows and sorts the result by key.
package main

import (
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/sortshuffle/sortshuffle/internal/cli"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/pipeline"
)

const usage = `join -on COLUMN [flags] LEFT.csv RIGHT.csv

Prints, as CSV, each pair of rows that agree in the column: the key, then the other fields of the left and the right row.
A file's header is its first row that has the column, between commas, semicolons, tabs, bars or the -delimiter.
Keys are text, less the spaces around it, and come in byte order. An empty one matches nothing.`

// A row is a key and the other fields.
type row struct {
	Key    string
	Fields []string
}

func keyOf(r row) string { return r.Key }

func main() { cli.Main("join", run) }

func run(ctx context.Context, args []string, stdout, stderr io.Writer) (err error) {
	flags := cli.NewFlags(usage, stderr)
	on := flags.String("on", "", "the `column` to join by")
	rightOn := flags.String("right-on", "", "that `column` in the right file, if its name differs")
	comma := delimiter(',')
	flags.Var(&comma, "delimiter", "the `character` between the fields that it prints, or \"tab\"")
	memory := flags.Size("memory", 64*cli.MiB, "the memory budget, a `size`")
	paths, err := flags.Parse(args)
	if err != nil {
		return err
	}
	if len(paths) != 2 || *on == "" {
		return errors.New("want a column and two files, as in: join -on id left.csv right.csv")
	}
	left, err := openTable(ctx, paths[0], *on, comma)
	if err != nil {
		return err
	}
	defer left.close()
	right, err := openTable(ctx, paths[1], cmp.Or(*rightOn, *on), comma)
	if err != nil {
		return err
	}
	defer right.close()
	m, err := shuffle.NewManager(shuffle.Config{MemoryLimit: int64(*memory)})
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, m.Close()) }()

	pairs := pipeline.Join(pipeline.FromSeq(left.all).Named("left"), pipeline.FromSeq(right.all).Named("right"), keyOf, keyOf,
		func(l, r row) row { return row{l.Key, slices.Concat(l.Fields, r.Fields)} })

	out, escape := csv.NewWriter(stdout), cli.EscapeFor(stdout)
	out.Comma = rune(comma)
	var line []string
	joined := int64(-1) // the header is no row
	write := func(r row) error {
		joined++
		line = append(append(line[:0], r.Key), r.Fields...)
		for i, field := range line {
			line[i] = escape(field)
		}
		return out.Write(line)
	}
	if err := write(header(*on, slices.Concat(left.otherColumns, right.otherColumns))); err != nil {
		return err
	}
	if err := pipeline.Each(ctx, m, pipeline.SortBy(pairs, keyOf), write); err != nil {
		return err
	}
	if out.Flush(); out.Error() != nil {
		return out.Error()
	}
	fmt.Fprintf(stderr, "%s from %d left and %d right; %s\n",
		cli.Count(joined, "joined row"), left.rows, right.rows, cli.Count(m.Stats().Spills, "spill"))
	return nil
}

// header numbers each name that has come before, as in name, name_2.
func header(key string, names []string) row {
	all := append([]string{key}, names...)
	for i, name := range all {
		for n := 2; slices.Contains(all[:i], all[i]) || all[i] != name && slices.Contains(names, all[i]); n++ {
			all[i] = fmt.Sprint(name, "_", n)
		}
	}
	return row{key, all[1:]}
}
