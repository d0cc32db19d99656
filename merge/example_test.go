package merge_test

import (
	"fmt"
	"iter"
	"log"
	"strings"

	"github.com/sortshuffle/sortshuffle/merge"
)

func ExampleSorted() {
	words := func(text string) iter.Seq2[string, error] {
		return func(yield func(string, error) bool) {
			for word := range strings.FieldsSeq(text) {
				if !yield(word, nil) {
					return
				}
			}
		}
	}
	for word, err := range merge.Sorted(strings.Compare, words("ant cat eel"), words("bee dog")) {
		if err != nil {
			log.Panic(err)
		}
		fmt.Print(word, " ")
	}
	// Output: ant bee cat dog eel
}
