package shuffle

import "github.com/sortshuffle/sortshuffle/internal/vfs"

// WithFileSystem returns c on another file system, for injecting faults.
func (c Config) WithFileSystem(fileSystem vfs.FS) Config {
	c.fileSystem = fileSystem
	return c
}
