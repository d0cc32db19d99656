//go:build unix

package remote_test

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/internal/testexec"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/remote"
)

// inChild runs a test's body in a process of its own, whose limits and resolver it may change.
func inChild(t *testing.T, body func()) {
	t.Helper()
	const variable = "REMOTE_TEST_CHILD"
	if os.Getenv(variable) != "" {
		body()
		return
	}
	child := testexec.Command("-test.run=^"+t.Name()+"$", "-test.timeout=1m")
	child.Env = append(os.Environ(), variable+"=1")
	output, err := child.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

// readWithoutDescriptors reads while the process can open nothing new.
func readWithoutDescriptors(t *testing.T, h handle, statuses []shuffle.MapStatus) error {
	t.Helper()
	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	_, err := read(t, h, statuses, 0, 1)
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
	return err
}

// failLookups makes the resolver fail before it reaches any server.
func failLookups(cause error) {
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return nil, cause
	}}
}

func TestReaderWithoutDescriptorsGetsItsOwnError(t *testing.T) {
	inChild(t, func() {
		c := newCluster(t, 1, 1, 100)
		h := c.reducer(t, remote.ClientConfig{Tries: 2}, 0)
		err := readWithoutDescriptors(t, h, c.statuses)
		requireBlames(t, err, 0, nil)
		assert.ErrorIs(t, err, syscall.EMFILE)
		c.requireExact(t, h, 0, 1)
	})
}

func TestShortageInALookupIsTheReadersOwnError(t *testing.T) {
	inChild(t, func() {
		c := newCluster(t, 1, 1, 100)
		c.statuses[0].Location = "https://peer.test"
		h := c.reducer(t, remote.ClientConfig{Peers: []string{"*.test"}, Tries: 2}, 0)
		for _, shortage := range []error{syscall.EMFILE, syscall.ENFILE, syscall.EADDRNOTAVAIL, syscall.ENOBUFS} {
			failLookups(os.NewSyscallError("socket", shortage))
			_, err := read(t, h, c.statuses, 0, 1)
			requireBlames(t, err, 0, nil)
			assert.ErrorIs(t, err, shortage)
		}

		failLookups(errors.New("no such host"))
		err := readWithoutDescriptors(t, h, c.statuses)
		requireBlames(t, err, 0, nil)
		assert.ErrorIs(t, err, syscall.EMFILE)

		_, err = read(t, h, c.statuses, 0, 1)
		assert.ErrorIs(t, err, remote.ErrUnreachable, "with descriptors to spare")
	})
}

func TestFailureOfTheReadersSideOfAHandshakeIsItsOwnError(t *testing.T) {
	c := newCluster(t, 0, 0, 0)
	p := newPeer(t, c.manager.Store(), remote.HandlerConfig{Token: token})
	p.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	p.StartTLS()
	c.peers = append(c.peers, p)
	c.add(write(t, c.local, 0, 100), 0)
	for cause, config := range map[error]*tls.Config{
		syscall.ENFILE:   {VerifyConnection: func(tls.ConnectionState) error { return syscall.ENFILE }},
		os.ErrPermission: {GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return nil, os.ErrPermission }},
	} {
		config.InsecureSkipVerify = true
		_, err := read(t, c.reducer(t, remote.ClientConfig{TLS: config, Tries: 2}, 0), c.statuses, 0, 1)
		requireBlames(t, err, 0, nil)
		assert.ErrorIs(t, err, cause)
	}
}

func TestServerWithoutDescriptorsReportsNoLoss(t *testing.T) {
	inChild(t, func() {
		c := newCluster(t, 1, 2, 100_000)
		h := c.reducer(t, remote.ClientConfig{Tries: 1}, 0) // a second try would need a new connection
		for mapID, state := range []string{"its index is cached", "it was never opened"} {
			_, err := read(t, h, c.statuses[:1], 0, 1) // which leaves a connection open
			require.NoError(t, err)
			err = readWithoutDescriptors(t, h, c.statuses[mapID:mapID+1])
			requireBlames(t, err, mapID, nil)
			assert.ErrorContains(t, err, "the peer reports", state)
			assert.ErrorContains(t, err, syscall.EMFILE.Error(), state)
		}
	})
}
