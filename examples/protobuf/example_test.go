package protobuf_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// Attempts at a map task are compared by a digest of their bytes, so equal messages must encode alike.
// Without Deterministic, the entries of a map field come in any order, and a retry could fail with shuffle.ErrChanged.
var marshal = proto.MarshalOptions{Deterministic: true}

var durations = codec.Funcs("google.protobuf.Duration",
	func(dst []byte, d *durationpb.Duration) ([]byte, error) { return marshal.MarshalAppend(dst, d) },
	func(src []byte) (*durationpb.Duration, error) {
		d := new(durationpb.Duration)
		return d, proto.Unmarshal(src, d)
	})

func addDurations(a, b *durationpb.Duration) *durationpb.Duration {
	return durationpb.New(a.AsDuration() + b.AsDuration())
}

// Two map tasks report the time spent on each page, and the shuffle adds it up.
func Example() {
	visits := [][]struct {
		page  string
		spent time.Duration
	}{
		{{"/home", 2 * time.Second}, {"/cart", time.Minute}, {"/home", 500 * time.Millisecond}},
		{{"/cart", 30 * time.Second}, {"/help", time.Second}},
	}

	m, err := shuffle.NewManager(shuffle.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer m.Close()

	h, err := shuffle.Register(m, shuffle.Dependency[string, *durationpb.Duration]{
		Maps:        len(visits),
		Key:         codec.String,
		Value:       durations,
		Partitioner: partitioner.Hash[string](1),
		Combine:     addDurations,
	})
	if err != nil {
		log.Fatal(err)
	}
	err = h.Run(context.Background(), shuffle.Tasks[string, *durationpb.Duration]{
		Map: func(_ context.Context, mapID int, w *shuffle.Writer[string, *durationpb.Duration]) error {
			for _, v := range visits[mapID] {
				if err := w.Write(v.page, durationpb.New(v.spent)); err != nil {
					return err
				}
			}
			return nil
		},
		Reduce: func(ctx context.Context, statuses []shuffle.MapStatus, p int) error {
			return h.Read(ctx, statuses, p, p+1, func(page string, total *durationpb.Duration) error {
				fmt.Println(page, total.AsDuration())
				return nil
			})
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// /cart 1m30s
	// /help 1s
	// /home 2.5s
}
