package block

import (
	"github.com/sortshuffle/sortshuffle/internal/column"
	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// A Feed supplies a Reader with segments.
type Feed interface {
	// NextSegment returns io.EOF after the last one.
	NextSegment() (Segment, error)
	// Blame adds to an error where the current segment came from.
	Blame(err error) error
}

// A Reader is a record.Cursor over a feed's segments. After io.EOF it asks the feed again.
type Reader struct {
	// BatchSize is the most records in a batch of columns.
	BatchSize int
	// Lazy leaves the rows of such a batch unmade until Rows is called. Until then it has only the number of its spans.
	Lazy bool

	format    Format
	mem       *memory.Consumer
	feed      Feed
	decoder   Decoder
	inside    bool   // a segment
	partition int    // of that segment
	rest      []byte // of the current block
	batch     record.Batch
	spans     memory.Array[record.Span]
	joined    memory.Buffer   // a record that straddles blocks
	columns   *column.Decoder // once a block has needed it
	byColumns bool            // the batch comes from there
	unmade    bool            // and its rows are yet to be made
}

// NewReader returns a reader whose buffers count against the consumer.
func NewReader(format Format, mem *memory.Consumer, feed Feed) *Reader {
	r := &Reader{BatchSize: record.BatchSize, format: format, mem: mem, feed: feed, decoder: format.Codec.NewDecoder(mem)}
	r.spans = memory.Make[record.Span](&mem.Work, record.BatchSize)
	r.batch.Spans = r.spans.Items
	return r
}

// Next implements record.Cursor. A batch never reaches across blocks, unless it is one record that does.
func (r *Reader) Next() (*record.Batch, error) {
	if len(r.rest) == 0 && (!r.byColumns || r.columns.Empty()) {
		if err := r.openBlock(); err != nil {
			r.joined.Free()
			return nil, err
		}
	}
	if r.byColumns {
		return r.nextColumns()
	}
	r.rest = r.format.Layout.Split(&r.batch, r.rest, r.partition)
	if len(r.batch.Spans) > 0 {
		r.forgetLarge(0)
		return &r.batch, nil
	}
	framed, err := r.straddling()
	if err != nil {
		return nil, r.feed.Blame(err)
	}
	r.format.Layout.Split(&r.batch, framed, r.partition)
	return &r.batch, nil
}

func (r *Reader) openBlock() error {
	r.byColumns, r.unmade = false, false
	next, err := r.NextBlock()
	if err != nil {
		return err
	}
	if next.Pages == nil {
		r.rest = next.Bytes
		return nil
	}
	if r.columns == nil {
		r.columns = column.NewDecoder(&r.mem.Work)
	}
	r.forgetLarge(0)
	if err := r.columns.Open(next.Pages, next.Bytes); err != nil {
		return r.feed.Blame(err)
	}
	r.byColumns = true
	return nil
}

func (r *Reader) nextColumns() (*record.Batch, error) {
	n, err := r.columns.Next(r.BatchSize)
	if err != nil {
		return nil, r.feed.Blame(err)
	}
	r.batch.Spans, r.unmade = r.batch.Spans[:n], true
	if r.Lazy {
		return &r.batch, nil
	}
	return r.Rows(), nil
}

// Columns returns the decoder that holds the last batch's vectors, or nil if that batch was stored as rows.
func (r *Reader) Columns() *column.Decoder {
	if !r.byColumns {
		return nil
	}
	return r.columns
}

// Rows returns the last batch, with its rows.
func (r *Reader) Rows() *record.Batch {
	if r.unmade {
		r.columns.Rows(&r.batch, r.partition)
		r.unmade = false
	}
	return &r.batch
}

// forgetLarge frees the buffer of a large record that has passed, unless the next one, of that size, needs it too.
func (r *Reader) forgetLarge(size int) {
	if len(r.joined.Bytes) > 8*max(size, MaxSize) {
		r.joined.Free()
	}
}

// straddling returns the record that the rest of the block begins.
func (r *Reader) straddling() (framed []byte, err error) {
	_, _, end, err := r.format.Layout.Bounds(r.rest)
	r.forgetLarge(end)
	framed = r.joined.Bytes[:0]
	for err == nil && (end == 0 || len(framed) < end) {
		if framed, err = r.join(framed, max(end, len(framed)+1)); err == nil {
			_, _, end, err = r.format.Layout.Bounds(framed)
		}
	}
	return framed, err
}

// join extends b, which lies in r.joined, to size bytes. The buffer grows as bytes arrive, not as a header claims.
func (r *Reader) join(b []byte, size int) ([]byte, error) {
	for len(b) < size {
		if len(r.rest) == 0 {
			next, err := r.decoder.Next()
			if fault.IsEnd(err) || err == nil && next.Pages != nil {
				return nil, fault.Corrupt("a segment's rows end inside a record")
			}
			if err != nil {
				return nil, err
			}
			r.rest = next.Bytes
		}
		n := min(size-len(b), len(r.rest))
		if len(b)+n > len(r.joined.Bytes) {
			outgrown := r.joined
			r.joined = r.mem.Work.Alloc(int(min(int64(size), 8*int64(len(b)+n))))
			b = append(r.joined.Bytes[:0], b...)
			outgrown.Free()
		}
		b, r.rest = append(b, r.rest[:n]...), r.rest[n:]
	}
	return b, nil
}

// NextBlock returns the next block that is not empty, for a caller that does not parse records.
func (r *Reader) NextBlock() (Block, error) {
	for {
		if !r.inside {
			if err := r.enter(); err != nil {
				return Block{}, err
			}
		}
		next, err := r.decoder.Next()
		switch {
		case fault.IsEnd(err):
			r.inside = false
		case err != nil:
			return Block{}, r.feed.Blame(err)
		case len(next.Bytes)+len(next.Pages) > 0:
			return next, nil
		}
	}
}

func (r *Reader) enter() error {
	segment, err := r.feed.NextSegment()
	if err != nil {
		return err
	}
	if segment, err = r.format.Decrypt(segment); err == nil {
		err = r.decoder.Reset(segment)
	}
	if err != nil {
		return r.feed.Blame(err)
	}
	r.inside, r.partition = true, segment.Partition
	return nil
}

// Close frees the buffers.
func (r *Reader) Close() {
	r.rest, r.byColumns = nil, false
	if r.columns != nil {
		r.columns.Close()
	}
	r.decoder.Close()
	r.spans.Free()
	r.joined.Free()
}
