package objectstore_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/api/googleapi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sortshuffle/sortshuffle/shuffle/objectstore"
)

var errBusy = &googleapi.Error{Code: 503}

func TestMinuteOfThrottlingIsWaitedOutWhicheverRequestItStartsAt(t *testing.T) {
	for _, busy := range []error{errBusy, status.Error(codes.Unavailable, "busy")} {
		for first, throttled := int64(1), true; throttled; first++ {
			synctest.Test(t, func(t *testing.T) {
				j := newJob(t, 1, objectstore.Config{Parallel: 1})
				end := time.Now().Add(time.Minute)
				throttled = false
				j.spy.before = func(string, string) error {
					if j.spy.requests.Load() < first || !time.Now().Before(end) {
						return nil
					}
					throttled = true
					return busy
				}
				requireEveryCallWorks(j.worker(0), 300_000)
				assert.Empty(t, j.keys())
				assert.Less(t, j.spy.requests.Load(), int64(70), "the pauses must grow")
			})
		}
	}
}

func TestWaitEndsAfterFiveMinutesOrWithTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJob(t, 1, objectstore.Config{})
		j.spy.before = func(string, string) error { return errBusy }
		start := time.Now()
		require.ErrorIs(t, j.store.Remove(t.Context(), 0), errBusy)
		assert.Equal(t, 5*time.Minute, time.Since(start))

		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		err := j.store.Remove(ctx, 0)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorContains(t, err, "503")
		assert.Equal(t, 6*time.Minute, time.Since(start))
	})
}

func TestUploadThatTookLongerThanThePatienceIsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJob(t, 1, objectstore.Config{})
		j.spy.before = func(op, _ string) error {
			if op != "put" {
				return nil
			}
			j.spy.before = nil
			time.Sleep(time.Hour)
			return errBusy
		}
		requireEveryCallWorks(j.worker(0), 100)
	})
}

func TestRemoveDeletesEveryPageOfAListing(t *testing.T) {
	j := newJob(t, 1, objectstore.Config{})
	for i := range 2500 {
		check(j.bucket.WriteAll(t.Context(), fmt.Sprintf("shuffle_0/%d/0.commit", i), nil, nil))
	}
	require.NoError(t, must(objectstore.New(j.bucket, objectstore.Config{})).Remove(t.Context(), 0))
	assert.Empty(t, j.keys())
}
