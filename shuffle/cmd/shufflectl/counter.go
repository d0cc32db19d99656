package main

import (
	"cmp"
	"maps"
	"slices"
)

// The most keys that a keyCounter holds, and their most bytes.
const (
	maxCounted      = 4 << 10
	maxCountedBytes = 16 << 20
)

// A keyCounter finds frequent keys in bounded memory, by lossy counting: once full, it forgets the rarer half.
type keyCounter struct {
	counts   map[string]*keyCount
	keyBytes int
	total    float64
	floor    float64 // no key that is not held has a higher count
}

// A keyCount has a key's count since it was last taken in. The true count is higher by at most missed.
type keyCount struct {
	key           string
	count, missed float64
	repeated      bool
}

func (k *keyCount) most() float64 { return k.count + k.missed }

func newKeyCounter() *keyCounter { return &keyCounter{counts: map[string]*keyCount{}} }

func (c *keyCounter) add(key []byte, weight float64) {
	c.total += weight
	if held := c.counts[string(key)]; held != nil {
		held.count += weight
		held.repeated = true
		return
	}
	for len(c.counts) == maxCounted || c.keyBytes > maxCountedBytes {
		c.forgetRarer()
	}
	fresh := &keyCount{key: string(key), count: weight, missed: c.floor}
	c.counts[fresh.key] = fresh
	c.keyBytes += len(key)
}

func (c *keyCounter) forgetRarer() {
	bounds := make([]float64, 0, len(c.counts))
	for _, k := range c.counts {
		bounds = append(bounds, k.most())
	}
	slices.Sort(bounds)
	c.floor = bounds[(len(bounds)-1)/2]
	for key, k := range c.counts {
		if k.most() <= c.floor {
			delete(c.counts, key)
			c.keyBytes -= len(key)
		}
	}
}

// top returns up to n keys, the most frequent first. It leaves out those seen once, and any that a forgotten one may beat.
func (c *keyCounter) top(n int) []*keyCount {
	falling := slices.SortedFunc(maps.Values(c.counts), func(a, b *keyCount) int {
		return cmp.Or(cmp.Compare(b.count, a.count), cmp.Compare(a.key, b.key))
	})
	falling = slices.DeleteFunc(falling, func(k *keyCount) bool { return !k.repeated || k.count <= c.floor })
	return falling[:min(len(falling), n)]
}
