package remote

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"time"

	"github.com/sortshuffle/sortshuffle/index"
)

// A batch is outputs of one peer that are asked for together.
// It belongs to the goroutine that fetches it ahead until ready is closed, and to the reader otherwise.
type batch struct {
	endpoint string
	outputs  []int // those not yet read, as indexes into the request's
	estimate int64

	ready  chan struct{}
	leased bool // it holds one of the client's connections
	singly bool // it proved too large for its buffer, and could keep no connection while others were read
	buffer []byte

	answer   io.Reader // nil if there is none open
	chain    chain
	fruitful bool     // some of the answer was handed on
	call     *call    // if the answer is still arriving
	watchdog watchdog // of the latest call
}

// ask requests the batch's outputs from a position on. An answer that fits the buffer is fetched whole, which
// frees the connection. A larger one keeps it, and streams through the buffer.
func (b *batch) ask(f *fetch, start position, timeout time.Duration) error {
	outputs := b.outputs
	if b.singly {
		outputs = outputs[:1]
	}
	q := query{f.request.Partitions, f.request.From, f.request.To, make([]index.Ref, len(outputs)), start}
	for i, output := range outputs {
		q.Outputs[i] = f.request.Outputs[output].Ref()
	}
	text, err := json.Marshal(q)
	if err != nil {
		return verdict{err}
	}
	k, err := f.client.call(f.ctx, b.endpoint, text, &b.watchdog, timeout)
	if err != nil {
		return err
	}
	if b.chain = newChain(text); k.length < 0 || k.length > int64(f.bufferSize) {
		if b.answer, b.call = k, k; f.bufferSize >= minPumped {
			b.grow(f.bufferSize, f.bufferSize)
			k.pump = startPump(k, b.buffer)
			b.answer = k.pump
		}
		return nil
	}
	b.grow(int(k.length), f.bufferSize)
	n, err := io.ReadFull(k, b.buffer[:k.length])
	k.close()
	b.release(f)
	b.answer = io.MultiReader(bytes.NewReader(b.buffer[:n]), failing{err}) // what came before a cut is good
	return nil
}

// grow makes the buffer hold size bytes, with some to spare for the batches that will have it later.
func (b *batch) grow(size, limit int) {
	if size > len(b.buffer) {
		b.buffer = make([]byte, min(size+size/4, limit))
	}
}

// failing is a reader that has only an error, or io.EOF, to give.
type failing struct{ err error }

func (f failing) Read([]byte) (int, error) { return 0, cmp.Or(f.err, io.EOF) }

// await takes the batch over from the goroutine that fetches it ahead.
func (b *batch) await() {
	if b.ready != nil {
		<-b.ready
		b.ready = nil
	}
}

// hangUp drops the answer. The next message takes a new request.
func (b *batch) hangUp() {
	if b.call != nil {
		b.call.close()
	}
	b.answer, b.call, b.fruitful = nil, nil, false
}

func (b *batch) release(f *fetch) {
	if b.leased {
		b.leased = false
		f.client.release(f)
	}
}
