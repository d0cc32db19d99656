package remote

import "github.com/sortshuffle/sortshuffle/shuffle"

// maxBuffered is the size past which an answer gains little from batching or from being fetched whole.
const maxBuffered = 1 << 20

// A plan divides a request into batches, and its memory into equal buffers. A batch holds a buffer from its start
// to its end. Batches start in order, and at most one of each peer's is part read, so the next that is due has one.
type plan struct {
	batches    []*batch // in the order of their first outputs
	batchOf    []*batch // by output
	buffers    int
	bufferSize int
}

func newPlan(request *shuffle.Request, trusted *peers) (p plan, err error) {
	endpoints := map[string]string{}
	for i := range request.Outputs {
		if status := &request.Outputs[i]; endpoints[status.Location] == "" {
			if endpoints[status.Location], err = trusted.endpoint(status.Location); err != nil {
				return p, &shuffle.FetchError{Status: *status, Err: err}
			}
		}
	}
	memory := max(request.Buffer-len(messageBuffer{}), 0)
	p.buffers = max(2*len(endpoints), memory/maxBuffered+1)
	p.bufferSize = memory / p.buffers

	latest := map[string]*batch{}
	p.batchOf = make([]*batch, len(request.Outputs))
	for i := range request.Outputs {
		status := &request.Outputs[i]
		b, size := latest[status.Location], estimate(request, status)
		if b == nil || !b.takes(i, size, p.bufferSize) {
			b = &batch{endpoint: endpoints[status.Location]}
			latest[status.Location], p.batches = b, append(p.batches, b)
		}
		b.outputs, b.estimate, p.batchOf[i] = append(b.outputs, i), b.estimate+size, b
	}
	return p, nil
}

// takes reports whether an output may join the batch: if the answer should still fit a buffer,
// or if no other peer's output comes between, so that it is read in one go.
func (b *batch) takes(output int, size int64, bufferSize int) bool {
	unbroken := output-b.outputs[0] == len(b.outputs)
	return len(b.outputs) < maxOutputs && (unbroken || b.estimate+size <= int64(bufferSize)/4*3)
}

// estimate guesses an output's share of an answer. A wrong guess costs only requests.
func estimate(request *shuffle.Request, status *shuffle.MapStatus) (size int64) {
	const narrow = 16
	width := int64(request.To - request.From)
	if width > narrow || len(status.Sizes) == 0 {
		size = (status.Bytes/int64(max(request.Partitions, 1)) + 1) * width
	} else {
		for partition := request.From; partition < request.To; partition++ {
			size += status.Sizes.Of(partition)
		}
	}
	return size + (min(width, size)+1)*headerSize
}
