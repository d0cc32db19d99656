package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"

	"github.com/sortshuffle/sortshuffle/shuffle"
)

//go:embed engines.py
var enginesPeer []byte

//go:embed engines-python
var enginesPythonScript string

// compare runs a table job on its peers and then on this library.
func (j tableJob) compare(dir string) (row, error) {
	t, err := loadTPCH()
	if err != nil {
		return row{}, err
	}
	engine, err := j.runEngine(t, dir)
	if err != nil {
		return row{}, err
	}
	var spark result
	if j.query == nil {
		w := workload{
			data: dataset{types: "table:" + lineTypes}, records: len(t.lines), maps: threads, partitions: j.partitions,
			memoryMiB: j.memoryMiB, codec: "lz4", op: "plain", serializer: "row",
		}
		if spark, err = runSpark(w, t.lineText, dir); err != nil {
			return row{}, err
		}
	}
	ours, err := profiled(func() (result, error) { return j.runLibrary(t, dir) })
	if err != nil {
		return row{}, err
	}
	if err := ours.check(engine.answer); err != nil {
		return row{}, err
	}
	if j.query == nil {
		return exchangeRow(j.name, spark, engine, ours), nil
	}
	return jobRow(j.name, "DuckDB", phaseJob, engine.Write, ours.Write, j.goal), nil
}

// settings tells the job's measurements from those of other jobs and flags.
func (j tableJob) settings(t *tpch) string {
	return fmt.Sprintln(j.name, j.memoryMiB, j.partitions, threads, *runs, len(t.lines), *seed)
}

// runEngine times DuckDB on a query, or Arrow on an exchange.
func (j tableJob) runEngine(t *tpch, dir string) (result, error) {
	args := []string{strconv.Itoa(j.memoryMiB), strconv.Itoa(j.partitions), strconv.Itoa(threads), strconv.Itoa(*runs)}
	files := map[string][]byte{"engines.py": enginesPeer, "lineitem": t.lineText, "orders": t.orderText}
	return runPeer(j.settings(t), dir, files, func() ([]byte, error) {
		python, err := locate(enginesPythonScript)
		if err != nil {
			return nil, err
		}
		return output(python, append([]string{filepath.Join(dir, "engines.py"), j.name, dir}, args...)...)
	})
}

// runLibrary times this library on a table job, through its public API alone.
func (j tableJob) runLibrary(t *tpch, dir string) (result, error) {
	return repeat(dir, j.memoryMiB, func(m *shuffle.Manager, _ int) (res result, err error) {
		if j.query == nil {
			return j.exchange(m, t)
		}
		res.Write, err = timeJob(func(ctx context.Context) (err error) {
			res.answer, err = j.query(ctx, m, t)
			return err
		})
		return res, err
	})
}

// exchange partitions the lines by order key, and reads them back as structs.
func (j tableJob) exchange(m *shuffle.Manager, t *tpch) (res result, err error) {
	h, err := registerByOrder[line](m, 0, j.partitions)
	if err != nil {
		return res, err
	}
	defer func() { err = errors.Join(err, h.Remove()) }()

	ctx := context.Background()
	statuses, seconds, err := timeMaps(ctx, h, threads, writing(t.lines, writeByOrder[line]))
	if err != nil {
		return res, err
	}
	res.Write = seconds
	for _, status := range statuses {
		res.OutputBytes += status.Bytes
	}
	read := reading(h, &res.answer, func(key int64, l line) int64 { return key + l.Price })
	res.Read, err = timeTasks("read", j.partitions, func(p int) error { return read(ctx, statuses, p) })
	return res, err
}
