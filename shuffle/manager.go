package shuffle

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/index/commit"
	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/disk"
	"github.com/sortshuffle/sortshuffle/internal/fault"
	"github.com/sortshuffle/sortshuffle/internal/memory"
)

// A Manager holds the memory budget and the directories of any number of shuffles. It is safe for concurrent use.
type Manager struct {
	config    Config
	keyID     string
	budget    *memory.Budget
	disk      *disk.Disk
	area      *disk.Area
	store     *commit.Store
	readAhead readAhead
	closing   sync.Once

	mu       sync.Mutex
	closed   bool
	shuffles map[int]*shuffle
	uses     useCounts // in a job, how often each ID has been removed
	counters Counters
}

var errManagerClosed = fmt.Errorf("manager is %w", ErrClosed)

// NewManager returns a manager, which must be closed. It also sweeps away what dead processes left in its directories.
func NewManager(c Config) (*Manager, error) {
	m, err := newManager(c)
	return m, inPackage(err)
}

func newManager(c Config) (_ *Manager, err error) {
	m := &Manager{shuffles: map[int]*shuffle{}}
	if m.config, err = c.resolve(); err != nil {
		return nil, err
	}
	if m.keyID, err = block.KeyID(c.EncryptionKey); err != nil {
		return nil, err
	}
	c = m.config
	m.disk = disk.New(c.fileSystem, c.DiskQuota)

	parents := make([]string, len(c.Dirs))
	for i, dir := range c.Dirs {
		parents[i] = filepath.Join(dir, c.Job)
	}
	m.area = m.disk.NewArea(parents)
	dirs, err := m.area.Dirs()
	if c.Job != "" && err == nil {
		dirs = parents
		for _, dir := range c.Dirs {
			err = errors.Join(err, m.disk.SyncPath(dir))
		}
	}
	if err != nil {
		return nil, errors.Join(err, m.area.Close())
	}
	m.store = commit.NewStore(m.disk, dirs, c.Job != "", m.indexCacheBytes)
	m.openBudget()
	if err := m.checkKept(); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

// checkKept refuses to keep files beside an earlier run's, which this one would take for its own.
func (m *Manager) checkKept() error {
	if !m.config.KeepFiles {
		return nil
	}
	outputs, err := m.store.List()
	if len(outputs) > 0 {
		return fmt.Errorf("job %q has outputs already, and Config.KeepFiles needs a new one", m.config.Job)
	}
	return err
}

// Store returns the manager's committed outputs, for serving or copying them. The manager closes it.
func (m *Manager) Store() *index.Store { return m.store.Store }

// Job returns Config.Job.
func (m *Manager) Job() string { return m.config.Job }

// fitsPageCache guesses whether the manager's files will be read and removed before they reach a disk.
func (m *Manager) fitsPageCache() bool {
	bytes, _ := m.disk.Usage()
	return bytes/8 < m.memoryLimit()
}

// Close fails all open tasks, and removes all files except a Job's committed output. Closing again does nothing.
func (m *Manager) Close() error {
	var err error
	m.closing.Do(func() {
		m.mu.Lock()
		shuffles := m.shuffles
		m.closed, m.shuffles = true, nil
		m.mu.Unlock()
		for _, s := range shuffles {
			s.stop(errManagerClosed)
		}
		m.store.Close()
		m.budget.Drain()
		err = inPackage(m.area.Close())
		m.removeEmptyJob()
	})
	return err
}

// removeEmptyJob removes a job's directories unless something is left in the first, as each shuffle's schema is.
// Readers need all of them, even the empty ones, for as long as there is any output.
func (m *Manager) removeEmptyJob() {
	if m.config.Job == "" {
		return
	}
	for _, dir := range m.config.Dirs {
		if err := m.disk.FS.RemoveDir(filepath.Join(dir, m.config.Job)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return
		}
	}
}

func (m *Manager) add(s *shuffle) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.closed:
		return errManagerClosed
	case m.shuffles[s.id] != nil:
		return fault.ErrInUse
	}
	m.shuffles[s.id] = s
	s.schema.Use = m.uses.of(s.id)
	return nil
}

// forget frees a shuffle's ID. If the shuffle was used, the next one with that ID is another use of it.
func (m *Manager) forget(s *shuffle, used bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.shuffles, s.id)
	if used && m.config.Job != "" && !s.readOnly() {
		m.uses.add(s.id)
	}
}

// Stats is a snapshot of a manager.
type Stats struct {
	// MemoryLimit is Config.MemoryLimit, or what the host leaves of Config.Pool if that is less.
	MemoryLimit int64
	// MemoryReserved is what open tasks hold, and MemoryPeak the most that they ever did.
	MemoryReserved, MemoryPeak int64
	// MemoryPooled is what waits for reuse. It gives way to reservations, so that both fit the limit. A Pool keeps it for all its managers.
	MemoryPooled int64
	// DiskBytes is the size of the files that the manager has written and not removed.
	DiskBytes                  int64
	OpenFiles, Shuffles, Tasks int
	Counters
}

// Counters sum up the tasks that have ended.
type Counters struct {
	Commits, Reads               int64
	Failures                     int64
	RecordsWritten, BytesWritten int64
	RecordsRead, BytesRead       int64
	Spills, SpilledDiskBytes     int64
}

// Stats returns what the manager holds now, and what it has done.
func (m *Manager) Stats() Stats {
	usage, limit := m.budget.Usage(), m.memoryLimit()
	bytes, open := m.disk.Usage()
	m.mu.Lock()
	defer m.mu.Unlock()
	return Stats{
		MemoryLimit: limit, MemoryReserved: usage.Reserved, MemoryPeak: usage.Peak, MemoryPooled: usage.Pooled,
		DiskBytes: bytes, OpenFiles: open, Shuffles: len(m.shuffles), Tasks: usage.Tasks,
		Counters: m.counters,
	}
}

// count adds a task that has ended to the counters.
func (m *Manager) count(kind EventKind, reduce bool, e Metrics) {
	m.mu.Lock()
	defer m.mu.Unlock()
	c := &m.counters
	c.Spills += int64(e.Spills)
	c.SpilledDiskBytes += e.SpilledDiskBytes
	if reduce {
		c.RecordsRead += e.Records
		c.BytesRead += e.BytesRead
	}
	switch kind {
	case EventCommit:
		c.Commits++
		c.RecordsWritten += e.Records
		c.BytesWritten += e.BytesWritten
	case EventRead:
		c.Reads++
	case EventFailure:
		c.Failures++
	}
}
