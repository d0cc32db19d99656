package partitionertest_test

import (
	"fmt"
	"hash/maphash"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/partitioner/partitionertest"
)

type ofStrings = partitioner.Partitioner[string]

func ExampleTestPartitioner() {
	byLength := func() partitioner.Partitioner[string] {
		return partitioner.Func("length", 4, func(key string) int { return len(key) })
	}
	fmt.Println(partitionertest.TestPartitioner(byLength, codec.String, "a", "four"))
	// Output: partitionertest: "four" goes to partition 4, outside 0 to 3
}

type scribbler struct{ ofStrings }

func (scribbler) Partition(_ string, encoded []byte) int {
	clear(encoded)
	return 0
}

func TestFaultyPartitionersAreCaught(t *testing.T) {
	built := 0
	for want, build := range map[string]func() ofStrings{
		"is nil":       func() ofStrings { return partitioner.Func[string]("none", 1, nil) },
		"0 partitions": func() ofStrings { return partitioner.Hash[string](0) },
		"is changed":   func() ofStrings { return scribbler{partitioner.Hash[string](1)} },
		"and the next": func() ofStrings { built++; return partitioner.Hash[string](built) },
		"and then to": func() ofStrings {
			seed := maphash.MakeSeed()
			return partitioner.Func("seeded", 1<<20, func(key string) int { return int(maphash.String(seed, key) >> 44) })
		},
	} {
		assert.ErrorContains(t, partitionertest.TestPartitioner(build, codec.String, strings.Fields("a b c d")...), want)
	}
}

func TestSoundPartitionerPasses(t *testing.T) {
	build := func() ofStrings { return partitioner.Hash[string](7) }
	assert.NoError(t, partitionertest.TestPartitioner(build, codec.String, "", "a", "b"))
}
