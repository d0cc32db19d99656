package remote

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/sortshuffle/sortshuffle/shuffle"
)

// ClientConfig sets up a Client.
type ClientConfig struct {
	// Token is the servers' secret. NoToken says that they have none.
	Token   string
	NoToken bool
	// Peers are the only servers that the client connects to, whatever a status says. Each is one server, as in
	// "https://worker-1:7337"; or any port of a network, "10.0.0.0/16", or of the names in a domain, "*.example.com".
	Peers []string
	// TLS, if set, is used for every connection, and http locations are refused.
	TLS *tls.Config
	// Timeout is how long a peer may stay silent before a try is given up. The default is 30 seconds.
	Timeout time.Duration
	// Tries is how many requests in a row may bring nothing before a peer counts as unreachable. The default is 5.
	// The second follows at once. Later pauses start at a tenth of a second and double, up to 3.2 seconds.
	Tries int
	// Connections is how many may fetch ahead, for all reads together, and how many are kept idle.
	// Each read may always have one more. The default is 16.
	Connections int
}

// A Client is a shuffle.Source that fetches each output from the server at its status's Location.
// It is safe for concurrent use, and by several managers.
type Client struct {
	authorization string
	peers         peers
	timeout       time.Duration
	tries         int
	connections   int
	transport     *http.Transport

	mu     sync.Mutex
	closed bool
	reads  map[*fetch]int // each open read, and how many connections it has leased
	leased int
}

var errClosed = fmt.Errorf("remote: client is %w", shuffle.ErrClosed)

// NewClient returns a client, which must be closed. It uses no proxy, and follows no redirect.
func NewClient(config ClientConfig) (_ *Client, err error) {
	if config.Tries < 0 || config.Connections < 0 {
		return nil, fmt.Errorf("remote: Tries is %d and Connections %d, and neither may be negative", config.Tries, config.Connections)
	}
	c := &Client{tries: cmp.Or(config.Tries, 5), connections: cmp.Or(config.Connections, 16), reads: map[*fetch]int{}}
	if c.authorization, err = authorization(config.Token, config.NoToken); err != nil {
		return nil, err
	}
	if c.peers, err = parsePeers(config.Peers, config.TLS != nil); err != nil {
		return nil, err
	}
	if c.timeout, err = resolveTimeout(config.Timeout); err != nil {
		return nil, err
	}
	// HTTP/2 would buffer megabytes of each waiting answer, outside the budget.
	var http1 http.Protocols
	http1.SetHTTP1(true)
	secure := config.TLS.Clone()
	if secure != nil {
		secure.NextProtos = nil
		markCertificateErrors(secure)
	}
	c.transport = &http.Transport{
		Protocols:              &http1,
		DialContext:            (&net.Dialer{Timeout: c.timeout}).DialContext,
		TLSClientConfig:        secure,
		TLSHandshakeTimeout:    c.timeout,
		MaxIdleConns:           c.connections,
		MaxIdleConnsPerHost:    c.connections,
		IdleConnTimeout:        time.Minute,
		MaxResponseHeaderBytes: 16 << 10,
		DisableCompression:     true,
	}
	return c, nil
}

// Fetch implements shuffle.Source. It connects to nobody unless all the outputs' locations are trusted.
func (c *Client) Fetch(ctx context.Context, request shuffle.Request) (shuffle.Segments, error) {
	p, err := newPlan(&request, &c.peers)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, errClosed
	}
	f := newFetch(ctx, c, request, p)
	c.reads[f] = 0
	return f, nil
}

// Close fails the open reads and later ones, and closes all connections. It returns nil.
func (c *Client) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for f := range c.reads {
		f.cancel(errClosed)
	}
	c.transport.CloseIdleConnections()
	return nil
}

// lease takes one of the connections for fetching ahead, if the read has less than its share. Nobody waits for one.
func (c *Client) lease(f *fetch) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.leased == c.connections || c.reads[f] >= max(c.connections/len(c.reads), 1) {
		return false
	}
	c.leased++
	c.reads[f]++
	return true
}

func (c *Client) release(f *fetch) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.leased--
	c.reads[f]--
}

func (c *Client) forget(f *fetch) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.reads, f)
}
