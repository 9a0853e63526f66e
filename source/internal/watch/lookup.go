package watch

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/scan"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/sqltext"
	"github.com/tidemark/tidemark/watermark"
)

// Past maxDescendants rows below a changed one, a reconcile is cheaper than a lookup.
const maxDescendants = 20_000

// rows is some rows of a use: the FROM and WHERE of a query, in which it has an alias.
type rows struct {
	use                      *Use
	tables, condition, alias string
	joins                    int
	// images is set if the rows are just these images.
	images []string
}

func rowsOf(u *Use, condition func(alias string) string) rows {
	const alias = "t0"
	return rows{use: u, tables: u.Table.Name.SQL() + " AS " + alias, condition: condition(alias), alias: alias}
}

// parents returns the rows that these join.
func (r rows) parents() rows {
	u, above := r.use, "t"+strconv.Itoa(r.joins+1)
	r.tables += " JOIN " + u.Parent.Table.Name.SQL() + " AS " + above + " ON " + u.Join.On(u.Join.Own().Of(r.alias), u.Join.Parents().Of(above))
	r.use, r.alias, r.joins = u.Parent, above, r.joins+1
	return r
}

func (r rows) query(key schema.Key, guard string) string {
	return "SELECT /* tidemark:lookup */ " + strings.Join(key.Select(r.alias), ", ") + " FROM " + r.tables + " WHERE " + r.condition + " AND " + guard
}

// SelectForBatch returns a query for the values by which a join leads to the use's rows, and so to a batch's roots.
// It needs sqltext.FillKeys.
func (g *Graph) SelectForBatch(u *Use, join schema.Join) string {
	r := rowsOf(u, func(string) string { return "" })
	selected := join.Parents().Of(r.alias)
	for i, pair := range join {
		if schema.MixCollations(pair.Own, pair.Parents) {
			selected[i] = schema.AsSpelled(selected[i])
		}
	}
	for r.use != g.Root() {
		r = r.parents()
	}
	// For a large batch, MySQL would otherwise read the whole index of the selected column to find its distinct values.
	return "SELECT /*+ NO_SEMIJOIN(LOOSESCAN) */ " + strings.Join(selected, ", ") + " FROM " + r.tables + " WHERE " + sqltext.Keys(g.IDs.Key.Of(r.alias))
}

// Resolve returns ids of the documents that a lookup touches. It ignores every filter,
// since a row that one now rejects may be the one that a document must lose.
func (g *Graph) Resolve(ctx context.Context, lookup model.Lookup, cursor *watermark.Cursor, limit int) ([]string, error) {
	r, err := g.changedRows(ctx, lookup)
	if err != nil {
		return nil, err
	}
	if r.use.Untraced {
		return nil, g.reconcileIfAny(ctx, r)
	}
	if r, err = g.alongJoins(ctx, r); err != nil {
		return nil, err
	}
	if r.use != g.Root() {
		return g.resolveBySteps(ctx, r, cursor, limit)
	}
	key := g.IDs.Key
	if cursor != nil && cursor.After != nil {
		last, _ := g.IDs.EncodedKey(cursor.After.Key)
		after, err := scan.Literals(key, last)
		if err != nil {
			return nil, err
		}
		r.condition += " AND " + key.Beyond(r.alias, after, false)
	}
	query := r.query(key, g.Server.Guard())
	// Without a cursor the feed is waiting. Ids may then repeat, since MySQL would
	// read every match to group them, whatever the limit.
	if cursor != nil {
		if r.joins > 0 {
			query += " GROUP BY " + key.Order(r.alias, false)
		}
		query += " ORDER BY " + key.Order(r.alias, false)
	}
	ids, err := g.selectKeys(ctx, query, key, limit)
	for i := range ids {
		ids[i] = g.IDs.ID(ids[i])
	}
	return ids, err
}

// alongJoins returns the rows that these lead to by equalities: those of the root, or of the first use with steps.
func (g *Graph) alongJoins(ctx context.Context, r rows) (_ rows, err error) {
	for r.use.Parent != nil && r.use.Steps == nil {
		if r.use.Recursion != nil {
			if r, err = g.withDescendants(ctx, r); err != nil {
				return r, err
			}
		}
		if r, err = g.stepUp(ctx, r); err != nil {
			return r, err
		}
	}
	return r, nil
}

func (g *Graph) changedRows(ctx context.Context, lookup model.Lookup) (rows, error) {
	u := g.Find(lookup.Step)
	if u == nil {
		return g.crossedRows(lookup)
	}
	if len(lookup.Columns) == 0 && u.Steps != nil && lookup.Path == u.stepsName {
		if u.ToEveryRoot() {
			return rowsOf(g.Root(), func(string) string { return "TRUE" }), nil
		}
		return imagesOf(u, lookup.Values)
	}
	if err := g.checkPath(u, lookup); err != nil {
		return rows{}, err
	}
	if len(lookup.Columns) == 0 && u.Parent != nil {
		return g.parentsOf(ctx, u, lookup.Values)
	}
	columns := u.Table.Lookup(lookup.Columns)
	if len(columns) == 0 {
		return rows{}, &model.RowError{Err: errors.New("a column of the lookup has gone")}
	}
	return rowsOf(u, func(alias string) string { return columns.In(columns.Of(alias), lookup.Values) }), nil
}

// checkPath makes a stored lookup give way to a reconcile unless it was made for the use's present path.
// One that names no path is from an earlier release, and is safe only where the definition fixes the paths.
func (g *Graph) checkPath(u *Use, lookup model.Lookup) error {
	if lookup.Path == u.joinsToRoot() || lookup.Path == "" && !g.ChosenPaths {
		return nil
	}
	return &model.RowError{Err: fmt.Errorf("the path from %s to the documents may have changed since the change was logged", u.Table.Name)}
}

// reconcileIfAny returns the error by which a lookup gives way to a reconcile, unless there are no such rows.
func (g *Graph) reconcileIfAny(ctx context.Context, r rows) error {
	found, err := conn.Rows(ctx, g.Server, "SELECT /* tidemark:lookup */ 1 FROM "+r.tables+" WHERE "+r.condition+" AND "+g.Server.Guard()+" LIMIT 1")
	if len(found) > 0 {
		return &model.RowError{Err: fmt.Errorf("no path leads from %s to the documents", r.use.Table.Name)}
	}
	return err
}

// withDescendants walks down a tree a level at a time. A loop ends where it meets a known row.
func (g *Graph) withDescendants(ctx context.Context, r rows) (rows, error) {
	u, key := r.use, r.use.Table.Key
	byKey := func(keys []string) rows {
		return rowsOf(u, func(alias string) string { return key.In(key.Of(alias), keys) })
	}
	child := &Use{Table: u.Table, Parent: u, Join: u.Recursion}
	var all []string
	known := map[string]bool{}
	for {
		found, err := g.selectKeys(ctx, r.query(key, g.Server.Guard()), key, maxDescendants+1)
		if err != nil {
			return r, err
		}
		before := len(all)
		for _, encoded := range found {
			if !known[encoded] {
				all, known[encoded] = append(all, encoded), true
			}
		}
		if max(len(found), len(all)) > maxDescendants {
			return r, &model.RowError{Err: fmt.Errorf("a changed row of %s has more than %d descendants", u.Table.Name, maxDescendants)}
		}
		if len(all) == before {
			return byKey(all), nil
		}
		r = byKey(all[before:])
		r.use = child
		r = r.parents()
	}
}

func (g *Graph) selectKeys(ctx context.Context, query string, key schema.Key, limit int) (keys []string, err error) {
	var encoded []byte
	err = g.Server.QueryShared(ctx, query+" LIMIT "+strconv.Itoa(limit), func(row conn.Row) error {
		encoded, _ = key.Encode(encoded[:0], row)
		keys = append(keys, string(encoded))
		return nil
	})
	return keys, err
}
