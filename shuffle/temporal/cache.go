package temporal

import (
	"context"
	"fmt"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"golang.org/x/sync/semaphore"

	"github.com/sortshuffle/sortshuffle/shuffle"
)

// A querier is the part of a client that a worker's activities use.
type querier interface {
	QueryWorkflow(ctx context.Context, workflowID, runID, query string, args ...any) (converter.EncodedValue, error)
}

// A statusCache gets the table by a query, which leaves nothing in history, and shares it among a worker's tasks.
type statusCache struct {
	client querier

	turn     *semaphore.Weighted
	runID    string
	version  int
	statuses []shuffle.MapStatus
}

func newStatusCache(client querier) *statusCache {
	return &statusCache{client: client, turn: semaphore.NewWeighted(1)}
}

// get returns the statuses of the calling activity's job, as of a version or later.
func (c *statusCache) get(ctx context.Context, version int) ([]shuffle.MapStatus, error) {
	if err := c.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer c.turn.Release(1)
	run := activity.GetInfo(ctx).WorkflowExecution
	if c.runID == run.RunID && c.version >= version {
		return c.statuses, nil
	}
	var t table
	answer, err := c.client.QueryWorkflow(ctx, run.ID, run.RunID, tableQuery)
	if err == nil {
		err = answer.Get(&t)
	}
	if err != nil {
		return nil, fmt.Errorf("getting the map statuses: %w", err)
	}
	c.runID, c.version, c.statuses = run.RunID, t.Version, t.statuses()
	return c.statuses, nil
}
