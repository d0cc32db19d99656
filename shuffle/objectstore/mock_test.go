package objectstore_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// A mock is a cloud's service on loopback, with one bucket named "b". It knows only the requests that a store makes.
type mock struct {
	*httptest.Server

	mu       sync.Mutex
	objects  map[string][]byte
	parts    map[int][]byte // of the one multipart upload under way
	requests int
	fault    func(r *http.Request) reply // if set, sees each request first
}

// A reply is a failure that takes the place of an answer. The zero reply lets the request through.
type reply struct {
	status int
	code   string
	served bool // the request takes effect all the same
}

// hangUp is the status of a reply that closes the connection.
const hangUp = -1

var modified = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

type dialect func(m *mock, w http.ResponseWriter, r *http.Request, body []byte)

func newMock(t *testing.T, serve dialect) *mock {
	m := &mock{objects: map[string][]byte{}, parts: map[int][]byte{}}
	m.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		m.requests++
		var failure reply
		if m.fault != nil {
			failure = m.fault(r)
		}
		if failure.served {
			serve(m, httptest.NewRecorder(), r, body)
		}
		switch failure.status {
		case 0:
			serve(m, w, r, body)
		case hangUp:
			panic(http.ErrAbortHandler)
		default:
			refuse(w, failure.status, failure.code)
		}
	}))
	t.Cleanup(m.Close)
	return m
}

// inject sets the fault, and starts the count of requests again.
func (m *mock) inject(fault func(r *http.Request) reply) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.fault, m.requests = fault, 0
}

// state returns the objects' keys and the count of requests.
func (m *mock) state() (keys []string, requests int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.keys(""), m.requests
}

func (m *mock) keys(prefix string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.objects)), func(key string) bool { return !strings.HasPrefix(key, prefix) })
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.Header().Set("X-Ms-Error-Code", code)
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
}

func (m *mock) get(w http.ResponseWriter, r *http.Request, key string) {
	object, ok := m.objects[key]
	if !ok {
		refuse(w, http.StatusNotFound, "NoSuchKey")
		return
	}
	http.ServeContent(w, r, "", modified, bytes.NewReader(object))
}

func (m *mock) put(w http.ResponseWriter, key string, object []byte, ifNotExist bool, refusal string) bool {
	if _, taken := m.objects[key]; taken && ifNotExist {
		refuse(w, http.StatusPreconditionFailed, refusal)
		return false
	}
	m.objects[key] = object
	return true
}

func (m *mock) delete(w http.ResponseWriter, key string, status int) {
	if _, ok := m.objects[key]; !ok {
		status = http.StatusNotFound
	}
	delete(m.objects, key)
	w.WriteHeader(status)
}

func serveS3(m *mock, w http.ResponseWriter, r *http.Request, body []byte) {
	key, query := strings.TrimPrefix(r.URL.Path, "/b/"), r.URL.Query()
	switch {
	case query.Has("list-type"):
		fmt.Fprint(w, "<ListBucketResult>")
		for _, key := range m.keys(query.Get("prefix")) {
			fmt.Fprintf(w, "<Contents><Key>%s</Key><LastModified>%s</LastModified></Contents>", key, modified.Format(time.RFC3339))
		}
		fmt.Fprint(w, "</ListBucketResult>")
	case query.Has("uploads"):
		clear(m.parts)
		fmt.Fprint(w, "<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>")
	case query.Has("partNumber"):
		m.parts[must(strconv.Atoi(query.Get("partNumber")))] = body
	case query.Has("uploadId") && r.Method == http.MethodDelete:
		w.WriteHeader(http.StatusNoContent)
	case query.Has("uploadId"):
		m.objects[key] = nil
		for number := range len(m.parts) {
			m.objects[key] = append(m.objects[key], m.parts[number+1]...)
		}
		fmt.Fprint(w, "<CompleteMultipartUploadResult/>")
	case r.Method == http.MethodPut:
		m.put(w, key, body, r.Header.Get("If-None-Match") == "*", "PreconditionFailed")
	case r.Method == http.MethodDelete:
		m.delete(w, key, http.StatusNoContent)
	default:
		m.get(w, r, key)
	}
}

func serveGCS(m *mock, w http.ResponseWriter, r *http.Request, body []byte) {
	type object struct {
		Name string `json:"name"`
		Size int    `json:"size,string"`
	}
	describe := func(key string) object { return object{key, len(m.objects[key])} }
	key, isJSON := strings.CutPrefix(r.URL.Path, "/storage/v1/b/b/o/")
	_, exists := m.objects[key]
	query, out := r.URL.Query(), json.NewEncoder(w)
	switch {
	case query.Get("uploadType") == "resumable":
		m.parts[0] = nil
		w.Header().Set("Location", m.URL+"/chunks?name="+query.Get("name"))
	case r.URL.Path == "/chunks":
		m.parts[0] = append(m.parts[0], body...)
		if strings.HasSuffix(r.Header.Get("Content-Range"), "/*") {
			w.Header().Set("X-Http-Status-Code-Override", "308")
			return
		}
		m.objects[query.Get("name")] = m.parts[0]
		_ = out.Encode(describe(query.Get("name")))
	case r.Method == http.MethodPost:
		if m.put(w, query.Get("name"), secondPart(r, body), query.Get("ifGenerationMatch") == "0", "conditionNotMet") {
			_ = out.Encode(describe(query.Get("name")))
		}
	case query.Has("prefix"):
		var items []object
		for _, key := range m.keys(query.Get("prefix")) {
			items = append(items, describe(key))
		}
		_ = out.Encode(map[string][]object{"items": items})
	case r.Method == http.MethodDelete:
		m.delete(w, key, http.StatusNoContent)
	case isJSON && exists:
		_ = out.Encode(describe(key))
	default:
		m.get(w, r, strings.TrimPrefix(key, "/b/"))
	}
}

// secondPart returns the content of an upload to GCS, which follows its metadata.
func secondPart(r *http.Request, body []byte) []byte {
	_, parameters, err := mime.ParseMediaType(r.Header.Get("Content-Type"))
	check(err)
	parts := multipart.NewReader(bytes.NewReader(body), parameters["boundary"])
	must(parts.NextPart())
	return must(io.ReadAll(must(parts.NextPart())))
}

func serveAzure(m *mock, w http.ResponseWriter, r *http.Request, body []byte) {
	key, query := strings.TrimPrefix(r.URL.Path, "/account/b/"), r.URL.Query()
	switch {
	case query.Get("comp") == "list":
		w.Header().Set("Content-Type", "application/xml")
		fmt.Fprint(w, "<EnumerationResults><Blobs>")
		for _, key := range m.keys(query.Get("prefix")) {
			const entry = "<Blob><Name>%s</Name><Properties><Last-Modified>%s</Last-Modified><Content-Length>%d</Content-Length></Properties></Blob>"
			fmt.Fprintf(w, entry, key, modified.Format(http.TimeFormat), len(m.objects[key]))
		}
		fmt.Fprint(w, "</Blobs></EnumerationResults>")
	case r.Method == http.MethodPut:
		if m.put(w, key, body, r.Header.Get("If-None-Match") == "*", "ConditionNotMet") {
			w.WriteHeader(http.StatusCreated)
		}
	case r.Method == http.MethodDelete:
		m.delete(w, key, http.StatusAccepted)
	default:
		r.Header.Set("Range", r.Header.Get("X-Ms-Range"))
		w.Header().Set("X-Ms-Creation-Time", modified.Format(http.TimeFormat))
		w.Header().Set("Etag", `"1"`)
		m.get(w, r, key)
	}
}
