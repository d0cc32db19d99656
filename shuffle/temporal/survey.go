package temporal

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/remote"
)

const (
	surveyProbes = 16 // at once
	probeBuffer  = 64 << 10
)

// survey returns the maps whose outputs at a location cannot be fetched.
func (a *activities[K, V]) survey(ctx context.Context, task surveyTask) ([]int, error) {
	defer heartbeat(ctx)()
	statuses, err := a.cache.get(ctx, task.Version)
	if err != nil {
		return nil, err
	}
	elsewhere := func(s shuffle.MapStatus) bool { return s.Location != task.Location }
	return a.unfetchable(ctx, slices.DeleteFunc(slices.Clone(statuses), elsewhere), task.Partition)
}

// unfetchable probes the outputs of one location. A peer that is unreachable is asked
// no more, and all that it has not served by then count as lost.
func (a *activities[K, V]) unfetchable(ctx context.Context, statuses []shuffle.MapStatus, partition int) (lost []int, _ error) {
	sound := make([]bool, len(statuses))
	probes, probing := errgroup.WithContext(ctx)
	probes.SetLimit(surveyProbes)
	for i := 0; i < len(statuses) && probing.Err() == nil; i++ {
		probes.Go(func() error {
			err := a.probe(probing, statuses[i], partition)
			if sound[i] = err == nil; index.Unsound(err) && !errors.Is(err, remote.ErrUnreachable) {
				return nil
			}
			return err
		})
	}
	if err := cmp.Or(probes.Wait(), ctx.Err()); err != nil && !errors.Is(err, remote.ErrUnreachable) {
		return nil, err
	}
	for i, status := range statuses {
		if !sound[i] {
			lost = append(lost, status.Map)
		}
	}
	return lost, nil
}

// probe fetches the first byte that an output has in a partition.
func (a *activities[K, V]) probe(ctx context.Context, status shuffle.MapStatus, partition int) error {
	segments, err := a.config.Source.Fetch(ctx, shuffle.Request{
		Outputs: []shuffle.MapStatus{status}, From: partition, To: partition + 1, Partitions: a.shape.Partitions, Buffer: probeBuffer,
	})
	if err != nil {
		return err
	}
	defer segments.Close()
	if _, err = segments.Next(); err == io.EOF { //nolint:errorlint // only a bare one is the end
		return nil
	}
	if err == nil {
		_, err = io.CopyN(io.Discard, segments, 1)
	}
	return err
}
