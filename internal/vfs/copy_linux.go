package vfs

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func (osFS) CopyRange(dst File, dstOffset *int64, src File, srcOffset *int64, n int) (int, error) {
	for {
		copied, err := unix.CopyFileRange(int(src.Fd()), srcOffset, int(dst.Fd()), dstOffset, n, 0)
		var errno unix.Errno
		if !errors.As(err, &errno) {
			return copied, err
		}
		switch errno {
		case unix.EINTR:
		case unix.ENOSYS, unix.EXDEV, unix.EOPNOTSUPP, unix.EINVAL, unix.EPERM:
			return 0, errors.ErrUnsupported
		default:
			return 0, os.NewSyscallError("copy_file_range", err)
		}
	}
}
