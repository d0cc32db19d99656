package objectstore_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/storage"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/googleapis/gax-go/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gocloud.dev/blob"
	"gocloud.dev/blob/azureblob"
	"gocloud.dev/blob/gcsblob"
	"gocloud.dev/blob/s3blob"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/objectstore"
)

// A cloud opens a real driver on a mock. Its SDK retries as often as by default, with shorter pauses.
type cloud func(t *testing.T) (*mock, *blob.Bucket)

var clouds = map[string]cloud{"S3": openS3, "GCS": openGCS, "Azure": openAzure}

func openS3(t *testing.T) (*mock, *blob.Bucket) {
	return openS3WithQuota(t, retry.DefaultRetryRateTokens)
}

func openS3WithQuota(t *testing.T, quota uint) (*mock, *blob.Bucket) {
	m := newMock(t, serveS3)
	client := s3.New(s3.Options{
		BaseEndpoint: &m.URL, UsePathStyle: true, Region: "test",
		Credentials: credentials.NewStaticCredentialsProvider("test", "test", ""),
		Retryer: retry.NewStandard(func(o *retry.StandardOptions) {
			o.Backoff = retry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return 0, nil })
			o.RateLimiter = ratelimit.NewTokenRateLimit(quota)
		}),
	})
	return m, must(s3blob.OpenBucket(t.Context(), client, "b", nil))
}

func openGCS(t *testing.T) (*mock, *blob.Bucket) {
	m := newMock(t, serveGCS)
	t.Setenv("STORAGE_EMULATOR_HOST", m.Listener.Addr().String()) // so the SDK looks for no credentials
	t.Setenv("GCE_METADATA_HOST", m.Listener.Addr().String())
	client := must(storage.NewClient(t.Context()))
	client.SetRetry(storage.WithBackoff(gax.Backoff{Initial: time.Millisecond, Max: 5 * time.Millisecond}))
	return m, must(gcsblob.OpenBucket(t.Context(), nil, "b", &gcsblob.Options{Client: client}))
}

func openAzure(t *testing.T) (*mock, *blob.Bucket) {
	m := newMock(t, serveAzure)
	var options container.ClientOptions
	options.Retry.RetryDelay, options.Retry.MaxRetryDelay = time.Millisecond, time.Millisecond
	key := must(container.NewSharedKeyCredential("account", "dGVzdA=="))
	client := must(container.NewClientWithSharedKeyCredential(m.URL+"/account/b", key, &options))
	return m, must(azureblob.OpenBucket(t.Context(), client, nil))
}

func (open cloud) worker(t *testing.T, config objectstore.Config) (*mock, *worker) {
	m, bucket := open(t)
	t.Cleanup(func() { require.NoError(t, bucket.Close()) })
	j := newJob(t, 1, config)
	j.store = must(objectstore.New(bucket, config))
	return m, j.worker(0)
}

func eachCloud(t *testing.T, config objectstore.Config, test func(t *testing.T, m *mock, w *worker)) {
	for name, open := range clouds {
		t.Run(name, func(t *testing.T) {
			m, w := open.worker(t, config)
			test(t, m, w)
		})
	}
}

// requireEveryCallWorks takes an output of some size through all of a store's calls.
func requireEveryCallWorks(w *worker, size int) {
	j := w.job
	j.Helper()
	statuses := w.run(1, size)
	found, err := j.store.Find(j.Context(), 0, 0)
	require.NoError(j, err)
	require.Equal(j, statuses[0], found)
	w.requireExact(statuses, 0, 1)
	require.NoError(j, j.store.Discard(j.Context(), found))
	_, err = w.read(statuses, 0, 1)
	requireFails(j, err, found, true, false)
	require.NoError(j, j.store.Remove(j.Context(), 0))
}

// refuseEach fails each kind of request a number of times, and then lets it through.
func refuseEach(times int, failure reply) func(*http.Request) reply {
	seen := map[string]int{}
	return func(r *http.Request) reply {
		kind := r.Method + r.URL.String() + r.Header.Get("Range") + r.Header.Get("X-Ms-Range")
		seen[kind]++
		if seen[kind] > times {
			return reply{}
		}
		return failure
	}
}

func TestEveryRequestWaitsOutThrottling(t *testing.T) {
	const times = 4 // which outlasts the SDKs of AWS and Azure
	eachCloud(t, objectstore.Config{}, func(t *testing.T, m *mock, w *worker) {
		m.inject(refuseEach(times, reply{status: http.StatusServiceUnavailable, code: "SlowDown"}))
		requireEveryCallWorks(w, 300_000)
		keys, _ := m.state()
		assert.Empty(t, keys)
	})
}

func TestEachTransientStatusIsTriedUntilPatienceEnds(t *testing.T) {
	config := objectstore.Config{Timeout: 5 * time.Second, Patience: 800 * time.Millisecond} // more than three tries' pauses
	eachCloud(t, config, func(t *testing.T, m *mock, w *worker) {
		statuses := []int{429, 500, 502, 503, 504}
		m.inject(func(r *http.Request) reply {
			for mapID, status := range statuses {
				if strings.Contains(r.URL.Path, fmt.Sprintf("shuffle_0/%d/", mapID)) {
					return reply{status: status, code: "Busy"}
				}
			}
			return reply{}
		})
		errs := make(chan error)
		for mapID := range statuses {
			go func() { errs <- w.job.store.Discard(t.Context(), shuffle.MapStatus{Map: mapID}) }()
		}
		for range statuses {
			assert.ErrorContains(t, <-errs, "still failing after 800ms")
		}
	})
}

func TestThrottlingIsWaitedOutOnceTheAWSRetryQuotaIsSpent(t *testing.T) {
	m, w := cloud(func(t *testing.T) (*mock, *blob.Bucket) { return openS3WithQuota(t, 1) }).worker(t, objectstore.Config{})
	statuses := w.run(1, 100)
	m.inject(refuseEach(4, reply{status: http.StatusServiceUnavailable, code: "ServiceUnavailable"}))
	w.requireExact(statuses, 0, 1)
}

func TestUploadInPartsIsRetried(t *testing.T) {
	for name, test := range map[string]struct {
		open    cloud
		request string
		failure reply
	}{
		"S3 part":                  {openS3, "partNumber=2", reply{status: http.StatusServiceUnavailable, code: "Busy"}},
		"S3 completion with a 200": {openS3, "POST /b/", reply{status: http.StatusOK, code: "InternalError"}},
		"GCS chunk":                {openGCS, "/chunks", reply{status: http.StatusServiceUnavailable, code: "Busy"}},
	} {
		t.Run(name, func(t *testing.T) {
			m, w := test.open.worker(t, objectstore.Config{})
			refuse, refused := refuseEach(4, test.failure), 0
			m.inject(func(r *http.Request) reply {
				if !strings.Contains(r.Method+" "+r.URL.String(), test.request) || r.URL.Query().Has("uploads") {
					return reply{}
				}
				refused++
				return refuse(r)
			})
			requireEveryCallWorks(w, 17<<20) // S3's SDK sends up to 16 MiB in one piece
			m.inject(nil)
			assert.Greater(t, refused, 4)
		})
	}
}

func TestCommitWhoseAnswerIsLostStands(t *testing.T) {
	for name, loss := range map[string]struct{ status, times int }{
		"by a gateway":        {http.StatusGatewayTimeout, 4},
		"with the connection": {hangUp, 2},
	} {
		t.Run(name, func(t *testing.T) {
			eachCloud(t, objectstore.Config{}, func(t *testing.T, m *mock, w *worker) {
				lose := refuseEach(loss.times, reply{status: loss.status, served: true})
				m.inject(func(r *http.Request) reply {
					if r.Method == http.MethodGet || !strings.Contains(r.URL.String(), ".commit") {
						return reply{}
					}
					return lose(r)
				})
				statuses := w.run(1, 100)
				w.requireExact(statuses, 0, 1)
				keys, _ := m.state()
				assert.ElementsMatch(t, []string{"shuffle_0/0/0.commit", dataKey(statuses[0])}, keys)
			})
		})
	}
}

// Google's SDK retries a read without end, so that the store sees only silence.
func TestThrottlingThatAnSDKHidesOutlastsTheTimeout(t *testing.T) {
	m, w := cloud(openGCS).worker(t, objectstore.Config{Timeout: 50 * time.Millisecond})
	statuses := w.run(1, 100)
	end := time.Now().Add(time.Second)
	m.inject(func(*http.Request) reply {
		if time.Now().After(end) {
			return reply{}
		}
		return reply{status: http.StatusServiceUnavailable}
	})
	w.requireExact(statuses, 0, 1)
}

// failEveryCall returns the errors of all of a store's calls under a fault, which starts once an output is published.
func failEveryCall(m *mock, w *worker, failure reply) []error {
	ctx, store := w.job.Context(), w.job.store
	m.inject(nil)
	statuses := w.run(1, 100)
	m.inject(func(*http.Request) reply { return failure })
	_, publishErr := w.publish(w.write(1, 100))
	_, findErr := store.Find(ctx, 0, 0)
	_, readErr := w.read(statuses, 0, 1)
	return []error{publishErr, findErr, readErr, store.Discard(ctx, statuses[0]), store.Remove(ctx, 0)}
}

func TestThrottlingWithoutEndFailsAndLosesNothing(t *testing.T) {
	eachCloud(t, objectstore.Config{Timeout: 100 * time.Millisecond, Patience: 50 * time.Millisecond}, func(t *testing.T, m *mock, w *worker) {
		for _, err := range failEveryCall(m, w, reply{status: http.StatusServiceUnavailable, code: "Busy"}) {
			assert.ErrorContains(t, err, "still failing after")
			assert.False(t, index.Unsound(err), err)
			assert.NotErrorIs(t, err, context.DeadlineExceeded)
			assert.NotErrorIs(t, err, context.Canceled)
		}
	})
}

func TestRefusalFailsAtOnceWithItsCause(t *testing.T) {
	for _, refusal := range []reply{{status: 401, code: "Unauthorized"}, {status: 403, code: "InvalidAccessKeyId"}, {status: 404, code: "NoSuchBucket"}} {
		t.Run(refusal.code, func(t *testing.T) {
			eachCloud(t, objectstore.Config{}, func(t *testing.T, m *mock, w *worker) {
				errs := failEveryCall(m, w, refusal)
				for _, err := range errs {
					require.Error(t, err)
					assert.Regexp(t, fmt.Sprintf(`\b%d\b|bucket doesn't exist`, refusal.status), err.Error())
					assert.False(t, index.Unsound(err), err)
				}
				_, requests := m.state()
				assert.LessOrEqual(t, requests, 2*len(errs), "one for each call, and one to check an absence")
			})
		})
	}
}

func TestS3URLOfTheManualKeepsTheSDKFromLoggingReads(t *testing.T) {
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_REGION": "test", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_PROFILE": "", "AWS_RESPONSE_CHECKSUM_VALIDATION": "",
	} {
		t.Setenv(name, value)
	}
	logged := func(option string) string {
		log := must(os.Create(filepath.Join(t.TempDir(), "log")))
		defer log.Close()
		_, w := cloud(func(t *testing.T) (*mock, *blob.Bucket) {
			stderr := os.Stderr
			defer func() { os.Stderr = stderr }()
			os.Stderr = log // which the SDK's logger keeps
			m := newMock(t, serveS3)
			return m, must(blob.OpenBucket(t.Context(), "s3://b?use_path_style=true&endpoint="+m.URL+option))
		}).worker(t, objectstore.Config{})
		requireEveryCallWorks(w, 100)
		return string(must(os.ReadFile(log.Name())))
	}
	assert.Contains(t, logged(""), "no supported checksum", "the manual's advice is out of date")
	assert.Empty(t, logged("&response_checksum_validation=when_required"))
}
