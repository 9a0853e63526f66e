package tail

import (
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/watch"
)

// rowCounts counts the changed rows of one event, and those of them that concern each plan.
type rowCounts struct {
	rows       int64
	concerning map[int]concerning
}

// concerning counts a row once, though it may concern several of a plan's watches.
type concerning struct{ rows, last int64 }

// noteConcerning is for the row that was counted last.
func (c *rowCounts) noteConcerning(plan int) {
	if c.concerning == nil {
		c.concerning = map[int]concerning{}
	}
	if own := c.concerning[plan]; own.last != c.rows {
		c.concerning[plan] = concerning{own.rows + 1, c.rows}
	}
}

// moveTo empties the counts of a table's event into the tally.
func (c *rowCounts) moveTo(tally *watch.Tally, t *table) {
	name := t.Name.String()
	for i := range t.watches {
		// A plan's watches follow each other.
		if plan := t.watches[i].plan; i == 0 || plan != t.watches[i-1].plan {
			tally.Add(plan, name, model.TableWork{Changes: c.rows, Ignored: c.rows - c.concerning[plan].rows})
		}
	}
	c.rows = 0
	clear(c.concerning)
}
