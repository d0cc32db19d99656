package temporal

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/sortshuffle/sortshuffle/shuffle"
)

// jobStart is when this process last joined a job, or else when it began.
var jobStart atomic.Pointer[time.Time]

func init() { jobStart.Store(new(time.Now())) }

// WriteOnce makes a reduce task's result file, whole or not at all. What write gives goes to a file private to this
// attempt, which is synced and then linked to path, unless another attempt's is there: the first wins, and the others
// return nil. Give each job a new directory, which all its workers share. A file from before this process began,
// or last joined a job, is likely an earlier job's. Unless it has the same bytes, the error is then shuffle.ErrChanged.
//
// It needs no Temporal, and serves as well under a handle's Run. A killed attempt leaves a file whose name starts with a dot.
func WriteOnce(path string, write func(io.Writer) error) error {
	return writeOnce(path, write, func(private string) error {
		const clockTick = 10 * time.Millisecond // by which a file's time may lag
		if info, err := os.Stat(path); err != nil || info.ModTime().After(jobStart.Load().Add(-clockTick)) {
			return err
		}
		return checkSame(path, private, "is from before this worker joined the job, and may be an earlier job's")
	})
}

// writeOnce calls checkWinner with this attempt's file, if another is at the path.
func writeOnce(path string, write func(io.Writer) error, checkWinner func(private string) error) error {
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
	err = os.Link(private.Name(), path)
	if errors.Is(err, fs.ErrExist) {
		err = checkWinner(private.Name())
	}
	if err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

func syncDir(path string) error {
	if runtime.GOOS == "windows" { // which cannot
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// checkSame returns shuffle.ErrChanged, with what that says of the file at path, unless two files have the same bytes.
func checkSame(path, private, meaning string) error {
	written, writtenErr := hashFile(private)
	standing, standingErr := hashFile(path)
	if err := errors.Join(writtenErr, standingErr); err != nil || bytes.Equal(written, standing) {
		return err
	}
	return fmt.Errorf("%s %s: %w", path, meaning, shuffle.ErrChanged)
}

func hashFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return sum.Sum(nil), err
}
