package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/internal/cli/clitest"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/remote"
)

const token = "a-token-that-only-tests-use"

// startServer returns the URL of a server that runs until the test ends.
func startServer(t *testing.T, args ...string) string {
	t.Helper()
	printed, stdout := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		err := run(t.Context(), append([]string{"serve", "-listen", "127.0.0.1:0"}, args...), stdout, io.Discard)
		stdout.CloseWithError(err)
		ended <- err
	}()
	t.Cleanup(func() { assert.NoError(t, <-ended) })
	line, err := bufio.NewReader(printed).ReadString('\n')
	require.NoError(t, err)
	return strings.TrimSpace(strings.TrimPrefix(line, "serving 3 outputs at "))
}

// fetchApples reads a job's last partition from a server.
func fetchApples(t *testing.T, j job, url string, c remote.ClientConfig) (counts []int64, _ error) {
	t.Helper()
	c.Peers = []string{url}
	client, err := remote.NewClient(c)
	require.NoError(t, err)
	defer client.Close()
	m, err := shuffle.NewManager(shuffle.Config{Dirs: []string{t.TempDir()}, Source: client})
	require.NoError(t, err)
	defer m.Close()
	h, err := shuffle.Register(m, byLength())
	require.NoError(t, err)
	for i := range j.statuses {
		j.statuses[i].Location = url
	}
	err = h.Read(t.Context(), j.statuses, 5, 6, func(_ string, n int64) error {
		counts = append(counts, n)
		return nil
	})
	return counts, err
}

func TestServeAnswersOnlyThoseWithTheToken(t *testing.T) {
	j, _ := writeFruit(t, shuffle.Config{Dirs: dirsUnder(t.TempDir(), "x", "y"), Job: "job"}, 3)
	url := startServer(t, "-token-file", clitest.File(t, "token", token+"\n"), j.dirs[0], j.dirs[1])
	counts, err := fetchApples(t, j, url, remote.ClientConfig{Token: token})
	require.NoError(t, err)
	assert.Equal(t, []int64{0, 1, 2}, counts)
	_, err = fetchApples(t, j, url, remote.ClientConfig{NoToken: true})
	assert.ErrorIs(t, err, remote.ErrRefused)
}

func TestServeSpeaksTLS(t *testing.T) {
	lender := httptest.NewTLSServer(nil) // of its certificate
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	file := func(kind string, der []byte) string {
		return clitest.File(t, "pem", string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	roots := x509.NewCertPool()
	roots.AddCert(lender.Certificate())

	j, _ := writeFruit(t, shuffle.Config{}, 3)
	url := startServer(t, "-no-token", "-tls-cert", file("CERTIFICATE", lender.Certificate().Raw), "-tls-key", file("PRIVATE KEY", key), j.dirs[0])
	counts, err := fetchApples(t, j, url, remote.ClientConfig{NoToken: true, TLS: &tls.Config{RootCAs: roots}})
	require.NoError(t, err)
	assert.Equal(t, []int64{0, 1, 2}, counts)
}

func TestServeRefusesToStartUnsafelyOrInVain(t *testing.T) {
	j, _ := writeFruit(t, shuffle.Config{Dirs: dirsUnder(t.TempDir(), "x", "y"), Job: "job"}, 3)
	x, y := j.dirs[0], j.dirs[1]
	for _, c := range []struct {
		want string
		args []string
	}{
		{"give either -token-file", []string{x, y}},
		{"holds no token", []string{"-token-file", clitest.File(t, "token", "\n"), x, y}},
		{"-tls-cert and -tls-key", []string{"-no-token", "-tls-cert", "absent", x, y}},
		{"give the job's folder", []string{"-no-token"}},
		{"readers would not find", []string{"-no-token", x}},
		{"readers would not find", []string{"-no-token", filepath.Dir(x), filepath.Dir(y)}},
	} {
		ctx, stop := context.WithCancel(t.Context())
		err := run(ctx, append([]string{"serve", "-listen", "127.0.0.1:0"}, c.args...), stopper(stop), io.Discard)
		assert.ErrorContains(t, err, c.want)
	}
	// The certificate is absent, so this could not listen even without the check.
	_, _, err := serveOptions{address: ":0", noToken: true, certFile: "absent"}.listen(io.Discard)
	assert.ErrorContains(t, err, "-no-token needs a loopback address")
}

// A stopper ends a server as soon as it says that it has started.
type stopper context.CancelFunc

func (stop stopper) Write(p []byte) (int, error) {
	stop()
	return len(p), nil
}
