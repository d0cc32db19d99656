package main

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// A line is a row of TPC-H's lineitem table, less its order key. Money is in cents, and dates are days since 1970.
type line struct {
	Part, Supplier                 int64
	Number                         int32
	Quantity, Price, Discount, Tax int64
	Flag, Status                   string
	Ship, Commit, Receipt          int32
	Instructions, Mode, Comment    string
}

// lineTypes has a letter for each column of lineitem: l for int64, i for int32 and s for string.
const lineTypes = "lllillllssiiisss"

// An order is a row of TPC-H's orders table, less its key.
type order struct {
	Customer        int64
	Status          string
	Total           int64
	Date            int32
	Priority, Clerk string
	ShipPriority    int32
	Comment         string
}

// keyed is a row with its order key.
type keyed[V any] struct {
	Order int64
	Row   V
}

// tpch holds both tables, as text for the peers and as structs for the library.
type tpch struct {
	lineText, orderText []byte
	lines               []keyed[line]
	orders              []keyed[order]
}

// newTPCH takes a fraction of the orders of scale factor 1, with their lines, and puts the rows in a seeded order.
// The text has a row on each line, with | between its columns.
func newTPCH(lineText, orderText []byte, seed uint64, fraction float64) *tpch {
	const lastKey = 6_000_000
	sample := func(text []byte) []byte {
		rows := slices.DeleteFunc(slices.Collect(bytes.Lines(text)), func(row []byte) bool {
			key, _, _ := bytes.Cut(row, []byte("|"))
			return float64(number(string(key))) > fraction*lastKey
		})
		rand.New(rand.NewPCG(seed, 2)).Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
		return bytes.Join(rows, nil)
	}
	t := &tpch{lineText: sample(lineText), orderText: sample(orderText)}
	t.lines = parse(t.lineText, func(c []string) line {
		return line{number(c[1]), number(c[2]), int32(number(c[3])), number(c[4]), number(c[5]), number(c[6]), number(c[7]),
			c[8], c[9], int32(number(c[10])), int32(number(c[11])), int32(number(c[12])), c[13], c[14], c[15]}
	})
	t.orders = parse(t.orderText, func(c []string) order {
		return order{number(c[1]), c[2], number(c[3]), int32(number(c[4])), c[5], c[6], int32(number(c[7])), c[8]}
	})
	return t
}

func parse[V any](text []byte, row func(columns []string) V) []keyed[V] {
	rows := make([]keyed[V], 0, bytes.Count(text, []byte("\n")))
	for text := range strings.Lines(string(text)) {
		columns := strings.Split(text[:len(text)-1], "|")
		rows = append(rows, keyed[V]{number(columns[0]), row(columns)})
	}
	return rows
}

func number(s string) int64 {
	n, _ := strconv.ParseInt(s, 10, 64) // the text is our own
	return n
}
