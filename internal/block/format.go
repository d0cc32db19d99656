// Package block turns a partition's stream of records into stored blocks, and back.
//
// A segment is what one file holds of one partition: a run of blocks, each compressed alone, so that
// segments concatenate. A Writer ends a block with a whole record, unless that is larger than a block.
// A Reader lets any record straddle blocks, as those of format version 1 and of Spark do.
package block

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"io"

	"github.com/sortshuffle/sortshuffle/internal/column"
	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// MaxSize is the most bytes of records that a Writer puts in one block.
const MaxSize = column.MaxBytes

// A Format says how records are stored.
type Format struct {
	Codec  Codec
	Layout record.Layout
	// Cipher, if set, encrypts each whole segment in counter mode, after a random IV.
	// Such segments do not concatenate.
	Cipher cipher.Block
}

// A Codec is a stored form of blocks. It is safe for concurrent use.
type Codec interface {
	// NewEncoder returns the encoder for all that one attempt writes.
	NewEncoder(attempt Attempt) (Encoder, error)
	// NewDecoder returns a decoder whose buffers count against the consumer.
	NewDecoder(mem *memory.Consumer) Decoder
}

// An Encoder is safe for concurrent use.
type Encoder interface {
	// Encode appends the stored form of raw, which is not empty, to dst.
	Encode(dst, raw []byte, place Place) ([]byte, error)
}

// A Place is where a block stands among those of its attempt.
type Place struct {
	Partition int
	Ordinal   uint64 // which rises with each block
	Divided   bool   // the block starts or ends inside a record
	Packed    bool   // it is a body of columns, and not rows
}

// A Block is what a Decoder gives.
type Block struct {
	// Bytes are records as rows, or else the text of Pages.
	Bytes []byte
	// Pages are package column's, with its Slack. They are nil for rows.
	Pages []byte
}

// A Decoder reads segments, one after another.
type Decoder interface {
	Reset(segment Segment) error
	// Next returns the segment's next block, valid until the next call, and io.EOF at its end.
	// It returns the errors of the segment's reader as they are, and fault.ErrCorrupt for damage.
	Next() (Block, error)
	// Close frees the buffers. Closing the consumer does that too.
	Close()
}

// A Segment is Length stored bytes, of which a decoder reads no more.
type Segment struct {
	io.Reader
	Length    int64
	Attempt   Attempt
	Partition int
	// Ahead lets the decoder take more memory, to read more at once and to work ahead on idle cores.
	Ahead bool
}

// An Attempt is the random name of one run of one task.
type Attempt = [16]byte

// NewAttempt returns a name that no other attempt has.
func NewAttempt() (a Attempt) {
	_, _ = rand.Read(a[:]) // never fails
	return a
}

// Encrypt starts a segment under f.Cipher. It returns the bytes to store first, and the stream for the rest.
func (f Format) Encrypt() (iv []byte, stream cipher.Stream) {
	iv = make([]byte, aes.BlockSize)
	_, _ = rand.Read(iv) // never fails
	return iv, cipher.NewCTR(f.Cipher, iv)
}

// Decrypt returns a segment as it was before f.Cipher, if there is one.
func (f Format) Decrypt(s Segment) (Segment, error) {
	if f.Cipher == nil {
		return s, nil
	}
	iv := make([]byte, aes.BlockSize)
	if s.Length -= aes.BlockSize; s.Length < 0 {
		return s, fault.Corrupt("an encrypted segment is shorter than its IV")
	}
	if err := ReadFull(s, iv); err != nil {
		return s, err
	}
	s.Reader = cipher.StreamReader{S: cipher.NewCTR(f.Cipher, iv), R: s.Reader}
	return s, nil
}

// ReadFull fills p from a segment that should hold that much. Its early end never reads as io.EOF.
func ReadFull(r io.Reader, p []byte) error {
	_, err := io.ReadFull(r, p)
	if fault.IsEnd(err) {
		return io.ErrUnexpectedEOF
	}
	return err
}
