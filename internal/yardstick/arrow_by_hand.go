package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/arrow/util"
)

// exchangeByHand is the peer's method as a Go programmer would write it on arrow-go: take the rows of a run
// by partition, and write an IPC batch with LZ4 for each. As for the peer, the runs are joined off the clock, and never merged.
func (j tableJob) exchangeByHand(batches []arrow.RecordBatch, dir string) (result, error) {
	runs, err := j.joinIntoRuns(batches)
	if err != nil {
		return result{}, err
	}
	path := func(run int) string { return filepath.Join(dir, fmt.Sprintf("run-%d.arrow", run)) }
	return medians(func(int) (res result, err error) {
		res.Write, err = timeTasks("write", len(runs), func(i int) error { return j.writeRun(runs[i], path(i)) })
		if err != nil {
			return res, err
		}
		res.Read, err = timeTasks("read", len(runs), func(i int) error { return readRun(path(i), &res.answer) })
		for i := range runs {
			stat, statErr := os.Stat(path(i))
			if statErr == nil {
				res.OutputBytes += stat.Size()
			}
			err = errors.Join(err, statErr, os.Remove(path(i)))
		}
		return res, err
	})
}

// joinIntoRuns makes batches that each take half of a thread's memory.
func (j tableJob) joinIntoRuns(batches []arrow.RecordBatch) (runs []arrow.RecordBatch, err error) {
	perRun := max(j.memoryMiB<<20/threads/2/int(util.TotalRecordSize(batches[0])), 1)
	count := (len(batches) + perRun*threads - 1) / (perRun * threads) * threads
	for run := range slices.Chunk(batches, (len(batches)+count-1)/count) {
		columns := make([]arrow.Array, run[0].NumCols())
		for c := range columns {
			var parts []arrow.Array
			for _, batch := range run {
				parts = append(parts, batch.Column(c))
			}
			if columns[c], err = array.Concatenate(parts, memory.DefaultAllocator); err != nil {
				return nil, err
			}
		}
		runs = append(runs, array.NewRecordBatch(run[0].Schema(), columns, int64(columns[0].Len())))
	}
	return runs, nil
}

// byPartition returns a run's row numbers in the order of their partitions, and where each partition ends.
func (j tableJob) byPartition(run arrow.RecordBatch) (rows arrow.Array, ends []int) {
	keys := arrow.GetValues[uint64](run.Column(orderColumn).Data(), 1)
	partitionOf := func(key uint64) uint64 { return key * 0x9e3779b97f4a7c15 >> 32 * uint64(j.partitions) >> 32 }
	ends = make([]int, j.partitions+1)
	for _, key := range keys {
		ends[partitionOf(key)+1]++
	}
	for p := range j.partitions {
		ends[p+1] += ends[p]
	}
	sorted := make([]int32, len(keys))
	for row, key := range keys {
		end := &ends[partitionOf(key)]
		sorted[*end] = int32(row)
		*end++
	}
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(sorted))}
	return array.MakeFromData(array.NewData(arrow.PrimitiveTypes.Int32, len(sorted), buffers, nil, 0, 0)), ends[:j.partitions]
}

func (j tableJob) writeRun(run arrow.RecordBatch, path string) (err error) {
	rows, ends := j.byPartition(run)
	columns := make([]arrow.Array, run.NumCols())
	for c := range columns {
		if columns[c], err = compute.TakeArray(context.Background(), run.Column(c), rows); err != nil {
			return err
		}
	}
	taken := array.NewRecordBatch(run.Schema(), columns, run.NumRows())
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	out := bufio.NewWriterSize(file, 1<<20)
	w, err := ipc.NewFileWriter(out, ipc.WithSchema(run.Schema()), ipc.WithLZ4())
	if err != nil {
		return err
	}
	start := 0
	for _, end := range ends {
		if err := w.Write(taken.NewSlice(int64(start), int64(end))); err != nil {
			return err
		}
		start = end
	}
	return errors.Join(w.Close(), out.Flush())
}

func readRun(path string, total *answer) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	r, err := ipc.NewFileReader(file)
	if err != nil {
		return err
	}
	defer r.Close()
	var own answer
	defer own.addTo(total)
	for i := range r.NumRecords() {
		batch, err := r.RecordBatch(i)
		if err != nil {
			return err
		}
		own.addBatch(batch)
	}
	return nil
}
