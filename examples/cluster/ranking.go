package main

import (
	"context"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/sortshuffle/sortshuffle/shuffle/dag"
	"github.com/sortshuffle/sortshuffle/shuffle/pipeline"
	"github.com/sortshuffle/sortshuffle/shuffle/temporal"
)

// ranking joins sales to customers, sums them by city, and writes the cities from the highest sum down.
var ranking = temporal.NewPipeline("ranking", planRanking)

// rankingParams are those of one job. In has the files sales and customers.
type rankingParams struct{ In, Out, Hold string }

type sale struct {
	Customer string
	Cents    int64
}

type customer struct{ ID, City string }

type citySum = pipeline.Pair[string, int64]

type rank struct {
	Cents int64 `shuffle:"desc"`
	City  string
}

func planRanking(ctx context.Context, p rankingParams) (dag.Builder, error) {
	sales := pipeline.FlatMap(pipeline.Lines(filepath.Join(p.In, "sales")), parseSale)
	customers := pipeline.Map(pipeline.Lines(filepath.Join(p.In, "customers")), parseCustomer)
	located := pipeline.Join(sales, customers,
		func(s sale) string { return s.Customer },
		func(c customer) string { return c.ID },
		func(s sale, c customer) citySum { return citySum{Key: c.City, Value: s.Cents} })
	sums := pipeline.ReduceBy(located,
		func(s citySum) (string, int64) { return s.Key, s.Value },
		func(a, b int64) int64 { return a + b })
	ranks := pipeline.Map(sums, func(s citySum) rank {
		if strings.HasSuffix(s.Key, "0000") { // a few cities, so that the other tasks of this stage go on
			hold(ctx, p.Hold)
		}
		return rank{s.Value, s.Key}
	})
	return temporal.Files(pipeline.SortBy(ranks, func(r rank) rank { return r }), p.Out, printRanks), nil
}

func parseSale(line string, emit func(sale) error) error {
	id, amount, _ := strings.Cut(line, " ")
	cents, err := strconv.ParseInt(amount, 10, 64)
	if err != nil {
		return err
	}
	return emit(sale{id, cents})
}

func parseCustomer(line string) (c customer) {
	c.ID, c.City, _ = strings.Cut(line, " ")
	return c
}

func printRanks(w io.Writer, ranks iter.Seq[rank]) error {
	for r := range ranks {
		if _, err := fmt.Fprintln(w, r.Cents, r.City); err != nil {
			return err
		}
	}
	return nil
}
