package randomsql

import "fmt"

// predicate returns a condition that ties two sets of columns, and is no equality of two columns.
func (g *Generator) predicate(xs, ys []column) string {
	if g.chance(50) {
		xs, ys = ys, xs
	}
	x, other, y := g.number(xs).sql, g.number(xs).sql, g.number(ys).sql
	c := g.column(xs)
	partner := g.partner(c, ys)
	forms := []string{
		y + " BETWEEN " + x + " AND " + oneOf(g, other, other+" + 1"),
		oneOf(g, "("+y+" = "+x+" OR "+y+" = "+other+")", y+" IN ("+x+", "+other+")"),
		oneOf(g, y+" = "+x+" + 1", y+" % 3 = "+x+" % 3", y+" = GREATEST("+x+", "+other+")", "ABS("+y+" + 0.0 - "+x+") = 1",
			"NOT ("+y+" <> "+x+")", y+" = halved("+x+")"),
		g.acceptingNull(xs, ys),
	}
	if c.text() && partner.text() {
		forms = append(forms, c.sql+" LIKE CONCAT("+partner.sql+", '%')", oneOf(g, "LOWER(", "TRIM(LEADING '0' FROM ")+c.sql+") = "+partner.sql)
	}
	if lists := ofKind(xs, list); len(lists) > 0 {
		forms = append(forms, "FIND_IN_SET("+y+", "+oneOf(g, lists...).sql+")"+oneOf(g, "", " > 0", " = 0"))
	}
	if arrays := ofKind(xs, array); len(arrays) > 0 {
		a := oneOf(g, arrays...).sql
		forms = append(forms, y+" MEMBER OF ("+a+")", oneOf(g, y+" MEMBER OF ("+a+")", "JSON_CONTAINS("+a+", CAST("+y+" AS JSON))", y+" = "+a+"->>'$[0]'"))
	}
	if paths, prefixes := ofKind(xs, path), ofKind(ys, path); len(paths) > 0 {
		p := oneOf(g, paths...).sql
		forms = append(forms, y+" = SUBSTRING("+p+", 3)")
		for _, prefix := range prefixes {
			forms = append(forms, p+" LIKE CONCAT("+prefix.sql+", '%')", p+" LIKE CONCAT("+prefix.sql+", '/%')")
		}
	}
	if times, others := ofKind(xs, instant), ofKind(ys, instant); len(times) > 0 && len(others) > 0 {
		forms = append(forms, oneOf(g, times...).sql+" < "+oneOf(g, others...).sql)
	}
	return oneOf(g, forms...)
}

// acceptingNull returns a condition that ties two sets of columns, and can hold where all of xs are NULL.
func (g *Generator) acceptingNull(xs, ys []column) string {
	x, y := g.number(xs).sql, g.number(ys).sql
	return oneOf(g, y+" = COALESCE("+x+", 1)", "("+y+" = "+x+" OR "+x+" IS NULL)", "("+y+" <> "+x+") IS NOT TRUE", y+" = CASE WHEN "+x+" > 2 THEN "+x+" ELSE 2 END")
}

// condition returns an expression over one column or two, which many changes to them leave as it was.
func (g *Generator) condition(columns []column) string {
	c := oneOf(g, columns...)
	value := oneOf(g, values[c.kind]...)
	switch c.kind {
	case number:
		return oneOf(g, c.sql+" > 2", c.sql+" = "+value, c.sql+" IN (1, 2, 4)", c.sql+" NOT BETWEEN 2 AND 3", c.sql+" % 2 = 1",
			"COALESCE("+c.sql+", 0) < 4", "NOT ("+c.sql+" <=> "+value+")", c.sql+" + "+g.number(columns).sql+" > 4", c.sql+" / 2 > 1.2", "halved("+c.sql+") = 1")
	case instant:
		return oneOf(g, "YEAR("+c.sql+") < 2100", c.sql+" > '2100-01-01'")
	case list:
		return oneOf(g, "FIND_IN_SET(1, "+c.sql+") > 0", c.sql+" <> ''")
	case array:
		return oneOf(g, "1 MEMBER OF ("+c.sql+")", "JSON_LENGTH("+c.sql+") > 1", "JSON_VALUE("+c.sql+", '$[0]' RETURNING SIGNED DEFAULT 3 ON EMPTY) > 1")
	default:
		// The collation decides each of these, or for the last, the conversion to a number.
		return oneOf(g, c.sql+" = "+value, c.sql+" IN ('a', 'É', '1')", c.sql+" NOT LIKE 'a%'", c.sql+" >= 'B'", c.sql+" = 1")
	}
}

// everyday returns a subquery of a kind that applications often have, and that chance would seldom put together.
func (g *Generator) everyday(outer []column) string {
	n := g.number(outer).sql
	switch roll := g.random.IntN(100); {
	case roll < 25:
		return g.setting()
	case roll < 35:
		return g.elements(n)
	case roll < 40:
		return g.walkFrom(n)
	case roll < 55:
		w := g.walk()
		up := aliased(w.sql, g.name("d"), w.columns, 0)
		return fmt.Sprintf("(SELECT %s FROM %s WHERE %s = %s)", g.sum(up.columns), up.sql, up.columns[0].sql, n)
	case roll < 80:
		// The link is only counted, so no document shows the key that a cascade removes it by.
		link := g.use(oneOf(g, only(tables, func(t table) bool { return t.parents != nil })...))
		return fmt.Sprintf("(SELECT COUNT(*) FROM %s WHERE %s = %s)", link.sql, g.number(link.columns).sql, n)
	default:
		tags := g.table()
		return fmt.Sprintf("(SELECT %s FROM %s WHERE %s)", g.sum(tags.columns), tags.sql, g.predicate(outer, tags.columns))
	}
}

// elements returns a subquery over the rows that the elements of a JSON array name.
func (g *Generator) elements(outer string) string {
	holder, named := g.use(oneOf(g, only(tables, func(t table) bool { return len(ofKind(t.columns, array)) > 0 })...)), g.table()
	spread := aliased("JSON_TABLE("+ofKind(holder.columns, array)[0].sql+", '$[*]' COLUMNS (element INT PATH '$'))", g.name("j"), []column{optional("element", number)}, 0)
	all := beside(beside(holder, " JOIN ", spread), oneOf(g, " JOIN ", " LEFT JOIN "), named)
	return fmt.Sprintf("(SELECT %s FROM %s ON %s WHERE %s = %s)", g.sum(all.columns), all.sql, g.compare(spread.columns, " = ", named.columns), g.number(holder.columns).sql, outer)
}

// setting returns an uncorrelated subquery that picks its rows by constants.
func (g *Generator) setting() string {
	r := g.use(g.keyedTable())
	if g.chance(30) {
		return "(SELECT " + g.sum(r.columns) + " FROM " + r.sql + " WHERE " + g.condition(r.columns) + ")"
	}
	var conditions []string
	for _, c := range r.key {
		conditions = append(conditions, c.sql+" = "+oneOf(g, values[c.kind]...))
	}
	return "(SELECT " + g.column(r.columns).sql + " FROM " + r.sql + where(conditions) + ")"
}

// walkFrom returns a subquery that walks up or down the tree from one folder, which a column of the query around it names.
func (g *Generator) walkFrom(start string) string {
	tree, name := g.use(folders), g.name("cte")
	rows := aliased(name, g.name("d"), tree.columns[:3], 0)
	return fmt.Sprintf("(WITH RECURSIVE %[1]s AS (SELECT id, parent_id, k FROM folders WHERE %[2]s = %[3]s UNION "+
		"SELECT f.id, f.parent_id, f.k FROM %[1]s w JOIN folders f ON %[4]s%[5]s) SELECT %[6]s FROM %[7]s)",
		name, oneOf(g, "id", "id", "parent_id"), start, oneOf(g, "f.id = w.parent_id", "f.parent_id = w.id"), oneOf(g, "", " AND f.k <> 2"), g.sum(rows.columns), rows.sql)
}

// walk returns a recursive common table expression over the tree. Its first column is the folder that a row is about.
func (g *Generator) walk() query {
	if g.draft.expression {
		return g.view()
	}
	g.use(folders)
	g.draft.recursive = true
	// Each ends in a loop too: by its depth, by UNION, or because no loop is below a folder at the top.
	form := oneOf(g,
		"SELECT id AS origin, parent_id AS above, k, 0 AS n FROM folders UNION ALL "+
			"SELECT w.origin, f.parent_id, f.k, w.n + 1 FROM %s w JOIN folders f ON f.id = w.above WHERE w.n < 4",
		"SELECT id AS origin, parent_id AS above, k, id AS n FROM folders UNION "+
			"SELECT w.origin, f.parent_id, f.k, f.id FROM folders f JOIN %s w ON f.id = w.above"+oneOf(g, "", " AND f.k <> 2"),
		"SELECT id AS origin, parent_id AS above, k, k AS n FROM folders WHERE parent_id IS NULL UNION ALL "+
			"SELECT f.id, f.parent_id, w.k, w.n + f.k FROM %s w JOIN folders f ON f.parent_id = w.origin")
	name := g.name("cte")
	return g.define(name, query{
		sql:     fmt.Sprintf(form, name),
		columns: []column{optional("origin", number), optional("above", number), optional("k", number), optional("n", number)},
	})
}
