package sink

import (
	"context"

	"github.com/tidemark/tidemark/internal/model"
)

const (
	delegatesID      = "delegates"
	assignmentPrefix = "assignment-"
	outcomePrefix    = "outcome-"
)

// LoadDelegates implements model.DelegateStore.
func (c *Client) LoadDelegates(ctx context.Context) (model.Delegates, model.Stamp, error) {
	return load[model.Delegates](ctx, c, delegatesID)
}

// SaveDelegates implements model.DelegateStore.
func (c *Client) SaveDelegates(ctx context.Context, delegates model.Delegates, loaded model.Stamp) error {
	return save(ctx, c, delegatesID, delegates, loaded)
}

// LoadAssignment implements model.DelegateStore.
func (c *Client) LoadAssignment(ctx context.Context, server string) (model.Assignment, model.Stamp, error) {
	return load[model.Assignment](ctx, c, assignmentPrefix+server)
}

// SaveAssignment implements model.DelegateStore.
func (c *Client) SaveAssignment(ctx context.Context, server string, assignment model.Assignment, loaded model.Stamp) error {
	return save(ctx, c, assignmentPrefix+server, assignment, loaded)
}

// LoadOutcome implements model.DelegateStore.
func (c *Client) LoadOutcome(ctx context.Context, server string) (model.Outcome, model.Stamp, error) {
	return load[model.Outcome](ctx, c, outcomePrefix+server)
}

// SaveOutcome implements model.DelegateStore.
func (c *Client) SaveOutcome(ctx context.Context, server string, outcome model.Outcome, loaded model.Stamp) error {
	return save(ctx, c, outcomePrefix+server, outcome, loaded)
}
