package pipeline

import (
	"context"
	"sync"
)

// Progress is how far a run has come. A stage is the work up to a shuffle, or up to the run's end.
type Progress struct {
	// Stage counts the run's stages from 1, and Step names the step that this one ends in.
	Stage int
	Step  string
	// Done is how many of the stage's Parts are.
	Done, Parts int
}

type progressKey struct{}

// WithProgress returns a context under which a run calls report as each stage begins and as each part ends.
// The calls of one run come one at a time, from any goroutine, and hold the run up.
func WithProgress(ctx context.Context, report func(Progress)) context.Context {
	return context.WithValue(ctx, progressKey{}, report)
}

// A reporter is nil if nobody listens.
type reporter struct {
	report func(Progress)
	mu     sync.Mutex
	latest Progress
}

func reporterOf(ctx context.Context) *reporter {
	if report, _ := ctx.Value(progressKey{}).(func(Progress)); report != nil {
		return &reporter{report: report}
	}
	return nil
}

func (p *reporter) begin(r *run, s *step, parts int) {
	if p != nil {
		p.latest = Progress{Stage: p.latest.Stage + 1, Step: r.name(s), Parts: parts}
		p.report(p.latest)
	}
}

func (p *reporter) advance() {
	if p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.latest.Done++
		p.report(p.latest)
	}
}
