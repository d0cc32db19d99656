package partitioner_test

import (
	"fmt"
	"log"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
)

func ExampleRange() {
	bounds, err := partitioner.NewBounds(codec.String, "h", "q")
	if err != nil {
		log.Fatal(err)
	}
	ranges, err := partitioner.Range(codec.String, bounds)
	if err != nil {
		log.Fatal(err)
	}
	for _, word := range []string{"apple", "h", "melon", "quince"} {
		fmt.Println(word, ranges.Partition(word, []byte(word)))
	}
	// Output:
	// apple 0
	// h 1
	// melon 1
	// quince 2
}

// Each map task samples its own keys. The bounds are chosen once, from all the samples.
func ExampleChooseBounds() {
	const partitions = 2
	var samples []partitioner.Sample
	for mapID, words := range [][]string{{"pear", "apple", "fig"}, {"lime"}} {
		sampler, err := partitioner.NewSampler(codec.String, 100*partitions, uint64(mapID))
		if err != nil {
			log.Fatal(err)
		}
		for _, word := range words {
			if err := sampler.Add(word); err != nil {
				log.Fatal(err)
			}
		}
		samples = append(samples, sampler.Sample())
	}
	bounds, err := partitioner.ChooseBounds(partitions, samples...)
	fmt.Printf("%q %v\n", bounds.Keys, err)
	// Output: ["lime"] <nil>
}
