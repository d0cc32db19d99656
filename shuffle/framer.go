package shuffle

import (
	"errors"
	"slices"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/record"
	"github.com/sortshuffle/sortshuffle/merge"
	"github.com/sortshuffle/sortshuffle/spill"
)

// A framer is the part of a writerBuffer that is the same for all records that are not combined.
// It gives them their partitions and headers, and counts them.
type framer struct {
	keys    *encodedKeying
	layout  record.Layout
	counted index.Totals
	// recode, if set, puts the values of a serializer that is not relocatable into their stored form, and counts the records.
	recode func(w *block.Writer, totals *index.Totals) record.Sink
}

func (f *framer) prepare(batch *record.Batch) error {
	if err := f.keys.resolveAll(batch); err != nil {
		return err
	}
	if f.layout == record.Sized && slices.ContainsFunc(batch.Spans, func(s record.Span) bool { return s.End > s.KeyEnd }) {
		return errors.New("the format stores keys alone, and a record has a value")
	}
	f.frame(batch)
	return nil
}

func (f *framer) frame(batch *record.Batch) {
	f.layout.Frame(batch)
	if f.recode == nil {
		digest, size := batch.Digest()
		f.counted.Records += int64(len(batch.Spans))
		f.counted.RawBytes += int64(size)
		f.counted.Digest += digest
	}
}

func (f *framer) sink(w *block.Writer) record.Sink {
	if f.recode != nil {
		return f.recode(w, &f.counted)
	}
	return w.Write
}

func (f *framer) describe(info *index.Info, _ *spill.Run) { info.Totals = f.counted }

func (*framer) merging(options merge.Options) merge.Options { return options }
