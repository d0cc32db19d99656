package shuffle

import (
	"fmt"
	"slices"
	"time"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/spill"
)

func (t *mapTask) commit() (MapStatus, error) {
	if err := t.poll(); err != nil {
		return MapStatus{}, err
	}
	t.busy = true
	if err := t.flush(); err != nil {
		return MapStatus{}, t.fail(err)
	}
	start := time.Now()
	run, strategy, err := t.output()
	if err != nil {
		return MapStatus{}, t.fail(err)
	}
	t.totals.Bytes, t.event.BytesWritten, t.event.Merge = run.Data.Size(), run.Data.Size(), strategy
	t.emit(EventMerge)
	status, err := t.publish(run)
	if err != nil {
		return status, t.fail(err)
	}
	t.event.WriteTime += time.Since(start)
	t.end(EventCommit, errCommitted)
	return status, nil
}

func (t *mapTask) publish(run *spill.Run) (MapStatus, error) {
	s := t.shuffle
	series, err := t.env.Series()
	if err != nil {
		return MapStatus{}, err
	}
	t.totals.Digest = block.Blind(s.manager.config.EncryptionKey, t.totals.Digest)
	draft := index.Draft{
		Info: index.Info{Ref: index.Ref{ID: t.id, Attempt: series.Attempt}, Schema: s.schema, Totals: t.totals, Version: index.Version},
		Data: run.Data, Segments: run.Each, Files: t.env.Files, Memory: &t.env.Memory.Work,
	}
	if s.foreign != nil {
		draft.Plain, draft.Checksum = true, s.foreign.Checksum
	}
	sizes := sizesBuilder{partitions: t.partitions}
	err = run.Each(func(partition int, length int64) error {
		sizes.add(partition, length)
		return nil
	})
	if err != nil {
		return MapStatus{}, err
	}
	earlier, err := s.store.Commit(t.env.Ctx, &draft)
	if err != nil {
		return MapStatus{}, err
	}
	own := s.status(&draft.Info, sizes.Sizes)
	if earlier != nil {
		return t.yieldTo(earlier, own)
	}
	return own, nil
}

// yieldTo returns the status of an output that was committed first, and ErrChanged if its records are not the task's own.
func (t *mapTask) yieldTo(earlier *index.Output, own MapStatus) (MapStatus, error) {
	status, err := t.shuffle.statusOf(earlier)
	if err != nil {
		return MapStatus{}, err
	}
	current := status
	if status.Version != index.Version && t.export == nil { // an exporter's records are not stored as they are digested
		current.Version = index.Version
		if current.Totals, err = t.recount(earlier); err != nil {
			return MapStatus{}, &FetchError{status, t.shuffle.store.Explain(earlier.Ref, err)}
		}
	}
	if status.Plain {
		status = current
	}
	if own.Differs(current) {
		return status, fmt.Errorf("%w, whose output stands", ErrChanged)
	}
	return status, nil
}

// recount reads an output whose index has no digest of this format version, and returns its totals.
func (t *mapTask) recount(o *index.Output) (index.Totals, error) {
	totals := index.Totals{Bytes: o.Bytes}
	data := o.Data.Scan(0, o.Bytes, nil)
	feed := block.SingleFeed{Origin: "comparing its records with this attempt's"}
	records := block.NewReader(t.env.Format, t.env.Memory, &feed)
	defer records.Close()
	var framed []byte
	err := o.Each(func(segment index.Segment) error {
		feed.Segment = block.Segment{Reader: &data, Length: segment.Length, Attempt: o.Attempt, Partition: segment.Partition}
		return record.Each(records, func(key, value []byte) error {
			framed = t.env.Format.Layout.AppendHeader(framed[:0], len(key), len(value))
			framed = append(append(framed, key...), value...)
			framed = slices.Grow(framed, batchSlack)
			tally(&totals, framed, []record.Span{{End: len(framed), Partition: segment.Partition}})
			return t.env.Ctx.Err()
		})
	})
	totals.Digest = block.Blind(t.shuffle.manager.config.EncryptionKey, totals.Digest)
	return totals, err
}
