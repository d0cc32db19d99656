package record

import (
	"io"
	"slices"

	"github.com/sortshuffle/sortshuffle/internal/memory"
)

const (
	// Slack is how many bytes can be read past the end of a Builder's batch, so that short records move as whole words.
	Slack = 32
	// maxKept is the largest buffer that is kept for records that no longer need it.
	maxKept = 128 << 10
)

// A Builder makes batches in memory of its own, with room for a header before each record. A record is added in three steps:
//
//	bytes := append(b.Begin(), key...)
//	b.EndKey(bytes, partition)
//	full := b.End(append(bytes, value...))
type Builder struct {
	Batch
	work   *memory.Account
	usual  memory.Buffer // which a large record makes Bytes outgrow
	spans  memory.Array[Span]
	limit  int // the bytes past which a batch is full
	charge int // for Bytes, if it has outgrown the usual buffer
}

// NewBuilder returns a builder that takes its memory at the first Reset.
func NewBuilder(work *memory.Account) Builder { return Builder{work: work} }

// Reset starts a batch of at most that many records, from 1 to BatchSize.
// A buffer that grew for large records is dropped once a batch has had none.
func (b *Builder) Reset(records int) {
	if b.spans.Items == nil {
		b.limit = b.work.Consumer().Portion(128, BatchBytes/4, BatchBytes) // a task may have a dozen builders
		b.usual, b.spans = b.work.Alloc(2*b.limit), memory.Make[Span](b.work, BatchSize*b.limit/BatchBytes)
		b.Bytes = b.usual.Bytes
	}
	if b.charge > maxKept && len(b.Bytes) <= len(b.usual.Bytes) {
		b.setCharge(0)
		b.Bytes = b.usual.Bytes
	}
	b.Bytes, b.Spans = b.Bytes[:0], b.spans.Items[:0:min(records, len(b.spans.Items))]
}

// Begin returns the bytes to which the next record's key is to be appended. The batch must not be full.
func (b *Builder) Begin() []byte { return b.Bytes[:len(b.Bytes)+MaxHeader] }

// EndKey takes what Begin returned, with a key appended, and returns the record's span.
func (b *Builder) EndKey(bytes []byte, partition int) *Span {
	n := len(b.Spans)
	span := &b.Spans[:n+1][n] // set field by field, since copying a literal stalls
	span.Start, span.KeyEnd, span.Value, span.Partition = len(b.Bytes)+MaxHeader, len(bytes), len(bytes), partition
	return span
}

// End takes what EndKey took, with the value appended, and reports whether the batch is full.
func (b *Builder) End(bytes []byte) (full bool) {
	n := len(b.Spans)
	b.Bytes, b.Spans = bytes, b.Spans[:n+1]
	b.Spans[n].End = len(bytes)
	return n+1 == cap(b.Spans) || len(bytes) > b.limit
}

// Add is the three steps for a record whose key and value lie together.
func (b *Builder) Add(keyAndValue []byte, keyLen, partition int) (full bool) {
	bytes := b.Begin()
	span := b.EndKey(bytes, partition)
	span.KeyEnd += keyLen
	span.Value += keyLen
	return b.End(append(bytes, keyAndValue...))
}

// Copy is the three steps for a record of another batch.
func (b *Builder) Copy(from *Batch, s *Span) (full bool) {
	if s.Value == s.KeyEnd {
		return b.Add(from.Bytes[s.Start:s.End], s.KeyEnd-s.Start, s.Partition)
	}
	bytes := append(b.Begin(), from.Key(s)...)
	b.EndKey(bytes, s.Partition)
	return b.End(append(bytes, from.Value(s)...))
}

// Finish returns the batch.
func (b *Builder) Finish() *Batch {
	b.Bytes = slices.Grow(b.Bytes, Slack)[:len(b.Bytes)+Slack]
	if cap(b.Bytes) > max(cap(b.usual.Bytes), b.charge) {
		b.setCharge(cap(b.Bytes))
	}
	return &b.Batch
}

// Yield is Finish for a Cursor's Next. If the batch is empty, it frees the builder and returns io.EOF.
func (b *Builder) Yield() (*Batch, error) {
	if len(b.Spans) == 0 {
		b.Free()
		return nil, io.EOF
	}
	return b.Finish(), nil
}

// Free gives the builder's memory back, until the next Reset.
func (b *Builder) Free() {
	b.usual.Free()
	b.spans.Free()
	b.setCharge(0)
	b.Batch = Batch{}
}

func (b *Builder) setCharge(bytes int) {
	if bytes != b.charge {
		b.work.Charge(int64(bytes - b.charge))
		b.charge = bytes
	}
}
