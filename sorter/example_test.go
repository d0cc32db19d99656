package sorter_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/sorter"
)

func Example() {
	s, err := sorter.New(context.Background(), sorter.Config{MemoryLimit: 64 << 20})
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()

	for _, line := range []string{"pear,green", "apple,red", "pear,yellow"} {
		key, value, _ := bytes.Cut([]byte(line), []byte(","))
		if err := s.Add(key, value); err != nil {
			log.Fatal(err)
		}
	}
	err = s.Sort(func(key, value []byte) error {
		_, err := fmt.Printf("%s: %s\n", key, value)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// apple: red
	// pear: green
	// pear: yellow
}

// Pull numbers in their order, which an ordered serializer keeps in their bytes.
func ExampleSorter_Next() {
	s, err := sorter.New(context.Background(), sorter.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()

	for _, n := range []int64{1000, -5, 42} {
		key, err := codec.Int64.Append(nil, n)
		if err := errors.Join(err, s.Add(key, nil)); err != nil {
			log.Fatal(err)
		}
	}
	for {
		key, _, err := s.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			log.Fatal(err)
		}
		fmt.Println(codec.Int64.Decode(key))
	}
	// Output:
	// -5 <nil>
	// 42 <nil>
	// 1000 <nil>
}
