package remote_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/remote"
)

// Plain outputs have no checksums, so only the protocol stands between the harm and the result.
func TestCutOrDamageAtAnyByteIsMended(t *testing.T) {
	store := openStore(t, t.TempDir())
	want := [][]byte{[]byte("one"), []byte("two"), []byte("three")}
	outputs := []shuffle.MapStatus{writePlain(t, store, 0, want[0], want[1]), writePlain(t, store, 1, nil, nil), writePlain(t, store, 2, nil, want[2])}
	p := serve(t, store)
	for i := range outputs {
		outputs[i].Location = p.URL
	}
	const answerSize = 6*17 + 11
	client := newClient(t, remote.ClientConfig{})
	for _, buffer := range []int{0, 64 << 10} { // streamed, and fetched whole
		for _, harm := range []harm{cut, flip} {
			for at := range answerSize {
				p.spoil(harm, at, 1)
				p.requests.Store(0)
				got, err := drain(t, client, shuffle.Request{Outputs: outputs, To: 2, Partitions: 2, Buffer: buffer})
				require.NoError(t, err, "harm %d at byte %d", harm, at)
				require.Equal(t, want, got, "harm %d at byte %d", harm, at)
				require.EqualValues(t, 2, p.requests.Load(), "harm %d at byte %d", harm, at)
			}
		}
	}
}

func TestDamageInALargePlainSegmentIsMended(t *testing.T) {
	store, want := openStore(t, t.TempDir()), noise(0, 300_000)
	status, p := writePlain(t, store, 0, want), serve(t, store)
	status.Location = p.URL
	p.spoil(flip, 100_000, always)
	got, err := drain(t, newClient(t, remote.ClientConfig{}), shuffle.Request{Outputs: []shuffle.MapStatus{status}, To: 1, Partitions: 1})
	require.NoError(t, err)
	assert.Equal(t, [][]byte{want}, got)
}

func TestDamageInABulkSegmentIsCorruptAndNeverReachesTheCaller(t *testing.T) {
	c := newCluster(t, 2, 2, 300_000)
	want, err := read(t, c.local, c.statuses, 0, 1)
	require.NoError(t, err)
	c.peers[1].spoil(flip, 200_000, 1)
	got, err := read(t, c.reducer(t, remote.ClientConfig{}, 0), c.statuses, 0, 1)
	requireBlames(t, err, 1, shuffle.ErrCorrupt)
	assert.True(t, bytes.HasPrefix(want, got))
}

func TestQueryChangedInTransitGivesNoWrongResult(t *testing.T) {
	c := newCluster(t, 1, 1, 100, 100)
	changed := false
	middle := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query, _ := io.ReadAll(r.Body)
		if !changed {
			changed, query = true, bytes.Replace(query, []byte(`"to":2`), []byte(`"to":1`), 1)
		}
		r.Body = io.NopCloser(bytes.NewReader(query))
		c.peers[0].Config.Handler.ServeHTTP(w, r)
	}))
	defer middle.Close()
	c.statuses[0].Location = middle.URL
	c.requireExact(t, c.reducer(t, remote.ClientConfig{}, 0), 0, 2)
	assert.Equal(t, 2, c.sum(requests))
}

func TestTransferThatIsCutAgainAndAgainResumesWhereItStopped(t *testing.T) {
	c := newCluster(t, 1, 2, 1_000_000)
	c.peers[0].spoil(cut, 100_000, always)
	c.requireExact(t, c.reducer(t, remote.ClientConfig{Tries: 1}, 0), 0, 1)
	assert.Equal(t, 21, c.sum(requests), "a little over 2 MB, in pieces of 100 kB")
}

func TestTransferResumesAfterAStall(t *testing.T) {
	c := newCluster(t, 1, 2, 200_000)
	c.peers[0].spoil(stall, 300_000, 1)
	c.requireExact(t, c.reducer(t, remote.ClientConfig{Timeout: 100 * time.Millisecond, Tries: 100}, 0), 0, 1)
}

func TestPeerThatGivesNothingIsUnreachable(t *testing.T) {
	for name, harm := range map[string]harm{"cut": cut, "stalled": stall, "garbled": flip} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, 1, 1, 100)
			c.peers[0].spoil(harm, 3, always)
			_, err := read(t, c.reducer(t, remote.ClientConfig{Timeout: 50 * time.Millisecond, Tries: 3}, 0), c.statuses, 0, 1)
			requireBlames(t, err, 0, shuffle.ErrMissing)
			assert.ErrorIs(t, err, remote.ErrUnreachable)
			assert.ErrorContains(t, err, "after 3 tries")
			assert.NotErrorIs(t, err, io.EOF)
		})
	}
}

func TestPeerThatNeverAnswersIsUnreachable(t *testing.T) {
	c := newCluster(t, 1, 2, 100)
	silent := newPeer(t, c.manager.Store(), remote.HandlerConfig{Token: token}) // it listens, and accepts nobody
	c.statuses[0].Location = "http://" + silent.Listener.Addr().String()
	_, err := read(t, c.reducer(t, remote.ClientConfig{Timeout: 20 * time.Millisecond, Tries: 2}, 0), c.statuses, 0, 1)
	requireBlames(t, err, 0, shuffle.ErrMissing)
	assert.ErrorIs(t, err, remote.ErrUnreachable)
}

func TestBusyPeerIsAskedAgain(t *testing.T) {
	c := newCluster(t, 1, 1, 100)
	refusals := []int{http.StatusServiceUnavailable, http.StatusTooManyRequests}
	busy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if len(refusals) == 0 {
			c.peers[0].Config.Handler.ServeHTTP(w, r)
			return
		}
		w.WriteHeader(refusals[0])
		refusals = refusals[1:]
	}))
	defer busy.Close()
	c.statuses[0].Location = busy.URL
	c.requireExact(t, c.reducer(t, remote.ClientConfig{}, 0), 0, 1)
}

func TestServerDropsAClientThatStopsReadingAndTheClientResumes(t *testing.T) {
	c := newCluster(t, 0, 0, 0)
	c.peers = append(c.peers, newPeer(t, c.manager.Store(), remote.HandlerConfig{Token: token, Timeout: 200 * time.Millisecond}))
	c.peers[0].Start()
	const size = 24 << 20 // more than sockets hold
	c.add(write(t, c.local, 0, size), 0)
	total := 0
	err := c.reducer(t, remote.ClientConfig{}, 0).ReadRaw(t.Context(), c.statuses, 0, 1, func(key, value []byte) error {
		if total == 0 {
			eventually(t, func() bool { return c.sum(open) == 0 })
		}
		total += len(key) + len(value)
		return nil
	})
	require.NoError(t, err)
	assert.Equal(t, size, total)
}

func TestLostOutputIsNamed(t *testing.T) {
	path := func(c *cluster, suffix string) string { return c.manager.Store().Path(index.ID{Map: 1}, suffix) }
	for name, test := range map[string]struct {
		lose func(t *testing.T, c *cluster) error
		want error
	}{
		"discarded": {func(_ *testing.T, c *cluster) error { return c.local.Discard(c.statuses[1]) }, shuffle.ErrMissing},
		"replaced": {func(t *testing.T, c *cluster) error {
			defer write(t, c.local, 1, 100)
			return c.local.Discard(c.statuses[1])
		}, shuffle.ErrMissing},
		"data deleted":   {func(_ *testing.T, c *cluster) error { return os.Remove(path(c, index.DataSuffix)) }, shuffle.ErrMissing},
		"data truncated": {func(_ *testing.T, c *cluster) error { return os.Truncate(path(c, index.DataSuffix), 70_000) }, shuffle.ErrCorrupt},
	} {
		for state, warm := range map[string]bool{"cold": false, "cached": true} {
			t.Run(name+"/"+state, func(t *testing.T) {
				c := newCluster(t, 1, 3, 100_000)
				h := c.reducer(t, remote.ClientConfig{}, 0)
				if warm {
					c.requireExact(t, h, 0, 1)
				}
				require.NoError(t, test.lose(t, c))
				_, err := read(t, h, c.statuses, 0, 1)
				requireBlames(t, err, 1, test.want)
				assert.NotErrorIs(t, err, remote.ErrUnreachable)
			})
		}
	}
}

func TestDamagedIndexIsCorrupt(t *testing.T) {
	c := newCluster(t, 1, 2, 100)
	require.NoError(t, os.Truncate(c.manager.Store().Path(index.ID{Map: 1}, index.IndexSuffix), 20))
	_, err := read(t, c.reducer(t, remote.ClientConfig{}, 0), c.statuses, 0, 1)
	requireBlames(t, err, 1, shuffle.ErrCorrupt)
}

func TestOutputOfAClosedManagerIsMissing(t *testing.T) {
	c := newCluster(t, 1, 1, 100)
	require.NoError(t, c.manager.Close())
	_, err := read(t, c.reducer(t, remote.ClientConfig{}, 0), c.statuses, 0, 1)
	requireBlames(t, err, 0, shuffle.ErrMissing)
}

func TestPlainOutputThatAnotherProcessReplacedIsMissing(t *testing.T) {
	dir := t.TempDir()
	writer, p := openStore(t, dir), serve(t, openStore(t, dir))
	request := shuffle.Request{Outputs: []shuffle.MapStatus{writePlain(t, writer, 0, []byte("old"))}, To: 1, Partitions: 1}
	request.Outputs[0].Location = p.URL
	client := newClient(t, remote.ClientConfig{})
	_, err := drain(t, client, request)
	require.NoError(t, err)

	writePlain(t, writer, 0, []byte("new"))
	require.NoError(t, os.Chtimes(writer.Path(index.ID{}, index.IndexSuffix), time.Time{}, time.Now().Add(time.Hour)))
	_, err = drain(t, client, request)
	requireBlames(t, err, 0, shuffle.ErrMissing)
}
