// Package objectstore keeps map outputs in S3, Google Cloud Storage, Azure or any other gocloud.dev/blob
// bucket, where they outlive the machines that wrote them.
//
// A map task commits as usual, and then calls [Store.Publish]. Reducers get the status that it returns,
// and have a [Store] as their shuffle.Config.Source.
//
// A failed read returns a *shuffle.FetchError. If that is shuffle.ErrMissing or shuffle.ErrCorrupt, call
// [Store.Discard] and run the map task again. Any other, such as an outage or a refusal, loses no output.
// Every call waits out throttling and transient server errors, for [Config.Patience].
package objectstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"time"

	"gocloud.dev/blob"
	"golang.org/x/sync/errgroup"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// Config sets up a Store. The zero Config works.
type Config struct {
	// Prefix is the folder of the bucket that takes the objects, such as "jobs/17". As with shuffle.Config.Job,
	// what was published there first stands, so each job needs its own.
	Prefix string
	// Location goes into published statuses, and must be no manager's. The default is "objectstore:" and the prefix.
	Location string
	// Parallel is the most requests that one read, or Remove, has under way. The default is 16.
	Parallel int
	// Timeout is how long the bucket may stay silent before a try is given up. The default is 30 seconds.
	// An upload of data has no such limit.
	Timeout time.Duration
	// Patience is how long a request is tried again while the bucket throttles it, stalls, or answers with a
	// transient server error. The default is 5 minutes. A call's context ends the wait early.
	Patience time.Duration
}

// A Store is the published outputs in a bucket, and a shuffle.Source of them.
// It is safe for concurrent use, also by many machines, and needs no closing.
type Store struct {
	bucket *blob.Bucket
	config Config
}

// New returns a store in a bucket, which stays the caller's to close. It makes no request.
// The bucket must honour blob.WriterOptions.IfNotExist.
func New(bucket *blob.Bucket, c Config) (*Store, error) {
	c.Prefix = strings.TrimSuffix(c.Prefix, "/")
	switch {
	case bucket == nil:
		return nil, errors.New("objectstore: the bucket is nil")
	case c.Prefix != "" && !fs.ValidPath(c.Prefix):
		return nil, fmt.Errorf("objectstore: Prefix is %q, and must be names joined by slashes", c.Prefix)
	case c.Parallel < 0 || c.Timeout < 0:
		return nil, fmt.Errorf("objectstore: Parallel is %d and Timeout %v, and neither may be negative", c.Parallel, c.Timeout)
	case c.Patience < 0:
		return nil, fmt.Errorf("objectstore: Patience is negative: %v", c.Patience)
	}
	c.Location = cmp.Or(c.Location, "objectstore:"+c.Prefix)
	c.Parallel, c.Timeout = cmp.Or(c.Parallel, 16), cmp.Or(c.Timeout, 30*time.Second)
	c.Patience = cmp.Or(c.Patience, 5*time.Minute)
	return &Store{bucket, c}, nil
}

func (s *Store) folder(shuffleID int) string {
	return path.Join(s.config.Prefix, fmt.Sprintf("shuffle_%d", shuffleID)) + "/"
}

func (s *Store) dataKey(ref index.Ref) string {
	return fmt.Sprintf("%s%d/%s.data", s.folder(ref.Shuffle), ref.Map, ref.Attempt)
}

func (s *Store) commitKey(id index.ID, number int) string {
	return fmt.Sprintf("%s%d/%d.commit", s.folder(id.Shuffle), id.Map, number)
}

// Discard deletes one attempt's published output, if it is there, so that another can be published.
// It never touches another attempt's.
func (s *Store) Discard(ctx context.Context, status shuffle.MapStatus) error {
	return annotate("discarding", status.Ref().ID, s.delete(ctx, s.dataKey(status.Ref())))
}

// Remove deletes all that was published of a shuffle, and what failed attempts left.
// Call it once the shuffle's tasks have ended. If it fails it can be called again.
func (s *Store) Remove(ctx context.Context, shuffleID int) error {
	deletes, ctx := errgroup.WithContext(ctx)
	deletes.SetLimit(s.config.Parallel)
	err := s.list(ctx, s.folder(shuffleID), func(key string) {
		deletes.Go(func() error { return s.delete(ctx, key) })
	})
	if err = cmp.Or(deletes.Wait(), err); err != nil {
		return fmt.Errorf("objectstore: removing shuffle %d: %w", shuffleID, err)
	}
	return nil
}

func (s *Store) delete(ctx context.Context, key string) error {
	_, err := request(ctx, s, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, s.bucket.Delete(ctx, key)
	})
	if err := s.missing(ctx, key, err); !errors.Is(err, shuffle.ErrMissing) {
		return err
	}
	return nil
}

// checkObject returns shuffle.ErrMissing or shuffle.ErrCorrupt unless an object is there and has that size.
func (s *Store) checkObject(ctx context.Context, key string, size int64) error {
	attributes, err := request(ctx, s, func(ctx context.Context) (*blob.Attributes, error) {
		return s.bucket.Attributes(ctx, key)
	})
	if err != nil {
		return s.missing(ctx, key, err)
	}
	return checkSize(key, attributes.Size, size)
}

func checkSize(key string, size, want int64) error {
	if size != want {
		return fmt.Errorf("%w: %q has %d bytes, not %d", shuffle.ErrCorrupt, key, size, want)
	}
	return nil
}

// missing turns a request's error into shuffle.ErrMissing if the object is truly absent, which only a listing shows.
// The drivers also say NotFound for a refusal by GCS, an Azure host that does not resolve, and a bucket that is not there.
func (s *Store) missing(ctx context.Context, key string, err error) error {
	if !notFound(err) {
		return err
	}
	listed, listErr := s.listed(ctx, key)
	switch {
	case listErr != nil:
		return fmt.Errorf("%w; listing it failed too: %w", err, listErr)
	case listed:
		return fmt.Errorf("the bucket lists an object, and refuses the request for it: %w", err)
	}
	return fmt.Errorf("%w: %w", shuffle.ErrMissing, err)
}

func (s *Store) listed(ctx context.Context, key string) (found bool, err error) {
	err = s.list(ctx, key, func(listed string) { found = found || listed == key })
	return found, err
}

// list visits the keys that have a prefix.
func (s *Store) list(ctx context.Context, prefix string, visit func(key string)) error {
	const pageSize = 1000
	for token := blob.FirstPageToken; len(token) > 0; {
		var next []byte
		objects, err := request(ctx, s, func(ctx context.Context) (objects []*blob.ListObject, err error) {
			objects, next, err = s.bucket.ListPage(ctx, token, pageSize, &blob.ListOptions{Prefix: prefix})
			return objects, err
		})
		if err != nil {
			return err
		}
		for _, object := range objects {
			visit(object.Key)
		}
		token = next
	}
	return nil
}

func annotate(doing string, id index.ID, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("objectstore: %s map %d of shuffle %d: %w", doing, id.Map, id.Shuffle, err)
}
