package remote

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/sortshuffle/sortshuffle/index"
)

// A client posts a query to queryPath, as JSON. The answer has messages for each of the query's outputs in turn:
// those of its segments, and then an end. A failure takes the place of any message, and of all later ones.
// A message is
//
//	kind       uint8
//	partition  uint32
//	length     uint64  what is left of the segment, or the size of a failure's text
//	check      uint32  CRC32C of the fields above and of the body, continued from the check before it
//	body       the first maxBody bytes of length, or all of them in a bulk message
//
// with big-endian integers. The first check continues from the CRC32C of the query. So no message can be
// changed, dropped, repeated or moved unseen, nor can the query be changed on its way.
//
// The check leaves out a bulk message's body, which can thus go by sendfile. Only segments whose
// blocks have checksums of their own are sent that way.
const (
	queryPath = "/v1/segments"

	maxOutputs   = 1024
	maxQuerySize = 256 * maxOutputs
	fieldsSize   = 1 + 4 + 8
	headerSize   = fieldsSize + 4
	maxBody      = 16 << 10
)

type query struct {
	Partitions int         `json:"partitions"`
	From       int         `json:"from"`
	To         int         `json:"to"`
	Outputs    []index.Ref `json:"outputs"`
	// Start is where to begin in the first output.
	Start position `json:"start"`
}

// A position is a byte of a partition's segment.
type position struct {
	Partition int   `json:"partition"`
	Offset    int64 `json:"offset"`
}

func (q *query) validate() error {
	switch {
	case len(q.Outputs) == 0 || len(q.Outputs) > maxOutputs:
		return fmt.Errorf("a query takes 1 to %d outputs, not %d", maxOutputs, len(q.Outputs))
	case q.From < 0 || q.From > q.To || q.To > q.Partitions:
		return fmt.Errorf("partitions %d to %d are not a range within 0 to %d", q.From, q.To, q.Partitions)
	case q.Start.Partition < q.From || q.Start.Partition > q.To || q.Start.Offset < 0:
		return fmt.Errorf("the start %+v is outside the range", q.Start)
	}
	return nil
}

type kind uint8

const (
	kindData kind = iota + 1
	kindBulk
	kindEnd
	kindMissing
	kindCorrupt
	kindFailed
)

type message struct {
	kind      kind
	partition int
	length    int64
}

// checked returns how many bytes of body the message's check covers.
func (f message) checked() int {
	if f.kind == kindBulk {
		return 0
	}
	return int(min(f.length, maxBody))
}

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	errDamaged = errors.New("the answer was damaged in transit")
)

// A chain is the running check of an answer.
type chain uint32

func newChain(query []byte) chain { return chain(crc32.Checksum(query, castagnoli)) }

func (c *chain) extend(message []byte) uint32 {
	check := crc32.Update(uint32(*c), castagnoli, message[:fieldsSize])
	*c = chain(crc32.Update(check, castagnoli, message[headerSize:]))
	return uint32(*c)
}

// writeHeader writes the header of a message whose checked body is in place.
func (c *chain) writeHeader(dst []byte, f message) {
	dst[0] = byte(f.kind)
	binary.BigEndian.PutUint32(dst[1:], uint32(f.partition))
	binary.BigEndian.PutUint64(dst[5:], uint64(f.length))
	binary.BigEndian.PutUint32(dst[fieldsSize:], c.extend(dst))
}

type messageBuffer [headerSize + maxBody]byte

// read returns the next message and its checked body, verified.
func (c *chain) read(r io.Reader, buffer *messageBuffer) (message, []byte, error) {
	if _, err := io.ReadFull(r, buffer[:headerSize]); err != nil {
		return message{}, nil, err
	}
	f := message{kind(buffer[0]), int(binary.BigEndian.Uint32(buffer[1:])), int64(binary.BigEndian.Uint64(buffer[5:]))}
	if f.kind < kindData || f.kind > kindFailed || f.length < 0 || f.kind <= kindBulk && f.length == 0 {
		return message{}, nil, errDamaged
	}
	whole := buffer[:headerSize+f.checked()]
	if _, err := io.ReadFull(r, whole[headerSize:]); err != nil {
		return message{}, nil, err
	}
	if c.extend(whole) != binary.BigEndian.Uint32(whole[fieldsSize:]) {
		return message{}, nil, errDamaged
	}
	return f, whole[headerSize:], nil
}
