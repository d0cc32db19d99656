package remote_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/remote"
)

const token = "open-sesame"

type handle = *shuffle.Handle[[]byte, []byte]

func register(t testing.TB, config shuffle.Config, partitions int) (*shuffle.Manager, handle) {
	t.Helper()
	if config.Dirs == nil {
		config.Dirs = []string{t.TempDir()}
	}
	m, err := shuffle.NewManager(config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, m.Close()) })
	h, err := shuffle.Register(m, shuffle.Dependency[[]byte, []byte]{Key: codec.Bytes, Value: codec.Bytes, Partitioner: partitioner.Hash[[]byte](partitions)})
	require.NoError(t, err)
	return m, h
}

func noise(seed, size int) []byte {
	var key [32]byte
	binary.BigEndian.PutUint64(key[:], uint64(seed))
	p := make([]byte, size)
	_, _ = rand.NewChaCha8(key).Read(p)
	return p
}

// write commits a map with about sizes[i] bytes in partition i.
func write(t testing.TB, h handle, mapID int, sizes ...int) shuffle.MapStatus {
	t.Helper()
	w, err := h.NewWriter(t.Context(), mapID)
	require.NoError(t, err)
	defer w.Abort()
	for partition, size := range sizes {
		for record := range slices.Chunk(noise(mapID<<16+partition, size), 100) {
			require.NoError(t, w.WriteRaw(partition, record[:len(record)/10], record[len(record)/10:]))
		}
	}
	status, err := w.Commit()
	require.NoError(t, err)
	return status
}

// read returns all the records' bytes, in the order in which they came.
func read(t testing.TB, h handle, statuses []shuffle.MapStatus, from, to int) (all []byte, err error) {
	err = h.ReadRaw(t.Context(), statuses, from, to, func(key, value []byte) error {
		all = append(append(all, key...), value...)
		return nil
	})
	return all, err
}

// writePlain lays out a map as Spark would, with segments that have no checksums.
func writePlain(t testing.TB, store *index.Store, mapID int, segments ...[]byte) shuffle.MapStatus {
	t.Helper()
	id, offsets, data := index.ID{Map: mapID}, make([]byte, 8), []byte(nil)
	for _, segment := range segments {
		data = append(data, segment...)
		offsets = binary.BigEndian.AppendUint64(offsets, uint64(len(data)))
	}
	for suffix, content := range map[string][]byte{index.IndexSuffix: offsets, index.DataSuffix: data} {
		require.NoError(t, os.MkdirAll(filepath.Dir(store.Path(id, suffix)), 0o700))
		require.NoError(t, os.WriteFile(store.Path(id, suffix), content, 0o600))
	}
	o, err := store.Stat(id, true)
	require.NoError(t, err)
	return shuffle.MapStatus{Map: mapID, Attempt: o.Attempt, Plain: true, Totals: o.Totals}
}

func openStore(t testing.TB, dir string) *index.Store {
	t.Helper()
	store, err := index.Open(dir)
	require.NoError(t, err)
	t.Cleanup(func() { store.Close() })
	return store
}

// drain returns a fetch's segments.
func drain(t testing.TB, client *remote.Client, request shuffle.Request) (all [][]byte, err error) {
	segments, err := client.Fetch(t.Context(), request)
	if err != nil {
		return nil, err
	}
	defer segments.Close()
	for {
		segment, err := segments.Next()
		if err == io.EOF { //nolint:errorlint // only a bare one is the end
			return all, nil
		} else if err != nil {
			return all, err
		}
		p := make([]byte, segment.Length)
		if _, err := io.ReadFull(segments, p); err != nil {
			return all, err
		}
		all = append(all, p)
	}
}

// A peer is a server on loopback that counts its requests and connections, and can spoil its answers.
type peer struct {
	*httptest.Server
	requests, dialed, open atomic.Int64
	fault                  atomic.Pointer[fault]
}

// newPeer returns a peer that is yet to be started.
func newPeer(t testing.TB, store *index.Store, config remote.HandlerConfig) *peer {
	t.Helper()
	handler, err := remote.NewHandler(store, config)
	require.NoError(t, err)
	p := &peer{}
	p.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.requests.Add(1)
		if f := p.fault.Load(); f != nil && f.times.Add(-1) >= 0 {
			w = &faultyWriter{ResponseWriter: w, request: r, fault: f}
		}
		handler.ServeHTTP(w, r)
	}))
	p.Config.ErrorLog = log.New(io.Discard, "", 0)
	p.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			p.dialed.Add(1)
			p.open.Add(1)
		case http.StateClosed:
			p.open.Add(-1)
		}
	}
	t.Cleanup(p.Close)
	return p
}

func serve(t testing.TB, store *index.Store) *peer {
	t.Helper()
	p := newPeer(t, store, remote.HandlerConfig{Token: token})
	p.Start()
	return p
}

type harm int

const (
	cut harm = iota
	stall
	flip
)

// A fault does harm at one byte of some answers.
type fault struct {
	harm  harm
	at    int
	times atomic.Int64
}

const always = 1 << 30

func (p *peer) spoil(harm harm, at, times int) {
	f := &fault{harm: harm, at: at}
	f.times.Store(int64(times))
	p.fault.Store(f)
}

type faultyWriter struct {
	http.ResponseWriter
	request *http.Request
	*fault
	written int
}

func (w *faultyWriter) Write(p []byte) (int, error) {
	i := w.at - w.written
	if w.written += len(p); i < 0 || i >= len(p) {
		return w.ResponseWriter.Write(p)
	}
	if w.harm == flip {
		p = slices.Clone(p)
		p[i] ^= 1 << (w.at % 8)
		return w.ResponseWriter.Write(p)
	}
	_, _ = w.ResponseWriter.Write(p[:i])
	_ = http.NewResponseController(w.ResponseWriter).Flush()
	if w.harm == stall {
		<-w.request.Context().Done()
	}
	panic(http.ErrAbortHandler)
}

// newClient fills in the token, and trusts loopback.
func newClient(t testing.TB, config remote.ClientConfig) *remote.Client {
	t.Helper()
	if config.Token == "" && !config.NoToken {
		config.Token = token
	}
	if config.Peers == nil {
		config.Peers = []string{"127.0.0.0/8"}
	}
	client, err := remote.NewClient(config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, client.Close()) })
	return client
}

// A cluster is one manager's outputs, served by several peers in turn.
type cluster struct {
	manager  *shuffle.Manager
	local    handle
	peers    []*peer
	statuses []shuffle.MapStatus
}

func newCluster(t testing.TB, peers, maps int, sizes ...int) *cluster {
	t.Helper()
	c := &cluster{}
	c.manager, c.local = register(t, shuffle.Config{}, len(sizes))
	for range peers {
		c.peers = append(c.peers, serve(t, c.manager.Store()))
	}
	for mapID := range maps {
		c.add(write(t, c.local, mapID, sizes...), mapID%peers)
	}
	return c
}

func (c *cluster) add(status shuffle.MapStatus, peer int) {
	status.Location = c.peers[peer].URL
	c.statuses = append(c.statuses, status)
}

func (c *cluster) reducer(t testing.TB, config remote.ClientConfig, memory int64) handle {
	t.Helper()
	_, h := register(t, shuffle.Config{Source: newClient(t, config), MemoryLimit: memory}, c.local.Partitions())
	return h
}

// requireExact checks a remote read against a local one.
func (c *cluster) requireExact(t testing.TB, h handle, from, to int) {
	t.Helper()
	want, err := read(t, c.local, c.statuses, from, to)
	require.NoError(t, err)
	got, err := read(t, h, c.statuses, from, to)
	require.NoError(t, err)
	require.True(t, bytes.Equal(want, got), "%d bytes were read remotely, and differ from the %d read locally", len(got), len(want))
}

func (c *cluster) sum(count func(*peer) *atomic.Int64) (n int) {
	for _, p := range c.peers {
		n += int(count(p).Load())
	}
	return n
}

func requests(p *peer) *atomic.Int64 { return &p.requests }
func dialed(p *peer) *atomic.Int64   { return &p.dialed }
func open(p *peer) *atomic.Int64     { return &p.open }

// requireBlames checks that an error names a map, and which of the two kinds of loss it is, if any.
func requireBlames(t testing.TB, err error, mapID int, loss error) {
	t.Helper()
	var fetchErr *shuffle.FetchError
	require.ErrorAs(t, err, &fetchErr)
	require.Equal(t, mapID, fetchErr.Status.Map, err)
	for _, kind := range []error{shuffle.ErrMissing, shuffle.ErrCorrupt} {
		require.Equal(t, errors.Is(loss, kind), errors.Is(err, kind), "is %q a %q?", err, kind)
	}
}
