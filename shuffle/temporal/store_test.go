package temporal

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// A depot is a Store on a machine that runs no tasks. The first attempt that is published wins.
type depot struct {
	*machine
	mu        sync.Mutex
	published map[index.ID]shuffle.MapStatus
	removals  int
}

func newDepot(t *testing.T) *depot {
	t.Helper()
	return &depot{machine: newMachine(t, shuffle.Config{Job: "depot"}), published: map[index.ID]shuffle.MapStatus{}}
}

func (d *depot) Publish(_ context.Context, local *index.Store, status shuffle.MapStatus) (shuffle.MapStatus, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if first, ok := d.published[status.Ref().ID]; ok {
		return first, nil
	}
	for _, suffix := range []string{index.DataSuffix, index.IndexSuffix} {
		if err := copyFile(d.manager.Store().Path(status.Ref().ID, suffix), local.Path(status.Ref().ID, suffix)); err != nil {
			return shuffle.MapStatus{}, err
		}
	}
	status.Location = d.server.URL
	d.published[status.Ref().ID] = status
	return status, nil
}

func copyFile(to, from string) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	return os.WriteFile(to, data, 0o600)
}

func (d *depot) Discard(_ context.Context, status shuffle.MapStatus) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.published[status.Ref().ID].Attempt != status.Attempt {
		return nil
	}
	delete(d.published, status.Ref().ID)
	return d.removeFiles(func(id index.ID) bool { return id == status.Ref().ID })
}

func (d *depot) removeFiles(match func(index.ID) bool) (err error) {
	store := d.manager.Store()
	store.Forget(func(ref index.Ref) bool { return match(ref.ID) })
	walkErr := store.Walk(func(path string, id index.ID, _ string) {
		if match(id) {
			err = errors.Join(err, os.Remove(path))
		}
	})
	return errors.Join(err, walkErr)
}

func (d *depot) Remove(_ context.Context, shuffleID int) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.published, func(id index.ID, _ shuffle.MapStatus) bool { return id.Shuffle == shuffleID })
	d.removals++
	return d.removeFiles(func(id index.ID) bool { return id.Shuffle == shuffleID })
}

func TestPublishedOutputOutlivesItsWorkerButNotTheJob(t *testing.T) {
	store := newDepot(t)
	c := newCluster(t, setup{store: store})
	c.before(0, func() error {
		assert.Len(t, store.outputs(t), testMaps)
		assert.Empty(t, c.machines[1].outputs(t))
		return c.kill(1)
	})
	c.succeed(t, Job{Parallelism: 1})
	assert.Equal(t, once, c.mapped)
	assert.Empty(t, store.outputs(t))
}

func TestACorruptPublishedOutputIsDiscardedBeforeItsRerun(t *testing.T) {
	store := newDepot(t)
	c := newCluster(t, setup{store: store})
	c.before(lastPartition, func() error { return store.damage(4) })
	c.succeed(t, Job{Parallelism: 1})
	assert.Equal(t, [...]int{1, 1, 1, 1, 2, 1, 1, 1, 1}, c.mapped)
}

func TestWhatATerminatedJobPublishedDoesNotWin(t *testing.T) {
	store := newDepot(t)
	store.published[index.ID{Shuffle: words().ID}] = bigStatus(0, store.server.URL)
	c := newCluster(t, setup{store: store})
	assert.Zero(t, c.succeed(t, Job{}).Reruns)
}

// lateAttempt commits map 0 with other records, on its machine or in the store, as a terminated job's activity would.
func (c *wordCluster) lateAttempt(ctx context.Context, store Store) error {
	m := c.machines[0]
	if store != nil {
		m = c.machines[1]
	}
	w, err := m.handle.NewWriter(ctx, 0)
	if err != nil {
		return err
	}
	defer w.Abort()
	if err := w.Write("word0", 1000); err != nil {
		return err
	}
	status, err := w.Commit()
	if err != nil || store == nil {
		return err
	}
	_, err = store.Publish(ctx, m.manager.Store(), status)
	return err
}

func TestWhatATerminatedJobCommitsLateIsNotRead(t *testing.T) {
	for _, store := range []Store{nil, newDepot(t)} {
		c := newCluster(t, setup{store: store})
		c.onMap = func(ctx context.Context, mapID, attempt int, _ *writer) error {
			if mapID == 0 && attempt == 1 {
				return c.lateAttempt(ctx, store)
			}
			return nil
		}
		c.succeed(t, Job{Parallelism: 1})
		assert.Equal(t, [...]int{2, 1, 1, 1, 1, 1, 1, 1, 1}, c.mapped)
	}
}

func TestRivalThatKeepsCommittingFailsTheJob(t *testing.T) {
	c := newCluster(t, setup{})
	c.onMap = func(ctx context.Context, _, _ int, _ *writer) error { return c.lateAttempt(ctx, nil) }
	_, err := c.run(Job{Parallelism: 1, Reruns: 2})
	requireFailure(t, err, ErrorChanged, "is another job running")
	assert.Equal(t, [testMaps]int{3}, c.mapped)
}
