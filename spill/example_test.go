package spill_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/spill"
)

// Two passes over more items than the memory limit holds.
func ExampleList() {
	list, err := spill.NewList(context.Background(), codec.Float64, spill.Config{MemoryLimit: 1 << 20})
	if err != nil {
		log.Panic(err)
	}
	defer list.Close()
	for i := range 500_000 {
		if err := list.Add(float64(i % 10)); err != nil {
			log.Panic(err)
		}
	}

	var sum, count, above float64
	for reading, err := range list.All() {
		if err != nil {
			log.Panic(err)
		}
		sum += reading
		count++
	}
	for reading, err := range list.All() {
		if err != nil {
			log.Panic(err)
		}
		if reading > sum/count {
			above++
		}
	}
	fmt.Println(above, "of", count, "are above the mean of", sum/count)
	// Output: 250000 of 500000 are above the mean of 4.5
}
