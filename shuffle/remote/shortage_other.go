//go:build !windows

package remote

import "syscall"

// shortages are the errors of a machine that has run out of what a connection needs.
var shortages = []syscall.Errno{
	syscall.EMFILE, syscall.ENFILE, // descriptors
	syscall.EADDRNOTAVAIL, syscall.EADDRINUSE, // local ports
	syscall.ENOBUFS, syscall.ENOMEM, // buffers
	syscall.ENOSPC, // epoll's watches
}
