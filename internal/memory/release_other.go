//go:build !linux

package memory

// releasePages leaves a dropped buffer to the collector.
func releasePages([]byte) {}
