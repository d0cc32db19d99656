package temporal

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/shuffle/dag"
)

// A Pipeline is a kind of job, whose plan is built from parameters of type P. Workers and whoever starts jobs share its definition.
type Pipeline[P any] struct {
	name string
	plan func(ctx context.Context, params P) (dag.Builder, error)
}

// NewPipeline names a function that builds a job's plan, as Files or pipeline.Stages returns it.
// Each worker calls it for itself, and must get the same plan over the same input. Its context lasts as long as the job.
// P is any type that codec.Struct encodes, in up to 64 KiB.
func NewPipeline[P any](name string, plan func(ctx context.Context, params P) (dag.Builder, error)) Pipeline[P] {
	return Pipeline[P]{name, plan}
}

// Job returns a job that runs the pipeline with some parameters, for Start. Its other fields may then be set.
func (p Pipeline[P]) Job(params P) (Job, error) {
	if err := p.check(); err != nil {
		return Job{}, fmt.Errorf("temporal: %w", err)
	}
	encoded, err := codec.Struct[P]().Append(typeTag[P](), params)
	if err != nil {
		return Job{}, fmt.Errorf("temporal: encoding the parameters of pipeline %q: %w", p.name, err)
	}
	return Job{Pipeline: p.name, Params: encoded}, nil
}

// typeTag begins encoded parameters, so that a worker whose P has other fields does not misread them.
func typeTag[P any]() []byte {
	sum := sha256.Sum256([]byte(codec.Struct[P]().Name()))
	return sum[:8:8]
}

// A Program is a Pipeline, whatever its parameters are.
type Program interface {
	// Name returns the name that jobs know it by.
	Name() string
	check() error
	builder(params []byte) (dag.Builder, error)
}

// Name returns the pipeline's name.
func (p Pipeline[P]) Name() string { return p.name }

func (p Pipeline[P]) check() error {
	if p.name == "" || p.plan == nil {
		return errors.New("a pipeline needs a name and a function")
	}
	if err := codec.Struct[P]().Err(); err != nil {
		return fmt.Errorf("the parameters of pipeline %q: %w", p.name, err)
	}
	return nil
}

func (p Pipeline[P]) builder(encoded []byte) (dag.Builder, error) {
	encoded, tagged := bytes.CutPrefix(encoded, typeTag[P]())
	if !tagged {
		return nil, fmt.Errorf("the job's parameters are not the %s that this worker's pipeline %q takes", codec.Struct[P]().Name(), p.name)
	}
	params, err := codec.Struct[P]().Decode(encoded)
	if err != nil {
		return nil, fmt.Errorf("decoding the job's parameters: %w", err)
	}
	return func(ctx context.Context, setup dag.Setup) (*dag.Graph, error) {
		build, err := p.plan(ctx, params)
		if err != nil {
			return nil, err
		}
		if build == nil {
			return nil, fmt.Errorf("pipeline %q returned no plan", p.name)
		}
		return build(ctx, setup)
	}, nil
}

// NewPool returns a worker, not yet started, that runs its share of any number of jobs of some pipelines, also at once.
// All workers of a queue must run the same program. Their jobs share the manager's budget.
func NewPool(c client.Client, config Config, pipelines ...Program) (worker.Worker, error) {
	find, err := pool(pipelines)
	if err != nil {
		return nil, fmt.Errorf("temporal: %w", err)
	}
	return newWorker(c, config, 0, find)
}

func pool(pipelines []Program) (finder, error) {
	if len(pipelines) == 0 {
		return nil, errors.New("a pool needs a pipeline")
	}
	byName := map[string]Program{}
	for _, p := range pipelines {
		if err := p.check(); err != nil {
			return nil, err
		}
		if byName[p.Name()] != nil {
			return nil, fmt.Errorf("two pipelines are named %q", p.Name())
		}
		byName[p.Name()] = p
	}
	return func(job Job) (dag.Builder, error) {
		if byName[job.Pipeline] == nil {
			return nil, fmt.Errorf("the job is of pipeline %q, and the pool has %q", job.Pipeline, slices.Sorted(maps.Keys(byName)))
		}
		return byName[job.Pipeline].builder(job.Params)
	}, nil
}
