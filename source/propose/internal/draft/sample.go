package draft

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// Each query here reads a sample, so it is cheap on a table of any size.
const (
	sampleRows   = 20_000
	sampleValues = 200
)

// sampleOf returns a derived table of the reference's columns, and a WHERE for the rows that refer to something.
func sampleOf(t *schema.Table, r reference) string {
	columns, first := r.Columns, r.Columns.Quoted()[0]
	where, set := "TRUE", first+" IS NOT NULL"
	if r.kind != nil {
		columns, where = append(slices.Clip(columns), r.kind), r.where()
	}
	if r.guessed && r.Columns.Integers() { // without foreign keys, 0 often stands for none
		set = first + " <> 0"
	}
	// With an index, the sample need not be spent on rows that refer to nothing.
	inner := "TRUE"
	if t.Indexed(r.Columns[:1]) {
		inner = set
	}
	return fmt.Sprintf("(SELECT %s FROM %s WHERE %s LIMIT %d) AS sample WHERE %s AND %s",
		strings.Join(columns.Quoted(), ", "), t.Name.SQL(), inner, sampleRows, set, where)
}

// count runs a query for one number. Planning the include tells of a missing grant.
func (d *Draft) count(ctx context.Context, query string) (int, error) {
	row, err := d.Server.Row(ctx, query)
	if conn.Denied(err) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return strconv.Atoi(row[0])
}

func (d *Draft) mostChildren(ctx context.Context, child *schema.Table, r reference) (int, error) {
	return d.count(ctx, fmt.Sprintf("SELECT COALESCE(MAX(n), 0) FROM (SELECT COUNT(*) AS n FROM %s GROUP BY %s) AS counts",
		sampleOf(child, r), strings.Join(r.Columns.Quoted(), ", ")))
}

// reconcileForRows objects to a guess if most values of its column lead nowhere.
func (d *Draft) reconcileForRows(ctx context.Context, t *schema.Table, r reference) (string, error) {
	parent, err := d.Catalog.Table(ctx, r.Parent)
	if err != nil {
		return "", err
	}
	pair := schema.Pair{Own: parent.Column(r.Referenced[0]), Parents: r.Columns[0]}
	lead, err := d.count(ctx, fmt.Sprintf(
		"SELECT COALESCE(SUM(IF(EXISTS (SELECT 1 FROM %s AS parent WHERE %s), 1, -1)), 0) FROM (SELECT DISTINCT %s AS v FROM %s LIMIT %d) AS tried",
		parent.Name.SQL(), pair.Equal(pair.Own.Of("parent"), "tried.v"), r.Columns.Quoted()[0], sampleOf(t, r), sampleValues))
	if lead < 0 {
		return fmt.Sprintf("most values of %s in a sample are not in %s", r.Columns[0].Name, parent.Name.Table), err
	}
	return "", err
}

// hasOwnParents is whether some row of a tree is its own parent, which would fail the documents below it.
func (d *Draft) hasOwnParents(ctx context.Context, t *schema.Table, r reference) (bool, error) {
	parents := t.Lookup(r.Referenced)
	var same []string
	for i, c := range r.Columns {
		same = append(same, schema.Pair{Own: parents[i], Parents: c}.Equal(conn.Identifier(parents[i].Name), conn.Identifier(c.Name)))
	}
	n, err := d.count(ctx, fmt.Sprintf("SELECT COALESCE(SUM(own), 0) FROM (SELECT %s AS own FROM %s LIMIT %d) AS sample",
		strings.Join(same, " AND "), t.Name.SQL(), sampleRows))
	return n > 0, err
}

// distinct returns some of a column's values. An index on it yields them without a read of every row.
func (d *Draft) distinct(ctx context.Context, t *schema.Table, c *schema.Column) ([]string, error) {
	name, from := conn.Identifier(c.Name), t.Name.SQL()
	if !slices.ContainsFunc(t.Indexes, func(index schema.Index) bool { return index.Ordered && index.Columns[0] == c }) {
		from = fmt.Sprintf("(SELECT %s FROM %s LIMIT %d) AS sample", name, from, sampleRows)
	}
	rows, err := conn.Rows(ctx, d.Server, fmt.Sprintf("SELECT DISTINCT %s FROM %s LIMIT %d", name, from, sampleRows))
	values := lists.Filter(lists.Map(rows, func(row []string) string { return row[0] }), func(value string) bool { return value != "" })
	slices.Sort(values)
	return values, err
}
