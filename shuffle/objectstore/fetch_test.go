package objectstore_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/objectstore"
	"github.com/sortshuffle/sortshuffle/shuffle/spark"
)

func TestReadsFromTheBucketEqualLocalOnes(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			partitions, parallel := 1+r.IntN([]int{5, 9000}[seed%2]), 1+r.IntN(8)
			j := newJob(t, partitions, objectstore.Config{Parallel: parallel})
			w := j.worker(shuffle.MinMemoryLimit << r.IntN(5))
			var statuses []shuffle.MapStatus
			for mapID := range r.IntN(12) {
				sizes := make([]int, partitions)
				for range r.IntN(8) {
					sizes[r.IntN(partitions)] = r.IntN([]int{100, 5000, 200_000}[r.IntN(3)])
				}
				statuses = append(statuses, must(w.publish(w.write(mapID, sizes...))))
			}
			from := r.IntN(partitions)
			for _, to := range []int{from, from + 1, partitions} {
				w.requireExact(statuses, from, to)
			}
			w.requireExact(statuses, 0, partitions)
			assert.LessOrEqual(t, j.spy.mostOpen.Load(), int64(parallel))
		})
	}
}

func TestNeighbouringPartitionsShareARequest(t *testing.T) {
	const maps = 3
	for size, requests := range map[int]int{10: 1, 10_000: 2} {
		j := newJob(t, 100, objectstore.Config{})
		w := j.worker(0)
		statuses := w.run(maps, slices.Repeat([]int{size}, 100)...)
		j.spy.requests.Store(0)
		w.requireExact(statuses, 20, 70)
		assert.EqualValues(t, maps*requests, j.spy.requests.Load())
		assert.Less(t, j.spy.bytesRead.Load(), int64(maps*50*(size+size/10+100)))
	}
}

func TestEmptyPartitionTakesOnlyItsEntries(t *testing.T) {
	j := newJob(t, 2, objectstore.Config{})
	w := j.worker(0)
	w.requireExact(w.run(1, 0, 500_000), 0, 1)
	assert.EqualValues(t, 2*16, j.spy.bytesRead.Load())
}

func TestFetchingAheadStaysWithinTheBufferAndEndsWithClose(t *testing.T) {
	const buffer = 256 << 10
	j := newJob(t, 1, objectstore.Config{})
	statuses := j.worker(0).run(20, 100_000)
	synctest.Test(t, func(t *testing.T) { // which fails if a goroutine is left
		segments, err := j.store.Fetch(t.Context(), shuffle.Request{Outputs: statuses, To: 1, Partitions: 1, Buffer: buffer})
		require.NoError(t, err)
		synctest.Wait()
		assert.EqualValues(t, buffer, j.spy.bytesRead.Load())
		require.NoError(t, segments.Close())
		assert.Zero(t, j.spy.open.Load())
	})
}

func TestBrokenAnswersResume(t *testing.T) {
	for _, end := range []error{io.EOF, errOutage} {
		j := newJob(t, 2, objectstore.Config{})
		w := j.worker(shuffle.MinMemoryLimit)
		statuses := w.run(3, 500, 400_000)
		j.spy.body = func(_ context.Context, r io.Reader) io.Reader {
			return io.MultiReader(io.LimitReader(r, 7001), iotest.ErrReader(end))
		}
		w.requireExact(statuses, 0, 2)
	}
}

func stalled(ctx context.Context, _ io.Reader) io.Reader {
	return readerFunc(func([]byte) (int, error) {
		<-ctx.Done()
		return 0, ctx.Err()
	})
}

func TestStallTimesOutOrIsCancelledAndLosesNothing(t *testing.T) {
	j := newJob(t, 1, objectstore.Config{})
	statuses := j.worker(0).run(2, 100)
	j.spy.body = stalled
	synctest.Test(t, func(t *testing.T) {
		next := func(patience time.Duration) error {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			segments := must(j.store.Fetch(ctx, shuffle.Request{Outputs: statuses, To: 1, Partitions: 1, Buffer: 1 << 20}))
			defer segments.Close()
			_, err := segments.Next()
			return err
		}
		assert.Equal(t, context.DeadlineExceeded, next(time.Second))
		err := next(time.Hour)
		requireFails(t, err, statuses[0], false, false)
		assert.ErrorContains(t, err, "sent nothing for 30s")
	})
}

func TestOutageLosesNothing(t *testing.T) {
	j := newJob(t, 1, objectstore.Config{})
	w := j.worker(0)
	statuses := w.run(1, 100)
	j.spy.before = func(string, string) error { return errOutage }
	_, err := w.read(statuses, 0, 1)
	requireFails(t, err, statuses[0], false, false)
	assert.ErrorIs(t, err, errOutage)
}

func TestStatusThatWasNotPublishedHereIsRefused(t *testing.T) {
	j := newJob(t, 1, objectstore.Config{})
	w := j.worker(0)
	elsewhere := w.run(1, 100)[0]
	negative := elsewhere
	elsewhere.Location, negative.Bytes = "http://worker", -100
	for _, status := range []shuffle.MapStatus{elsewhere, negative} {
		_, err := w.read([]shuffle.MapStatus{status}, 0, 1)
		requireFails(t, err, status, false, false)
	}
}

// requireEachDamageIsCorrupt flips each byte of an output's object, and cuts it short at each.
func requireEachDamageIsCorrupt(j *job, status shuffle.MapStatus, read func() error) {
	j.Helper()
	require.NoError(j, read())
	sound := must(j.bucket.ReadAll(j.Context(), dataKey(status)))
	for i := range sound {
		flipped := slices.Clone(sound)
		flipped[i] ^= 1 << (i % 8)
		for _, damaged := range [][]byte{flipped, sound[:i]} {
			check(j.bucket.WriteAll(j.Context(), dataKey(status), damaged, nil))
			requireFails(j, read(), status, false, true)
		}
	}
}

func TestDamageAtAnyByteIsCorrupt(t *testing.T) {
	j := newJob(t, 3, objectstore.Config{})
	w := j.worker(0)
	statuses := w.run(2, 20, 0, 30)
	requireEachDamageIsCorrupt(j, statuses[1], func() error {
		_, err := w.read(statuses, 0, 3)
		return err
	})
}

// Spark's format has no checksum of its own without compression.
func TestPlainOutputRoundTripsAndItsDamageIsSeen(t *testing.T) {
	j := newJob(t, 2, objectstore.Config{})
	m := j.worker(0).manager
	schema := must(spark.ParseSchema("bigint"))
	d := must(spark.Dependency(schema, spark.Settings{Codec: spark.None}, partitioner.Hash[spark.Row](2)))
	d.ID = 1
	h := must(shuffle.Register(m, d))
	w := must(h.NewWriter(t.Context(), 0))
	defer w.Abort()
	want := [][]byte{[]byte("\x00\x00\x00\x00\x00\x00\x00\x00eight by"), []byte("\x00\x00\x00\x00\x00\x00\x00\x00tes each")}
	for partition, row := range want {
		check(w.WriteRaw(partition, row, nil))
	}
	status := must(j.store.Publish(t.Context(), m.Store(), must(w.Commit())))
	requireEachDamageIsCorrupt(j, status, func() error {
		var got [][]byte
		err := h.ReadRaw(t.Context(), []shuffle.MapStatus{status}, 0, 2, func(row, _ []byte) error {
			got = append(got, slices.Clone(row))
			return nil
		})
		if err == nil {
			assert.Equal(t, want, got)
		}
		return err
	})
}

// The bucket is in memory, so this measures the store's own work and counts its requests.
func BenchmarkRead(b *testing.B) {
	for _, shape := range []struct{ maps, size int }{{16, 4 << 20}, {1000, 100}} {
		b.Run(fmt.Sprintf("blocks=%dx%d", shape.maps, shape.size), func(b *testing.B) {
			j := newJob(b, 2, objectstore.Config{})
			w := j.worker(0)
			statuses := w.run(shape.maps, shape.size, shape.size)
			j.spy.requests.Store(0)
			b.SetBytes(int64(shape.maps * shape.size))
			for b.Loop() {
				require.NoError(b, w.ReadRaw(b.Context(), statuses, 0, 1, func(_, _ []byte) error { return nil }))
			}
			b.ReportMetric(float64(j.spy.requests.Load())/float64(b.N), "requests/read")
		})
	}
}
