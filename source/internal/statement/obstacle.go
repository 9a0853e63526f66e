package statement

import (
	"slices"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/source/internal/watch"
)

// obstacle is what keeps a predicate from being a step. Where a use meets several, it is told the first.
type obstacle int

const (
	inRecursion obstacle = iota
	cutOrSummed
	combinedColumn
	combinedPartner
	unevaluable
	severalPartners
	inexact
	deadEnd
)

var obstacles = map[obstacle]string{
	inRecursion:     "it is in a recursive CTE that is no walk along a tree",
	cutOrSummed:     "it is under LIMIT or ROLLUP",
	combinedColumn:  "its derived table is joined on a column that other rows help to make",
	combinedPartner: "it is compared with a value that is worked out from several rows",
	unevaluable:     "its condition has a subquery or the clock in it",
	severalPartners: "its condition reads two other tables at once",
	inexact:         "its condition cannot be tested on a changed row alone",
	deadEnd:         watch.DeadEnd,
}

// tied returns the uses that some predicate ties to the documents, and what is in the way if they have no path. A change
// to one of those is likely to leave most documents as they are, so they are compared and not all rewritten.
func (t *tracer) tied(requirements []requirement) map[*watch.Use]obstacle {
	root, tied := t.graph.Root(), map[*watch.Use]obstacle{}
	leads := func(u *watch.Use) bool {
		_, found := tied[u]
		return found || t.graph.Traced(u)
	}
	tie := func(p *predicate, inputs []input) {
		if !slices.ContainsFunc(lists.FlatMap(inputs, input.uses), leads) {
			return
		}
		for _, in := range lists.Filter(inputs, func(in input) bool { return in.boundFor(root) }) {
			for _, u := range lists.Filter(in.uses(), func(u *watch.Use) bool { return u.Untraced }) {
				others := lists.Filter(inputs, func(other input) bool { return !slices.Contains(other.uses(), u) })
				known, found := tied[u]
				if !slices.ContainsFunc(lists.FlatMap(others, input.uses), leads) {
					continue
				}
				if why := t.obstacleOf(p, in, others); !found || why < known {
					tied[u] = why
				}
			}
		}
	}
	for known := -1; known < len(tied); {
		known = len(tied)
		for _, r := range requirements {
			r.eachLeaf(root, tie)
		}
	}
	return tied
}

func (t *tracer) obstacleOf(p *predicate, own input, others []input) obstacle {
	partners := lists.FlatMap(others, input.uses)
	switch {
	case !slices.ContainsFunc(partners, t.graph.Traced):
		return deadEnd
	case own.limits == nil && own.viaPeers == nil:
		return own.obstacle
	case p.kind == opaque:
		return unevaluable
	case slices.ContainsFunc(others, func(other input) bool { return other.sources == nil }):
		return combinedPartner
	case slices.ContainsFunc(partners, func(u *watch.Use) bool { return u != partners[0] }):
		return severalPartners
	}
	return inexact
}
