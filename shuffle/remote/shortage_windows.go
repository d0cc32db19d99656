package remote

import (
	"syscall"

	"golang.org/x/sys/windows"
)

// shortages are the errors of a machine that has run out of what a connection needs.
var shortages = []syscall.Errno{
	windows.WSAEMFILE, windows.ERROR_TOO_MANY_OPEN_FILES, // handles
	windows.WSAEADDRNOTAVAIL, windows.WSAEADDRINUSE, // local ports
	windows.WSAENOBUFS, windows.ERROR_NOT_ENOUGH_MEMORY, windows.ERROR_NO_SYSTEM_RESOURCES, // buffers
}
