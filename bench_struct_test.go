package sortshuffle_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

type (
	visit struct {
		Start, End time.Time
		Page       string
	}
	position struct {
		Latitude, Longitude float64
		Speed, Heading      float32
	}
	profile struct {
		Age      *int32
		Balance  *float64
		Nickname *string
		Deleted  *time.Time
	}
	basket struct {
		Items []item
		Tags  []string
	}
	item struct {
		Product  int64
		Quantity int32
	}
	// A survey has 100 columns.
	survey struct {
		Sections [10]struct {
			Scores  [7]int32
			Weight  float64
			Answers [2]string
		}
	}
)

func aVisit(r *rand.Rand, i int) visit {
	start := time.UnixMilli(1_700_000_000_000 + int64(i)*50).UTC()
	return visit{start, start.Add(time.Duration(r.IntN(600)) * time.Second), word(r, i)}
}

func aPosition(r *rand.Rand, _ int) position {
	return position{48 + r.Float64(), 2 + r.Float64(), float32(r.IntN(1300)) / 10, float32(r.IntN(360))}
}

func sometimes[T any](r *rand.Rand, percent int, v T) *T {
	if r.IntN(100) >= percent {
		return nil
	}
	return &v
}

func aProfile(r *rand.Rand, i int) profile {
	return profile{
		sometimes(r, 90, 18+r.Int32N(70)), sometimes(r, 60, float64(r.IntN(1e6))/100),
		sometimes(r, 30, word(r, i)), sometimes(r, 5, time.Unix(1_700_000_000+int64(i), 0).UTC()),
	}
}

func aBasket(r *rand.Rand, i int) (b basket) {
	for range r.IntN(8) {
		b.Items = append(b.Items, item{r.Int64N(1e6), 1 + r.Int32N(5)})
	}
	for range r.IntN(3) {
		b.Tags = append(b.Tags, word(r, i))
	}
	return b
}

func aSurvey(r *rand.Rand, _ int) (s survey) {
	answers := []string{"yes", "no", "do not know", ""}
	for i := range s.Sections {
		section := &s.Sections[i]
		for j := range section.Scores {
			section.Scores[j] = r.Int32N(10 << j)
		}
		section.Weight, section.Answers = float64(r.IntN(20))/20, [2]string{answers[r.IntN(4)], answers[r.IntN(4)]}
	}
	return s
}

// BenchmarkStruct times everyday structs through the write and each kind of read.
func BenchmarkStruct(b *testing.B) {
	structs(b, "times", aVisit, 100, large)
	structs(b, "floats", aPosition, 100, large)
	structs(b, "optional", aProfile, 100, large)
	structs(b, "slices", aBasket, 100, large)
	structs(b, "100-columns", aSurvey, 100, large/10)
	structs(b, "50000-partitions", anOrder, 50_000, large)
}

func structs[V any](b *testing.B, name string, values source[V], partitions, n int) {
	j := newJob(codec.Int64, func(r *rand.Rand, _ int) int64 { return r.Int64N(int64(n / 4)) }, codec.Struct[V](), values).into(partitions)
	sorted := j.with(func(j *job[int64, V]) { j.Sorted = true })
	name = "fields=" + name + "/stage="
	run(b, name+"write", j.write, small, n)
	run(b, name+"read", j.read(typed), small, n)
	run(b, name+"raw", j.read(raw), n)
	run(b, name+"pull", j.read(pull), n)
	run(b, name+"sorted", sorted.read(typed), n)
	run(b, name+"grouped", j.read(grouped), n)
}

// BenchmarkManyMaps runs one job of 16 million records and 500 partitions, from ever more map tasks.
func BenchmarkManyMaps(b *testing.B) {
	const records = 16_000_000
	for _, maps := range []int{40, 4000, 10_000} {
		b.Run(fmt.Sprint("maps=", maps), func(b *testing.B) {
			m, err := shuffle.NewManager(shuffle.Config{Dirs: []string{b.TempDir()}})
			require.NoError(b, err)
			defer m.Close()
			measure(b, records, 0, func() error {
				h, err := shuffle.Register(m, shuffle.Dependency[int64, int64]{
					Maps: maps, Key: codec.Int64, Value: codec.Int64, Partitioner: partitioner.Hash[int64](500),
				})
				require.NoError(b, err)
				return h.Run(b.Context(), shuffle.Tasks[int64, int64]{
					Map: func(_ context.Context, id int, w *shuffle.Writer[int64, int64]) (err error) {
						r := rand.New(rand.NewPCG(uint64(id), 0))
						for i := 0; i < records/maps && err == nil; i++ {
							err = w.Write(number(r, i), r.Int64N(10_000))
						}
						return err
					},
					Reduce: func(ctx context.Context, statuses []shuffle.MapStatus, p int) error {
						return typed(ctx, h, statuses, p, p+1)
					},
				})
			})
		})
	}
}
