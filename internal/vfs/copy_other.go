//go:build !linux

package vfs

import "errors"

func (osFS) CopyRange(File, *int64, File, *int64, int) (int, error) { return 0, errors.ErrUnsupported }
