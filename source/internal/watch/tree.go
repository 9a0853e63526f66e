package watch

import (
	"context"
	"fmt"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// Past maxListedValues, one scan of a table is cheaper than a range of its index for each value.
const maxListedValues = 5000

// Tree is a step that repeats. It starts from a row's value in Join's own column. Each row of Table that
// has one of the values so far in From adds its To. The parents are the rows that Join pairs with any of them.
type Tree struct {
	Table    *schema.Table
	From, To *schema.Column
	// Join is one pair. Its own column encodes and compares values as From and To do.
	Join schema.Join
}

// JoinThrough gives the use a path through a tree. Its Join stays nil, since no one equality holds between it and its parent.
func (u *Use) JoinThrough(parent *Use, tree *Tree) {
	u.Parent, u.Tree, u.Untraced = parent, tree, false
	u.Read(tree.Join.Own()...)
	parent.Read(tree.Join.Parents()...)
}

// ThroughTree reports whether the use's path has a tree, which no one query can follow.
func (u *Use) ThroughTree() bool {
	return u.Tree != nil || u.Parent != nil && u.Parent.ThroughTree()
}

// Leading returns the use's columns whose values lead to its parent.
func (u *Use) Leading() schema.Key { return u.LastJoin().Own() }

// LastJoin returns the equalities that end at the use's parent.
func (u *Use) LastJoin() schema.Join {
	if u.Tree != nil {
		return u.Tree.Join
	}
	return u.Join
}

// describe spells the step of a use, for users and for stored lookups.
func (t *Tree) describe(u *Use) string {
	return fmt.Sprintf("%s.%s = %s.%s through any levels of %s (%s to %s)",
		u.Table.Name.Table, t.Join[0].Own.Name, u.Parent.Table.Name.Table, t.Join[0].Parents.Name, t.Table.Name.Table, t.From.Name, t.To.Name)
}

// stepUp returns the rows of the parent that some rows lead to.
func (g *Graph) stepUp(ctx context.Context, r rows) (rows, error) {
	u := r.use
	if u.Tree == nil && !u.Join.NeedsValues(u.Parent.Table) {
		return r.parents(), nil
	}
	values, err := g.selectValues(ctx, r, u.Leading())
	switch {
	case err != nil:
		return r, err
	case u.Tree == nil && len(values) > maxListedValues:
		return r.parents(), nil
	}
	return g.parentsOf(ctx, u, values)
}

// parentsOf returns the rows of the parent that encoded values of the use's leading columns lead to.
func (g *Graph) parentsOf(ctx context.Context, u *Use, values []string) (_ rows, err error) {
	if u.Tree != nil {
		if values, err = g.closure(ctx, u.Tree, values); err != nil {
			return rows{}, err
		}
	}
	return rowsOf(u.Parent, func(alias string) string { return u.LastJoin().ParentsOf(u.Parent.Table, alias, values) }), nil
}

// closure returns the values, and all that a tree leads to from them, a level at a time. A loop ends where it meets a known value.
func (g *Graph) closure(ctx context.Context, t *Tree, found []string) (all []string, err error) {
	from, known := schema.Key{t.From}, map[string]bool{}
	for {
		before := len(all)
		for _, value := range found {
			if !known[value] {
				all, known[value] = append(all, value), true
			}
		}
		if max(len(found), len(all)) > maxDescendants {
			return nil, &model.RowError{Err: fmt.Errorf("a change leads through more than %d rows of the tree in %s", maxDescendants, t.Table.Name)}
		}
		if len(all) == before {
			return all, nil
		}
		level := rowsOf(&Use{Table: t.Table}, func(alias string) string { return from.In(from.Of(alias), all[before:]) })
		if found, err = g.selectValues(ctx, level, schema.Key{t.To}); err != nil {
			return nil, err
		}
	}
}

// selectValues returns what the rows have in some columns, without NULLs. It stops once it has more than maxDescendants.
func (g *Graph) selectValues(ctx context.Context, r rows, columns schema.Key) ([]string, error) {
	present := strings.Join(columns.Of(r.alias), " IS NOT NULL AND ") + " IS NOT NULL"
	query := r.query(columns, present+" AND "+g.Server.Guard())
	// Of texts that are equal in their own collation, a parent may match only one.
	if columns.Integers() {
		query += " GROUP BY " + columns.Order(r.alias, false)
	}
	return g.selectKeys(ctx, query, columns, maxDescendants+1)
}
