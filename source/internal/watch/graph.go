// Package watch is the dependencies of documents: for each use of a table, which
// columns matter and which path of equalities leads to the root. The binlog, polling,
// cascades, replay and the clock see nothing else of a definition.
//
// The invariant: for each change to a row, every document that held the row before or holds it
// afterwards is named by its id, by a lookup or by a key that it holds, or the index is reconciled.
// Naming more documents than that only costs time.
//
// For example, an order includes its items, and each item its product's name:
//
//	products.id = items.product_id, items.order_id = orders.id
//
// An item that moves names two orders, by its old and its new order_id. A renamed product gives a
// lookup, with which MySQL finds the orders that have it now. An order that has lost it meanwhile is
// named by its item's own change. A change to the product's stock names nothing, since no document
// reads that column. The end-to-end script dependencies.txt runs this example.
package watch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/clock"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/docid"
	"github.com/tidemark/tidemark/source/internal/scan"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// Graph is all that the documents of one plan depend on.
type Graph struct {
	Server  *conn.Server
	Catalog *schema.Catalog
	// Uses starts with the root.
	Uses []*Use
	// Views are those whose definitions the plan has written out.
	Views []*schema.Table
	// Functions are the stored ones that it calls.
	Functions []schema.Name
	IDs       docid.Template
	// UniqueInID, unless it is nil, is some of the ids' columns that tell rows apart without the others.
	UniqueInID schema.Key
	// ChosenPaths is set if the paths were chosen from a statement's equalities, and not given by the definition.
	ChosenPaths bool
	// Polled is set if changes are found by their time, and not in the binlog.
	Polled bool
	// Dates gives a session the idea of which dates exist that documents are read with.
	Dates conn.Override
	// BuildScans are the tables that are read whole for each batch of documents.
	BuildScans []model.TableScan
	// Warn tells the user of a cost, with the configuration key that causes it.
	Warn func(key, fix, format string, args ...any)

	watches []*Watch
	cascades
}

// Use is one place at which documents read a table. A row can affect only the roots
// that its Join leads to, through Parent, whatever the filters on the way say.
type Use struct {
	// Path names the use in stored lookups, and Key in the configuration.
	Path, Key string
	Table     *schema.Table
	// Parent is nil for the root, and where no equality leads on.
	Parent *Use
	Join   schema.Join
	// Tree takes the place of Join where the step to Parent repeats, as in a recursive CTE.
	Tree *Tree
	// Steps take the place of Parent and Join where another predicate leads on. A row can affect the roots of each.
	Steps []Step
	// Untraced is set where no path is known. A change then asks for a reconcile.
	Untraced bool
	// Why says what is in the way of a path.
	Why string
	// Recursion joins a row's parent in its tree to the row. A row then affects the roots of its descendants too.
	Recursion schema.Join

	// Used are the columns that documents depend on. Filtering are those of them that
	// decide which rows a document holds.
	Used, Filtering schema.Key
	// ByPartition is set if only some of the table's partitions are read.
	ByPartition bool
	// Bounds are the comparisons of its columns with the clock.
	Bounds []clock.Bound
	// Scanner pages through the table by the time of its rows' last change.
	Scanner scan.Scanner
	// Merges are the MERGE tables through which the table can be written.
	Merges []*schema.Table

	// Shown has the columns that each document holds for each row that makes a difference to it.
	Shown map[*schema.Column]Shown
	// Link is set for a table whose rows matter only through the one use below it.
	Link bool
	// Unfiltered is set if a parent has at most one row here, and always shows it.
	Unfiltered bool

	children []*Use
	// cascadeWatches are those of its foreign keys that have no chain.
	cascadeWatches []*Watch
	// stepsName and stepsToRoot describe the path that Steps start.
	stepsName   string
	stepsToRoot int
	view        view
}

// Shown is where documents hold a column.
type Shown struct {
	Field []string
	// Reformat turns the column's encoding in a key into the field's, unless it is nil.
	Reformat func(string) string
}

// Root is the use whose rows are documents.
func (g *Graph) Root() *Use { return g.Uses[0] }

// Find returns the use of a path, or nil.
func (g *Graph) Find(path string) *Use {
	return lists.First(g.Uses, func(u *Use) bool { return u.Path == path })
}

// Joined reports whether a use's equalities lead all the way to the root.
func (g *Graph) Joined(u *Use) bool { return u.top() == g.Root() }

// Traced reports whether a use has a path to the root.
func (g *Graph) Traced(u *Use) bool { return g.Joined(u) || u.top().Steps != nil }

// DropDeadEnds marks as Untraced each use whose joins end at one that is.
func (g *Graph) DropDeadEnds() {
	for _, u := range slices.DeleteFunc(slices.Clone(g.Uses), g.Traced) {
		u.Parent, u.Untraced, u.Why = nil, true, cmp.Or(u.Why, DeadEnd)
	}
}

// Dependencies says how each use is followed, and what a change to it costs.
func (g *Graph) Dependencies() []model.Dependency {
	return lists.Map(g.Uses, func(u *Use) model.Dependency {
		d := model.Dependency{Table: u.Table.Name.String(), Reconcile: u.Untraced, Why: u.Why, Scans: g.scansOf(u), Cascades: g.cascadesInto(u)}
		for u != nil && (u.Parent != nil || u.Steps != nil) {
			if u.Parent == nil {
				u = describeSteps(&d, u)
				continue
			}
			if u.Tree != nil {
				d.Path, u = append(d.Path, u.Tree.describe(u)), u.Parent
				continue
			}
			equalities := lists.Map(u.Join, func(pair schema.Pair) string {
				return u.Table.Name.Table + "." + pair.Own.Name + " = " + u.Parent.Table.Name.Table + "." + pair.Parents.Name
			})
			d.Path, u = append(d.Path, strings.Join(equalities, " AND ")), u.Parent
		}
		return d
	})
}

// Depth is the most joins between a use and the root.
func (g *Graph) Depth() (most int) {
	for _, u := range g.Uses {
		most = max(most, u.Depth())
	}
	return most
}

// joinsToRoot describes the use's path, for stored lookups. It is never empty.
func (u *Use) joinsToRoot() string {
	var path strings.Builder
	for ; u.Parent != nil; u = u.Parent {
		fmt.Fprintf(&path, "%s%q = %q of ", u.Path, u.Leading().Names(), u.LastJoin().Parents().Names())
		if u.Tree != nil {
			fmt.Fprintf(&path, "(%s) ", u.Tree.describe(u))
		}
	}
	if u.Untraced {
		return path.String() + u.Path
	}
	return path.String() + cmp.Or(u.stepsName, "the root")
}

// Filter notes that columns decide which rows a document holds.
func (u *Use) Filter(columns ...*schema.Column) {
	u.Filtering = u.Table.WithSources(u.Filtering, columns...)
}

// JoinTo gives the use its path.
func (u *Use) JoinTo(parent *Use, join schema.Join) {
	u.Parent, u.Join, u.Untraced = parent, join, false
	parent.children = append(parent.children, u)
	u.Read(join.Own()...)
	parent.Read(join.Parents()...)
	for _, c := range join.Own() {
		u.Filter(u.Table.GeneratedFrom(c)...)
	}
}

// Joins reports whether a column is part of the use's join, or of one below it.
func (u *Use) Joins(c *schema.Column) bool {
	return slices.Contains(u.Join.Own(), c) || slices.ContainsFunc(u.children, func(below *Use) bool { return slices.Contains(below.Join.Parents(), c) })
}
