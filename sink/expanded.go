package sink

import (
	"context"
	"errors"

	"github.com/tidemark/tidemark/internal/model"
)

// lastExpandedFormat is the last whose definitions hold the values of the variables in their SQL.
// They are taken out on load, so the next save leaves them behind.
const lastExpandedFormat = 2

// upgraded returns a definition that was stored in a format as this release stores it.
func (c *Client) upgraded(alias string, stored model.Definition, format int) model.Definition {
	if format > lastExpandedFormat {
		return stored
	}
	return c.variables.Conceal(stored, c.indexes[alias])
}

func (c *Client) upgradeState(state *model.State, format int) {
	c.assignmentsAreOld.Store(format <= lastExpandedFormat && state.Checkpoint.Servers != nil)
	for i, g := range state.Generations {
		state.Generations[i].Definition = c.upgraded(g.Alias, g.Definition, format)
	}
}

func (c *Client) upgradeInbox(inbox *model.Inbox, format int) {
	for _, request := range inbox.Requests {
		if request.Definition != nil {
			*request.Definition = c.upgraded(request.Alias, *request.Definition, format)
		}
	}
}

// upgradeAssignments rewrites those of an earlier release, which would stay until their servers are next delegated.
func (c *Client) upgradeAssignments(ctx context.Context, state model.State) error {
	if !c.assignmentsAreOld.Load() {
		return nil
	}
	for server := range state.Checkpoint.Servers {
		assignment, stamp, err := c.Assignment(server).Load(ctx)
		if err != nil {
			return err
		}
		if len(assignment.Generations) == 0 {
			continue
		}
		for i, g := range assignment.Generations {
			assignment.Generations[i].Definition = c.upgraded(g.Alias, g.Definition, lastExpandedFormat)
		}
		if err := c.Assignment(server).Save(ctx, assignment, stamp); err != nil && !errors.Is(err, model.ErrConflict) {
			return err
		}
	}
	c.assignmentsAreOld.Store(false)
	return nil
}
