//go:build unix

package disk

import "golang.org/x/sys/unix"

// descriptorLimit returns a quarter of the process's limit on open files, within reason.
func descriptorLimit() int {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return minDescriptors
	}
	return int(min(max(limit.Cur/4, minDescriptors), maxDescriptors))
}

// writableDir reports whether this process may make files in a directory.
func writableDir(dir string) bool { return unix.Access(dir+"/", unix.W_OK|unix.X_OK) == nil }
