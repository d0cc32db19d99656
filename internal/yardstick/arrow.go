package main

import (
	"bytes"
	"context"
	"errors"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/csv"

	"github.com/sortshuffle/sortshuffle/shuffle"
	arrowshuffle "github.com/sortshuffle/sortshuffle/shuffle/arrow"
)

// batchRows is DataFusion's usual size for a batch.
const batchRows = 8192

// The columns of lineitem that an exchange's answer sums.
const (
	orderColumn = 0
	priceColumn = 5
)

// compareArrow runs an exchange of record batches on Arrow's C++ library, by hand on arrow-go, and on this library.
func (j tableJob) compareArrow(dir string) (row, error) {
	t, err := loadTPCH()
	if err != nil {
		return row{}, err
	}
	peer, err := j.runEngine(t, dir)
	if err != nil {
		return row{}, err
	}
	batches, err := t.lineBatches()
	if err != nil {
		return row{}, err
	}
	byHand, err := reusable(j.settings(t)+" by hand", func() (result, error) { return j.exchangeByHand(batches, dir) })
	if err != nil {
		return row{}, err
	}
	ours, err := profiled(func() (result, error) { return j.runBatches(batches, dir) })
	if err == nil {
		err = errors.Join(ours.check(peer.answer), byHand.check(peer.answer))
	}
	return arrowRow(j.name, peer, byHand, ours), err
}

// lineBatches returns the lines as record batches, with the columns and types that the peer reads them into.
func (t *tpch) lineBatches() (batches []arrow.RecordBatch, _ error) {
	types := map[rune]arrow.DataType{'l': arrow.PrimitiveTypes.Int64, 'i': arrow.PrimitiveTypes.Int32, 's': arrow.BinaryTypes.String}
	var fields []arrow.Field
	for i, letter := range lineTypes {
		fields = append(fields, arrow.Field{Name: lineNames[i], Type: types[letter], Nullable: true})
	}
	reader := csv.NewReader(bytes.NewReader(t.lineText), arrow.NewSchema(fields, nil), csv.WithComma('|'), csv.WithChunk(batchRows))
	defer reader.Release()
	for reader.Next() {
		reader.RecordBatch().Retain()
		batches = append(batches, reader.RecordBatch())
	}
	return batches, reader.Err()
}

var lineNames = strings.Fields("okey part supplier number quantity price discount tax flag status ship committed receipt instructions mode comment")

// shareOf returns a thread's part of the batches.
func shareOf(batches []arrow.RecordBatch, thread int) []arrow.RecordBatch {
	return batches[len(batches)*thread/threads : len(batches)*(thread+1)/threads]
}

func (a *answer) addBatch(batch arrow.RecordBatch) {
	prices := arrow.GetValues[int64](batch.Column(priceColumn).Data(), 1)
	for i, order := range arrow.GetValues[int64](batch.Column(orderColumn).Data(), 1) {
		a.add(order + prices[i])
	}
}

// runBatches times this library.
func (j tableJob) runBatches(batches []arrow.RecordBatch, dir string) (result, error) {
	return repeat(dir, j.memoryMiB, func(m *shuffle.Manager, _ int) (result, error) { return j.exchangeBatches(m, batches) })
}

// exchangeBatches partitions the lines by order key, and reads them back as record batches.
func (j tableJob) exchangeBatches(m *shuffle.Manager, batches []arrow.RecordBatch) (res result, err error) {
	h, err := arrowshuffle.Register(m, arrowshuffle.Dependency{
		Maps: threads, Schema: batches[0].Schema(), Keys: []string{lineNames[orderColumn]}, Partitions: j.partitions,
	})
	if err != nil {
		return res, err
	}
	defer func() { err = errors.Join(err, h.Remove()) }()

	ctx, statuses := context.Background(), make([]shuffle.MapStatus, threads)
	res.Write, err = timeTasks("write", threads, func(id int) error {
		w, err := h.NewWriter(ctx, id)
		if err != nil {
			return err
		}
		defer w.Abort()
		for _, batch := range shareOf(batches, id) {
			if err := w.Write(batch); err != nil {
				return err
			}
		}
		statuses[id], err = w.Commit()
		return err
	})
	if err != nil {
		return res, err
	}
	for _, status := range statuses {
		res.OutputBytes += status.Bytes
	}
	res.Read, err = timeTasks("read", j.partitions, func(p int) error {
		var own answer
		defer own.addTo(&res.answer)
		return h.Read(ctx, statuses, p, p+1, func(batch arrow.RecordBatch) error {
			own.addBatch(batch)
			return nil
		})
	})
	return res, err
}
