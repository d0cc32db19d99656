package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/sortshuffle/sortshuffle/internal/cli"
)

const (
	buckets = 8
	listed  = 5 // of the largest partitions and outputs
)

// print writes the summary for people, with a histogram of up to width columns.
func (s summary) print(w io.Writer, width int) {
	say(w, "Shuffle %d in %s", s.Shuffle, strings.Join(s.Dirs, ", "))
	line := func(name, format string, args ...any) { say(w, "  %-12s %s", name, fmt.Sprintf(format, args...)) }
	if s.Maps > 0 {
		line("outputs", "%d of %d", len(s.Outputs), s.Maps)
	} else {
		line("outputs", "%d", len(s.Outputs))
	}
	line("records", "%s", s.recordCount())
	line("size", "%v stored, %v raw", cli.Size(s.Bytes), cli.Size(s.RawBytes))
	line("compression", "%s, ratio %.2f", s.Compression, s.Ratio)
	line("partitions", "%d", s.Partitions)
	for _, field := range [][2]string{{"partitioner", s.Partitioner}, {"key", s.Key}, {"value", s.Value}, {"encryption", s.KeyID}} {
		if field[1] != "" {
			line(field[0], "%s", field[1])
		}
	}
	if s.Combined {
		line("combined", "by the map tasks")
	}
	if s.Bytes == 0 {
		return
	}
	var filled []partitionSize
	for partition, size := range s.PartitionBytes {
		if size > 0 {
			filled = append(filled, partitionSize{partition, size})
		}
	}
	slices.SortStableFunc(filled, func(a, b partitionSize) int { return cmp.Compare(b.bytes, a.bytes) })
	printHistogram(w, histogram(filled, s.Partitions), width)
	s.printLargest(w, filled)
	s.printKeys(w, width)
	s.printColumns(w)
	if s.Unread != "" {
		fmt.Fprintf(w, "\n  Keys and columns are not shown: %s.\n", s.Unread)
	}
}

func (s summary) printKeys(w io.Writer, width int) {
	const layout = "  %18s %10s %7s  %s"
	if len(s.FrequentKeys) == 0 {
		return
	}
	fmt.Fprintf(w, "\n"+layout+"\n", "Frequent keys     ", "records", "share", "key")
	room := max(width-len(fmt.Sprintf(layout, "", "", "", "")), 20)
	estimated := false
	for _, k := range s.FrequentKeys {
		records := fmt.Sprint(k.Records)
		if k.Estimated {
			records, estimated = "~"+records, true
		}
		say(w, layout, fmt.Sprint("partition ", k.Partition), records, fmt.Sprintf("%.1f%%", 100*k.Share), shorten(k.Key, room))
	}
	if estimated {
		say(w, "  ~ marks an estimate.")
	}
}

func (s summary) printColumns(w io.Writer) {
	if len(s.Columns) == 0 {
		return
	}
	fmt.Fprintf(w, "\n  %-18s %10s %7s  %s\n", "Columns, estimated", "size", "share", "column")
	for _, c := range s.Columns {
		say(w, "  %14v raw %10v %6.1f%%  %s", cli.Size(c.RawBytes), cli.Size(c.Bytes), s.share(c.Bytes), c.Name)
	}
}

func (a amounts) recordCount() string {
	if a.Records == uncounted {
		return "unknown"
	}
	return fmt.Sprint(a.Records)
}

type partitionSize struct {
	partition int
	bytes     int64
}

func (s summary) printLargest(w io.Writer, falling []partitionSize) {
	median := float64(falling[len(falling)/2].bytes)
	fmt.Fprintf(w, "\n  %-18s %10s %7s %12s\n", "Largest partitions", "size", "share", "over median")
	for _, p := range falling[:min(len(falling), listed)] {
		fmt.Fprintf(w, "  %18d %10v %6.1f%% %11.1fx\n", p.partition, cli.Size(p.bytes), s.share(p.bytes), float64(p.bytes)/median)
	}
	outputs := slices.SortedStableFunc(slices.Values(s.Outputs), func(a, b outputSummary) int { return cmp.Compare(b.Bytes, a.Bytes) })
	fmt.Fprintf(w, "\n  %-18s %10s %7s %12s\n", "Largest outputs", "size", "share", "records")
	for _, o := range outputs[:min(len(outputs), listed)] {
		fmt.Fprintf(w, "  %18s %10v %6.1f%% %12s\n", fmt.Sprint("map ", o.Map), cli.Size(o.Bytes), s.share(o.Bytes), o.recordCount())
	}
}

func (s summary) share(bytes int64) float64 { return 100 * float64(bytes) / float64(s.Bytes) }

// A bucket counts the partitions that are larger than the last bucket's and at most upTo.
type bucket struct {
	upTo  cli.Size
	count int
}

// histogram spaces its buckets by a constant factor, so that one huge partition does not hide how the others differ.
// The empty partitions, if there are any, have the first.
func histogram(falling []partitionSize, partitions int) (rows []bucket) {
	if empty := partitions - len(falling); empty > 0 {
		rows = append(rows, bucket{0, empty})
	}
	least, most := float64(falling[len(falling)-1].bytes), float64(falling[0].bytes)
	for i := 1; len(falling) > 0; i++ {
		b := bucket{upTo: cli.Size(math.Round(least * math.Pow(most/least, float64(i)/buckets)))}
		for len(falling) > 0 && (i == buckets || falling[len(falling)-1].bytes <= int64(b.upTo)) {
			b.count, falling = b.count+1, falling[:len(falling)-1]
		}
		if last := len(rows) - 1; last >= 0 && rows[last].upTo.String() == b.upTo.String() {
			rows[last].count += b.count
		} else {
			rows = append(rows, b)
		}
	}
	return rows
}

func printHistogram(w io.Writer, rows []bucket, width int) {
	const layout = "  %18s %10v %s"
	room := min(max(width-len(fmt.Sprintf(layout, "", "", " ")), 1), 40)
	tallest := slices.MaxFunc(rows, func(a, b bucket) int { return cmp.Compare(a.count, b.count) }).count
	fmt.Fprintf(w, "\n  %-18s %10s\n", "Partition sizes", "partitions")
	for _, b := range rows {
		label := "up to " + b.upTo.String()
		if b.upTo == 0 {
			label = "empty"
		}
		bar := strings.Repeat("█", int(math.Ceil(float64(b.count)*float64(room)/float64(tallest))))
		fmt.Fprintln(w, strings.TrimRight(fmt.Sprintf(layout, label, b.count, bar), " "))
	}
}
