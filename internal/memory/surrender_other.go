//go:build !linux

package memory

// surrender leaves a dropped buffer to the collector.
func surrender([]byte) {}
