package memory

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// releasePages gives a dropped buffer's whole pages to the kernel now.
// Left to the collector they would stay resident until the heap had doubled.
func releasePages(buffer []byte) {
	page := os.Getpagesize()
	start := int(-uintptr(unsafe.Pointer(&buffer[0])) & uintptr(page-1))
	if length := (len(buffer) - start) &^ (page - 1); length > 0 {
		_ = unix.Madvise(buffer[start:start+length], unix.MADV_DONTNEED) // only advice
	}
}
