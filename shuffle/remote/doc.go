// Package remote moves map outputs between machines over HTTP.
//
// Each machine that writes serves its outputs with [NewHandler], and gives that server's URL to its manager as
// shuffle.Config.Location. Each machine that reads has a [Client] as its shuffle.Config.Source.
// A handler needs only the files, so it can also serve a job whose writer has exited.
//
// A failed read returns a *shuffle.FetchError. The map task that it names has to run again if
// the error is shuffle.ErrMissing or shuffle.ErrCorrupt, and only then.
package remote

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sortshuffle/sortshuffle/shuffle"
)

// Errors to test for with errors.Is.
var (
	// ErrUnreachable says that a peer gave no sound answer in several tries: it is down, stalled or cut off.
	// It is also a shuffle.ErrMissing, since the output is as good as lost, and so are the peer's others.
	ErrUnreachable = fmt.Errorf("%w: its peer is unreachable", shuffle.ErrMissing)
	// ErrRefused says that a peer did not accept the token or the client's certificate. No output is lost.
	ErrRefused = errors.New("the peer refused the client's credentials")
	// ErrUntrusted says that a location is not among the client's peers, or that its certificate is not valid.
	// No token was sent, and no output is lost.
	ErrUntrusted = errors.New("the peer is not trusted")
)

// authorization returns the header's value that client and server must agree on.
func authorization(token string, none bool) (string, error) {
	switch {
	case none && token != "":
		return "", errors.New("remote: Token and NoToken are both set")
	case none:
		return "", nil
	case token == "":
		return "", errors.New("remote: a Token is required, unless NoToken is set")
	case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return "", errors.New("remote: a Token must be printable ASCII, with no space or line break")
	}
	return "Bearer " + token, nil
}

func resolveTimeout(timeout time.Duration) (time.Duration, error) {
	if timeout < 0 {
		return 0, fmt.Errorf("remote: Timeout is negative: %v", timeout)
	}
	return cmp.Or(timeout, 30*time.Second), nil
}
