package codec_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"

	"github.com/sortshuffle/sortshuffle/codec"
)

func ExampleStruct() {
	type Order struct {
		Customer string
		Items    map[string]int
	}
	orders := codec.Struct[Order]()

	encoded, err := orders.Append(nil, Order{"north", map[string]int{"tea": 2}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(orders.Decode(encoded))
	// Output: {north map[tea:2]} <nil>
}

// Clicks group by user and, within a user, sort latest first.
func ExampleSerializer_Leading() {
	type Click struct {
		User string
		Time int64 `shuffle:"desc"`
	}
	clicks := codec.Struct[Click]()
	user, err := clicks.Leading(1)
	if err != nil {
		log.Fatal(err)
	}

	early, _ := clicks.Append(nil, Click{"u1", 100})
	late, _ := clicks.Append(nil, Click{"u1", 200})
	fmt.Println("same user:", bytes.Equal(user(early), user(late)))
	fmt.Println("latest first:", bytes.Compare(late, early) < 0)
	// Output:
	// same user: true
	// latest first: true
}

// Protobuf plugs in the same way, with proto.MarshalOptions.MarshalAppend and proto.Unmarshal.
func ExampleFuncs() {
	documents := codec.Funcs("json document",
		func(dst []byte, v map[string]any) ([]byte, error) {
			encoded, err := json.Marshal(v)
			return append(dst, encoded...), err
		},
		func(src []byte) (map[string]any, error) {
			var v map[string]any
			err := json.Unmarshal(src, &v)
			return v, err
		})

	encoded, err := documents.Append(nil, map[string]any{"id": 7})
	fmt.Println(string(encoded), err)
	// Output: {"id":7} <nil>
}
