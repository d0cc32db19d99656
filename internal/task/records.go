package task

import (
	"io"

	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// StartInput gives the task a buffer, and batches of up to that many records in Input.
func (t *Task) StartInput(buffer Buffer, batchSize int) {
	t.Use(buffer)
	t.Input, t.batchSize = record.NewBuilder(&t.Memory.Work), batchSize
	t.resetInput()
}

// resetInput ends a batch where a spill is forced, so that the call which adds that record spills.
func (t *Task) resetInput() { t.Input.Reset(t.untilForced(t.batchSize)) }

// Add is a whole call that adds one record to Input. Value appends the record's value.
func (t *Task) Add(key []byte, value func(dst []byte) ([]byte, error)) error {
	if t.Due() {
		if err := t.Poll(); err != nil {
			return err
		}
	}
	t.Enter()
	bytes := append(t.Input.Begin(), key...)
	t.Input.EndKey(bytes, 0)
	bytes, err := value(bytes)
	if err != nil {
		return t.Fail(err)
	}
	t.Records++
	if t.Input.End(bytes) {
		return t.Flush(nil)
	}
	t.Leave()
	return nil
}

// Flush ends a call by moving Input's records to the buffer. Prepare, if set, sees them first.
func (t *Task) Flush(prepare func(*record.Batch) error) error {
	var err error
	batch := t.Input.Finish()
	if n := len(batch.Spans); n > 0 { // only the last can be large
		err = record.CheckSize(batch.Key(&batch.Spans[n-1]), batch.Value(&batch.Spans[n-1]))
	}
	if err == nil && prepare != nil {
		err = prepare(batch)
	}
	if err == nil {
		err = t.Put(batch)
	}
	if err != nil || t.state == ended {
		return t.Fail(err)
	}
	t.resetInput()
	t.Leave()
	return nil
}

// EndInput is a whole call that flushes the records that are still in Input.
func (t *Task) EndInput(prepare func(*record.Batch) error) error {
	if err := t.Poll(); err != nil {
		return err
	}
	t.Enter()
	return t.Flush(prepare)
}

// Next is a whole call that returns Output's next record, lent until the next call. It finishes the task with io.EOF.
func (t *Task) Next() (key, value []byte, err error) {
	if !t.Ready() {
		if err := t.Fill(); err != nil {
			return nil, nil, err
		}
	}
	span := t.Take()
	return t.Output.Key(span), t.Output.Value(span), nil
}

// Each calls f on each record that Next would return, with less work for each. F must make no call of the task.
func (t *Task) Each(f func(key, value []byte) error) error {
	for {
		if err := t.Fill(); err != nil {
			return record.Ended(err)
		}
		batch := t.Output.Batch
		spans := t.Output.TakeUpTo(1 + t.untilDue(t.Records+1))
		for i := 0; i < len(spans) && !t.Stopped(); i++ {
			t.Records++
			if err := f(batch.Key(&spans[i]), batch.Value(&spans[i])); err != nil {
				return err
			}
		}
	}
}

// Coming returns how many records may be taken before a poll is due, unless the task is Stopped meanwhile.
func (t *Task) Coming() int { return t.untilDue(t.Records) }

func (*Task) untilDue(records int64) int { return int(-records & (pollEvery - 1)) }

// Stopped reports whether another goroutine, or a callback, has ended the task's work.
func (t *Task) Stopped() bool { return t.stopped.Load() != nil }

// Ready reports whether Take can be called without Fill. These three are the steps of Next.
func (t *Task) Ready() bool { return !t.Due() && !t.Output.Empty() }

// Take returns the next record.
func (t *Task) Take() *record.Span {
	t.Records++
	return t.Output.Take()
}

// Fill polls, and moves Output to its next batch if it has used up the last.
func (t *Task) Fill() error {
	if err := t.Poll(); err != nil || !t.Output.Empty() {
		return err
	}
	t.Enter()
	output := t.Output // a callback may end the task, which clears this
	err := output.Fill()
	if fault.IsEnd(err) {
		t.Finish(io.EOF)
	}
	if err != nil || t.state == ended {
		return t.Fail(err)
	}
	t.Output = output
	t.Leave()
	return nil
}
