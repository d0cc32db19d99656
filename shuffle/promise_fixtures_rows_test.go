package shuffle_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// A tripKey and a trip have each kind of column. Neither they nor trips may change, since released files hold them.
type (
	tripKey struct {
		City string
		Day  int32 `shuffle:"desc"`
	}
	trip struct {
		ID       uint64
		Riders   int8
		Shared   bool
		Fare     float64
		Rating   float32
		Start    time.Time
		Note     string
		Tip      *int64
		Driver   *struct{ Name, Car string }
		Corners  [2]int16
		Token    [4]byte
		Stops    []int32
		Payments map[string]int64
	}
)

func trips(n int) []shuffle.Record[tripKey, trip] {
	records := make([]shuffle.Record[tripKey, trip], n)
	for i := range records {
		r := trip{
			ID: uint64(i) * 0x9e3779b97f4a7c15, Riders: int8(i%7 - 2), Shared: i%3 == 0, Fare: float64(i%11) / 10, Rating: float32(i) / 7,
			Start: time.Unix(1_700_000_000+int64(i*37), int64(i)*1000).UTC(), Note: fmt.Sprint("trip number ", i*i),
			Corners: [2]int16{int16(-i), int16(i * 3)}, Token: [4]byte{1, byte(i), 0, 7},
		}
		if i%4 == 0 {
			r.Tip, r.Stops, r.Start = new(int64(i)), []int32{int32(i), -1}, r.Start.In(time.FixedZone("", 3600))
		}
		if i%5 == 1 {
			r.Driver, r.Payments = &struct{ Name, Car string }{fmt.Sprint("driver ", i%3), ""}, map[string]int64{"card": int64(i)}
		}
		records[i] = shuffle.Record[tripKey, trip]{Key: tripKey{[]string{"Oslo", "Lima", "Pune"}[i%3], int32(i / 20)}, Value: r}
	}
	return records
}

func tripsDependency(partitions int) shuffle.Dependency[tripKey, trip] {
	return shuffle.Dependency[tripKey, trip]{Key: codec.Struct[tripKey](), Value: codec.Struct[trip](), Partitioner: partitioner.Hash[tripKey](partitions)}
}

func openTrips(t *testing.T, dir string) (*shuffle.Manager, *shuffle.Handle[tripKey, trip]) {
	m := newManager(t, shuffle.Config{Dirs: []string{dir}, Job: "structs"})
	return m, register(t, m, tripsDependency(3))
}

func writeTripsFixture(t *testing.T, dir string) {
	require.NoError(t, os.RemoveAll(filepath.Join(dir, "structs")))
	m, h := openTrips(t, dir)
	text, err := json.MarshalIndent(writeMap(t, h, 0, trips(300)), "", "\t")
	require.NoError(t, err)
	require.NoError(t, m.Close())
	require.NoError(t, os.Remove(filepath.Join(dir, "structs", "commit.lock")))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "structs.json"), append(text, '\n'), 0o600))
}

// Each partition holds the stored records and then the same ones, newly written.
func TestStructsOfEveryFormatVersionAreReadBesideNewOnes(t *testing.T) {
	if *writeFixtures {
		writeTripsFixture(t, fixtureDir(index.Version))
	}
	for version := 1; version <= index.Version; version++ {
		dir, records := t.TempDir(), trips(300)
		require.NoError(t, os.CopyFS(dir, os.DirFS(fixtureDir(version))))
		text, err := os.ReadFile(filepath.Join(dir, "structs.json"))
		require.NoError(t, err)
		var stored shuffle.MapStatus
		require.NoError(t, json.Unmarshal(text, &stored))
		_, h := openTrips(t, dir)
		again, err := openWriter(t, h, 0, records).Commit()
		require.NoError(t, err)
		assert.Equal(t, stored, again)

		both := []shuffle.MapStatus{stored, writeMap(t, h, 1, records)}
		for partition := range h.Partitions() {
			got, err := tryRead(t.Context(), h, both, partition, partition+1)
			require.NoError(t, err)
			require.Equal(t, got[:len(got)/2], got[len(got)/2:], "version %d", version)
		}
		assert.ElementsMatch(t, records, readAll(t, h, stored))
	}
}
