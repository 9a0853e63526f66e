package statement

import (
	"context"
	"slices"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/watch"
)

// narrowJoins gives steps to each use whose equalities join many rows to many, such as all of one shop, if
// the same condition says more about the two rows. The equalities remain, for cascades and MINIMAL images.
func (t *tracer) narrowJoins(ctx context.Context, requirements []requirement) error {
	for _, u := range t.graph.Uses {
		if t.graph.Polled || u.Join == nil || u.Table.Unique(u.Join.Own()) || u.Parent.Table.Unique(u.Join.Parents()) {
			continue
		}
		for _, steps := range lists.FlatMap(requirements, func(r requirement) [][]step { return t.choices(r, r.predicate, u, false) }) {
			if len(steps) == 0 || slices.ContainsFunc(steps, func(s step) bool { return !s.narrows(u) }) {
				continue
			}
			admitted, err := t.graph.Admits(ctx, u, plain(steps))
			if err != nil {
				return err
			}
			if admitted {
				u.StepTo(plain(steps))
				break
			}
		}
	}
	return nil
}

// narrows reports whether the step reads the columns of a use's join, and more of both rows.
func (s step) narrows(u *watch.Use) bool {
	exceeds := func(columns, joined schema.Key) bool {
		return len(columns) > len(joined) && !slices.ContainsFunc(joined, func(c *schema.Column) bool { return !slices.Contains(columns, c) })
	}
	return s.Parent == u.Parent && !s.OwnAbsent && !s.ParentAbsent && exceeds(s.Own, u.Join.Own()) && exceeds(s.Parents, u.Join.Parents())
}

func plain(steps []step) []watch.Step {
	return lists.Map(steps, func(s step) watch.Step { return s.Step })
}
