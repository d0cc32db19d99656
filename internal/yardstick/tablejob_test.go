package main

import (
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A part, its supplier and a comment repeat across orders. Order 3 has no line, and the last line no order.
const (
	sampleLines = `1|10|5|1|100|2500|4|2|N|O|9500|9501|9502|NONE|AIR|quickly
1|11|5|2|200|3100|0|1|R|F|9400|9401|9402|NONE|RAIL|final deposits
2|10|5|1|300|4700|9|0|A|F|9500|9503|9504|COLLECT COD|SHIP|quickly
2|10|6|2|400|5300|1|8|N|O|9300|9301|9302|NONE|MAIL|bold
5999999|12|7|1|500|6100|2|3|N|O|9600|9601|9602|NONE|AIR|quickly
`
	sampleOrders = `1|70|O|5600|9290|1-URGENT|Clerk#1|0|first
2|900|F|10000|9280|5-LOW|Clerk#2|0|second
3|33|O|0|9270|2-HIGH|Clerk#3|0|third
`
)

// plainAnswers works out each table job's answer with loops and maps.
func plainAnswers(t *tpch) map[string]answer {
	var exchange, sorted, aggregate, distinct, join answer
	groups := map[[2]int64]int64{}
	comments := map[string]int64{}
	for _, l := range t.lines {
		exchange.add(l.Order + l.Row.Price)
		sorted.add(l.Row.Price)
		groups[[2]int64{l.Row.Part, l.Row.Supplier}] += l.Row.Quantity + l.Row.Price + 1
		comments[l.Row.Comment] += int64(len(l.Row.Comment))
		for _, o := range t.orders {
			if o.Order == l.Order {
				join.add(o.Row.Customer * int64(l.Row.Number))
			}
		}
	}
	for _, sum := range groups {
		aggregate.add(sum)
	}
	for _, sum := range comments {
		distinct.add(sum)
	}
	return map[string]answer{
		"exchange": exchange, "exchange-wide": exchange,
		"order": sorted, "aggregate": aggregate, "distinct": distinct, "join": join,
	}
}

func TestEveryTableJobAgreesWithPlainGo(t *testing.T) {
	tables := newTPCH([]byte(sampleLines), []byte(sampleOrders), 1, 1)
	require.Len(t, tables.lines, 5)
	want := plainAnswers(tables)
	for _, j := range tableJobs {
		t.Run(j.name, func(t *testing.T) {
			res, err := j.runLibrary(tables, t.TempDir())
			require.NoError(t, err)
			assert.Equal(t, want[j.name], res.answer)
		})
	}
}

func TestBothExchangesOfBatchesAgreeWithPlainGo(t *testing.T) {
	tables := newTPCH([]byte(sampleLines), []byte(sampleOrders), 1, 1)
	batches, err := tables.lineBatches()
	require.NoError(t, err)
	for _, exchange := range []func([]arrow.RecordBatch, string) (result, error){arrowJob.exchangeByHand, arrowJob.runBatches} {
		res, err := exchange(batches, t.TempDir())
		require.NoError(t, err)
		assert.Equal(t, plainAnswers(tables)["exchange"], res.answer)
	}
}

func TestAFractionOfTheTablesKeepsTheLowOrderKeys(t *testing.T) {
	tables := newTPCH([]byte(sampleLines), []byte(sampleOrders), 1, 0.5)
	assert.Len(t, tables.lines, 4)
	assert.Contains(t, tables.lines, keyed[line]{2, line{10, 6, 2, 400, 5300, 1, 8, "N", "O", 9300, 9301, 9302, "NONE", "MAIL", "bold"}})
	assert.Contains(t, tables.orders, keyed[order]{2, order{900, "F", 10000, 9280, "5-LOW", "Clerk#2", 0, "second"}})
}

func TestTableRowsCheckEveryPeerAndChartOnlySpark(t *testing.T) {
	spark := result{Write: 5, Read: 3, OutputBytes: 400}
	arrow := result{Write: 1.5, Read: 0.5, OutputBytes: 100}
	ours := result{Write: 1, Read: 1, OutputBytes: 60}
	rows := table{exchangeRow("exchange", spark, arrow, ours), jobRow("order", "DuckDB", phaseJob, 2, 1, 2.5)}
	assert.Equal(t, []string{
		"exchange read 3.00x of 3.5x", "exchange write against Arrow 1.50x of 2x", "exchange size 0.60 above 0.5",
		"order job 2.00x of 2.5x",
	}, rows.shortfalls())

	chart := string(drawChart(rows))
	assert.Contains(t, chart, ">5.0x<")
	assert.Contains(t, chart, ">3.0x (goal 3.5)<")
	assert.NotContains(t, chart, ">1.5x")
	assert.NotContains(t, chart, ">order<")
}

func TestContestsAreChosenByNameOrByHalf(t *testing.T) {
	pairCount, tableCount := len(workloads)+1, len(tableJobs)+2 // each with its sort against extsort, and the tables with arrowJob
	for count, names := range map[int][]string{
		pairCount + tableCount: nil,
		pairCount:              {"pairs"},
		tableCount:             {"tables", "join"},
		2:                      {"join", "spill"},
	} {
		chosen, err := choose(names)
		require.NoError(t, err)
		assert.Len(t, chosen, count, names)
	}
	_, err := choose([]string{"tables", "chairs"})
	assert.ErrorContains(t, err, `"chairs"`)
}
