package index_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// List a job's outputs, and where their partitions lie.
func ExampleOpen() {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	dirs, _, err := writeJob([]string{dir}, index.ID{Shuffle: 0, Map: 7}, 4, 1, 3, 3)
	check(err)

	store, err := index.Open(dirs...)
	check(err)
	defer store.Close()
	ids, err := store.List()
	check(err)
	for _, id := range ids {
		output, err := store.Stat(id, false)
		check(err)
		fmt.Println(id.Name(index.DataSuffix), "has", output.Records, "records")
		check(output.Each(func(s index.Segment) error {
			_, err := fmt.Printf("partition %d: %d bytes from byte %d\n", s.Partition, s.Length, s.Offset)
			return err
		}))
	}
	// Output:
	// shuffle_0_7_0.data has 3 records
	// partition 1: 16 bytes from byte 0
	// partition 3: 23 bytes from byte 16
}

func ExampleParseName() {
	id, suffix, ok := index.ParseName("shuffle_2_15_0.index")
	fmt.Println(id.Shuffle, id.Map, suffix, ok)
	// Output: 2 15 index true
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// writeJob leaves a job with one output, of a record in each of the given partitions. It returns the job's directories.
func writeJob(dirs []string, id index.ID, partitions int, filled ...int) (jobDirs []string, _ shuffle.MapStatus, _ error) {
	m, err := shuffle.NewManager(shuffle.Config{Dirs: dirs, Job: "job"})
	if err != nil {
		return nil, shuffle.MapStatus{}, err
	}
	defer m.Close()
	h, err := shuffle.Register(m, shuffle.Dependency[int, string]{
		ID: id.Shuffle, Key: codec.Int, Value: codec.String, Partitioner: partitioner.Func("own", partitions, func(key int) int { return key }),
	})
	if err != nil {
		return nil, shuffle.MapStatus{}, err
	}
	w, err := h.NewWriter(context.Background(), id.Map)
	if err != nil {
		return nil, shuffle.MapStatus{}, err
	}
	for _, partition := range filled {
		_ = w.Write(partition, "value") // an error would stick, and Commit return it
	}
	for _, dir := range dirs {
		jobDirs = append(jobDirs, filepath.Join(dir, "job"))
	}
	status, err := w.Commit()
	return jobDirs, status, err
}
