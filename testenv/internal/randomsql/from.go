package randomsql

import "slices"

type column struct {
	// sql is its qualified name, or the expression that gives it.
	sql, name string
	kind      kind
	required  bool
	// merged is set where MySQL picks any of several texts that differ in case.
	merged bool
}

func nameOf(c column) string { return c.name }
func sqlOf(c column) string  { return c.sql }

func (c column) number() bool   { return c.kind == number }
func (c column) text() bool     { return c.kind >= latin && c.kind <= exact }
func (c column) joinable() bool { return c.number() || c.text() }

// meets reports whether a comparison of the two has one result.
func (c column) meets(other column) bool {
	return c.joinable() && other.joinable() && !(c.merged && other.kind == exact) && !(other.merged && c.kind == exact)
}

// merge returns the column as it is after a grouping, or an order with ties.
func (c column) merge() column {
	c.merged = c.kind == latin || c.kind == folded
	return c
}

// shown is the column's value with nothing left to chance.
func (c column) shown() string {
	if c.merged {
		return "UPPER(" + c.sql + ")"
	}
	return c.sql
}

// relation is a table, or several joined. Each has a column that is a number.
type relation struct {
	sql     string
	columns []column
	// bare are the columns that a name alone can mean: USING and NATURAL leave one of each pair.
	bare []column
	// key is a unique key, if one is known.
	key []column
}

func aliased(sql, alias string, columns []column, keyed int) relation {
	columns = slices.Clone(columns)
	for i := range columns {
		columns[i].sql = alias + "." + columns[i].name
	}
	return relation{sql: sql + " " + alias, columns: columns, bare: columns, key: columns[:keyed]}
}

func (g *Generator) use(t table) relation {
	g.draft.reads = slices.Concat(g.draft.reads, t.parents, []string{t.name})
	return aliased(t.name, g.name("t"), t.columns, t.keyed)
}

func (g *Generator) table() relation { return g.use(oneOf(g, tables...)) }

func (g *Generator) keyedTable() table {
	return oneOf(g, only(tables, func(t table) bool { return t.keyed > 0 })...)
}

// relation returns a table or, while there is depth left, perhaps a query in one of its guises.
func (g *Generator) relation(depth int) relation {
	var q query
	switch roll := g.random.IntN(100); {
	case depth <= 0 || roll < 53:
		return g.table()
	case roll < 55:
		q = g.walk()
	case roll < 77:
		q = g.query(depth - 1)
		q.sql = "(" + q.sql + ") AS"
	case roll < 79:
		q = g.recursive()
	case roll < 90:
		q = g.common(depth - 1)
	default:
		q = g.view()
	}
	return aliased(q.sql, g.name("d"), q.columns, q.keyed)
}

func ofKind(columns []column, k kind) []column {
	return only(columns, func(c column) bool { return c.kind == k })
}

func called(columns []column, name string) []column {
	return only(columns, func(c column) bool { return c.name == name })
}

// sometimesBare returns the relation's columns, some of them without their table where that is plain.
func (g *Generator) sometimesBare(r relation) []column {
	columns := slices.Clone(r.columns)
	for i, c := range columns {
		if same := called(r.bare, c.name); len(same) == 1 && same[0] == c && g.chance(30) {
			columns[i].sql = c.name
		}
	}
	return columns
}

// from joins the relations in their order. It also returns conditions for the WHERE.
func (g *Generator) from(depth int, relations ...relation) (all relation, conditions []string) {
	// A comma binds less tightly than JOIN, so an ON sees only the relations after the last one.
	var before *relation
	all = relations[0]
	for rest := relations[1:]; len(rest) > 0; rest = rest[1:] {
		next := rest[0]
		if len(rest) > 1 && g.chance(35) {
			all, rest = g.grid(all, next, rest[1]), rest[1:]
			continue
		} else if len(rest) > 1 && g.chance(35) {
			next, rest = g.join(depth, next, rest[1]), rest[1:]
			next.sql = "(" + next.sql + ")"
		} else if len(rest) > 1 && g.chance(35) {
			all, rest = g.chain(depth, all, next, rest[1]), rest[1:]
			continue
		}
		if before == nil && g.chance(12) {
			conditions = append(conditions, g.link(depth, all.columns, next.columns))
			before, all = new(all), next
		} else {
			all = g.join(depth, all, next)
		}
	}
	if before != nil {
		all = beside(*before, ", ", all)
	}
	return all, conditions
}

// grid pairs every row with every column, and looks up their cell. No equality leads from one of the two to the other.
func (g *Generator) grid(rows, columns, cells relation) relation {
	all := beside(beside(rows, " CROSS JOIN ", columns), " LEFT JOIN ", cells)
	all.sql += " ON " + g.compare(rows.columns, " = ", cells.columns) + " AND " + g.compare(columns.columns, " = ", cells.columns)
	return all
}

// chain follows an outer join with an inner one on its optional side. That makes both inner, unless the second accepts NULL.
func (g *Generator) chain(depth int, first, middle, last relation) relation {
	all := beside(first, " LEFT JOIN ", middle)
	all.sql += " ON " + g.link(depth, first.columns, middle.columns)
	all = beside(all, " JOIN ", last)
	all.sql += " ON " + oneOf(g, g.link(depth, middle.columns, last.columns), g.link(depth, middle.columns, last.columns), g.acceptingNull(middle.columns, last.columns))
	return all
}

func beside(left relation, operator string, right relation) relation {
	return relation{sql: left.sql + operator + right.sql, columns: slices.Concat(left.columns, right.columns), bare: slices.Concat(left.bare, right.bare)}
}

func (g *Generator) join(depth int, left, right relation) relation {
	operator := oneOf(g, " JOIN ", " JOIN ", " LEFT JOIN ", " LEFT JOIN ", " LEFT OUTER JOIN ", " RIGHT JOIN ")
	kept, other := left.bare, right.bare
	if operator == " RIGHT JOIN " {
		kept, other = other, kept
	}
	shared := only(other, func(c column) bool { return len(called(kept, c.name)) > 0 })
	usable := only(shared, func(c column) bool {
		partners := called(kept, c.name)
		return len(partners) == 1 && len(called(other, c.name)) == 1 && c.meets(partners[0])
	})
	both := beside(left, operator, right)
	switch roll := g.random.IntN(100); {
	case roll < 6:
		return beside(left, " CROSS JOIN ", right)
	case roll < 16 && len(usable) > 0 && len(usable) == len(shared):
		both = beside(left, " NATURAL"+operator, right)
	case roll < 28 && len(usable) > 0:
		shared = []column{oneOf(g, usable...)}
		both.sql += " USING (" + shared[0].name + ")"
	default:
		both.sql += " ON " + g.link(depth, left.columns, right.columns)
		if g.chance(20) {
			both.sql += " AND " + g.filter(depth, both.columns)
		}
		return both
	}
	both.bare = only(both.bare, func(c column) bool { return !slices.Contains(shared, c) })
	return both
}
