// Command join joins two CSV files of any size by a column, in a fixed amount of memory.
//
// Each file goes into a shuffle, keyed by that column, and CoGroup brings the rows of each key together.
package main

import (
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/cli"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

const usage = `join -on COLUMN [flags] LEFT.csv RIGHT.csv

Prints, as CSV, each pair of rows that agree in the column: the key, then the other fields of the left and the right row.
Each file starts with a header. Keys are text, less the spaces around it, and come in byte order. An empty one matches nothing.`

type (
	row   = []string
	group = shuffle.Group[string, row]
)

func main() { cli.Main("join", run) }

func run(ctx context.Context, args []string, stdout, stderr io.Writer) (err error) {
	flags := cli.NewFlags(usage, stderr)
	on := flags.String("on", "", "the `column` to join by")
	rightOn := flags.String("right-on", "", "that `column` in the right file, if its name differs")
	comma := delimiter(',')
	flags.Var(&comma, "delimiter", "the `character` between fields, or \"tab\"")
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

	out, escape := csv.NewWriter(stdout), cli.EscapeFor(stdout)
	out.Comma = rune(comma)
	var line row
	joined := int64(-1) // the header is no row
	emit := func(key string, left, right row) error {
		joined++
		line = append(append(append(line[:0], key), left...), right...)
		for i, field := range line {
			line[i] = escape(field)
		}
		return out.Write(line)
	}
	if err := emit(*on, left.otherColumns, right.otherColumns); err != nil {
		return err
	}
	if err := join(ctx, m, left, right, emit); err != nil {
		return err
	}
	if out.Flush(); out.Error() != nil {
		return out.Error()
	}
	fmt.Fprintf(stderr, "%s from %d left and %d right; %s\n",
		cli.Count(joined, "joined row"), left.rows, right.rows, cli.Count(m.Stats().Spills, "spill"))
	return nil
}

// join calls f on each pair of rows that have the same key.
func join(ctx context.Context, m *shuffle.Manager, left, right *table, f func(key string, left, right row) error) error {
	d := shuffle.Dependency[string, row]{
		Maps:        1, // a quoted field may hold line ends, so a CSV file cannot be split
		Key:         codec.String,
		Value:       codec.Struct[row](),
		Partitioner: partitioner.Hash[string](1), // for one output, in key order
	}
	lefts, err := shuffle.Register(m, d)
	if err != nil {
		return err
	}
	d.ID++
	rights, err := shuffle.Register(m, d)
	if err != nil {
		return err
	}
	rightStatuses, err := rights.RunMaps(ctx, shuffle.Tasks[string, row]{Map: right.write})
	if err != nil {
		return err
	}
	return lefts.Run(ctx, shuffle.Tasks[string, row]{
		Map: left.write,
		Reduce: func(ctx context.Context, statuses []shuffle.MapStatus, p int) error {
			return shuffle.CoGroup(ctx, lefts.Side(statuses), rights.Side(rightStatuses), p, p+1, func(key string, l, r group) error {
				return pairs(ctx, l, r, func(l, r row) error { return f(key, l, r) })
			})
		},
	})
}

// pairs calls f on each left row with each right row. It takes from the groups by turns, pairing each new row
// with those that it holds of the other. Once a group has ended, the other streams, however large it is.
func pairs(ctx context.Context, left, right group, f func(left, right row) error) error {
	groups, held, ended := [2]group{left, right}, [2][]row{}, [2]bool{}
	for side, other := 0, 1; !ended[0] || !ended[1]; side, other = other, side {
		_, taken, err := groups[side].Next()
		if ended[side] = errors.Is(err, io.EOF); ended[side] {
			continue
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		var pair [2]row
		pair[side] = taken
		for _, pair[other] = range held[other] {
			if err := f(pair[0], pair[1]); err != nil {
				return err
			}
		}
		if !ended[other] {
			held[side] = append(held[side], taken)
		}
	}
	return nil
}
