package disk

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/sortshuffle/sortshuffle/internal/vfs"
)

// Dirs checks configured directories and makes them absolute, so that they outlast a change of directory.
func Dirs(configured []string) ([]string, error) {
	if len(configured) == 0 {
		configured = []string{defaultDir("/var/tmp")}
	}
	dirs := make([]string, len(configured))
	for i, dir := range configured {
		if dir == "" {
			return nil, fmt.Errorf("Config.Dirs[%d] is empty", i)
		}
		var err error
		if dirs[i], err = filepath.Abs(dir); err != nil {
			return nil, err
		}
	}
	return dirs, nil
}

// Existing is Dirs for directories that must be there, and readable.
func Existing(fileSystem vfs.FS, dirs []string) ([]string, error) {
	if len(dirs) == 0 {
		return nil, errors.New("no directory is given")
	}
	for _, dir := range dirs {
		if _, err := fileSystem.ReadDir(dir); err != nil {
			return nil, err
		}
	}
	return Dirs(dirs)
}

// defaultDir returns a directory meant for large temporary files. /tmp is often in memory.
func defaultDir(large string) string {
	if os.Getenv("TMPDIR") == "" && writableDir(large) {
		return large
	}
	return os.TempDir()
}
