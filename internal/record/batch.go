package record

// A batch is small enough to stay in the nearest cache, and large enough that a loop over its records overlaps their cache misses.
const (
	BatchSize  = 128     // the most records
	BatchBytes = 8 << 10 // about the most bytes that a Builder gives one
)

// A Batch is a few whole records.
type Batch struct {
	Bytes []byte
	Spans []Span
}

// A Span is where a record's key and value lie in its batch. In a Builder's batch the value follows the key.
type Span struct {
	Header        int // where its header starts, once Layout.Frame has put it there
	Start, KeyEnd int
	Value, End    int
	Partition     int
}

// Size returns the bytes of the key and the value.
func (s *Span) Size() int { return s.KeyEnd - s.Start + s.End - s.Value }

// Side returns where the key lies, or else the value.
func (s *Span) Side(value bool) (start, end int) {
	if value {
		return s.Value, s.End
	}
	return s.Start, s.KeyEnd
}

// Key returns a record's key.
func (b *Batch) Key(s *Span) []byte { return b.Bytes[s.Start:s.KeyEnd:s.KeyEnd] }

// Value returns a record's value.
func (b *Batch) Value(s *Span) []byte { return b.Bytes[s.Value:s.End:s.End] }

// AppendRecord appends a record's key and value.
func (b *Batch) AppendRecord(dst []byte, s *Span) []byte {
	from := s.Start
	if s.Value != s.KeyEnd {
		dst, from = append(dst, b.Bytes[from:s.KeyEnd]...), s.Value
	}
	return append(dst, b.Bytes[from:s.End]...)
}

// Framed returns a record with its header, after Layout.Frame.
func (b *Batch) Framed(s *Span) []byte { return b.Bytes[s.Header:s.End:s.End] }

// A Cursor yields batches that are not empty, each valid until the next call, and then io.EOF.
type Cursor interface {
	Next() (*Batch, error)
}

// Lazy returns a cursor that stands for the one that open returns. Its first Next calls open.
func Lazy(open func() (Cursor, error)) Cursor { return &lazy{open: open} }

type lazy struct {
	open   func() (Cursor, error)
	opened Cursor
}

func (l *lazy) Next() (_ *Batch, err error) {
	if l.opened == nil {
		if l.opened, err = l.open(); err != nil {
			return nil, err
		}
	}
	return l.opened.Next()
}

// A Scanner steps through a cursor's records.
type Scanner struct {
	Cursor Cursor
	// Batch is the one that holds the last record.
	Batch
	taken int
}

// Next returns the next record, which is valid until the next call, and io.EOF after the last.
func (s *Scanner) Next() (*Span, error) {
	if s.Empty() {
		if err := s.Fill(); err != nil {
			return nil, err
		}
	}
	return s.Take(), nil
}

// Empty reports whether the batch is used up. It, Fill and Take are the steps of Next, for loops that cannot afford a call.
func (s *Scanner) Empty() bool { return s.taken == len(s.Spans) }

// Fill moves to the next batch.
func (s *Scanner) Fill() error {
	batch, err := s.Cursor.Next()
	if err == nil {
		s.Batch, s.taken = *batch, 0
	}
	return err
}

// Take returns the next record of a scanner that is not empty.
func (s *Scanner) Take() *Span {
	s.taken++
	return &s.Spans[s.taken-1]
}

// TakeUpTo returns as many of the batch's next records as there are, up to n.
func (s *Scanner) TakeUpTo(n int) []Span {
	spans := s.Spans[s.taken:][:min(n, len(s.Spans)-s.taken)]
	s.taken += len(spans)
	return spans
}

// Last returns the index of the record that was taken last.
func (s *Scanner) Last() int { return s.taken - 1 }

// A Sink takes whole framed records of one partition.
type Sink func(partition int, framed []byte) error

// EachBatch calls f on every batch that is left in c.
func EachBatch(c Cursor, f func(*Batch) error) error {
	for {
		batch, err := c.Next()
		if err != nil {
			return Ended(err)
		}
		if err := f(batch); err != nil {
			return err
		}
	}
}

// Each calls f on every record that next gives before io.EOF.
func Each[K, V any](next func() (K, V, error), f func(K, V) error) error {
	for {
		key, value, err := next()
		if err != nil {
			return Ended(err)
		}
		if err := f(key, value); err != nil {
			return err
		}
	}
}
