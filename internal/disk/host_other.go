//go:build !unix

package disk

func descriptorLimit() int { return maxDescriptors }

// writableDir is false, since the paths that it is asked about are Unix's.
func writableDir(string) bool { return false }
