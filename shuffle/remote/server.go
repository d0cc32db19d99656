package remote

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/sortshuffle/sortshuffle/index"
)

// HandlerConfig sets up a handler.
type HandlerConfig struct {
	// Token is the secret that clients must show, such as one from crypto/rand.Text.
	Token string
	// NoToken serves everyone who can connect, for a server that checks its clients' certificates.
	NoToken bool
	// Timeout is how long a client may take to send its query, or to accept the next megabyte.
	// The default is 30 seconds. A client that was merely busy resumes.
	Timeout time.Duration
}

type handler struct {
	store   *index.Store
	open    bool
	secret  [sha256.Size]byte // hashed, so that comparing gives away no length
	timeout time.Duration
}

// NewHandler returns a handler that serves a store's committed outputs as they are stored, and changes nothing.
// The store is a manager's, or one from index.Open. To serve below a path, use http.StripPrefix.
func NewHandler(store *index.Store, c HandlerConfig) (http.Handler, error) {
	if store == nil {
		return nil, errors.New("remote: the store is nil")
	}
	secret, err := authorization(c.Token, c.NoToken)
	if err != nil {
		return nil, err
	}
	timeout, err := resolveTimeout(c.Timeout)
	if err != nil {
		return nil, err
	}
	return &handler{store, c.NoToken, sha256.Sum256([]byte(secret)), timeout}, nil
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(h.timeout)) // some middleware has no deadlines
	shown := sha256.Sum256([]byte(r.Header.Get("Authorization")))
	switch {
	case !h.open && subtle.ConstantTimeCompare(shown[:], h.secret[:]) != 1:
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, "the token is wrong or missing", http.StatusUnauthorized)
	case r.URL.Path != queryPath:
		http.NotFound(w, r)
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "a query must be posted", http.StatusMethodNotAllowed)
	default:
		h.serve(w, r)
	}
}

func (h *handler) serve(w http.ResponseWriter, r *http.Request) {
	q, check, err := readQuery(http.MaxBytesReader(w, r.Body, maxQuerySize))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Time{}) // or it would cancel a long answer's context

	a := answer{store: h.store, query: q}
	length := a.measure(r.Context())
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.FormatInt(length, 10)) // chunking would rule out sendfile

	out := &sender{w: w, chain: check, timeout: h.timeout, room: length}
	// The client sees an answer that breaks off as cut, and asks again from there.
	_ = a.send(out)
	_ = out.flush()
}

func readQuery(body io.Reader) (q query, check chain, err error) {
	text, err := io.ReadAll(body)
	if err == nil {
		err = json.Unmarshal(text, &q)
	}
	if err == nil {
		err = q.validate()
	}
	return q, newChain(text), err
}
