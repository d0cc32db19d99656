package main

import (
	"encoding/xml"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// sampleRows has a write at 4x, a read at 0.5x, output that is too large, and a sort at 2x.
func sampleRows() table {
	w := workload{name: "a<b", goal: speedups{write: 2, read: 1.5}}
	spark, ours := result{Write: 4, Read: 1, OutputBytes: 100}, result{Write: 1, Read: 2, Raw: 1, OutputBytes: 110}
	return table{shuffleRow(w, spark, ours), jobRow(sorterName, "extsort", phaseSort, 6, 3, sorterGoal)}
}

func TestTableStartsAHeaderWhereColumnsChange(t *testing.T) {
	var results table
	rows := sampleRows()
	assert.Equal(t, `| workload | Spark write, read (s) | ours write, read, raw (s) | write | read | raw read | size |
| --- | --- | --- | --- | --- | --- | --- |
| a<b | 4.00, 1.00 | 1.00, 2.00, 1.00 | 4.0x (goal 2) | 0.5x (goal 1.5) | 1.0x | 1.10 |
| a<b | 4.00, 1.00 | 1.00, 2.00, 1.00 | 4.0x (goal 2) | 0.5x (goal 1.5) | 1.0x | 1.10 |

| workload | extsort (s) | ours (s) | sort |
| --- | --- | --- | --- |
| sorter | 6.00 | 3.00 | 2.0x (goal 3) |
`, results.add(rows[0])+results.add(rows[0])+results.add(rows[1]))
}

func TestShortfallsNameEveryMissedGoal(t *testing.T) {
	want := []string{"a<b read 0.50x of 1.5x", "a<b size 1.10 above 1.05", "sorter sort 2.00x of 3x"}
	assert.Equal(t, want, sampleRows().shortfalls())
}

func TestChartBarsGrowFromParityOnALogarithmicAxis(t *testing.T) {
	type rect struct {
		X     float64 `xml:"x,attr"`
		Width float64 `xml:"width,attr"`
	}
	var svg struct {
		Rects []rect   `xml:"rect"`
		Texts []string `xml:"text"`
	}
	require.NoError(t, xml.Unmarshal(drawChart(sampleRows()), &svg))

	const doubling = (plotRight - plotLeft) / 3 // the axis spans 0.5x to 4x
	const parity = plotLeft + doubling
	assert.Equal(t, []rect{{parity, 2 * doubling}, {plotLeft, doubling}, {parity, doubling}}, svg.Rects[len(series):])
	assert.Subset(t, svg.Texts, []string{"a<b", "4.0x", "0.5x (goal 1.5)", "sorter", "2.0x (goal 3)"})
}

func TestEveryWorkloadReadsBackItsInput(t *testing.T) {
	for _, w := range workloads {
		t.Run(w.name, func(t *testing.T) {
			w.records, w.maps, w.partitions = 2000, 2, min(w.partitions, 300)
			res, err := runLibrary(w, w.data.generate(1, w.records), t.TempDir())
			require.NoError(t, err)
			if w.op != "sum" {
				assert.EqualValues(t, w.records, res.RecordsRead)
			}
		})
	}
}

func TestBothSortersSortMoreThanFitsInMemory(t *testing.T) {
	input := tera.generate(1, 200_000)
	assert.NoError(t, verifySort(sortWithExtsort, input, t.TempDir(), 8<<20))
	assert.NoError(t, verifySort(sortWithLibrary, input, t.TempDir(), 8<<20))
}

func TestVerificationCatchesAWrongSort(t *testing.T) {
	input := tera.generate(1, 100)
	dropsARecord := func(input []byte, dir string, memory int, emit func(key, value []byte) error) error {
		_, _, rest := cut(input)
		return sortWithExtsort(rest, dir, memory, emit)
	}
	assert.ErrorContains(t, verifySort(dropsARecord, input, t.TempDir(), 1<<20), "differ from those written")

	descends := func(_ []byte, _ string, _ int, emit func(key, value []byte) error) error {
		require.NoError(t, emit([]byte("b"), nil))
		return emit([]byte("a"), nil)
	}
	assert.ErrorContains(t, verifySort(descends, input, t.TempDir(), 1<<20), "out of order")
}
