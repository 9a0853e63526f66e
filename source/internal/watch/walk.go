package watch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/plural"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/rowimage"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/watermark"
)

const (
	// maxStepRows is the most rows that are held between two steps. Past it, a reconcile is cheaper.
	maxStepRows = 20_000
	// maxStepsTaken bounds a walk whose steps part again and again.
	maxStepsTaken = 256
	// maxServedRows is the most that an index may have one query read.
	maxServedRows = 100_000
	// A reconcile spends about as long on a document as MySQL on so many tests of a predicate.
	testsPerDocument = 200
	// fewTests take a second or two, and are never worth a reconcile.
	fewTests = 10_000_000
)

// walk follows some changed rows along a path that has steps.
type walk struct {
	*Graph
	// roots are rows of the root, and everyRoot stands in for them all.
	roots     []rows
	everyRoot bool
	// testsPerRoot is how often a predicate is tested on each root, by those of roots that no index serves.
	testsPerRoot int
	taken        int
}

// imagesOf returns rows of a use as the log had them.
func imagesOf(u *Use, images []string) (rows, error) {
	r := rowsOf(u, func(string) string { return "TRUE" })
	table, err := rowimage.Table(u.Table, ownColumns(u.Steps), images)
	if err != nil {
		return r, &model.RowError{Err: err}
	}
	r.tables, r.images = table+" AS "+r.alias, images
	return r, nil
}

// absentRow returns the NULLs that an outer join puts in place of a use's row.
func absentRow(u *Use) rows {
	r := rowsOf(u, func(string) string { return "TRUE" })
	r.tables = "(SELECT 1) AS one LEFT JOIN " + r.tables + " ON FALSE"
	return r
}

// stepped returns the rows that these meet a step's predicate with.
func (r rows) stepped(s Step) rows { return r.beside(s, " JOIN ", "TRUE") }

// steppedAsConstants is stepped for one row. MySQL takes a subquery for a constant in the pattern of a LIKE, and a joined row only elsewhere.
func (r rows) steppedAsConstants(s Step) rows {
	if !strings.Contains(strings.ToUpper(s.Predicate), "LIKE") || strings.Contains(s.Predicate, "->") { // an arrow takes only a name
		return r.stepped(s)
	}
	// MySQL 8.4 reads the wrong range of an index for such a pattern if it is in another character set.
	texts := lists.Filter(slices.Concat(s.Own, s.Parents), func(c *schema.Column) bool { return c.Charset != "" })
	if slices.ContainsFunc(texts, func(c *schema.Column) bool { return c.Charset != texts[0].Charset }) {
		return r.stepped(s)
	}
	for _, c := range s.Own {
		s.Predicate = strings.ReplaceAll(s.Predicate, c.Of(OwnRow), "(SELECT "+c.Of(r.alias)+" FROM "+r.tables+")")
	}
	parents := r.stepped(s)
	parents.tables, parents.condition = s.Parent.Table.Name.SQL()+" AS "+parents.alias, s.on("", parents.alias)
	return parents
}

// besideAbsent returns those of the rows that meet a step's predicate if they have no parent.
func (r rows) besideAbsent(s Step) rows { return r.beside(s, " LEFT JOIN ", "FALSE") }

func (r rows) beside(s Step, join, on string) rows {
	above := "t" + strconv.Itoa(r.joins+1)
	return rows{
		use: s.Parent, alias: above, joins: r.joins + 1,
		tables:    r.tables + join + s.Parent.Table.Name.SQL() + " AS " + above + " ON " + on,
		condition: r.condition + " AND " + s.on(r.alias, above),
	}
}

// resolveBySteps is Resolve for rows whose path has steps.
func (g *Graph) resolveBySteps(ctx context.Context, r rows, cursor *watermark.Cursor, limit int) ([]string, error) {
	w := &walk{Graph: g}
	err := w.from(ctx, r)
	var keys []string
	if err == nil {
		keys, err = w.rootKeys(ctx, cursor, limit)
	}
	// The predicate has met rows that the statement never gives it.
	if _, rejected := conn.Rejected(err); rejected && !conn.Denied(err) && !errors.Is(err, model.ErrReplan) {
		return nil, &model.RowError{Err: err}
	}
	return lists.Map(keys, g.IDs.ID), err
}

// from finds the roots of some rows.
func (w *walk) from(ctx context.Context, r rows) error {
	r, err := w.alongJoins(ctx, r)
	if err != nil {
		return err
	}
	if r.use == w.Root() {
		w.roots = append(w.roots, r)
		return nil
	}
	count, err := w.count(ctx, r, maxStepRows)
	if err != nil || count == 0 {
		return err
	}
	for _, s := range r.use.Steps {
		if err := w.step(ctx, r, count, s); err != nil {
			return err
		}
		if s.OwnAbsent {
			if err := w.step(ctx, absentRow(r.use), 1, s); err != nil {
				return err
			}
		}
	}
	return nil
}

// count returns the number of rows, or most if there are more.
func (w *walk) count(ctx context.Context, r rows, most int) (count int, err error) {
	if r.images != nil {
		return len(r.images), nil
	}
	query := "SELECT /* tidemark:lookup */ 1 FROM " + r.tables + " WHERE " + r.condition + " AND " + w.Server.Guard() + " LIMIT " + strconv.Itoa(most)
	err = w.Server.Query(ctx, query, func(conn.Row) error { count++; return nil })
	return count, err
}

// step finds the roots that one step leads to from so many rows.
func (w *walk) step(ctx context.Context, r rows, count int, s Step) error {
	w.taken++
	if w.taken > maxStepsTaken {
		return &model.RowError{Err: fmt.Errorf("more than %d steps lead from a changed row to the documents", maxStepsTaken)}
	}
	if !w.everyRoot && (s.ParentAbsent || len(s.Parents) == 0) {
		met, err := w.count(ctx, r.besideAbsent(s), 1)
		if err != nil {
			return err
		}
		w.everyRoot = met > 0
	}
	if w.everyRoot || len(s.Parents) == 0 {
		return nil
	}
	parents, key := r.stepped(s), w.keyOf(s.Parent)
	served, err := w.served(ctx, parents)
	if err != nil {
		return err
	}
	if served || len(key) == 0 { // without a key there are no pages
		return w.from(ctx, parents)
	}
	keys, served, err := w.seekEach(ctx, r, s)
	switch {
	case err != nil:
		return err
	case served:
	case count >= maxStepRows || int64(count)*s.Parent.Table.Estimate > max(fewTests, testsPerDocument*w.Root().Table.Estimate):
		return &model.RowError{Err: fmt.Errorf("comparing %s with each row of %s would take longer than a reconcile", plural.Of(count, "changed row"), s.Parent.Table.Name)}
	case s.Parent == w.Root():
		w.roots, w.testsPerRoot = append(w.roots, parents), w.testsPerRoot+count
		return nil
	default:
		if keys, err = w.scan(ctx, []rows{parents}, count, nil, maxStepRows+1); err != nil {
			return err
		}
	}
	if len(keys) > maxStepRows {
		return &model.RowError{Err: fmt.Errorf("a change leads to more than %d rows of %s", maxStepRows, s.Parent.Table.Name)}
	}
	return w.from(ctx, rowsOf(s.Parent, func(alias string) string { return key.In(key.Of(alias), keys) }))
}

// keyOf returns the key by which a use's table is paged. It is empty if there is none.
func (g *Graph) keyOf(u *Use) schema.Key {
	if u == g.Root() {
		return g.IDs.Key
	}
	if u.Table.Key.UnsupportedColumn() != nil || u.Table.Key.Zoned() {
		return nil
	}
	return u.Table.Key
}

// served asks MySQL whether an index leads to the rows. The answer decides only how they are read.
func (w *walk) served(ctx context.Context, r rows) (bool, error) {
	tables, err := w.Server.Records(ctx, "EXPLAIN FORMAT=TRADITIONAL SELECT /* tidemark:lookup */ 1 FROM "+r.tables+" WHERE "+r.condition)
	// A plan lacks the table if MySQL can tell that no row matches.
	return !slices.ContainsFunc(tables, func(table map[string]string) bool {
		read, _ := strconv.Atoi(table["rows"]) // it may be NULL
		return table["table"] == r.alias && (table["type"] == "ALL" || table["type"] == "index" || read > maxServedRows)
	}), err
}

// seekEach returns the keys that a step leads to from some images, if an index serves each alone.
// MySQL reads a range of an index only if its ends are constants.
func (w *walk) seekEach(ctx context.Context, r rows, s Step) (keys []string, served bool, _ error) {
	key := w.keyOf(s.Parent)
	for _, image := range r.images {
		one, err := imagesOf(r.use, []string{image})
		if err != nil {
			return nil, false, err
		}
		parents := one.steppedAsConstants(s)
		if served, err = w.served(ctx, parents); err != nil || !served {
			return nil, false, err
		}
		found, err := w.selectKeys(ctx, parents.query(key, w.Server.Guard()), key, maxStepRows+1)
		keys = slices.Compact(slices.Sorted(slices.Values(append(keys, found...))))
		if err != nil || len(keys) > maxStepRows {
			return nil, false, err
		}
	}
	return keys, served, nil
}

// rootKeys returns up to limit keys of the roots that were found: in order after a cursor, or without one in any order.
func (w *walk) rootKeys(ctx context.Context, cursor *watermark.Cursor, limit int) ([]string, error) {
	if w.everyRoot {
		w.roots, w.testsPerRoot = []rows{rowsOf(w.Root(), func(string) string { return "TRUE" })}, 0
	}
	var after *string
	if cursor != nil && cursor.After != nil {
		last, _ := w.IDs.EncodedKey(cursor.After.Key)
		after = &last
	}
	switch {
	case w.roots == nil:
		return nil, nil
	case w.testsPerRoot > 0:
		return w.scan(ctx, w.roots, w.testsPerRoot, after, limit)
	}
	return w.keysOfAny(ctx, w.roots, span{after: after}, cursor != nil, limit)
}

// keysOfAny returns the keys within a span that are among any of several sets of one use's rows. Unless ordered, they may repeat.
func (w *walk) keysOfAny(ctx context.Context, sets []rows, within span, ordered bool, limit int) ([]string, error) {
	key, guard := w.keyOf(sets[0].use), w.Server.Guard()
	order := func(r rows) string {
		if !ordered {
			return ""
		}
		return " GROUP BY " + key.Order(r.alias, false) + " ORDER BY " + key.Order(r.alias, false)
	}
	var all rows
	var branches []string
	for _, r := range sets {
		bounds, err := within.condition(key, r.alias)
		if err != nil {
			return nil, err
		}
		r.condition += " AND " + bounds
		all = r
		branches = append(branches, "(SELECT "+strings.Join(key.Of(r.alias), ", ")+" FROM "+r.tables+" WHERE "+r.condition+order(r)+" LIMIT "+strconv.Itoa(limit)+")")
	}
	if len(sets) > 1 {
		// Only the table's own columns are sure to sort as the cursor needs.
		all = rowsOf(all.use, func(string) string { return "TRUE" })
		all.tables += " JOIN (" + strings.Join(branches, " UNION ALL ") + ") AS found USING (" + strings.Join(key.Quoted(), ", ") + ")"
	}
	return w.selectKeys(ctx, all.query(key, guard)+order(all), key, limit)
}
