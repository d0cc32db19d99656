//go:build !unix

package disk

func descriptorLimit() int { return maxDescriptors }
