package randomshop

import (
	"fmt"
	"slices"
	"strings"
)

// edge is a relation, followed from either end.
type edge struct {
	to *table
	// own are columns of to, and parents those that they equal.
	own, parents []string
	toOne        bool
}

func edgesFrom(t *table) (edges []edge) {
	for _, r := range relations {
		if r.child == t {
			edges = append(edges, edge{r.parent, r.referenced, r.columns, r.toOne()})
		}
		if r.parent == t {
			edges = append(edges, edge{r.child, r.columns, r.referenced, slices.Equal(r.columns, r.child.key)})
		}
	}
	return edges
}

// join joins a use to its parent by an edge, and returns the oracle's condition.
func (g *generator) join(u, parent *use, e edge) string {
	var equalities []string
	u.Join = map[string]string{}
	for i, own := range e.own {
		u.Join[own], g.placing[e.to.name+"."+own] = e.parents[i], true
		equalities = append(equalities, u.sql("@"+own)+" = "+parent.sql("@"+e.parents[i]))
	}
	return strings.Join(equalities, " AND ")
}

// include is a use below another, with the oracle's way to its rows.
type include struct {
	*use
	// joined holds for the rows that belong to the owner's.
	joined string
	order  []string
	toOne  bool
	// onlyLink is the link table, if an owner has at most one row there.
	onlyLink *include
}

// rows is the FROM and WHERE of the include's rows.
func (in include) rows() string {
	return " FROM " + in.table.name + " AS " + in.alias + " WHERE " + in.joined + in.filter
}

func (g *generator) addInclude(owner *use) {
	in, name := g.reach(owner), g.name("i")
	owner.Include[name] = in.entry
	keyed := g.oneIn(5)
	in.Many = !in.toOne && !g.oneIn(3) || g.oneIn(10)
	ancestors := in.table == categories && !g.oneIn(3)
	in.Flatten = !keyed && !in.Many && !ancestors && g.oneIn(2)
	if in.Flatten {
		in.taken, in.valued = owner.taken, owner.valued
	} else {
		in.valued = g.oneIn(3)
	}
	in.keyed = in.keyed || keyed
	if g.oneIn(2) || !in.toOne && !in.Many && !keyed && in.order == nil {
		template, direction := g.order(in.table)
		in.OrderBy, in.order = g.bare(in.table, template)+direction, append(in.order, ordered(in.sql(template), direction))
	}
	for _, column := range in.table.key {
		in.order = append(in.order, in.sql("@"+column))
	}
	g.fill(in.use)
	if link := in.onlyLink; link != nil && !ancestors && !in.valued {
		const template = "COALESCE(@n, 0) + @hidden"
		g.addComputedAs(link.use, template, plain("(SELECT "+link.sql(template)+link.rows()+")"))
		in.members = append(in.members, link.members...)
	}
	in.Required = g.oneIn(5)
	if in.Required {
		owner.filter += " AND EXISTS (SELECT 1" + in.rows() + ")"
	}
	if in.Flatten {
		for _, m := range in.members {
			m.json = first(m.json, in.rows(), strings.Join(in.order, ", "), "null")
			owner.members = append(owner.members, m)
		}
		return
	}
	owner.members = append(owner.members, member{name, g.shape(in, keyed, ancestors)})
}

// reach chooses an include's table, and perhaps a link table on the way.
func (g *generator) reach(owner *use) include {
	below := scope{depth: owner.depth + 1, taken: map[string]bool{}, keyed: owner.keyed}
	e := pick(g.dice, edgesFrom(owner.table)...)
	near := g.newUse(e.to, below)
	joined := g.join(near, owner, e)
	if e.to.key != nil && (e.to != productTags || g.oneIn(4)) && !g.oneIn(6) {
		return include{use: near, joined: joined, toOne: e.toOne}
	}
	onward := pick(g.dice, slices.DeleteFunc(edgesFrom(e.to), func(e edge) bool { return e.to.key == nil })...)
	in := include{use: g.newUse(onward.to, below), toOne: e.toOne && onward.toOne}
	links := include{use: near, joined: joined + " AND " + g.join(in.use, near, onward)}.rows()
	if e.toOne {
		in.onlyLink = &include{use: near, joined: joined}
	}
	in.Through, in.joined = near.entry, "EXISTS (SELECT 1"+links+")"
	if g.oneIn(2) {
		// A row with several links takes the place of the first.
		template, direction := g.order(near.table)
		near.OrderBy = g.bare(near.table, template) + direction
		in.order = []string{ordered(fmt.Sprintf("(SELECT %s%s ORDER BY %[1]s%[3]s LIMIT 1)", near.sql(template), links, direction), direction)}
	}
	return in
}

// ordered places NULLs itself, since the ORDER BY of GROUP_CONCAT takes one for the empty string.
func ordered(sql, direction string) string {
	return "(" + sql + ") IS NOT NULL" + direction + ", " + sql + direction
}

func first(json, rows, order, otherwise string) string {
	return fmt.Sprintf("COALESCE((SELECT %s%s ORDER BY %s LIMIT 1), '%s')", json, rows, order, otherwise)
}

func array(json, rows, order string) string {
	return fmt.Sprintf("CONCAT('[', COALESCE((SELECT GROUP_CONCAT(%s ORDER BY %s)%s), ''), ']')", json, order, rows)
}

// shape returns the field of an include that is not flattened.
func (g *generator) shape(in include, keyed, ancestors bool) value {
	element, key := g.element(in.use), ""
	if keyed {
		key = g.key(in.use)
	}
	alias, rows, order, otherwise := in.alias, in.rows(), strings.Join(in.order, ", "), "null"
	if ancestors {
		// The element keeps the alias, for each row of the path.
		alias, otherwise = g.name("t"), "[]"
		rows, order, key = realias(rows, in.alias, alias), realias(order, in.alias, alias), realias(key, in.alias, alias)
		element.json = g.path(in.use, alias, element.json)
	}
	switch {
	case keyed && in.sharesKeys():
		// Each row gives the whole entry of its key. Repeats change nothing in an object.
		outer := g.name("t")
		outerKey := realias(key, alias, outer)
		same := fmt.Sprintf(" AND CAST(%s AS BINARY) = CAST(%s AS BINARY)", key, outerKey)
		entry := first(element.json, rows+same, order, otherwise)
		if in.Many {
			entry = array(element.json, rows+same, order)
		}
		element.json = keyedObject(outerKey, entry, outer, realias(rows, alias, outer))
	case keyed:
		element.json = keyedObject(key, element.json, alias, rows)
	case in.Many:
		element.json = array(element.json, rows, order)
	default:
		element.json = first(element.json, rows, order, otherwise)
	}
	element.scalar = element.scalar && !keyed && !in.Many && !ancestors
	return element
}

// keyedObject orders by a column of its own rows, because an aggregate of only outer columns belongs to the outer query.
func keyedObject(key, json, alias, rows string) string {
	return fmt.Sprintf("CONCAT('{', COALESCE((SELECT GROUP_CONCAT(CONCAT(%s, ':', %s) ORDER BY %s.hidden)%s), ''), '}')", key, json, alias, rows)
}

// element returns what stands for one row: its object, one of that's fields, or a value of its own.
func (g *generator) element(u *use) value {
	switch {
	case !u.valued:
		return object(u.members)
	case len(u.members) > 0 && !g.oneIn(3):
		chosen := u.members[max(g.IntN(len(u.members)), g.IntN(len(u.members)))] // the includes come last
		u.Value = chosen.name
		return chosen.value
	}
	template, v := g.anyValue(u)
	u.Value = strings.ReplaceAll(template, "@", "")
	return v
}

// sharesKeys reports whether two rows may have one key.
func (u *use) sharesKeys() bool { return u.Many || u.OrderBy != "" }

// key returns the SQL of a row's key, quoted or NULL.
func (g *generator) key(u *use) string {
	var parts []string
	for _, name := range u.table.key {
		parts = append(parts, "HEX(@"+name+")")
	}
	template := "IF(@hidden, NULL, CONCAT_WS('_', " + strings.Join(parts, ", ") + "))"
	scalars := slices.DeleteFunc(slices.Clone(u.members), func(m member) bool { return !m.scalar || m.name == u.Value })
	switch {
	case u.sharesKeys() && len(scalars) > 0 && g.oneIn(2):
		chosen := pick(g.dice, scalars...)
		u.Key = chosen.name
		return fmt.Sprintf(`IF(LEFT(%[1]s, 1) = '"', %[1]s, CONCAT('"', NULLIF(%[1]s, 'null'), '"'))`, chosen.json)
	case u.sharesKeys():
		template = pick(g.dice, "@name", "@n", "UPPER(@name)")
	case len(u.table.key) == 1 && g.oneIn(2):
		template = "@" + u.table.key[0]
	}
	u.Key = strings.ReplaceAll(template, "@", "")
	return u.sql("JSON_QUOTE(CONCAT(" + template + "))")
}

// path returns the array of the elements from the top of a tree down to the row of an
// alias. It ends below the first ancestor that the use's filter turns away.
func (g *generator) path(u *use, alias, element string) string {
	tree, chain := pick(g.dice, trees...), g.name("chain")
	u.Ancestors = map[string]string{tree.referenced[0]: tree.columns[0]}
	g.chains = append(g.chains, u.sql(fmt.Sprintf(
		"%[1]s (start, above, distance) AS (SELECT id, id, 0 FROM categories UNION ALL SELECT c.start, @id, c.distance + 1 FROM %[1]s AS c "+
			"JOIN categories AS child ON child.id = c.above JOIN categories AS %[2]s ON @%[3]s = child.%[4]s WHERE TRUE",
		chain, u.alias, tree.referenced[0], tree.columns[0]))+u.filter+")")
	rows := fmt.Sprintf(" FROM %[1]s JOIN categories AS %[2]s ON %[2]s.id = %[1]s.above WHERE %[1]s.start = %[3]s.id", chain, u.alias, alias)
	return array(element, rows, chain+".distance DESC")
}
