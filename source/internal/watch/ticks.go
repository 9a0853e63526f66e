package watch

import (
	"fmt"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/clock"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// A column with no index is read whole at each tick. Ticks are then spaced so that
// this comes to so many rows a second.
const unindexedRowsPerSecond = 50_000

// eachBound visits the comparisons with the clock, each with its name in stored lookups.
func (g *Graph) eachBound(visit func(name string, u *Use, bound clock.Bound)) {
	for _, u := range g.Uses {
		for i, bound := range u.Bounds {
			visit(strings.TrimPrefix(fmt.Sprintf("%s.%s (clock %d)", u.Path, bound.Column.Name, i+1), "."), u, bound)
		}
	}
}

// TickInterval implements clock.Follower.
func (g *Graph) TickInterval() (interval time.Duration) {
	g.eachBound(func(_ string, u *Use, bound clock.Bound) {
		interval = max(interval, time.Second)
		if !u.Table.Indexed(schema.Key{bound.Column}) {
			interval = max(interval, time.Duration(u.Table.Estimate/unindexedRowsPerSecond)*time.Second)
		}
	})
	return interval
}

// Crossed implements clock.Follower.
func (g *Graph) Crossed(from, to time.Time) (lookups []model.Lookup) {
	g.eachBound(func(name string, u *Use, _ clock.Bound) {
		lookups = append(lookups, model.Lookup{Step: name, Path: u.joinsToRoot(), Values: []string{clock.Span(from, to)}, Table: u.Table.Name.String()})
	})
	return lookups
}

// crossedRows returns the rows that one of Crossed's lookups names.
func (g *Graph) crossedRows(lookup model.Lookup) (r rows, err error) {
	// A stored lookup can outlive the definition of a view.
	err = &model.RowError{Err: fmt.Errorf("the documents no longer read %s", lookup.Step)}
	g.eachBound(func(name string, u *Use, bound clock.Bound) {
		if name != lookup.Step {
			return
		}
		err = g.checkPath(u, lookup)
		r = rowsOf(u, func(alias string) string {
			conditions := []string{"FALSE"}
			for _, span := range lookup.Values {
				from, to, malformed := clock.ParseSpan(span)
				conditions = append(conditions, bound.Crossed(alias, from, to))
				if malformed != nil {
					err = &model.RowError{Err: fmt.Errorf("%q is not a span of time: %w", span, malformed)}
				}
			}
			return "(" + strings.Join(conditions, " OR ") + ")"
		})
	})
	return r, err
}
