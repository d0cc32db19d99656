package sortshuffle_test

import (
	"context"
	"errors"
	"io"
	"testing"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// BenchmarkSlices times the calls for many records beside those for one.
func BenchmarkSlices(b *testing.B) {
	bothWays(b, "integers", newJob(codec.Int64, number, codec.Int64, number).into(100))
	bothWays(b, "structs", newJob(codec.Int64, number, codec.Struct[order](), anOrder).into(100))
}

func bothWays[V any](b *testing.B, name string, j job[int64, V]) {
	name = "values=" + name + "/call="
	run(b, name+"Write", j.write, large)
	run(b, name+"WriteSlice", j.with(func(j *job[int64, V]) { j.inSlices = true }).write, large)
	run(b, name+"Next", j.read(pull), large)
	run(b, name+"NextSlice", j.read(pullSlices), large)
}

func pullSlices[K, V any](ctx context.Context, h *shuffle.Handle[K, V], statuses []shuffle.MapStatus, from, to int) error {
	r, err := h.Open(ctx, statuses, from, to)
	if err != nil {
		return err
	}
	defer r.Close()
	for err == nil {
		_, _, err = r.NextSlice()
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
