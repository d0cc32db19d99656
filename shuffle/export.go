package shuffle

import (
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/deep"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// An exporter frames, counts and writes the records that take their stored form only as they leave
// the buffer: combined ones, and those of a serializer that is not relocatable.
//
// A task holds the latter in the serializer's Private form, and stores them in its Stream form.
// The stream restarts with each stretch of a partition, so that the stretches concatenate.
type exporter struct {
	t      *mapTask
	stream valueStream // nil for a relocatable serializer

	sealer    *block.Sealer // of the current stretch
	partition int
}

type valueStream interface {
	restart()
	// recode returns a value's stored form, and returns a hash that does not depend on the stream's state.
	recode(private []byte) ([]byte, uint64, error)
}

func newExporter[V any](t *mapTask, private codec.Serializer[V]) *exporter {
	e := &exporter{t: t}
	if !private.Relocatable() {
		e.stream = &typedStream[V]{private: private, hash: deep.Hasher[V]()}
	}
	return e
}

// put writes a record. If the serializer is not relocatable, it returns the value's hash.
func (e *exporter) put(w *block.Sealer, partition int, key, value []byte) (valueHash uint64, err error) {
	if e.stream != nil {
		if w != e.sealer || partition != e.partition {
			e.stream.restart()
		}
		if value, valueHash, err = e.stream.recode(value); err != nil {
			return 0, err
		}
	}
	e.sealer, e.partition = w, partition
	if err := record.CheckSize(key, value); err != nil {
		return 0, err
	}
	size, err := w.WriteRecord(partition, record.Pair, key, value)
	e.t.totals.Records++
	e.t.totals.RawBytes += int64(size)
	return valueHash, err
}

// putFramed is put for any number of whole records that are not combined. It adds them to the digest.
func (e *exporter) putFramed(w *block.Sealer, partition int, framed []byte) error {
	for len(framed) > 0 {
		keyStart, valueStart, end, err := record.Pair.Bounds(framed)
		if err != nil {
			return err
		}
		key := framed[keyStart:valueStart]
		valueHash, err := e.put(w, partition, key, framed[valueStart:end])
		if err != nil {
			return err
		}
		e.t.totals.Digest += digestTerm(mixWords(xxh3.Hash(key), valueHash), partition)
		framed = framed[end:]
	}
	return nil
}

type typedStream[V any] struct {
	private, stream codec.Serializer[V]
	hash            func(*V) uint64
	buf             []byte
}

func (s *typedStream[V]) restart() { s.stream = s.private.Stream() }

func (s *typedStream[V]) recode(private []byte) ([]byte, uint64, error) {
	value, err := s.private.Decode(private)
	if err == nil {
		s.buf, err = s.stream.Append(s.buf[:0], value)
	}
	if err != nil {
		return nil, 0, fmt.Errorf("encoding a value: %w", err)
	}
	return s.buf, s.hash(&value), nil
}
