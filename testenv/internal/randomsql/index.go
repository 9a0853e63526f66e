package randomsql

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// maxDepth is how far queries nest.
const maxDepth = 2

// Index is a definition, and a plain query for its documents.
type Index struct {
	// Definition is JSON, with the keys of the configuration.
	Definition string
	// Oracle gives each document's id in its first column. A row without a root has NULL or nothing there, and is none.
	Oracle string
	// Roots gives the id of each row of the root, whether or not it has a document.
	Roots string
	reads []string
}

// MayFeel reports whether the change, or a cascade from it, is to a table that the index reads.
func (i Index) MayFeel(change Change) bool { return slices.Contains(i.reads, change.Table) }

type definition struct {
	Select   string              `json:"select,omitempty"`
	Table    string              `json:"table,omitempty"`
	Where    string              `json:"where,omitempty"`
	Columns  []string            `json:"columns,omitempty"`
	Computed map[string]computed `json:"computed,omitempty"`
	Include  map[string]include  `json:"include,omitempty"`
}

type computed struct {
	SQL string `json:"sql"`
}

type include struct {
	Table   string            `json:"table"`
	Columns []string          `json:"columns"`
	Join    map[string]string `json:"join"`
	Many    bool              `json:"many"`
}

// Index returns another index. Create must run before it is used.
func (g *Generator) Index() Index {
	g.draft = &draft{}
	var d definition
	var oracle string
	// joined is the name of a number in the result.
	var joined string
	if g.chance(12) {
		d, oracle, joined = g.filtered()
	} else {
		if g.chance(20) {
			oracle, joined = g.pointed()
		} else {
			oracle, joined = g.statement()
		}
		switch roll := g.random.IntN(100); {
		case roll < 4:
			d.Table = g.createView(g.draft.with() + oracle)
			oracle = "SELECT * FROM " + d.Table
		case roll < 12:
			oracle = "SELECT * FROM (" + oracle + ") AS whole"
			fallthrough
		default:
			oracle = g.draft.with() + oracle
			d.Select = oracle
		}
	}
	if g.chance(15) {
		oracle = g.include(&d, oracle, joined)
	}
	return g.index(d, oracle)
}

// index finishes the draft.
func (g *Generator) index(d definition, oracle string) Index {
	text, _ := json.Marshal(d) // strings always encode
	root := aliased("", g.draft.root.name, g.draft.root.columns, g.draft.root.keyed)
	return Index{Definition: string(text), Oracle: oracle, Roots: "SELECT " + idOf(root) + " FROM " + g.draft.root.name, reads: g.draft.reads}
}

func idOf(root relation) string {
	if len(root.key) == 1 {
		return root.key[0].sql
	}
	return "CONCAT_WS(':', " + each(root.key, sqlOf) + ")"
}

// statement returns a SELECT with at most one row for each row of its root, and the name of a number in it.
func (g *Generator) statement() (sql, joined string) {
	g.draft.root = g.keyedTable()
	root, depth := g.use(g.draft.root), oneOf(g, 1, 1, maxDepth)
	if g.chance(10) {
		inner, _ := g.rows(depth-1, nil, root)
		root = aliased("(SELECT *"+inner+")", g.name("d"), root.columns, len(root.key))
	}
	n, joined := g.number(root.columns), g.name("f")
	selected := []string{idOf(root) + " AS _id", n.sql + " AS " + joined}
	visible := root.key
	if !slices.Contains(visible, n) {
		visible = append(slices.Clip(visible), n)
	}
	var modifier, rows string
	if len(root.key) == 1 && root.key[0].number() && g.chance(6) {
		// Another table's column stands for the key that it is joined to.
		other := g.table()
		by := g.number(other.columns).sql
		selected = []string{by + " AS _id", "MAX(" + n.sql + ") AS " + joined, g.aggregate(other.columns, func(sql string) string { return sql })}
		return "SELECT " + strings.Join(selected, ", ") + " FROM " + other.sql + " JOIN " + root.sql + " ON " + by + " = " + root.key[0].sql + " GROUP BY " + by, joined
	}
	if g.chance(35) {
		rows, visible = g.toOne(depth, root)
		selected = append(selected, g.column(visible).shown()+" AS "+g.name("f"), visible[len(visible)-1].shownAs(g.name("f")))
		if g.chance(40) {
			selected = append(selected, "("+g.condition(visible)+") AS "+g.name("f"))
		}
	} else {
		relations := g.someRelations(depth)
		if g.chance(40) {
			relations = append(relations, g.relation(depth-1))
		}
		var from relation
		rows, from = g.rows(depth, nil, slices.Insert(relations, oneOf(g, 0, g.random.IntN(len(relations)+1)), root)...)
		key := each(root.key, sqlOf)
		if g.chance(12) {
			modifier = "DISTINCT "
			selected = append(selected, "SUM("+g.number(from.columns).sql+") OVER (PARTITION BY "+key+") AS "+g.name("f"))
		} else {
			for range 2 {
				selected = append(selected, g.aggregate(g.sometimesBare(from), func(sql string) string { return sql }))
			}
			rows += " GROUP BY " + each(visible, sqlOf) + oneOf(g, "", "", "", " HAVING "+g.sum(from.columns)+" <> 2")
		}
	}
	// A key that the id only spells out must be a column too, for DISTINCT and for a query around this one.
	if len(root.key) > 1 {
		selected = append(selected, each(root.key, func(c column) string { return c.sql + " AS " + g.name("f") }))
	}
	if modifier == "" && g.chance(40) {
		selected = append(selected, g.subselect(depth, visible))
	}
	if modifier == "" && g.chance(20) {
		selected = append(selected, g.everyday(visible)+" AS "+g.name("f"))
	}
	return "SELECT " + modifier + strings.Join(selected, ", ") + rows, joined
}

func (c column) shownAs(name string) string {
	if c.kind == instant {
		return "YEAR(" + c.sql + ") AS " + name
	}
	return c.shown() + " AS " + name
}

// toOne joins relations by their keys, so that no grouping is needed.
func (g *Generator) toOne(depth int, root relation) (rows string, columns []column) {
	all := root
	for joins := 0; joins < 2 && g.chance(80); {
		next := g.relation(depth)
		if len(next.key) == 0 {
			continue
		}
		var equalities []string
		for _, c := range next.key {
			// Two texts can equal one number.
			partners := only(all.columns, func(other column) bool { return c.meets(other) && (c.number() || other.text()) })
			if len(partners) == 0 {
				equalities = append(equalities, c.sql+" = "+oneOf(g, values[c.kind]...))
			} else {
				equalities = append(equalities, c.sql+" = "+g.partner(c, partners).sql)
			}
		}
		joins++
		if joins == 1 && g.chance(20) {
			all = beside(next, " RIGHT JOIN ", all)
		} else {
			all = beside(all, oneOf(g, " JOIN ", " LEFT JOIN ", " LEFT JOIN "), next)
		}
		all.sql += " ON " + strings.Join(equalities, " AND ")
	}
	if g.chance(40) {
		return " FROM " + all.sql + " WHERE " + g.filter(depth, all.columns), all.columns
	}
	return " FROM " + all.sql, all.columns
}

// filtered returns a table with subqueries in where and computed.
func (g *Generator) filtered() (d definition, oracle, joined string) {
	g.draft.expression = true
	t := g.keyedTable()
	g.draft.root = t
	g.use(t)
	root := aliased("", t.name, t.columns, t.keyed)
	n, name := g.number(root.columns), g.name("f")
	rows, inner := g.subquery(maxDepth, root.columns)
	value := oneOf(g, "(SELECT "+g.sum(inner)+rows+")", "("+g.test(maxDepth, root.columns)+")")
	d = definition{Table: t.name, Columns: []string{n.name}, Computed: map[string]computed{name: {value}}}
	oracle = fmt.Sprintf("SELECT %s AS _id, %s, %s AS %s", idOf(root), n.sql, value, name)
	if g.chance(50) {
		name, value = g.name("f"), "("+g.condition(root.columns)+")"
		d.Computed[name] = computed{value}
		oracle += ", " + value + " AS " + name
	}
	var conditions []string
	if g.chance(70) {
		conditions = append(conditions, g.test(maxDepth, root.columns))
	}
	if g.chance(40) {
		conditions = append(conditions, g.condition(root.columns))
	}
	d.Where = strings.Join(conditions, " AND ")
	return d, oracle + " FROM " + t.name + where(conditions), n.name
}

// include adds the rows of a table or view to a definition, and returns its new oracle.
func (g *Generator) include(d *definition, oracle, joined string) string {
	t := g.keyedTable()
	q := query{sql: t.name, columns: t.columns}
	g.use(t)
	if g.chance(60) {
		q = g.view()
	}
	name, own, shown := g.name(unorderedJSON), g.number(q.columns).name, g.number(q.columns).name
	d.Include = map[string]include{name: {Table: q.sql, Columns: []string{shown}, Join: map[string]string{own: joined}, Many: true}}
	return fmt.Sprintf("SELECT o.*, COALESCE((SELECT JSON_ARRAYAGG(JSON_OBJECT('%s', i.%[1]s)) FROM %s i WHERE i.%s = o.%s), JSON_ARRAY()) AS %s FROM (%s) o",
		shown, q.sql, own, joined, name, oracle)
}
