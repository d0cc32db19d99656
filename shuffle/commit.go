package shuffle

import (
	"fmt"
	"time"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/index/commit"
	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/disk"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/internal/task"
	"github.com/sortshuffle/sortshuffle/spill"
)

func (t *mapTask) commit() (MapStatus, error) {
	if t.shuffle == nil {
		return MapStatus{}, task.ErrUnopened
	}
	if err := t.task.EndInput(t.buffer.prepare); err != nil {
		return MapStatus{}, err
	}
	t.task.Enter()
	t.task.PrepareMerge()
	start := time.Now()
	var output *spill.Run
	done := func() {}
	defer func() { done() }()
	err := t.task.Locked(func() (err error) {
		done = t.stayInMemory()
		output, t.event.Merge, err = t.buffer.output(t.task.Buffered() > 0)
		return err
	})
	if err != nil {
		return MapStatus{}, t.task.Fail(err)
	}
	t.event.BytesWritten = output.Size()
	t.emit(EventMerge)
	status, err := t.publish(output)
	if err != nil {
		return status, t.task.Fail(err)
	}
	t.event.WriteTime = time.Since(start)
	t.task.Finish(errCommitted)
	return status, nil
}

// stayInMemory has a temporary output go to memory, if its task has not spilled and it fits. Call done once it is published.
func (t *mapTask) stayInMemory() (done func()) {
	if s := t.shuffle; s.temporary && len(t.buffer.runs.Runs) == 0 {
		offsets := memory.SizeOf[int64](s.schema.Partitions)
		if done, admitted := s.manager.budget.AdmitFiles(t.task.Memory.Held() + offsets); admitted {
			t.task.Files.CreateInMemory(s.manager.budget)
			return done
		}
	}
	return func() {}
}

func (t *mapTask) publish(run *spill.Run) (MapStatus, error) {
	s := t.shuffle
	series, err := t.buffer.runs.Series()
	if err != nil {
		return MapStatus{}, err
	}
	info := index.Info{Ref: index.Ref{ID: t.id, Attempt: series.Attempt}, Schema: s.schema, Version: index.Version}
	t.buffer.describe(&info, run)
	info.Bytes, info.Digest = run.Size(), block.Blind(s.manager.config.EncryptionKey, info.Digest)
	sizes, rawSizes := sizesBuilder{partitions: t.keys.partitions}, sizesBuilder{partitions: t.keys.partitions}
	err = run.Each(func(segment spill.Segment) error {
		sizes.add(segment.Partition, segment.Length)
		rawSizes.add(segment.Partition, segment.RawLength)
		return nil
	})
	if err != nil {
		return MapStatus{}, err
	}
	draft := commit.Draft{Info: info, Data: run.Data, Lengths: run.Lengths, RawSizes: rawSizes.Sizes, Files: t.task.Files}
	if s.foreign != nil {
		draft.Plain, draft.Checksum, draft.RawSizes = true, s.foreign.Checksum, nil
	}
	earlier, err := s.store.Commit(t.task.Ctx, &draft)
	if err != nil {
		return MapStatus{}, err
	}
	own := s.status(&draft.Info, sizes.Sizes, draft.RawSizes)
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
	if status.Version != index.Version && t.shuffle.digestsStored {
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
	format, mem := t.shuffle.format, t.task.Memory
	counter, copied := framer{layout: format.Layout}, record.NewBuilder(&mem.Work)
	data := disk.Scan(o.Data, 0, o.Bytes, nil)
	records := block.NewSegmentReader(format, mem, func(err error) error {
		return fmt.Errorf("comparing its records with this attempt's: %w", err)
	})
	defer records.Close()
	err := o.Each(func(segment index.Segment) error {
		records.Open(block.Segment{Reader: &data, Length: segment.Length, Attempt: o.Attempt, Partition: segment.Partition})
		return record.EachBatch(records, func(batch *record.Batch) error {
			for _, span := range batch.Spans {
				copied.Reset(1)
				copied.Copy(batch, &span)
				counter.frame(copied.Finish())
			}
			return t.task.Ctx.Err()
		})
	})
	totals := counter.counted
	totals.Bytes, totals.Digest = o.Bytes, block.Blind(t.shuffle.manager.config.EncryptionKey, totals.Digest)
	return totals, err
}
