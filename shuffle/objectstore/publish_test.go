package objectstore_test

import (
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gocloud.dev/blob"
	"gocloud.dev/blob/fileblob"
	"golang.org/x/sync/errgroup"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/objectstore"
)

var errOutage = errors.New("outage")

func TestEncryptedOutputOutlivesItsWorker(t *testing.T) {
	j := newJob(t, 2, objectstore.Config{})
	bucket := must(fileblob.OpenBucket(t.TempDir(), &fileblob.Options{NoTempDir: true}))
	defer bucket.Close()
	j.store, j.key = must(objectstore.New(bucket, objectstore.Config{Location: "there"})), make([]byte, 32)
	mapper := j.worker(0)
	local := mapper.write(0, 300, 400_000)
	want := must(mapper.read([]shuffle.MapStatus{local}, 0, 2))
	published, err := mapper.publish(local)
	require.NoError(t, err)
	require.NoError(t, mapper.manager.Close())

	local.Location = "there"
	assert.Equal(t, local, published)
	found, err := j.store.Find(t.Context(), 0, 0)
	require.NoError(t, err)
	assert.Equal(t, published, found)
	got, err := j.worker(0).read([]shuffle.MapStatus{found}, 0, 2)
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func TestFirstAttemptWinsAndTheOthersLeaveNothing(t *testing.T) {
	j := newJob(t, 1, objectstore.Config{})
	const rivals = 6
	var uploaded sync.WaitGroup // so that all of them race for the commit
	uploaded.Add(rivals)
	j.spy.before = func(op, key string) error {
		if op == "put" && strings.HasSuffix(key, ".data") {
			uploaded.Done()
			uploaded.Wait()
		}
		return nil
	}
	var tasks errgroup.Group
	statuses, attempts := make([]shuffle.MapStatus, rivals), make([]index.Attempt, rivals)
	for i := range statuses {
		w := j.worker(0)
		local := w.write(0, 100+i)
		attempts[i] = local.Attempt
		tasks.Go(func() (err error) {
			if statuses[i], err = w.publish(local); statuses[i].Attempt != local.Attempt {
				assert.ErrorIs(t, err, shuffle.ErrChanged)
				return nil
			}
			return err
		})
	}
	require.NoError(t, tasks.Wait())
	winner := statuses[0]
	assert.Equal(t, slices.Repeat(statuses[:1], rivals), statuses)
	assert.Equal(t, winner, j.worker(0).run(1, 100+slices.Index(attempts, winner.Attempt))[0], "a true retry")
	assert.ElementsMatch(t, []string{"shuffle_0/0/0.commit", dataKey(winner)}, j.keys())
}

func TestDiscardRemovesOneAttemptAndNoLaterOne(t *testing.T) {
	j := newJob(t, 1, objectstore.Config{})
	first := j.worker(0).run(1, 100)
	require.NoError(t, j.store.Discard(t.Context(), first[0]))
	_, err := j.store.Find(t.Context(), 0, 0)
	assert.ErrorIs(t, err, shuffle.ErrMissing)

	w := j.worker(0)
	second := w.run(1, 200)
	require.NoError(t, j.store.Discard(t.Context(), first[0]))
	assert.Equal(t, second[0], must(j.store.Find(t.Context(), 0, 0)))
	w.requireExact(second, 0, 1)
	_, err = w.read(first, 0, 1)
	requireFails(t, err, first[0], true, false)
}

func TestUnsoundOutputIsReplaced(t *testing.T) {
	for _, suffix := range []string{".commit", ".data"} {
		j := newJob(t, 1, objectstore.Config{})
		j.worker(0).run(1, 100)
		for _, key := range j.keys() {
			if text := must(j.bucket.ReadAll(t.Context(), key)); strings.HasSuffix(key, suffix) {
				check(j.bucket.WriteAll(t.Context(), key, slices.Delete(text, len(text)-20, len(text)-19), nil))
			}
		}
		_, err := j.store.Find(t.Context(), 0, 0)
		assert.ErrorIs(t, err, shuffle.ErrCorrupt)
		w := j.worker(0)
		w.requireExact(w.run(1, 200), 0, 1)
	}
}

func TestCommitOfALaterReleaseIsNotReplaced(t *testing.T) {
	j := newJob(t, 1, objectstore.Config{})
	text := fmt.Appendf(nil, `{"version":2,"check":%d,"status":{}}`, crc32.Update(2, crc32.MakeTable(crc32.Castagnoli), []byte("{}")))
	check(j.bucket.WriteAll(t.Context(), "shuffle_0/0/0.commit", text, nil))
	w := j.worker(0)
	_, err := w.publish(w.write(0, 100))
	assert.ErrorIs(t, err, index.ErrVersion)
}

func TestPublishIsWholeOrAbsentWhicheverRequestFails(t *testing.T) {
	const requests = 3
	for failing := range int64(requests + 1) {
		j := newJob(t, 1, objectstore.Config{})
		j.spy.before = func(string, string) error {
			if j.spy.requests.Load() > failing {
				return errOutage
			}
			return nil
		}
		w := j.worker(0)
		local := w.write(0, 100)
		_, err := w.publish(local)
		j.spy.before = nil
		if failing == requests {
			require.NoError(t, err)
			continue
		}
		require.ErrorIs(t, err, errOutage)
		assert.False(t, index.Unsound(err))
		_, err = j.store.Find(t.Context(), 0, 0)
		assert.ErrorIs(t, err, shuffle.ErrMissing)
		w.requireExact([]shuffle.MapStatus{must(w.publish(local))}, 0, 1)
	}
}

// An SDK that retries a commit whose answer was lost is refused by its own first try.
func TestAttemptThatMeetsItsOwnCommitKeepsItsData(t *testing.T) {
	j := newJob(t, 1, objectstore.Config{})
	w := j.worker(0)
	local := w.write(0, 100)
	j.spy.before = func(op, key string) (err error) {
		if op == "put" && strings.HasSuffix(key, ".commit") {
			j.spy.before = nil
			_, err = w.publish(local)
		}
		return err
	}
	w.requireExact([]shuffle.MapStatus{must(w.publish(local))}, 0, 1)
}

func TestDamagedLocalOutputIsNotPublished(t *testing.T) {
	j := newJob(t, 1, objectstore.Config{})
	w := j.worker(0)
	local := w.write(0, 600_000)
	must(w.read([]shuffle.MapStatus{local}, 0, 1)) // so that its index is cached, and the upload starts
	require.NoError(t, os.Truncate(w.manager.Store().Path(index.ID{}, index.DataSuffix), 500_000))
	_, err := w.publish(local)
	assert.ErrorIs(t, err, shuffle.ErrCorrupt)
	assert.Empty(t, j.keys())
}

func TestOutputOfAnotherDependencyIsNoWinner(t *testing.T) {
	j := newJob(t, 1, objectstore.Config{})
	j.worker(0).run(1, 100)
	j.dependency.Compression = codec.Zstd
	w := j.worker(0)
	_, err := w.publish(w.write(0, 100))
	assert.ErrorContains(t, err, "another partitioner, serializer, compression")
}

func TestRemoveDeletesOneShuffleOfOnePrefix(t *testing.T) {
	j := newJob(t, 1, objectstore.Config{})
	publish := func(prefix string, id int) {
		j.store, j.dependency.ID = must(objectstore.New(j.bucket, objectstore.Config{Prefix: prefix})), id
		j.worker(0).run(20, 10)
	}
	publish("job", 10)
	publish("job2", 1)
	others := j.keys()
	publish("job/", 1)
	for range 2 {
		require.NoError(t, j.store.Remove(t.Context(), 1))
		assert.Equal(t, others, j.keys())
	}
	check(j.bucket.Close())
	assert.ErrorContains(t, j.store.Remove(t.Context(), 10), "removing shuffle 10")
}

func TestBadConfigurationIsRefused(t *testing.T) {
	bucket := blob.NewBucket(&spy{})
	for want, config := range map[string]objectstore.Config{
		`Prefix is "../up"`:    {Prefix: "../up"},
		`Prefix is "/root"`:    {Prefix: "/root"},
		"Parallel is -1":       {Parallel: -1},
		"Timeout -1ns":         {Timeout: -1},
		"Patience is negative": {Patience: -1},
	} {
		_, err := objectstore.New(bucket, config)
		assert.ErrorContains(t, err, want)
	}
	_, err := objectstore.New(nil, objectstore.Config{})
	assert.ErrorContains(t, err, "bucket is nil")
}

func TestRefusalThatLooksLikeAbsenceIsNotTakenForIt(t *testing.T) {
	for _, listing := range []string{"allowed", "list"} {
		j := newJob(t, 1, objectstore.Config{})
		w := j.worker(0)
		statuses := w.run(1, 100)
		for _, refused := range []string{"delete", "get", "head"} {
			j.spy.before = func(op, _ string) error {
				if op == refused || op == listing {
					return errDisguised
				}
				return nil
			}
			_, findErr := j.store.Find(t.Context(), 0, 0)
			errs := []error{findErr}
			switch refused {
			case "delete":
				errs = []error{j.store.Discard(t.Context(), statuses[0]), j.store.Remove(t.Context(), 0)}
			case "get":
				_, readErr := w.read(statuses, 0, 1)
				errs = append(errs, readErr)
			}
			for _, err := range errs {
				assert.Error(t, err, refused)
				assert.NotErrorIs(t, err, shuffle.ErrMissing, refused)
			}
		}
	}
}
