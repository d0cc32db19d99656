package shuffle

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/internal/memory"
)

// A readAhead serves reduce tasks that read many outputs, and little of each.
// System calls then cost far more than a segment does. So the first task to need a small segment
// also reads those of the neighbouring partitions, and leaves them here for the tasks to come.
type readAhead struct {
	budget   *memory.Budget
	capacity atomic.Int64 // which each read sets, since a pool changes it
	shards   [64]chunkShard
}

// A chunkShard has the chunks of some outputs. Its lock is held while one loads, so that no two tasks load the same.
type chunkShard struct {
	mu     sync.Mutex
	chunks map[uint64]*chunk // by chunkID.key
	bytes  int64
}

// A chunk is the stored bytes of some neighbouring partitions of one output. It goes once all have been read.
type chunk struct {
	id       chunkID
	data     []byte
	segments []chunkSegment // those that are not empty
	unread   int            // bytes
}

// A chunkSegment ends at an offset in its chunk, and starts where the one before it ends.
type chunkSegment struct{ partition, end int32 }

type chunkID struct {
	index.Ref
	from, to int
}

// key is short, for a fast map. Attempts are random, so keys seldom collide.
func (id *chunkID) key() uint64 { return binary.LittleEndian.Uint64(id.Attempt[:]) + uint64(id.from) }

const (
	manyOutputs = 64
	maxChunk    = 16 << 10 // bytes, beyond which copying costs as much as opening saves
	minPerChunk = 4        // reads that a chunk must serve
	chunkCost   = 256      // bytes of bookkeeping
)

func (c *chunk) size() int64 { return int64(chunkCost + cap(c.data) + 8*cap(c.segments)) }

// within returns the segments of a range of partitions, and their bytes.
func (c *chunk) within(from, to int) (segments []chunkSegment, start, end int32) {
	first, _ := slices.BinarySearchFunc(c.segments, from, func(s chunkSegment, partition int) int { return int(s.partition) - partition })
	if first > 0 {
		start = c.segments[first-1].end
	}
	last := first
	for end = start; last < len(c.segments) && int(c.segments[last].partition) < to; last++ {
		end = c.segments[last].end
	}
	return c.segments[first:last], start, end
}

// chunkOf returns the chunk that holds what a request wants of an output, if that is worth reading ahead.
func (r *readAhead) chunkOf(request *Request, status *MapStatus) (id chunkID, worth bool) {
	if len(request.Outputs) < manyOutputs {
		return id, false
	}
	// Each output may have two chunks at once, for tasks that are far apart or for the two sides of a join.
	size := min(r.capacity.Load()/int64(2*len(request.Outputs))-chunkCost, maxChunk)
	width := int(min(size/(max(status.Bytes, 0)/int64(request.Partitions)+8), int64(request.Partitions)))
	if width < minPerChunk*max(request.To-request.From, 1) {
		return id, false
	}
	from := request.From / width * width
	id = chunkID{status.Ref(), from, min(from+width, request.Partitions)}
	return id, request.To <= id.to
}

// A cached is a copy of what a request wants of a chunk.
type cached struct {
	segments []chunkSegment
	next     int   // of those
	start    int32 // of that one
	data     bytes.Buffer
}

// take copies a range of partitions from a chunk, and counts them as read. If open is set, it loads a chunk that is not here.
// It finds nothing if that fails, since the cause may lie in another task's partition.
func (r *readAhead) take(part *cached, id chunkID, from, to int, open func() (*index.Output, error)) (found bool) {
	shard := &r.shards[int(id.Attempt[8])%len(r.shards)]
	shard.mu.Lock()
	defer shard.mu.Unlock()
	c := shard.chunks[id.key()]
	if c == nil || c.id != id {
		if open == nil {
			return false
		}
		o, err := open()
		if err != nil {
			return false
		}
		if c = loadChunk(id, o); c == nil {
			return false
		}
		r.keep(shard, c)
	}
	segments, start, end := c.within(from, to)
	part.segments, part.next, part.start = append(part.segments[:0], segments...), 0, start
	part.data.Reset()
	part.data.Write(c.data[start:end])
	c.unread -= int(end - start)
	if c.unread <= 0 {
		r.drop(shard, id.key())
	}
	return true
}

// droppedChunks keeps reading ahead from making as much garbage as it reads.
var droppedChunks = sync.Pool{New: func() any { return new(chunk) }}

func newChunk(id chunkID, size int) *chunk {
	c, _ := droppedChunks.Get().(*chunk)
	if cap(c.data) < size || cap(c.data) > 2*size {
		*c = chunk{data: make([]byte, size, size+size/8)}
	}
	c.id, c.data, c.segments, c.unread = id, c.data[:size], c.segments[:0], size
	return c
}

// loadChunk returns nil if reading fails, or if the partitions are far larger than the output's others.
func loadChunk(id chunkID, o *index.Output) *chunk {
	scan, err := o.Scan(id.from, id.to)
	size := scan.End - scan.Start
	if err != nil || size == 0 || size > 4*maxChunk {
		return nil
	}
	c := newChunk(id, int(size))
	next, err := scan.Next()
	for ; err == nil; next, err = scan.Next() {
		c.segments = append(c.segments, chunkSegment{int32(next.Partition), int32(next.Offset + next.Length - scan.Start)})
	}
	if !fault.IsEnd(err) {
		return nil
	}
	if n, _ := o.Data.ReadAt(c.data, scan.Start); n < len(c.data) {
		return nil
	}
	return c
}

func (r *readAhead) empty() { r.forget(func(index.Ref) bool { return true }) }

// forget drops the chunks of some outputs.
func (r *readAhead) forget(stale func(index.Ref) bool) {
	for i := range r.shards {
		shard := &r.shards[i]
		shard.mu.Lock()
		for key, c := range shard.chunks {
			if stale(c.id.Ref) {
				r.drop(shard, key)
			}
		}
		shard.mu.Unlock()
	}
}

// The methods below need the shard's lock.

func (r *readAhead) keep(shard *chunkShard, c *chunk) {
	if shard.chunks == nil {
		shard.chunks = map[uint64]*chunk{}
	}
	r.drop(shard, c.id.key())
	for other := range shard.chunks { // at random, since tasks visit the outputs in a cycle
		if shard.bytes+c.size() <= r.capacity.Load()/int64(len(r.shards)) {
			break
		}
		r.drop(shard, other)
	}
	shard.chunks[c.id.key()] = c
	shard.bytes += c.size()
	r.budget.CountCached(c.size())
}

func (r *readAhead) drop(shard *chunkShard, key uint64) {
	if c := shard.chunks[key]; c != nil {
		delete(shard.chunks, key)
		shard.bytes -= c.size()
		r.budget.CountCached(-c.size())
		droppedChunks.Put(c)
	}
}
