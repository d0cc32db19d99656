package shuffle

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"path/filepath"

	"github.com/sortshuffle/sortshuffle/internal/disk"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/vfs"
)

// Config sets up a Manager. The zero Config works.
type Config struct {
	// Dirs take spills and output, spread among them. The default is $TMPDIR, or else /var/tmp if it can be written, or else /tmp.
	Dirs []string
	// MemoryLimit is the bytes that all the manager's writers and readers share.
	// The default is 256 MiB, or a quarter of GOMEMLIMIT or of the cgroup's memory limit if that is less.
	// In a Pool it is the manager's cap, and there is none by default.
	MemoryLimit int64
	// Pool, if set, is where the manager's memory comes from.
	Pool *Pool
	// Job names a subdirectory of each of Dirs, whose output is synced to disk, outlives the manager and
	// can be shared by several processes, which all give the same Dirs in the same order.
	// Without it, output is private and Close removes it.
	Job string
	// KeepFiles has Remove leave a shuffle's files, so that shufflectl can look at those of Run or a pipeline.
	// It needs a Job that has no output yet.
	KeepFiles bool
	// DiskQuota, if set, is the most bytes that the files written by this manager may take at once.
	DiskQuota int64
	// EncryptionKey, if set, encrypts spills and output. It has 16, 24 or 32 random bytes.
	EncryptionKey []byte

	// Location goes into each MapStatus, to tell other machines where the output lies.
	Location string
	// Source, if set, fetches the outputs whose Location is not this manager's.
	Source Source

	// OnEvent, if set, is called on a task's own goroutine, under no lock.
	OnEvent func(Event)
	// Logger, if set, gets each event at the debug level.
	Logger *slog.Logger

	// BypassThreshold is the most partitions that the bypass writer takes: 200 by default, and none if negative.
	BypassThreshold int
	// SpillRecords, if set, makes a writer or a sorting reader spill each time it has buffered that many records.
	SpillRecords int64
	// NoKernelCopy makes merges copy through buffers, never with copy_file_range.
	NoKernelCopy bool
	// NoFastMerge makes merges decompress spills and compress them again.
	NoFastMerge bool

	fileSystem vfs.FS
}

// resolve checks the configuration and fills in its defaults.
func (c Config) resolve() (_ Config, err error) {
	switch {
	case c.Job != "" && (!filepath.IsLocal(c.Job) || c.Job != filepath.Base(c.Job) || c.Job == "."):
		return c, fmt.Errorf("Config.Job is %q, and must be the plain name of a directory", c.Job)
	case c.KeepFiles && c.Job == "":
		return c, errors.New("Config.KeepFiles needs a Job, which names the directory to keep them in")
	case c.DiskQuota < 0:
		return c, fmt.Errorf("Config.DiskQuota is negative: %d", c.DiskQuota)
	case c.SpillRecords < 0:
		return c, fmt.Errorf("Config.SpillRecords is negative: %d", c.SpillRecords)
	case c.Pool != nil && c.Pool.pool == nil:
		return c, errZeroPool
	case c.Pool != nil:
		c.MemoryLimit = cmp.Or(c.MemoryLimit, math.MaxInt64)
	}
	if c.MemoryLimit, err = memory.Limit(c.MemoryLimit); err != nil {
		return c, err
	}
	c.Dirs, err = disk.Dirs(c.Dirs)
	c.EncryptionKey = bytes.Clone(c.EncryptionKey)
	c.BypassThreshold = cmp.Or(c.BypassThreshold, 200)
	c.fileSystem = cmp.Or(c.fileSystem, vfs.OS())
	return c, err
}
