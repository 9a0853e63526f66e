package randomsql

import (
	"fmt"
	"slices"
	"strings"
)

// maxViews keeps a seed quick, since each is a DDL statement.
const maxViews = 8

// query is a SELECT that can stand for a table, or the name of one.
type query struct {
	sql     string
	columns []column
	// keyed counts the columns at the start that are a unique key.
	keyed int
	// reads are the tables that can change a view.
	reads []string
}

// draft is what one statement or view gathers while it is written.
type draft struct {
	reads []string
	root  table
	// common are its common table expressions, and definitions their text.
	common      []query
	definitions []string
	recursive   bool
	// expression is set for SQL that has no place for a WITH.
	expression bool
}

func (d *draft) with() string {
	switch {
	case d.definitions == nil:
		return ""
	case d.recursive:
		return "WITH RECURSIVE " + strings.Join(d.definitions, ", ") + " "
	}
	return "WITH " + strings.Join(d.definitions, ", ") + " "
}

// selecting names the columns, some as they were so that USING finds them, and returns their select list.
func (g *Generator) selecting(columns ...column) (string, []column) {
	for i, c := range columns {
		if c.name == "" || len(called(columns[:i], c.name)) > 0 || g.chance(50) {
			columns[i].name = g.name("c")
		}
	}
	return each(columns, func(c column) string { return c.sql + " AS " + c.name }), columns
}

func (g *Generator) query(depth int) query {
	rows, from := g.rows(depth, nil, g.someRelations(depth)...)
	c, n := g.column(from.columns), g.number(from.columns)
	var q query
	var selected string
	switch roll := g.random.IntN(100); {
	case roll < 12:
		selected, q.columns = g.selecting(c, n, g.column(from.columns))
	case roll < 16:
		selected, q.columns = g.selecting(c, n, column{sql: "COALESCE(" + g.number(from.columns).sql + ", 1)"})
	case roll < 20 && depth > 0:
		inner, columns := g.subquery(depth, from.columns)
		selected, q.columns = g.selecting(c, n, column{sql: "(SELECT " + g.sum(columns) + inner + ")"})
	case roll < 45:
		selected, q.columns = g.selecting(c.merge(), column{sql: g.sum(from.columns)})
		by := oneOf(g, c.sql, "1")
		if alias := q.columns[0].name; alias != c.name && g.chance(50) {
			by = alias
		}
		q.keyed, rows = 1, rows+" GROUP BY "+by+oneOf(g, "", "", " HAVING COUNT(*) < 3")
	case roll < 52 && c != n:
		selected, q.columns = g.selecting(c.merge(), n, column{sql: g.sum(from.columns)})
		rows += " GROUP BY " + c.sql + ", " + n.sql + oneOf(g, "", " WITH ROLLUP")
	case roll < 60:
		selected, q.columns = g.selecting(c.merge(), n)
		selected = "DISTINCT " + selected
	case roll < 68:
		selected, q.columns = g.selecting(c.merge(), n)
		rows += " ORDER BY 2" + oneOf(g, "", " DESC") + ", 1 LIMIT " + oneOf(g, "1", "2", "3")
	case roll < 80:
		function := oneOf(g, "RANK()", "COUNT(*)", "SUM("+g.number(from.columns).sql+")")
		selected, q.columns = g.selecting(c, n, column{sql: function + " OVER (" + oneOf(g, "PARTITION BY "+c.sql+" ", "PARTITION BY "+c.sql+" ", "") + "ORDER BY " + n.sql + ")"})
	case roll < 85:
		selected, q.columns = g.selecting(c.merge(), n, column{sql: "ROW_NUMBER() OVER (PARTITION BY " + c.sql + " ORDER BY " + n.sql + ")"})
	default:
		return g.union(depth, rows, c, n)
	}
	q.sql = "SELECT " + selected + rows
	return q
}

func (g *Generator) union(depth int, rows string, c, n column) query {
	more, other := g.rows(depth, nil, g.relation(depth))
	partner := g.partner(c, other.columns)
	if partner.number() != c.number() {
		c, partner = n, g.number(other.columns)
	}
	c.kind, c.merged = max(c.kind, partner.kind), c.merged || partner.merged
	operator := oneOf(g, " UNION ", " UNION ALL ")
	if operator == " UNION " {
		c = c.merge()
	}
	selected, columns := g.selecting(c, n)
	second := g.number(other.columns).sql
	return query{sql: "SELECT " + selected + rows + operator + "SELECT " + partner.sql + ", " + oneOf(g, second, second, second, "NULL", "2") + more, columns: columns}
}

// common returns a common table expression, often one that is in use already.
func (g *Generator) common(depth int) query {
	if d := g.draft; d.expression {
		return g.view()
	} else if len(d.common) > 0 && g.chance(60) {
		return oneOf(g, d.common...)
	}
	return g.define(g.name("cte"), g.query(depth))
}

func (g *Generator) define(name string, q query) query {
	heading := name
	if g.chance(30) {
		heading += " (" + each(q.columns, nameOf) + ")"
	}
	d := g.draft
	d.definitions, q.sql = append(d.definitions, heading+" AS ("+q.sql+")"), name
	d.common = append(d.common, q)
	return q
}

// recursive returns pairs of numbers that a chain of rows connects.
func (g *Generator) recursive() query {
	if g.draft.expression {
		return g.view()
	}
	name, start, step := g.name("cte"), g.table(), g.table()
	selected, columns := g.selecting(g.number(start.columns), g.number(start.columns))
	g.draft.recursive = true
	return g.define(name, query{columns: columns, sql: fmt.Sprintf("SELECT %s FROM %s UNION SELECT %s.%s, %s FROM %[3]s JOIN %[6]s ON %s = %[3]s.%[8]s",
		selected, start.sql, name, columns[0].name, g.number(step.columns).sql, step.sql, g.number(step.columns).sql, columns[1].name)})
}

// view returns a view, which may read earlier ones.
func (g *Generator) view() query {
	if len(g.views) == 0 || len(g.views) < maxViews && g.chance(40) {
		outer := g.draft
		g.draft = &draft{}
		q := g.query(min(len(g.views), 1))
		if len(g.views) > 0 && g.chance(30) {
			q = g.view()
			q.sql = "SELECT * FROM " + q.sql
		}
		q.sql, q.reads = g.createView(g.draft.with()+q.sql), g.draft.reads
		g.views, g.draft = append(g.views, q), outer
	}
	q := oneOf(g, g.views...)
	g.draft.reads = slices.Concat(g.draft.reads, q.reads)
	return q
}

func (g *Generator) createView(sql string) (name string) {
	name = g.name("v")
	g.ddl = append(g.ddl, "CREATE VIEW "+name+" AS "+sql)
	return name
}
