package randomshop

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Index is a definition and its oracle.
type Index struct {
	// Definition is the index's entry in the configuration, as JSON.
	Definition string
	// Oracle selects each document's id and JSON. It needs a UTC session and a large group_concat_max_len.
	Oracle string
}

// entry is an index, an include or a link table in the configuration.
type entry struct {
	Table     string              `json:"table"`
	ID        string              `json:"id,omitempty"`
	Through   *entry              `json:"through,omitempty"`
	Join      map[string]string   `json:"join,omitempty"`
	Ancestors map[string]string   `json:"ancestors,omitempty"`
	Where     string              `json:"where,omitempty"`
	OrderBy   string              `json:"order_by,omitempty"`
	Many      bool                `json:"many,omitempty"`
	Required  bool                `json:"required,omitempty"`
	Flatten   bool                `json:"flatten,omitempty"`
	Key       string              `json:"key,omitempty"`
	Value     string              `json:"value,omitempty"`
	Columns   []string            `json:"columns,omitzero"`
	Exclude   []string            `json:"exclude,omitempty"`
	Computed  map[string]computed `json:"computed,omitempty"`
	Include   map[string]*entry   `json:"include,omitempty"`
	Fields    map[string]form     `json:"fields,omitempty"`
	Mappings  mapping             `json:"mappings,omitzero"`
}

type computed struct {
	SQL  string `json:"sql"`
	Type string `json:"type,omitempty"`
}

type mapping struct {
	Type       string             `json:"type,omitempty"`
	Properties map[string]mapping `json:"properties,omitempty"`
}

// generator makes one definition.
type generator struct {
	*Shop
	names int
	// includes is how many more it may have.
	includes int
	// chains are the oracle's recursive common table expressions.
	chains []string
	uses   []*use
}

func (g *generator) name(prefix string) string {
	g.names++
	return fmt.Sprint(prefix, g.names)
}

// use is one use of a table, in the configuration and in the oracle.
type use struct {
	*entry
	table *table
	alias string
	scope
	// filter is the oracle's conditions on a row, each after an AND.
	filter string
	// zone is that of the row's DATETIME.
	zone    string
	members []member
	// read has a column for each time that its SQL names it.
	read []tableColumn
}

// scope is what a use's place in the document allows.
type scope struct {
	depth int
	// taken are the columns' names that its object has already.
	taken map[string]bool
	// valued is set if a value takes the place of its object.
	valued bool
	// keyed is set below a key that comes from data, where nothing is mapped.
	keyed bool
}

func (g *generator) newUse(t *table, s scope) *use {
	u := &use{entry: &entry{Table: t.name, Computed: map[string]computed{}, Include: map[string]*entry{}}, table: t, alias: g.name("t"), scope: s, zone: Zone}
	g.uses = append(g.uses, u)
	if g.oneIn(3) {
		where := g.condition(t)
		u.Where, u.filter = g.bare(t, where), " AND ("+u.sql(where)+")"
	}
	return u
}

// sql puts the use's alias before the columns of a template, which marks them with @.
func (u *use) sql(template string) string {
	for _, match := range marked.FindAllStringSubmatch(template, -1) {
		u.read = append(u.read, tableColumn{u.table, match[1]})
	}
	return strings.ReplaceAll(template, "@", u.alias+".")
}

var marked = regexp.MustCompile(`@(\w+)`)

// bare returns a template as a user would write it.
func (g *generator) bare(t *table, template string) string {
	return strings.ReplaceAll(template, "@", pick(g.dice, "", "", "", t.name+"."))
}

// realias returns SQL that names its table to, and not from.
func realias(sql, from, to string) string {
	return strings.NewReplacer(from+".", to+".", " AS "+from+" ", " AS "+to+" ").Replace(sql)
}

// Index returns the next definition.
func (s *Shop) Index() Index {
	g := &generator{Shop: s, includes: 2 + s.IntN(4)}
	t := pick(s.dice, products, products, products, products, brands, categories, variants, stock, translations, details, shops, tags)
	root := g.newUse(t, scope{taken: map[string]bool{}})
	root.Fields, root.Mappings.Properties = map[string]form{}, map[string]mapping{}
	id := g.chooseID(root)
	g.fill(root)
	for _, u := range g.uses[1:] {
		// Only some changes to a tree tell a row's descendants from the row itself.
		s.read = append(s.read, u.read...)
		if u.Ancestors != nil {
			s.read = slices.Concat(s.read, u.read, u.read)
		}
	}
	document := object(root.members)
	for _, f := range document.forms {
		path := strings.Join(f.path, ".")
		root.Fields[path] = f.form
		if f.mapped != "" {
			root.Mappings.Properties[path] = mapping{Type: f.mapped}
		}
	}
	oracle := fmt.Sprintf("SELECT %s, %s FROM %s AS %s WHERE TRUE%s", id, document.json, t.name, root.alias, root.filter)
	if g.chains != nil {
		oracle = "WITH RECURSIVE " + strings.Join(g.chains, ", ") + " " + oracle
	}
	var definition strings.Builder
	encoder := json.NewEncoder(&definition)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(root.entry); err != nil {
		panic(err) // an entry has nothing that JSON cannot hold
	}
	return Index{strings.TrimSpace(definition.String()), oracle}
}

// chooseID returns the SQL of a document's id.
func (g *generator) chooseID(root *use) string {
	key, prefix, between, suffix := root.table.key, "", ":", ""
	if g.oneIn(2) {
		key = slices.Clone(pick(g.dice, append([][]string{key}, root.table.unique...)...))
		g.Shuffle(len(key), func(i, j int) { key[i], key[j] = key[j], key[i] })
		prefix, between, suffix = pick(g.dice, "", "doc-"), pick(g.dice, ":", "/", "-"), pick(g.dice, "", "", ".json")
		root.ID = prefix + "{" + strings.Join(key, "}"+between+"{") + "}" + suffix
	}
	var parts []string
	for i, name := range key {
		part := root.sql("@" + name)
		switch declared := root.table.column(name).declared; {
		case strings.HasPrefix(declared, "BINARY"):
			as := pick(g.dice, "hex", "uuid", "uuid_swapped")
			root.Fields[name], root.taken[name], part = form{As: as}, true, encodedBytes(part, as)
		case strings.HasPrefix(declared, "VARCHAR") && len(key) > 1:
			part = `REPLACE(REPLACE(` + part + `, '\\', '\\\\'), ':', '\\:')`
			if between != ":" && i < len(key)-1 {
				part = fmt.Sprintf(`REPLACE(%s, '%s', '\\%[2]s')`, part, between)
			}
		}
		parts = append(parts, part)
	}
	return fmt.Sprintf("CONCAT('%s', CONCAT_WS('%s', %s), '%s')", prefix, between, strings.Join(parts, ", "), suffix)
}

// fill gives a use its columns, computed fields and includes.
func (g *generator) fill(u *use) {
	if !u.valued {
		g.addColumns(u)
	} else if u.Flatten {
		u.Columns = []string{}
	}
	for range g.IntN(3) {
		g.addComputed(u)
	}
	for tries := 3 - u.depth; tries > 0 && g.includes > 0; tries-- {
		if u.depth == 0 && len(u.Include) == 0 || g.oneIn(2) {
			g.includes--
			g.addInclude(u)
		}
	}
}

func (g *generator) addColumns(u *use) {
	u.Columns, u.Exclude = []string{}, []string{"updated_at"}
	// Without its keys in the document, many changes to a table cost a reconcile.
	none, keys := g.oneIn(6), !g.oneIn(4)
	for _, c := range u.table.columns() {
		wanted := !none && (g.oneIn(4) || keys && slices.ContainsFunc(u.table.own, func(own column) bool { return own.name == c.name }))
		if !wanted || u.taken[c.name] {
			u.Exclude = append(u.Exclude, c.name)
			if wanted {
				g.addComputedAs(u, "@"+c.name, g.columnValue(u, c))
			}
			continue
		}
		value := g.columnValue(u, c)
		// The zone of a column holds for the fields that are computed from it too.
		if c.name == "starts" && len(value.forms) > 0 && value.forms[0].TimeZone != "" {
			u.zone = value.forms[0].TimeZone
		}
		u.taken[c.name], u.Columns, u.members = true, append(u.Columns, c.name), append(u.members, member{c.name, value})
	}
	// A time_zone for a flattened field of that name would name this row's column too, which is refused.
	u.taken["starts"] = true
	if g.oneIn(3) {
		u.Columns = nil
	} else {
		u.Exclude = nil
	}
}

func (g *generator) addComputed(u *use) {
	if g.oneIn(4) {
		condition, name := g.condition(u.table), g.name("f")
		u.Computed[name] = computed{g.bare(u.table, condition), "boolean"}
		json := u.sql("CASE (" + condition + ") WHEN 1 THEN 'true' WHEN 0 THEN 'false' ELSE 'null' END")
		u.members = append(u.members, member{name, value{json: json, scalar: true}})
		return
	}
	template, v := g.anyValue(u)
	g.addComputedAs(u, template, v)
}

func (g *generator) addComputedAs(u *use, template string, v value) {
	name := g.name("f")
	u.Computed[name], u.members = computed{SQL: strings.ReplaceAll(template, "@", "")}, append(u.members, member{name, v})
}

// condition holds for most rows.
func (g *generator) condition(t *table) string {
	own := "@" + pick(g.dice, t.own...).name
	return pick(g.dice,
		"NOT @hidden", "@hidden = 0", "@n > 1", "@name IS NOT NULL", "NOT @name <=> 'red'",
		own+" IS NOT NULL", own+" IS NULL OR @n < 4",
		"@starts <= NOW()", "@ends IS NULL OR @ends > NOW() - INTERVAL 30 DAY", "@starts < CURDATE() OR @hidden",
		"NOW() BETWEEN @starts AND @ends OR @n > 2", "@seconds < UNIX_TIMESTAMP()",
	)
}

// order returns an expression and its direction.
func (g *generator) order(t *table) (template, direction string) {
	return pick(g.dice, "@n", "@name", "@starts", "COALESCE(@n, 3) % 2", "@"+pick(g.dice, t.own...).name), pick(g.dice, "", " DESC")
}
