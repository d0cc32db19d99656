//go:build large

package shuffle_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sync/errgroup"

	"github.com/sortshuffle/sortshuffle/shuffle"
)

const residentPool = 64 << 20

func TestLargeQueriesAndAHostOnOnePoolStayWithinThePromisedResidentSize(t *testing.T) {
	peak, _ := peakResident(t, poolChild.start(t, t.TempDir()))
	t.Logf("the peak is %.0f MiB", peak)
	assert.LessOrEqual(t, peak, residentCase{}.bound(residentPool>>20))
}

var poolChild = newChildProgram("pool", func(dirs []string) error {
	pool, err := shuffle.NewPool(residentPool)
	if err != nil {
		return err
	}
	ctx, stopHost := context.WithCancel(context.Background())
	defer stopHost()
	var host, queries errgroup.Group
	host.Go(func() error {
		granted, err := takeAndReturn(ctx, pool, residentPool, touchPages)
		if granted == 0 {
			return errors.Join(err, errors.New("the host got no memory"))
		}
		return err
	})
	for _, partitions := range []int{1, 50, 200, 3000} {
		queries.Go(func() error { return sumColumn(ctx, shuffle.Config{Dirs: dirs, Pool: pool}, partitions) })
	}
	err = queries.Wait()
	stopHost()
	return errors.Join(err, host.Wait(), printPeakResident())
})

// touchPages makes n bytes resident for a moment.
func touchPages(n int64) error {
	pages, err := syscall.Mmap(-1, 0, int(n)+1, syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON|syscall.MAP_POPULATE)
	if err != nil {
		return err
	}
	return syscall.Munmap(pages)
}

// sumColumn shuffles about 300 MB of columns, and checks the sum of one.
func sumColumn(ctx context.Context, c shuffle.Config, partitions int) error {
	const rows, times = 8192, 1000
	m, err := shuffle.NewManager(c)
	if err != nil {
		return err
	}
	defer m.Close()
	h, err := shuffle.RegisterColumns(m, shuffle.ColumnDependency{Partitions: partitions, Keys: shuffle.ColumnTypes{Kinds: numberAndBytes}})
	if err != nil {
		return err
	}
	rng := rand.New(rand.NewPCG(uint64(partitions), 0))
	batch := []shuffle.Column{columnShape{shuffle.NumberColumn, 0, 3}.draw(rng, rows), columnShape{shuffle.BytesColumn, 0.1, 3}.draw(rng, rows)}
	status, err := attemptColumns(ctx, h, 0, batch, times)
	if err != nil {
		return err
	}
	var difference int64
	for _, v := range batch[0].Numbers {
		difference += v * times
	}
	r, err := h.Open(ctx, []shuffle.MapStatus{status}, 0, partitions)
	if err != nil {
		return err
	}
	defer r.Close()
	for _, err = r.Read(batch, rows); err == nil; _, err = r.Read(batch, rows) {
		for _, v := range batch[0].Numbers {
			difference -= v
		}
	}
	if !errors.Is(err, io.EOF) || difference != 0 {
		return fmt.Errorf("the sum is off by %d, after %w", difference, err)
	}
	return nil
}
