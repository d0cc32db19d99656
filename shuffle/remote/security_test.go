package remote_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/remote"
)

func TestWrongTokenIsRefusedOnceAndLosesNothing(t *testing.T) {
	for _, config := range []remote.ClientConfig{{Token: "wrong"}, {Token: token + "x"}, {Token: token[:4]}, {NoToken: true}} {
		c := newCluster(t, 1, 1, 100)
		_, err := read(t, c.reducer(t, config, 0), c.statuses, 0, 1)
		requireBlames(t, err, 0, nil)
		assert.ErrorIs(t, err, remote.ErrRefused)
		assert.Equal(t, 1, c.sum(requests))
	}
}

func TestUntrustedPeerIsNeverContacted(t *testing.T) {
	c := newCluster(t, 2, 2, 100)
	_, err := read(t, c.reducer(t, remote.ClientConfig{Peers: []string{c.peers[0].URL}}, 0), c.statuses, 0, 1)
	requireBlames(t, err, 1, nil)
	assert.ErrorIs(t, err, remote.ErrUntrusted)
	assert.Zero(t, c.sum(dialed))
}

func TestRedirectIsNotFollowed(t *testing.T) {
	c := newCluster(t, 1, 1, 100)
	redirect := httptest.NewServer(http.RedirectHandler(c.peers[0].URL+"/v1/segments", http.StatusTemporaryRedirect))
	defer redirect.Close()
	c.statuses[0].Location = redirect.URL
	_, err := read(t, c.reducer(t, remote.ClientConfig{}, 0), c.statuses, 0, 1)
	requireBlames(t, err, 0, nil)
	assert.ErrorContains(t, err, "307")
	assert.Zero(t, c.sum(dialed))
}

func TestTLS(t *testing.T) {
	c := newCluster(t, 1, 2, 100, 200_000)
	start := func(config *tls.Config) *peer {
		p := newPeer(t, c.manager.Store(), remote.HandlerConfig{Token: token})
		p.TLS, p.EnableHTTP2 = config, true
		p.StartTLS()
		return p
	}
	secure := start(&tls.Config{NextProtos: []string{"h2", "http/1.1"}})
	mutual := start(&tls.Config{NextProtos: []string{"http/1.1"}, ClientAuth: tls.RequireAnyClientCert})
	roots := x509.NewCertPool()
	roots.AddCert(secure.Certificate())
	for name, test := range map[string]struct {
		location string
		config   *tls.Config
		want     error
	}{
		"trusted certificate":   {secure.URL, &tls.Config{RootCAs: roots, NextProtos: []string{"h2"}}, nil},
		"unknown certificate":   {secure.URL, &tls.Config{RootCAs: x509.NewCertPool()}, remote.ErrUntrusted},
		"http location":         {c.peers[0].URL, &tls.Config{RootCAs: roots}, remote.ErrUntrusted},
		"server without TLS":    {"https://" + c.peers[0].Listener.Addr().String(), &tls.Config{RootCAs: roots}, remote.ErrUntrusted},
		"client certificate":    {mutual.URL, &tls.Config{RootCAs: roots, Certificates: secure.TLS.Certificates}, nil},
		"no client certificate": {mutual.URL, &tls.Config{RootCAs: roots}, remote.ErrRefused},
	} {
		t.Run(name, func(t *testing.T) {
			c.statuses[0].Location, c.statuses[1].Location = test.location, test.location
			h := c.reducer(t, remote.ClientConfig{TLS: test.config}, 0)
			if test.want == nil {
				c.requireExact(t, h, 0, 2)
				return
			}
			_, err := read(t, h, c.statuses, 0, 2)
			requireBlames(t, err, 0, nil)
			assert.ErrorIs(t, err, test.want)
		})
	}
	assert.Zero(t, c.sum(requests))
}

func TestNoTokenServesEveryone(t *testing.T) {
	c := newCluster(t, 1, 1, 100)
	p := newPeer(t, c.manager.Store(), remote.HandlerConfig{NoToken: true})
	p.Start()
	c.statuses[0].Location = p.URL
	c.requireExact(t, c.reducer(t, remote.ClientConfig{NoToken: true}, 0), 0, 1)
}

func TestHandlerServesNothingButQueries(t *testing.T) {
	c := newCluster(t, 1, 1, 100)
	output := fmt.Sprintf(`{"shuffle":0,"map":0,"attempt":"%s"}`, c.statuses[0].Attempt)
	query := func(fields, outputs string) string {
		return `{"partitions":1,` + fields + `,"outputs":[` + outputs + `]}`
	}
	good, file := query(`"to":1`, output), c.manager.Store().Path(index.ID{}, index.DataSuffix)
	for _, test := range []struct {
		method, target, body string
		want                 int
	}{
		{"POST", "/v1/segments", good, 200},
		{"GET", "/", "", 404},
		{"GET", "/" + filepath.ToSlash(file), "", 404},
		{"POST", "/v1/segments/../../commit.lock", good, 404},
		{"POST", "/v1/segments/%2e%2e%2fshuffle_0_0_0.data", good, 404},
		{"POST", "/v1/segments%00", good, 404},
		{"GET", "/v1/segments", "", 405},
		{"DELETE", "/v1/segments", good, 405},
		{"POST", "/v1/segments", "", 400},
		{"POST", "/v1/segments", query(`"to":1`, `{"shuffle":"../..","map":0}`), 400},
		{"POST", "/v1/segments", query(`"to":1`, `{"attempt":"../../../../../../../commit.lock"}`), 400},
		{"POST", "/v1/segments", query(`"to":2`, output), 400},
		{"POST", "/v1/segments", query(`"from":-1,"to":1`, output), 400},
		{"POST", "/v1/segments", query(`"to":1,"start":{"offset":-1}`, output), 400},
		{"POST", "/v1/segments", query(`"to":1`, ""), 400},
		{"POST", "/v1/segments", query(`"to":1`, strings.Repeat(output+",", 1024)+output), 400},
		{"POST", "/v1/segments", good + strings.Repeat(" ", 1<<20), 400},
	} {
		for shown, want := range map[string]int{token: test.want, "wrong": 401} {
			r, w := httptest.NewRequest(test.method, test.target, strings.NewReader(test.body)), httptest.NewRecorder()
			r.Header.Set("Authorization", "Bearer "+shown)
			c.peers[0].Config.Handler.ServeHTTP(w, r)
			assert.Equal(t, want, w.Code, "%s %s %.100s", test.method, test.target, test.body)
		}
	}
}

func TestStartThatIsInNoSegmentIsAFailure(t *testing.T) {
	c := newCluster(t, 1, 1, 0, 100, 0)
	for partition, offset := range []int64{1, c.statuses[0].Bytes, 1} {
		query := fmt.Sprintf(`{"partitions":3,"to":3,"start":{"partition":%d,"offset":%d},"outputs":[{"attempt":"%s"}]}`, partition, offset, c.statuses[0].Attempt)
		r, w := httptest.NewRequest(http.MethodPost, "/v1/segments", strings.NewReader(query)), httptest.NewRecorder()
		r.Header.Set("Authorization", "Bearer "+token)
		c.peers[0].Config.Handler.ServeHTTP(w, r)
		assert.Equal(t, fmt.Sprintf("partition %d has no byte %d", partition, offset), w.Body.String()[17:])
	}
}

func TestOnlyTheCommittedAttemptIsServed(t *testing.T) {
	c := newCluster(t, 1, 1, 100)
	w, err := c.local.NewWriter(t.Context(), 1)
	require.NoError(t, err)
	defer w.Abort()
	require.NoError(t, w.Write([]byte("not"), []byte("committed")))
	client := newClient(t, remote.ClientConfig{})
	for _, change := range []func(*shuffle.MapStatus){
		func(s *shuffle.MapStatus) { s.Map = 1 },
		func(s *shuffle.MapStatus) { s.Map = -1 },
		func(s *shuffle.MapStatus) { s.Shuffle = 1 },
		func(s *shuffle.MapStatus) { s.Attempt[15]++ },
		func(s *shuffle.MapStatus) { s.Plain = true },
	} {
		status := c.statuses[0]
		change(&status)
		got, err := drain(t, client, shuffle.Request{Outputs: []shuffle.MapStatus{status}, To: 1, Partitions: 1})
		assert.True(t, index.Unsound(err), err)
		assert.Empty(t, got)
	}
}

func TestBadConfigurationIsRefused(t *testing.T) {
	peers := []string{"127.0.0.0/8"}
	for want, config := range map[string]remote.ClientConfig{
		"Token is required":   {Peers: peers},
		"both set":            {Peers: peers, Token: token, NoToken: true},
		"line break":          {Peers: peers, Token: token + "\n"},
		"Peers is empty":      {Token: token},
		`peer "*"`:            {Token: token, Peers: []string{"*"}},
		`peer "worker:80"`:    {Token: token, Peers: []string{"worker:80"}},
		"Timeout is negative": {Peers: peers, Token: token, Timeout: -1},
		"Tries is -1":         {Peers: peers, Token: token, Tries: -1},
	} {
		_, err := remote.NewClient(config)
		assert.ErrorContains(t, err, want)
	}
	_, err := remote.NewHandler(openStore(t, t.TempDir()), remote.HandlerConfig{})
	assert.ErrorContains(t, err, "Token is required")
	_, err = remote.NewHandler(nil, remote.HandlerConfig{Token: token})
	assert.ErrorContains(t, err, "store is nil")
}
