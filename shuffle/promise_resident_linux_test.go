package shuffle_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/fork"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

const residentRecord = 100 // bytes, ten of them the key

// A residentCase is a whole shuffle whose process's peak resident size is measured.
type residentCase struct {
	name       string
	partitions int
	tasks      int    // at once, on each side; by default one
	keys       uint64 // by default all differ
	typed      bool   // read with Read, not ReadRaw
	grouped    bool   // read with ReadGroups
	garbage    bool   // so that the wider bound applies
	adjust     func(*shuffle.Config, *residentDependency)
}

type residentDependency = shuffle.Dependency[[]byte, []byte]

func residentSorted(_ *shuffle.Config, d *residentDependency) { d.Sorted = true }

func residentKeepLast(_ *shuffle.Config, d *residentDependency) {
	d.Combine = func(_, b []byte) []byte { return b }
}

var residentCases = []residentCase{
	{name: "bypass", partitions: 200},
	{name: "serialized", partitions: 2000},
	{name: "base-gob", partitions: 2000, typed: true, garbage: true, adjust: func(_ *shuffle.Config, d *residentDependency) {
		d.Value = codec.Gob[[]byte]()
	}},
	{name: "bypass-64-tasks", partitions: 200, tasks: 64},
	{name: "serialized-64-tasks", partitions: 2000, tasks: 64},
	{name: "100000-partitions", partitions: 100_000},
	{name: "zstd-encrypted", partitions: 200, adjust: func(c *shuffle.Config, d *residentDependency) {
		c.EncryptionKey, d.Compression = make([]byte, 32), codec.Zstd
	}},
	{name: "sorted-raw", partitions: 200, adjust: residentSorted},
	{name: "sorted-raw-64-tasks", partitions: 200, tasks: 64, adjust: residentSorted},
	{name: "sorted-typed", partitions: 200, typed: true, garbage: true, adjust: residentSorted},
	{name: "compared", partitions: 200, typed: true, garbage: true, adjust: func(_ *shuffle.Config, d *residentDependency) {
		d.Compare = bytes.Compare
	}},
	{name: "combined", partitions: 200, typed: true, garbage: true, adjust: residentKeepLast},
	{name: "combined-64-tasks", partitions: 200, tasks: 64, typed: true, garbage: true, adjust: residentKeepLast},
	{name: "growing-accumulators", partitions: 200, keys: 20_000, typed: true, garbage: true, adjust: func(_ *shuffle.Config, d *residentDependency) {
		d.Combine = func(a, b []byte) []byte { return append(a, b...) }
	}},
	{name: "one-group", partitions: 1, keys: 1, grouped: true, garbage: true},
}

// bound returns the promised peak, in MiB.
func (c residentCase) bound(budgetMiB int) float64 {
	if c.garbage {
		return 2*float64(budgetMiB) + 32
	}
	return 1.25*float64(budgetMiB) + 32
}

// measure runs the case in a fresh process, and returns its peak resident size and its processor time.
func (c residentCase) measure(t testing.TB, budgetMiB, dataMiB int) (peakMiB float64, cpu time.Duration) {
	return peakResident(t, residentChild.start(t, c.name, t.TempDir(), strconv.Itoa(budgetMiB), strconv.Itoa(dataMiB)))
}

func peakResident(t testing.TB, child *childProcess) (peakMiB float64, cpu time.Duration) {
	kib, err := strconv.ParseFloat(child.line(t), 64)
	require.NoError(t, err)
	child.finish(t)
	return kib / 1024, child.ProcessState.UserTime() + child.ProcessState.SystemTime()
}

var residentChild = newChildProgram("resident", func(args []string) error {
	budgetMiB, budgetErr := strconv.ParseInt(args[2], 10, 64)
	dataMiB, dataErr := strconv.ParseInt(args[3], 10, 64)
	err := errors.Join(budgetErr, dataErr)
	for _, c := range residentCases {
		if c.name == args[0] && err == nil {
			err = c.run(shuffle.Config{Dirs: args[1:2], MemoryLimit: budgetMiB << 20}, dataMiB<<20/residentRecord)
		}
	}
	if err != nil {
		return err
	}
	return printPeakResident()
})

// printPeakResident prints KiB. The parent's rusage would not do: a child's ru_maxrss starts at its parent's.
func printPeakResident() error {
	status, err := os.ReadFile("/proc/self/status")
	if err == nil {
		fmt.Printf("%s\n", regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)[1])
	}
	return err
}

func (c residentCase) run(config shuffle.Config, records int64) error {
	tasks := cmp.Or(c.tasks, 1)
	d := residentDependency{Maps: tasks, Key: codec.Bytes, Value: codec.Bytes, Partitioner: partitioner.Hash[[]byte](c.partitions)}
	if c.adjust != nil {
		c.adjust(&config, &d)
	}
	m, err := shuffle.NewManager(config)
	if err != nil {
		return err
	}
	defer m.Close()
	h, err := shuffle.Register(m, d)
	if err != nil {
		return err
	}
	each := records / int64(tasks)
	statuses, err := h.RunMaps(context.Background(), shuffle.Tasks[[]byte, []byte]{
		Parallelism: tasks,
		Map:         func(_ context.Context, id int, w *shuffle.Writer[[]byte, []byte]) error { return c.write(w, id, each) },
	})
	if err != nil {
		return err
	}
	var total atomic.Int64
	err = fork.Join(tasks, func(i int) error {
		n, err := c.read(h, statuses, i*c.partitions/tasks, (i+1)*c.partitions/tasks)
		total.Add(n)
		return err
	})
	if want := each * int64(tasks) * (residentRecord - 10); err == nil && total.Load() != want {
		return fmt.Errorf("read %d bytes of values, and wrote %d", total.Load(), want)
	}
	return err
}

// write makes records of which about half compresses away.
func (c residentCase) write(w *shuffle.Writer[[]byte, []byte], id int, n int64) error {
	random, record := rand.NewPCG(1, uint64(id)), make([]byte, residentRecord)
	for range n {
		for at := 0; at < residentRecord/2; at += 8 {
			binary.LittleEndian.PutUint64(record[at:], random.Uint64())
		}
		if c.keys > 0 {
			binary.BigEndian.PutUint64(record, random.Uint64()%c.keys)
			clear(record[8:10])
		}
		if err := w.Write(record[:10], record[10:]); err != nil {
			return err
		}
	}
	return nil
}

// read returns the bytes of the values in a range.
func (c residentCase) read(h *shuffle.Handle[[]byte, []byte], statuses []shuffle.MapStatus, from, to int) (n int64, err error) {
	count := func(_, value []byte) error {
		n += int64(len(value))
		return nil
	}
	switch ctx := context.Background(); {
	case c.grouped:
		err = h.ReadGroups(ctx, statuses, from, to, func(_ []byte, group shuffle.Group[[]byte, []byte]) error {
			for value, err := range group.Values() {
				if err != nil {
					return err
				}
				n += int64(len(value))
			}
			return nil
		})
	case c.typed:
		err = h.Read(ctx, statuses, from, to, count)
	default:
		err = h.ReadRaw(ctx, statuses, from, to, count)
	}
	return n, err
}

// BenchmarkPeakResident shuffles 25 times the budget (1x) and 250 times (10x).
func BenchmarkPeakResident(b *testing.B) {
	for _, size := range []struct{ budgetMiB, scale int }{{32, 1}, {32, 10}, {256, 1}} {
		for _, c := range residentCases {
			b.Run(fmt.Sprintf("%dMiB/%dx/%s", size.budgetMiB, size.scale, c.name), func(b *testing.B) {
				var highest, seconds float64
				for b.Loop() {
					peak, cpu := c.measure(b, size.budgetMiB, 25*size.scale*size.budgetMiB)
					highest, seconds = max(highest, peak), seconds+cpu.Seconds()
				}
				b.ReportMetric(seconds/float64(b.N), "cpu-s/op")
				b.ReportMetric(highest, "peak-MiB")
				b.ReportMetric(c.bound(size.budgetMiB), "bound-MiB")
			})
		}
	}
}
