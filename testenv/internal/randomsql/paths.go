package randomsql

import (
	"fmt"
	"strings"
)

// Joins on random columns seldom make a path rest on a rejected NULL, or on a walk through
// a tree. These statements do, and about as often they only seem to.

// pointed returns such a statement, and the name of a number in it.
func (g *Generator) pointed() (sql, joined string) {
	g.draft.root = g.keyedTable()
	root, joined := g.use(g.draft.root), g.name("f")
	n := g.number(root.columns)
	rows, shown := oneOf(g, g.rejecting, g.walking)(root, n)
	selected := []string{idOf(root) + " AS _id", n.sql + " AS " + joined, "COUNT(*) AS " + g.name("f")}
	// A query around this one needs the key's columns.
	for _, c := range root.key {
		selected = append(selected, c.sql+" AS "+g.name("f"))
	}
	for _, c := range shown {
		selected = append(selected, "SUM("+c.sql+") AS "+g.name("f"))
	}
	return "SELECT " + strings.Join(selected, ", ") + " FROM " + rows + " GROUP BY " + each(root.key, sqlOf) + ", " + n.sql, joined
}

// rejecting joins a table whose rows all count, unless a later condition rejects the NULLs beside them.
func (g *Generator) rejecting(root relation, n column) (rows string, shown []column) {
	kept, link := g.table(), g.table()
	rows = fmt.Sprintf("%s CROSS JOIN %s LEFT JOIN %s ON %s = %s AND %s = %s",
		root.sql, kept.sql, link.sql, g.number(link.columns).sql, n.sql, g.number(link.columns).sql, g.number(kept.columns).sql)
	x, y, other := g.number(link.columns).sql, g.number(link.columns).sql, g.number(kept.columns).sql
	shown = ofKind(kept.columns, number)
	if g.chance(35) {
		later := g.table()
		return rows + oneOf(g, " JOIN ", " LEFT JOIN ") + later.sql + " ON " + g.number(later.columns).sql + " = " + x, shown
	}
	rejects := oneOf(g, x+" > 1", x+" IS NOT NULL", "NOT "+x+" IS NULL", x+" NOT IN (1, 2)", "ABS("+x+") + 1 BETWEEN 2 AND 5", "("+x+" < 3 OR "+y+" > 3)")
	keeps := oneOf(g, x+" IS NULL", "("+x+" < 3 OR "+other+" > 1)", "("+x+" > 1) IS NOT TRUE", "COALESCE("+x+", 2) > 1", "NOT ("+x+" > 2 AND "+other+" > 3)",
		x+" NOT IN (SELECT 1 FROM (SELECT 2 AS two) AS two WHERE "+other+" < 2)")
	return rows + " WHERE " + oneOf(g, rejects, rejects, keeps, keeps, x+" IS NULL", "("+x+" < 3 OR "+other+" > 1)"), shown
}

// walks have the columns origin, node, above, n and depth. entries are those by which people join them.
var walks = []struct{ entries, anchor, step string }{
	{"origin", "id, id, parent_id, k, 0 FROM folders", "w.origin, f.id, f.parent_id, 2 * w.n + f.k, w.depth + 1 FROM %s w JOIN folders f ON f.id = w.above"},
	{"origin node", "id, folder_id, n, 0, 0 FROM items", "w.origin, f.parent_id, w.above, w.n + f.k, w.depth + 1 FROM %s w JOIN folders f ON f.id = w.node"},
	{"origin node", "id, id, k, k, 0 FROM folders",
		"w.origin, p.id, p.k, w.n + p.k, w.depth + 1 FROM %s w JOIN folders f ON f.id = w.node JOIN folders p ON p.id = f.parent_id"},
	{"node", "id, id, parent_id, k, 0 FROM folders WHERE k < 4", "w.origin, f.id, f.parent_id, 2 * w.n + f.k, w.depth + 1 FROM folders f JOIN %s w ON f.parent_id = w.node"},
	{"origin node", "id, id, parent_id, k, 0 FROM folders", "w.origin, f.id, f.parent_id, w.n + f.k, w.depth + 1 FROM %s w JOIN folders f ON f.parent_id = w.node"},
	{"node", "1, 2, 3, 0, 0", "w.origin, f.id, f.parent_id, w.n + f.k, w.depth + 1 FROM %s w JOIN folders f ON f.parent_id = w.node"},
	{"origin", "id, id, parent_id, k, 0 FROM folders", "w.above, f.id, f.parent_id, w.n + f.k, w.depth + 1 FROM %s w JOIN folders f ON f.id = w.above"},
	{"origin above", "id, id, parent_id, k, 0 FROM folders", "w.origin, f.id, f.parent_id, w.n + 1, w.depth + 1 FROM %s w LEFT JOIN folders f ON f.id = w.above"},
}

// walking joins a walk through the tree, and often a table to one of its columns. The depth ends it in a loop.
func (g *Generator) walking(root relation, n column) (rows string, shown []column) {
	g.use(folders)
	walk, name := oneOf(g, walks...), g.name("cte")
	if strings.HasSuffix(walk.anchor, "items") {
		g.draft.reads = append(g.draft.reads, "items", "owners")
	}
	g.draft.recursive = true
	g.draft.definitions = append(g.draft.definitions,
		fmt.Sprintf("%s (origin, node, above, n, depth) AS (SELECT %s %s SELECT %s WHERE w.depth < 4)",
			name, walk.anchor, oneOf(g, "UNION", "UNION ALL"), fmt.Sprintf(walk.step, name)))
	columns := []column{optional("origin", number), optional("node", number), optional("above", number), optional("n", number)}
	var second string
	switch roll := g.random.IntN(100); {
	case roll < 15:
		name = "(SELECT * FROM " + name + " ORDER BY n, origin, node, above, depth LIMIT 4)"
	case roll < 30:
		name = g.define(g.name("cte"), query{sql: "SELECT origin, node, above, n FROM " + name, columns: columns}).sql
		second = name
	case roll < 40:
		second = name
	}
	w := aliased(name, g.name("d"), columns, 0)
	rows = root.sql + oneOf(g, " JOIN ", " LEFT JOIN ") + w.sql + " ON " + called(w.columns, oneOf(g, strings.Fields(walk.entries)...))[0].sql + " = " + n.sql
	shown = w.columns[1:]
	if second != "" {
		shown = append(shown, column{sql: "(SELECT SUM(again.n) FROM " + second + " again WHERE again.origin <> " + n.sql + ")"})
	}
	if g.chance(60) {
		t := g.table()
		rows += " LEFT JOIN " + t.sql + " ON " + g.number(t.columns).sql + " = " + oneOf(g, w.columns[:3]...).sql
		shown = append(shown, ofKind(t.columns, number)...)
	}
	return rows, shown
}
