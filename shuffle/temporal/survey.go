package temporal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"go.temporal.io/sdk/activity"
	"golang.org/x/sync/errgroup"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/remote"
)

const (
	surveyProbes = 16 // at once
	probeBuffer  = 64 << 10
)

// survey finds which other outputs of a stage have gone from the location of one that was lost.
func (t *assigned) survey(ctx context.Context) (outcome, error) {
	stage, _, found := t.findInput(t.Lost.Ref())
	if !found {
		return outcome{}, nil
	}
	elsewhere := func(s shuffle.MapStatus) bool { return s.Location != t.Lost.Location }
	p := prober{t.session.worker.config.Source, t.session.graph.Stages[stage].Shuffle.Partitions()}
	missing, err := p.unfetchable(ctx, slices.DeleteFunc(t.inputs[stage], elsewhere))
	return outcome{Missing: missing}, err
}

// silentPredecessor returns the loss of the worker that had the activity's last attempt, if its outputs cannot be reached either.
// It has had a whole heartbeat timeout, so this waits only for a short while.
func (a *activities) silentPredecessor(ctx context.Context) *loss {
	var at shuffle.MapStatus // which names no output, since any answer will do
	if !activity.HasHeartbeatDetails(ctx) || activity.GetHeartbeatDetails(ctx, &at.Location) != nil || at.Location == "" {
		return nil
	}
	ctx = remote.WithPatience(ctx, activity.GetInfo(ctx).HeartbeatTimeout/10)
	if err := (prober{a.config.Source, 1}).probe(ctx, at); errors.Is(err, remote.ErrUnreachable) {
		return &loss{Stage: noStage, Status: at, Unreachable: true, Cause: fmt.Sprintf("the worker at %.300q has gone silent", at.Location)}
	}
	return nil
}

// A prober tries whether the outputs of a shuffle can be fetched.
type prober struct {
	source     shuffle.Source
	partitions int
}

// unfetchable probes the outputs of one location. A peer that is unreachable is asked
// no more, and all that it has not served by then count as lost.
func (p prober) unfetchable(ctx context.Context, statuses []shuffle.MapStatus) (lost []index.Ref, _ error) {
	sound := make([]bool, len(statuses))
	probes, probing := errgroup.WithContext(ctx)
	probes.SetLimit(surveyProbes)
	for i := 0; i < len(statuses) && probing.Err() == nil; i++ {
		probes.Go(func() error {
			err := p.probe(probing, statuses[i])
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
			lost = append(lost, status.Ref())
		}
	}
	return lost, nil
}

// probe fetches the first byte that an output has in its first partition.
func (p prober) probe(ctx context.Context, status shuffle.MapStatus) error {
	segments, err := p.source.Fetch(ctx, shuffle.Request{Outputs: []shuffle.MapStatus{status}, To: 1, Partitions: p.partitions, Buffer: probeBuffer})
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
