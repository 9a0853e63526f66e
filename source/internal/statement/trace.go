package statement

import (
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/sqltext"
	"github.com/tidemark/tidemark/source/internal/watch"
)

// The costs of a join, by how many parents a row is likely to have.
const (
	costToOne     = 1
	costToMany    = 4
	costWithNoKey = 16
	costOfTree    = 64
)

// Trace gives a path to each use that the equalities so far lead from to the root. With
// restrict set, it also puts the batch's keys into the derived tables on those paths.
func (an *Analyser) Trace(g *watch.Graph, restrict bool) {
	g.ChosenPaths = g.ChosenPaths || slices.ContainsFunc(g.Uses, func(u *watch.Use) bool { return u.Untraced })
	for {
		var best []*edge
		least := 0
		for _, e := range an.edges {
			if !e.from.Use.Untraced || !g.Traced(e.to.Use) || !e.holdsFor(g.Root()) {
				continue
			}
			together := an.together(e, g.Root())
			cost := costOf(e.from.Use, e.to.Use, joinOf(together))
			if e.tree != nil {
				cost += costOfTree
			}
			if best == nil || cost < least {
				best, least = together, cost
			}
		}
		if best == nil {
			return
		}
		follow(best)
		if restrict && !best[0].from.Use.ThroughTree() {
			pushKeys(g, best)
		}
	}
}

func (e *edge) holdsFor(root *watch.Use) bool {
	return e.ready() && (e.onlyWith == nil || required(e.onlyWith, root))
}

// holds reports whether the relation is the use, or a derived table with it among its own.
func (r *Relation) holds(u *watch.Use) bool {
	return r.use == u || r.query != nil && r.query.block != nil && slices.ContainsFunc(r.query.block.relations, func(r *Relation) bool { return r.holds(u) })
}

// together returns the edges that one row of e's target satisfies at once.
func (an *Analyser) together(e *edge, root *watch.Use) []*edge {
	edges := []*edge{e}
	for _, other := range an.edges {
		repeats := slices.ContainsFunc(edges, func(known *edge) bool { return known.from.Column == other.from.Column })
		if e.sameRow && other.sameRow && !repeats && other.from.Use == e.from.Use && other.to.Use == e.to.Use && other.holdsFor(root) {
			edges = append(edges, other)
		}
	}
	key := e.to.Use.Table.Key
	slices.SortStableFunc(edges, func(x, y *edge) int { return slices.Index(key, x.to.Column) - slices.Index(key, y.to.Column) })
	return edges
}

func joinOf(edges []*edge) schema.Join {
	return lists.Map(edges, func(e *edge) schema.Pair { return e.pair })
}

// costOf depends on no statistics, so a definition keeps its paths while its schema stays.
func costOf(u, parent *watch.Use, join schema.Join) (cost int) {
	for parent != nil {
		switch {
		case u.Tree != nil:
			cost += costOfTree
		case parent.Table.Unique(join.Parents()):
			cost += costToOne
		case u.Table.Unique(join.Own()):
			cost += costToMany
		default:
			cost += costWithNoKey
		}
		u, parent, join = parent, parent.Parent, parent.Join
	}
	return cost
}

// pushKeys keeps a derived table to the rows that the edges lead from to the batch's roots.
func pushKeys(g *watch.Graph, edges []*edge) {
	edges = slices.DeleteFunc(slices.Clone(edges), func(e *edge) bool { return !e.from.needsKeyPushdown || e.from.block == nil })
	if len(edges) == 0 {
		return
	}
	operands := lists.Map(edges, func(e *edge) string { return e.from.operand })
	b, parent, join := edges[0].from.block, edges[0].to.Use, joinOf(edges)
	if parent == g.Root() && join.Integers() && slices.Equal(join.Parents(), g.IDs.Key) {
		b.restrictions = append(b.restrictions, sqltext.Keys(operands))
	} else {
		b.restrictions = append(b.restrictions, "("+strings.Join(operands, ", ")+") IN ("+g.SelectForBatch(parent, join)+")")
	}
}
