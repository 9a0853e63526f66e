package randomsql

import (
	"fmt"
	"slices"
	"strings"
)

func (g *Generator) number(columns []column) column { return oneOf(g, only(columns, column.number)...) }

func (g *Generator) column(columns []column) column {
	return oneOf(g, only(columns, column.joinable)...)
}

// partner returns one of the columns to compare with c. Mostly text meets text, and a number a number.
func (g *Generator) partner(c column, columns []column) column {
	columns = only(columns, c.meets)
	if alike := only(columns, func(other column) bool { return other.number() == c.number() }); len(alike) > 0 && g.chance(90) {
		columns = alike
	}
	return oneOf(g, columns...)
}

func (g *Generator) compare(xs []column, operator string, ys []column) string {
	if g.chance(50) {
		xs, ys = ys, xs
	}
	x := g.column(xs)
	return x.sql + operator + g.partner(x, ys).sql
}

// link returns a condition that ties two sets of columns, mostly by an equality.
func (g *Generator) link(depth int, xs, ys []column) string {
	lists := ofKind(xs, list)
	switch roll := g.random.IntN(100); {
	case roll < 2:
		return g.compare(xs, " <=> ", ys)
	case roll < 4:
		return "(" + g.compare(xs, " = ", ys) + " OR " + g.compare(xs, " = ", ys) + ")"
	case roll < 5:
		return g.number(xs).sql + " < " + g.number(ys).sql
	case roll < 7:
		return g.number(ys).sql + " = " + oneOf(g, values[number]...)
	case roll < 11 && len(lists) > 0:
		return "FIND_IN_SET(" + g.number(ys).sql + ", " + oneOf(g, lists...).sql + ")"
	case roll < 17:
		return g.compare(xs, " = ", ys) + " AND " + g.compare(xs, " = ", ys)
	case roll < 19:
		return fmt.Sprintf("(%s, %s) = (%s, %s)", g.number(xs).sql, g.number(xs).sql, g.number(ys).sql, g.number(ys).sql)
	case roll < 25 && depth > 0:
		rows, inner := g.subquery(depth, xs)
		y := g.number(ys).sql
		return oneOf(g,
			y+" IN (SELECT "+g.number(inner).sql+rows+")",
			y+" = (SELECT MAX("+g.number(inner).sql+")"+rows+")",
			"EXISTS (SELECT 1"+rows+" AND "+g.compare(inner, " = ", ys)+")")
	case roll >= 85:
		return g.predicate(xs, ys)
	default:
		return g.compare(xs, " = ", ys)
	}
}

// filter returns a condition that a fair share of rows pass.
func (g *Generator) filter(depth int, columns []column) string {
	c, times := g.column(columns), ofKind(columns, instant)
	switch roll := g.random.IntN(100); {
	case roll < 50 && depth > 0:
		return g.test(depth, columns)
	case roll < 65 && len(times) > 0:
		return oneOf(g, times...).sql + oneOf(g, " < NOW()", " >= NOW() - INTERVAL 1 DAY", " > CURDATE()")
	case g.chance(15):
		return c.sql + oneOf(g, " IS NULL", " IS NOT NULL")
	case g.chance(20):
		return "(" + g.filter(depth, columns) + " OR " + g.filter(depth, columns) + ")"
	case g.chance(15):
		return g.compare(columns, " = ", columns)
	case g.chance(60):
		return g.condition(columns)
	default:
		return c.sql + " <> " + oneOf(g, values[c.kind]...)
	}
}

// rows returns a FROM and a WHERE, and the columns that they give. outer are those of the queries around.
func (g *Generator) rows(depth int, outer []column, relations ...relation) (string, relation) {
	from, conditions := g.from(depth, relations...)
	if outer != nil {
		conditions = append(conditions, g.link(depth, outer, from.columns))
	}
	if g.chance(15) {
		conditions = append(conditions, g.filter(0, g.sometimesBare(from)))
	}
	if g.chance(25) && depth > 0 {
		conditions = append(conditions, g.filter(depth, from.columns))
	}
	return " FROM " + from.sql + where(conditions), from
}

func where(conditions []string) string {
	if len(conditions) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(conditions, " AND ")
}

func (g *Generator) someRelations(depth int) []relation {
	if g.chance(25) {
		return []relation{g.relation(depth), g.relation(depth)}
	}
	return []relation{g.relation(depth)}
}

// subquery is rows, one level down. It is correlated unless outer is nil.
func (g *Generator) subquery(depth int, outer []column) (string, []column) {
	rows, from := g.rows(depth-1, outer, g.someRelations(depth-1)...)
	return rows, from.columns
}

// test returns a condition with a subquery.
func (g *Generator) test(depth int, outer []column) string {
	c, correlated := g.column(outer), outer
	roll := g.random.IntN(100)
	if roll < 50 && g.chance(75) {
		correlated = nil
	}
	rows, inner := g.subquery(depth, correlated)
	switch in := " (SELECT " + g.partner(c, inner).sql + rows + ")"; {
	case roll < 45:
		return oneOf(g, c.sql+" IN"+in, c.sql+" IN"+in, c.sql+" = ANY"+in, c.sql+" NOT IN"+in, c.sql+" NOT IN"+in, "NOT ("+c.sql+" IN"+in+")")
	case roll < 50:
		return fmt.Sprintf("(%s, %s) %s (SELECT %s, %s%s)", g.number(outer).sql, g.number(outer).sql, oneOf(g, "IN", "NOT IN"), g.number(inner).sql, g.number(inner).sql, rows)
	case roll < 85:
		return oneOf(g, "EXISTS", "NOT EXISTS") + " (SELECT " + oneOf(g, "1", "*") + rows + ")"
	default:
		return g.number(outer).sql + oneOf(g, " = ", " >= ") + "(SELECT " + g.sum(inner) + rows + ")"
	}
}

// sum returns an aggregate that is a number.
func (g *Generator) sum(columns []column) string {
	n := g.number(columns).sql
	return oneOf(g, "COUNT(*)", "COUNT("+g.column(columns).sql+")", "COUNT(DISTINCT "+n+")", "SUM("+n+")", "MIN("+n+")", "MAX("+n+")")
}

// aggregate returns an entry of a select list. Its name says how it is compared: see Normalise.
func (g *Generator) aggregate(columns []column, wrap func(string) string) string {
	c, n := g.column(columns), g.number(columns).sql
	sql, prefix := g.sum(columns), "f"
	switch g.random.IntN(12) {
	case 0, 1:
		sql, prefix = "GROUP_CONCAT("+c.shown()+")", unorderedText
	case 2:
		sql = "GROUP_CONCAT(" + oneOf(g, "", "DISTINCT ") + n + " ORDER BY " + n + oneOf(g, "", " DESC") + " SEPARATOR '|')"
	case 3:
		sql, prefix = "JSON_ARRAYAGG("+c.shown()+")", unorderedJSON
	case 4:
		sql, prefix = "JSON_ARRAYAGG(JSON_OBJECT('c', "+c.shown()+", 'n', "+n+"))", unorderedJSON
	case 5:
		sql, prefix = "JSON_OBJECTAGG(CONCAT('k', COALESCE("+n+", 0)), "+n+")", objectJSON
	case 6:
		sql = oneOf(g, "SUM("+n+") > 4", "SUM("+n+" > 2)", "MAX(CASE WHEN "+g.condition(columns)+" THEN "+n+" END)", "COUNT(IF("+g.condition(columns)+", NULL, 1))")
	}
	return wrap(sql) + " AS " + g.name(prefix)
}

// subselect returns an entry of a select list that has a subquery.
func (g *Generator) subselect(depth int, outer []column) string {
	if g.chance(35) {
		return "(" + g.test(depth, outer) + ") AS " + g.name("f")
	}
	rows, inner := g.subquery(depth, outer)
	if g.chance(65) {
		return g.aggregate(inner, func(sql string) string { return "(SELECT " + sql + rows + ")" })
	}
	c := g.column(inner).merge()
	order := slices.Compact([]string{g.number(inner).sql, c.sql})
	return "(SELECT " + c.shown() + rows + " ORDER BY " + strings.Join(order, " DESC, ") + " LIMIT 1) AS " + g.name("f")
}
