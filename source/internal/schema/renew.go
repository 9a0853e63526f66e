package schema

import (
	"context"
	"errors"
	"maps"

	"github.com/tidemark/tidemark/internal/model"
)

// Renew begins another term on the same server, with the same grants. Each table is asked for its
// definition again, and one that has not changed stays the same *Table.
func (c *Catalog) Renew() {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.Copy(c.earlier, c.tables)
	if c.grantsChanged.Swap(false) {
		clear(c.earlier)
	}
	clear(c.tables)
	clear(c.listings)
	clear(c.functions)
	clear(c.twins)
	clear(c.accepted)
	c.grants = &databaseGrants{}
}

// DropUnused frees the tables that only earlier terms have asked for.
func (c *Catalog) DropUnused() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.earlier)
}

// keep is given a table that has only its name and definition. It returns an earlier term's copy,
// with a new estimate of rows, or nil if the table has changed.
func (c *Catalog) keep(ctx context.Context, now *Table) (*Table, error) {
	t := c.earlier[now.Name]
	if t == nil || t.definition != now.definition {
		return nil, nil
	}
	switch err := c.checkLabels(ctx, t); {
	case errors.Is(err, model.ErrReplan):
		return nil, nil
	case err != nil:
		return nil, err
	}
	if twin := c.twins[structureOf(t.definition)]; twin != nil {
		t.Estimate = twin.Estimate
		return t, nil
	}
	row, err := c.server.Row(ctx, "SELECT MAX(TABLE_ROWS) FROM information_schema.TABLES"+where(t.Name))
	if err != nil {
		return nil, err
	}
	t.Estimate = number(row[0])
	c.offerAsTwin(t)
	return t, nil
}

// Inputs is what one plan was made from.
type Inputs struct {
	tables []*Table
	// unrecorded is set if it also depends on which other tables exist.
	unrecorded bool
}

// Recording returns the same catalog, but one that notes what it is asked.
func (c *Catalog) Recording() (*Catalog, *Inputs) {
	inputs := &Inputs{}
	return &Catalog{c.contents, inputs}, inputs
}

func (c *Catalog) noteUnrecorded() {
	if c.inputs != nil {
		c.inputs.unrecorded = true
	}
}

// Unchanged reports whether a plan would be made from the same tables again. It loads them, as that would.
func (c *Catalog) Unchanged(ctx context.Context, inputs *Inputs) (bool, error) {
	if inputs.unrecorded {
		return false, nil
	}
	for _, was := range inputs.tables {
		if now, err := c.Table(ctx, was.Name); now != was {
			return false, err
		}
	}
	return true, nil
}
