package randomsql

import (
	"fmt"
	"strings"
)

// NotIn returns an index whose every document turns on whether a subquery of NOT IN has a NULL. Among all a table's rows
// there nearly always is one, so each subquery takes a few. It has its own random numbers, and changes no other draw.
func (g *Generator) NotIn() Index {
	g.random, g.aside = g.aside, g.random
	defer func() { g.random, g.aside = g.aside, g.random }()
	g.draft = &draft{root: g.keyedTable()}
	root := g.use(g.draft.root)
	selected := []string{idOf(root) + " AS _id"}
	isNullableNumber := func(c column) bool { return c.kind == number && !c.required }
	t := oneOf(g, only(tables, func(t table) bool { return len(only(t.columns, isNullableNumber)) > 0 })...)
	listed := oneOf(g, only(t.columns, isNullableNumber)...)
	picking := oneOf(g, only(ofKind(t.columns, number), func(c column) bool { return c.name != listed.name })...)
	for _, value := range values[number] {
		rows := g.use(t)
		selected = append(selected, fmt.Sprintf("(%s NOT IN (SELECT %s FROM %s WHERE %s = %s)) AS %s", g.number(root.columns).sql,
			called(rows.columns, listed.name)[0].sql, rows.sql, called(rows.columns, picking.name)[0].sql, value, g.name("f")))
	}
	sql := "SELECT " + strings.Join(selected, ", ") + " FROM " + root.sql
	return g.index(definition{Select: sql}, sql)
}
