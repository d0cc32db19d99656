package objectstore_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"gocloud.dev/blob"
	"gocloud.dev/blob/memblob"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/objectstore"
)

// A job is a shuffle whose workers share a bucket.
type job struct {
	testing.TB
	bucket     *blob.Bucket // behind the spy's back
	spy        *spy
	store      *objectstore.Store
	dependency shuffle.Dependency[string, []byte]
	key        []byte
}

func newJob(t testing.TB, partitions int, config objectstore.Config) *job {
	t.Helper()
	j := &job{TB: t, bucket: memblob.OpenBucket(nil)}
	j.spy = &spy{inner: j.bucket}
	j.dependency = shuffle.Dependency[string, []byte]{Key: codec.String, Value: codec.Bytes, Partitioner: partitioner.Hash[string](partitions)}
	j.store = must(objectstore.New(blob.NewBucket(j.spy), config))
	return j
}

type worker struct {
	*shuffle.Handle[string, []byte]
	job     *job
	manager *shuffle.Manager
}

func (j *job) worker(memory int64) *worker {
	j.Helper()
	m, err := shuffle.NewManager(shuffle.Config{Dirs: []string{j.TempDir()}, Source: j.store, MemoryLimit: memory, EncryptionKey: j.key})
	require.NoError(j, err)
	j.Cleanup(func() { require.NoError(j, m.Close()) })
	h, err := shuffle.Register(m, j.dependency)
	require.NoError(j, err)
	return &worker{h, j, m}
}

// write commits a map with sizes[i] bytes of values in partition i.
func (w *worker) write(mapID int, sizes ...int) shuffle.MapStatus {
	w.job.Helper()
	out, err := w.NewWriter(w.job.Context(), mapID)
	require.NoError(w.job, err)
	defer out.Abort()
	random, value := rand.NewChaCha8([32]byte{byte(mapID)}), make([]byte, 100)
	for partition, size := range sizes {
		for ; size > 0; size -= len(value) {
			_, _ = random.Read(value)
			check(out.WriteRaw(partition, nil, value[:min(size, len(value))]))
		}
	}
	status, err := out.Commit()
	require.NoError(w.job, err)
	return status
}

func (w *worker) publish(status shuffle.MapStatus) (shuffle.MapStatus, error) {
	return w.job.store.Publish(w.job.Context(), w.manager.Store(), status)
}

// run writes and publishes maps.
func (w *worker) run(maps int, sizes ...int) (statuses []shuffle.MapStatus) {
	w.job.Helper()
	for mapID := range maps {
		status, err := w.publish(w.write(mapID, sizes...))
		require.NoError(w.job, err)
		statuses = append(statuses, status)
	}
	return statuses
}

func (w *worker) read(statuses []shuffle.MapStatus, from, to int) (all []byte, err error) {
	err = w.ReadRaw(w.job.Context(), statuses, from, to, func(_, value []byte) error {
		all = append(all, value...)
		return nil
	})
	return all, err
}

// requireExact checks a read from the bucket against one of the worker's own files.
func (w *worker) requireExact(statuses []shuffle.MapStatus, from, to int) {
	w.job.Helper()
	got, err := w.read(statuses, from, to)
	require.NoError(w.job, err)
	var local []shuffle.MapStatus
	for _, status := range statuses {
		status.Location = ""
		local = append(local, status)
	}
	want, err := w.read(local, from, to)
	require.NoError(w.job, err)
	require.True(w.job, bytes.Equal(want, got), "%d bytes came from the bucket, and differ from the %d local ones", len(got), len(want))
	require.Zero(w.job, w.job.spy.open.Load())
}

func (j *job) keys() (keys []string) {
	j.Helper()
	for objects := j.bucket.List(nil); ; {
		object, err := objects.Next(j.Context())
		if errors.Is(err, io.EOF) {
			return keys
		}
		require.NoError(j, err)
		keys = append(keys, object.Key)
	}
}

func dataKey(status shuffle.MapStatus) string {
	return fmt.Sprintf("shuffle_%d/%d/%s.data", status.Shuffle, status.Map, status.Attempt)
}

// requireFails checks that an error is an output's, and whether it calls that missing, corrupt or neither.
func requireFails(t testing.TB, err error, status shuffle.MapStatus, missing, corrupt bool) {
	t.Helper()
	fetchErr, ok := errors.AsType[*shuffle.FetchError](err)
	require.True(t, ok, err)
	require.Equal(t, status, fetchErr.Status)
	require.Equal(t, [2]bool{missing, corrupt}, [2]bool{errors.Is(err, shuffle.ErrMissing), errors.Is(err, shuffle.ErrCorrupt)}, err)
}
