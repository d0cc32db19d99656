package temporal

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sortshuffle/sortshuffle/internal/vfs"
)

// WriteOnce makes a reduce task's result file, whole or not at all. What write gives goes to a file private to this
// attempt, which is synced and then linked to path, unless another attempt's is there: the first wins, and the others
// return nil. So does a file from an earlier job, so give each job a new directory, which all its workers share.
//
// It needs no Temporal, and serves as well under a handle's Run. A killed attempt leaves a file whose name starts with a dot.
func WriteOnce(path string, write func(io.Writer) error) error {
	private, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(private.Name())
	defer private.Close()
	buffered := bufio.NewWriterSize(private, 64<<10)
	if err := write(buffered); err != nil {
		return err
	}
	if err := errors.Join(buffered.Flush(), private.Sync(), private.Close()); err != nil {
		return err
	}
	if err := os.Link(private.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return vfs.OS().SyncDir(filepath.Dir(path))
}
