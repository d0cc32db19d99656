package objectstore

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"time"

	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// Publish copies a committed output from a local store, such as Manager.Store, to the bucket, as it is stored.
// If another attempt of the map task was published first, that one stands and this one leaves nothing behind.
// It returns the status of the one that stands, with the store's Location: with shuffle.ErrChanged,
// if the statuses show that it holds other records. The local output may then be discarded.
//
// After any other error the output is published whole or not at all, and Publish can be called again.
func (s *Store) Publish(ctx context.Context, local *index.Store, status shuffle.MapStatus) (shuffle.MapStatus, error) {
	winner, err := s.publish(ctx, local, &status)
	switch {
	case err != nil:
	case winner.KeyID != status.KeyID:
		err = fmt.Errorf("the output that was published first: %w", shuffle.ErrKey)
	case winner.Fingerprint != status.Fingerprint || winner.Plain != status.Plain:
		err = errors.New("the output that was published first has another partitioner, serializer, compression or combine")
	case winner.Differs(status):
		return winner, annotate("publishing", status.Ref().ID, shuffle.ErrChanged)
	default:
		return winner, nil
	}
	return shuffle.MapStatus{}, annotate("publishing", status.Ref().ID, err)
}

func (s *Store) publish(ctx context.Context, local *index.Store, status *shuffle.MapStatus) (shuffle.MapStatus, error) {
	const tries = 6
	if local == nil {
		return *status, errors.New("the local store is nil")
	}
	ref := status.Ref()
	winner, next, err := s.find(ctx, ref.ID)
	if !index.Unsound(err) {
		return winner, err
	}
	var size int64
	err = s.retry(ctx, func() (err error) {
		size, err = s.upload(ctx, local, status)
		return err
	})
	if err != nil {
		return *status, err
	}
	status.Location = s.config.Location
	for try := 1; ; try++ {
		// After any other error the commit may have been made, so its data has to stay.
		refusal := s.writeCommit(ctx, next, status, size)
		if gcerrors.Code(refusal) != gcerrors.FailedPrecondition || try == tries {
			return *status, refusal
		}
		if winner, next, err = s.find(ctx, ref.ID); err == nil && winner.Attempt != ref.Attempt {
			return winner, s.delete(ctx, s.dataKey(ref))
		} else if !index.Unsound(err) {
			return winner, err
		}
		select { // S3 also refuses a write while a rival's is still under way
		case <-time.After(25 * time.Millisecond << try):
		case <-ctx.Done():
			return *status, ctx.Err()
		}
	}
}

// upload writes the data object, and returns its size.
func (s *Store) upload(ctx context.Context, local *index.Store, status *shuffle.MapStatus) (int64, error) {
	const minPart, maxParts = 5 << 20, 10_000 // S3's limits
	ref := status.Ref()
	o, err := local.Output(ref)
	if err != nil {
		return 0, err
	}
	if o.Bytes != status.Bytes {
		return 0, fmt.Errorf("its status says %d bytes, and its index %d", status.Bytes, o.Bytes)
	}
	size := tableSize(o.Partitions) + o.Bytes
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	w, err := s.bucket.NewWriter(ctx, s.dataKey(ref), &blob.WriterOptions{
		ContentType: "application/octet-stream", BufferSize: int(max(minPart, size/maxParts+1)), MaxConcurrency: 4,
	})
	if err != nil {
		return 0, err
	}
	if err = writeObject(w, o); err != nil {
		abort() // so that Close makes no object
		err = local.Explain(ref, err)
	}
	return size, cmp.Or(err, w.Close())
}

func writeObject(w io.Writer, o *index.Output) error {
	const bufferSize = 256 << 10
	out := bufio.NewWriterSize(struct{ io.Writer }{w}, bufferSize) // without ReadFrom, which would copy in small pieces
	if err := writeTable(out, o); err != nil {
		return err
	}
	if _, err := out.ReadFrom(io.NewSectionReader(o.Data, 0, o.Bytes)); err != nil {
		return err
	}
	return out.Flush()
}

func writeTable(out *bufio.Writer, o *index.Output) error {
	partition := 0
	// fill gives entries to the empty partitions before last, and to last.
	fill := func(last int, e entry) (err error) {
		for ; partition <= last && err == nil; partition++ {
			next := entry{offset: e.offset}
			if partition == last {
				next = e
			}
			_, err = out.Write(next.append(out.AvailableBuffer(), o.Attempt, partition))
		}
		return err
	}
	data, sum, buffer := io.NewSectionReader(o.Data, 0, o.Bytes), crc32.New(castagnoli), make([]byte, 32<<10)
	err := o.Each(func(segment index.Segment) error {
		sum.Reset()
		if o.Plain {
			if _, err := io.CopyBuffer(sum, io.LimitReader(data, segment.Length), buffer); err != nil {
				return err
			}
		}
		return fill(segment.Partition, entry{segment.Offset, sum.Sum32()})
	})
	if err != nil {
		return err
	}
	return fill(o.Partitions, entry{offset: o.Bytes})
}
