package remote_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/remote"
)

func TestRemoteReadsEqualLocalOnes(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			sizes := make([]int, 1+r.IntN(5))
			c := newCluster(t, 1+r.IntN(6), 0, sizes...)
			for mapID := range r.IntN(30) {
				for i := range sizes {
					sizes[i] = r.IntN([]int{1, 100, 100, 5000, 40_000, 150_000}[r.IntN(6)])
				}
				status := write(t, c.local, mapID, sizes...)
				if seed%2 == 0 {
					status.Sizes = nil
				}
				c.add(status, r.IntN(len(c.peers)))
			}
			if seed%3 == 0 {
				c.peers[0].spoil(cut, 20_000+r.IntN(100_000), always)
			}
			h := c.reducer(t, remote.ClientConfig{Connections: 1 + r.IntN(4)}, shuffle.MinMemoryLimit<<r.IntN(6))
			from := r.IntN(len(sizes))
			c.requireExact(t, h, 0, len(sizes))
			c.requireExact(t, h, from, from+1)
			c.requireExact(t, h, from, from)
		})
	}
}

func TestLocalAndRemoteOutputsComeInMapOrder(t *testing.T) {
	c := newCluster(t, 2, 6, 300)
	want, err := read(t, c.local, c.statuses, 0, 1)
	require.NoError(t, err)
	h := c.reducer(t, remote.ClientConfig{}, 0)
	c.statuses[2], c.statuses[5] = write(t, h, 2, 300), write(t, h, 5, 300)
	got, err := read(t, h, c.statuses, 0, 1)
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func TestThousandsOfSmallBlocksTakeFewRequests(t *testing.T) {
	c := newCluster(t, 4, 1100, 100)
	h := c.reducer(t, remote.ClientConfig{}, 0)
	c.requireExact(t, h, 0, 1)
	assert.Equal(t, 4, c.sum(requests), "one for each peer")

	for i := range c.statuses {
		c.statuses[i].Location = c.peers[0].URL
	}
	c.requireExact(t, h, 0, 1)
	assert.Equal(t, 4+2, c.sum(requests), "one for each 1,024 outputs")
}

func TestConnectionsAreReused(t *testing.T) {
	c := newCluster(t, 1, 3, 100, 3<<20)
	h := c.reducer(t, remote.ClientConfig{}, 0)
	for i := range 6 {
		c.requireExact(t, h, i%2, i%2+1)
	}
	assert.Equal(t, 1, c.sum(dialed))
}

// A fileListener counts the bytes that its connections are handed as a file, which is what sendfile needs.
type fileListener struct {
	net.Listener
	sent atomic.Int64
}

type fileConn struct {
	net.Conn
	sent *atomic.Int64
}

func (l *fileListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return fileConn{conn, &l.sent}, err
}

func (c fileConn) ReadFrom(r io.Reader) (int64, error) {
	if limited, ok := r.(*io.LimitedReader); ok {
		if _, ok := limited.R.(syscall.Conn); ok {
			c.sent.Add(limited.N)
		}
	}
	return io.Copy(c.Conn, r)
}

func TestLargeSegmentsGoStraightFromTheirFile(t *testing.T) {
	c := newCluster(t, 0, 0, 0)
	p := newPeer(t, c.manager.Store(), remote.HandlerConfig{Token: token})
	listener := &fileListener{Listener: p.Listener}
	p.Listener, c.peers = listener, []*peer{p}
	p.Start()
	c.add(write(t, c.local, 0, 1_500_000), 0)
	c.requireExact(t, c.reducer(t, remote.ClientConfig{}, 0), 0, 1)
	assert.InDelta(t, c.statuses[0].Bytes, listener.sent.Load(), 512, "net/http copies an answer's first bytes itself")
}

// Without Sizes the client takes the large partition for a small one, and batches what no buffer holds.
func TestConnectionsStayBoundedWithManyPeersAndWrongEstimates(t *testing.T) {
	sizes := make([]int, 1000)
	sizes[0] = 70_000
	c := newCluster(t, 20, 60, sizes...)
	for i := range c.statuses {
		c.statuses[i].Sizes = nil
	}
	const connections = 2
	client := newClient(t, remote.ClientConfig{Connections: connections})
	segments, err := client.Fetch(t.Context(), shuffle.Request{Outputs: c.statuses, To: 1, Partitions: len(sizes), Buffer: 256 << 10})
	require.NoError(t, err)
	defer segments.Close()
	for i := range c.statuses {
		segment, err := segments.Next()
		require.NoError(t, err)
		require.Equal(t, shuffle.Segment{Output: i, Length: c.statuses[i].Bytes}, segment)
		eventually(t, func() bool { return c.sum(open) <= 2*connections+1 })
	}
	assert.LessOrEqual(t, c.sum(requests), len(c.statuses))
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, time.Minute, time.Millisecond)
}

func TestReadsShareOneConnectionWithoutDeadlock(t *testing.T) {
	c := newCluster(t, 3, 12, 200_000)
	want, err := read(t, c.local, c.statuses, 0, 1)
	require.NoError(t, err)
	h := c.reducer(t, remote.ClientConfig{Connections: 1}, shuffle.MinMemoryLimit)
	idle, err := h.Open(t.Context(), c.statuses, 0, 1)
	require.NoError(t, err)
	defer idle.Close()
	_, _, err = idle.NextRaw()
	require.NoError(t, err)

	var reads errgroup.Group
	for range 4 {
		reads.Go(func() error {
			got, err := read(t, h, c.statuses, 0, 1)
			assert.True(t, bytes.Equal(want, got))
			return err
		})
	}
	require.NoError(t, reads.Wait())
}

func TestFetchingAheadStaysWithinTheBuffer(t *testing.T) {
	const buffer = 1 << 20
	c := newCluster(t, 2, 200, 40_000)
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // pools take two
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	segments, err := newClient(t, remote.ClientConfig{}).Fetch(t.Context(), shuffle.Request{Outputs: c.statuses, To: 1, Partitions: 1, Buffer: buffer})
	require.NoError(t, err)
	_, err = segments.Next()
	require.NoError(t, err)
	eventually(t, func() bool {
		return c.sum(requests) == 4 && !running("remote.(*batch).ask") && !running("remote.(*handler)")
	})
	held := heap()
	require.NoError(t, segments.Close())
	held -= heap()
	assert.Greater(t, held, int64(buffer/2))
	assert.LessOrEqual(t, held, int64(buffer))
}

// running reports whether any goroutine is in a function.
func running(function string) bool {
	var stacks strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&stacks, 2)
	return strings.Contains(stacks.String(), function)
}

func TestClosingEarlyLeavesNoGoroutineOrConnection(t *testing.T) {
	c := newCluster(t, 3, 9, 1<<20)
	c.peers[1].spoil(stall, 0, always)
	client := newClient(t, remote.ClientConfig{})
	_, h := register(t, shuffle.Config{Source: client}, 1)
	r, err := h.Open(t.Context(), c.statuses, 0, 1)
	require.NoError(t, err)
	_, _, err = r.NextRaw()
	require.NoError(t, err)

	require.NoError(t, r.Close())
	assert.False(t, running("remote.(*batch)") || running("remote.(*call)"))
	require.NoError(t, client.Close())
	eventually(t, func() bool {
		return c.sum(open) == 0 && !running("http.(*persistConn)") && !running("remote.startPump")
	})
}

func TestCancellingOrClosingEndsAWaitForAStalledPeer(t *testing.T) {
	for _, want := range []error{context.Canceled, shuffle.ErrClosed} {
		c := newCluster(t, 1, 1, 100)
		c.peers[0].spoil(stall, 0, always)
		client := newClient(t, remote.ClientConfig{Timeout: time.Hour})
		_, h := register(t, shuffle.Config{Source: client}, 1)
		ctx, cancel := context.WithCancel(t.Context())
		done := make(chan error)
		go func() { done <- h.ReadRaw(ctx, c.statuses, 0, 1, func(_, _ []byte) error { return nil }) }()
		eventually(t, func() bool { return c.sum(requests) == 1 })
		map[error]func(){context.Canceled: cancel, shuffle.ErrClosed: func() { _ = client.Close() }}[want]()
		err := <-done
		assert.ErrorIs(t, err, want)
		assert.NotErrorIs(t, err, shuffle.ErrMissing)
		cancel()
	}
}

func TestEncryptedJobIsServedWithoutItsWriterOrItsKey(t *testing.T) {
	dir, key := t.TempDir(), noise(0, 32)
	m, h := register(t, shuffle.Config{Dirs: []string{dir}, Job: "job", EncryptionKey: key}, 2)
	statuses := []shuffle.MapStatus{write(t, h, 0, 500, 100_000)}
	require.NoError(t, m.Close())

	handler, err := remote.NewHandler(openStore(t, filepath.Join(dir, "job")), remote.HandlerConfig{Token: token})
	require.NoError(t, err)
	server := httptest.NewServer(http.StripPrefix("/below/a/path", handler))
	defer server.Close()
	statuses[0].Location = server.URL + "/below/a/path/"
	_, h = register(t, shuffle.Config{Source: newClient(t, remote.ClientConfig{}), EncryptionKey: key}, 2)
	got, err := read(t, h, statuses, 0, 2)
	require.NoError(t, err)
	assert.Equal(t, append(noise(0, 500), noise(1, 100_000)...), got)
}

func TestPlainOutputsAreServed(t *testing.T) {
	store, large := openStore(t, t.TempDir()), noise(0, 200_000)
	outputs := []shuffle.MapStatus{writePlain(t, store, 0, []byte("a"), nil, large), writePlain(t, store, 1, nil, nil, nil), writePlain(t, store, 2, nil, []byte("b"), nil)}
	p := serve(t, store)
	for i := range outputs {
		outputs[i].Location = p.URL
	}
	got, err := drain(t, newClient(t, remote.ClientConfig{}), shuffle.Request{Outputs: outputs, To: 3, Partitions: 3, Buffer: 64 << 10})
	require.NoError(t, err)
	assert.Equal(t, [][]byte{[]byte("a"), large, []byte("b")}, got)
}
