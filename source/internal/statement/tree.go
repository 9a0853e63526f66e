package statement

import (
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/watch"
)

// pairing says how two columns are compared, and whether a path may rest on that.
type pairing = func(own, parents *schema.Column) (schema.Pair, bool)

// tree is a link of a recursion, repeated in one direction: the rows of use that have a value in from add their to.
type tree struct {
	use      *watch.Use
	from, to *schema.Column
}

// recursiveColumn is what an equality on a column of a recursion leads to.
type recursiveColumn struct {
	of *recursion
	// source is the anchor's column from which each value comes, unless its Use is nil.
	// back leads from a value to that column's, and is nil if they are the same.
	source Origin
	back   *tree
	// limits are the columns whose rows have no effect where an equality fails for their
	// own value and for all that onward leads to. onward is nil for a carried column.
	limits []limit
	onward *tree

	// followers are the columns that an equality has limited by this one, and targets those that one has limited it by.
	followers []follower
	targets   []target
}

type follower struct {
	limit
	onlyWith []*Relation
}

type target struct {
	Origin
	onlyWith []*Relation
	pairUp   pairing
}

// carry describes a column that the step passes on unchanged. A batch's keys can go into the anchor by it.
func (c *recursiveColumn) carry(start value) {
	if len(start.sources) == 1 {
		c.source = start.sources[0]
	}
	for _, l := range start.limits {
		l.merged, l.needsKeyPushdown = true, true
		c.limits = append(c.limits, l)
	}
}

// walk describes a column by which the step links its rows.
func (c *recursiveColumn) walk(start value, l link) {
	next := l.next.sources[0].Column
	if l.back && len(start.sources) == 1 {
		c.source, c.back = start.sources[0], &tree{use: l.own.Use, from: next, to: l.own.Column}
	}
	if !l.onward {
		return
	}
	c.onward = &tree{use: l.own.Use, from: l.own.Column, to: next}
	for _, limits := range [][]limit{start.limits, l.next.limits} {
		for _, limited := range limits {
			limited.merged, limited.needsKeyPushdown = true, false
			c.limits = append(c.limits, limited)
		}
	}
}

// limitRecursive adds the edges of an equality that has a column of a recursion on either side.
func (an *Analyser) limitRecursive(limited, by value, onlyWith []*Relation, pairUp pairing) {
	if column := by.recursive; column != nil {
		an.leadToAnchor(limited.limits, column, onlyWith, pairUp)
		for _, from := range limited.limits {
			f := follower{from, onlyWith}
			column.followers = append(column.followers, f)
			for _, to := range column.targets {
				an.leadPast(column, f, to)
			}
		}
	}
	if column := limited.recursive; column != nil && limited.passesIn && len(by.sources) == 1 {
		to := target{by.sources[0], onlyWith, pairUp}
		for _, from := range column.limits {
			sameRow := by.sameRow && column.onward == nil
			an.addEdge(edge{from: from, to: to.Origin, sameRow: sameRow, onlyWith: onlyWith, tree: column.onward, into: column.of}, pairUp)
		}
		column.targets = append(column.targets, to)
		for _, f := range column.followers {
			an.leadPast(column, f, to)
		}
	}
}

// leadToAnchor adds the edges from columns that must equal one of a recursion to its anchor.
func (an *Analyser) leadToAnchor(limits []limit, column *recursiveColumn, onlyWith []*Relation, pairUp pairing) {
	for _, from := range limits {
		if column.source.Use != nil {
			an.addEdge(edge{from: from, to: column.source, onlyWith: onlyWith, tree: column.back}, pairUp)
		}
	}
}

// leadPast adds the edge for two columns that must both equal one of a recursion. It spares
// a way up to the anchor and down again, which would name every document of that tree.
func (an *Analyser) leadPast(column *recursiveColumn, f follower, to target) {
	if column.onward == nil || !interchangeable(f.Column, column.onward.to) || f.onlyWith != nil && to.onlyWith != nil {
		return
	}
	e := edge{from: f.limit, to: to.Origin, onlyWith: f.onlyWith, into: column.of}
	if e.onlyWith == nil {
		e.onlyWith = to.onlyWith
	}
	e.from.merged = true
	an.addEdge(e, to.pairUp)
}

// addEdge keeps an edge if its columns can be compared.
func (an *Analyser) addEdge(e edge, pairUp pairing) {
	pair, comparable := pairUp(e.from.Column, e.to.Column)
	if e.tree != nil && !interchangeable(e.from.Column, e.tree.from, e.tree.to) {
		return
	}
	// Of rows that the column's own collation merges, the comparison sees only one.
	if comparable && e.from.Use != e.to.Use && (!e.from.merged || pair.TellsNoMoreApart()) {
		e.pair = pair
		an.edges = append(an.edges, &e)
	}
}

// ready reports whether what an edge assumes of a recursion holds, with the paths that there are so far.
func (e *edge) ready() bool {
	// A condition at one place says nothing of the rows that another reads.
	if e.into != nil && e.into.mentions != 1 {
		return false
	}
	// A lookup reads the tree as it is now. A row of the tree that has changed meanwhile must
	// be found by a path of its own, so that path may not rest on this one.
	return e.tree == nil || e.tree.use == e.from.Use || !e.tree.use.Untraced
}

// follow gives the edges' use its path.
func follow(edges []*edge) {
	e := edges[0]
	if e.tree == nil {
		e.from.Use.JoinTo(e.to.Use, joinOf(edges))
		return
	}
	e.tree.use.Read(e.tree.from, e.tree.to)
	e.from.Use.JoinThrough(e.to.Use, &watch.Tree{Table: e.tree.use.Table, From: e.tree.from, To: e.tree.to, Join: joinOf(edges)})
}
