package statement

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/watch"
)

// Relation is a table or a derived table under one alias.
type Relation struct {
	alias string
	// qualifier is what our own SQL puts before the names of a table's columns.
	qualifier string
	fields    []*field
	// use is nil for a derived table, and query for a table.
	use   *watch.Use
	query *result
	// nullable is set on the NULL-supplied side of an outer join.
	nullable bool
	// outerJoins are the joins so far that have it on that side.
	outerJoins []*outerJoin
	// recursion is set for a recursive common table expression.
	recursion *recursion
}

// field is a column of a relation or of a query's result.
type field struct {
	value
	name      string
	invisible bool
	relation  *Relation
	// among is set for a column of a JSON_TABLE. It is the condition that some row has another value there.
	among func(value) *formula
}

// value is what is known of an expression. The zero value knows nothing.
type value struct {
	// sources are the columns that it comes from: unless it is NULL, a row that took part has it in one of them.
	sources []Origin
	// sameRow is set if that is the one source's very row, not one that an aggregate or a subquery picked.
	sameRow bool
	// limits are the columns whose rows have no effect where an equality on the value fails.
	limits []limit
	// column is the field that the expression names, if it is only that.
	column *field
	// recursive is the column of a recursion that it comes from, in the sense of sources. passesIn is
	// set if that recursion's rows have no effect where an equality on the value fails.
	recursive *recursiveColumn
	passesIn  bool
	// formula is set if the value is worked out from columns alone.
	formula *formula
	// behind are the uses of a derived table whose column has no limits, and obstacle is why.
	behind   []*watch.Use
	obstacle obstacle
	// viaPeers are limits that hold for a row or one of its peers. extreme is the column of which the value is the MIN or MAX.
	viaPeers []limit
	extreme  *value
	// absent is set if an outer join may have put NULL in place of the row that it comes from.
	// borrowed is set if a query gives it, and that row is one of the query around.
	absent, borrowed bool

	notNull, literal, null bool
	typ                    Type
	temporal               temporal
	// padded is set for a CHAR column, which one sql_mode fills with spaces.
	padded bool
	// id is set if the value could name a row.
	id []IDPart
}

// limit is a column that an equality reaches.
type limit struct {
	Origin
	// block is the SELECT that reads the column, as operand.
	block   *block
	operand string
	// merged is set if rows that are equal in the column's collation stand for each other on the way.
	merged bool
	// needsKeyPushdown is set if MySQL would work out all of a derived table to compare the column.
	needsKeyPushdown bool
	// peers, unless it is nil, has each list of columns by which the row is combined with others that may stand for it.
	peers []schema.Key
	// outerJoins are those inside derived tables that can make the column NULL on the way.
	outerJoins []*outerJoin
}

// origin returns the column of the very row that the value comes from.
func (v value) origin() (Origin, bool) {
	if !v.sameRow || len(v.sources) != 1 {
		return Origin{}, false
	}
	return v.sources[0], true
}

func (v value) comesFrom(is func(*schema.Column) bool) bool {
	return slices.ContainsFunc(v.sources, func(o Origin) bool { return is(o.Column) })
}

func (v value) timestamp() bool {
	return v.comesFrom(func(c *schema.Column) bool { return c.Kind == schema.Timestamp })
}

// TableRelation returns the relation of a use that SQL knows by its table's name.
func TableRelation(u *watch.Use) *Relation {
	return tableRelation(u, u.Table.Name.Table, conn.Identifier(u.Table.Name.Table), nil)
}

func tableRelation(u *watch.Use, alias, qualifier string, in *block) *Relation {
	r := &Relation{alias: alias, qualifier: qualifier, use: u}
	for _, c := range u.Table.Columns {
		o := Origin{u, c}
		r.fields = append(r.fields, &field{name: c.Name, invisible: c.Invisible, relation: r, value: value{
			sources: []Origin{o}, sameRow: true, notNull: !c.Nullable, typ: typeOfColumn(c), id: []IDPart{{Origin: o}},
			temporal: temporalsOfColumns[c.Kind], padded: c.BaseType == "char",
			limits: []limit{{Origin: o, block: in, operand: qualifier + "." + conn.Identifier(c.Name)}},
		}})
	}
	return r
}

func derivedRelation(query *result, alias string, names []ast.CIStr) *Relation {
	r := &Relation{alias: alias, query: query}
	for i, output := range query.fields {
		f := &field{value: output.value, name: output.name, relation: r}
		f.column = nil
		if i < len(names) {
			f.name = names[i].O
		}
		r.fields = append(r.fields, f)
	}
	return r
}

func (f *field) sql() string {
	return cmp.Or(f.relation.qualifier, conn.Identifier(f.relation.alias)) + "." + conn.Identifier(f.name)
}

func named(fields []*field, name string) []*field {
	return lists.Filter(fields, func(f *field) bool { return strings.EqualFold(f.name, name) })
}

// scope is the names that can be seen at some place.
type scope struct {
	outer     *scope
	block     *block
	relations []*Relation
	// columns are those that a bare name can mean. USING and NATURAL leave one of each pair.
	columns []*field
	// outputs are the select list, in the clauses that can name it.
	outputs []*field
	// common are the common table expressions that were not written out.
	common []*Relation
}

func (s *scope) inner() *scope { return &scope{outer: s, block: s.block} }

// lookUp returns all that a name can mean, in the nearest scope that has it.
func (a *analysis) lookUp(s *scope, name *ast.ColumnName) (found []*field) {
	for ; s != nil && found == nil; s = s.outer {
		if name.Table.O != "" {
			found = lists.FlatMap(a.relationsCalled(s, name.Schema.O, name.Table.O), func(r *Relation) []*field { return named(r.fields, name.Name.O) })
			continue
		}
		found = named(s.columns, name.Name.O)
		for _, output := range named(s.outputs, name.Name.O) {
			if output.column == nil {
				found = append(found, output)
			} else if !slices.Contains(found, output.column) {
				found = append(found, output.column)
			}
		}
	}
	return found
}

func (a *analysis) relationsCalled(s *scope, database, alias string) []*Relation {
	return lists.Filter(s.relations, func(r *Relation) bool {
		its := schema.Name{Table: r.alias}
		if database != "" && r.use != nil {
			its.Database = r.use.Table.Name.Database
		}
		return a.Catalog.Canonical(its) == a.Catalog.Canonical(schema.Name{Database: database, Table: alias})
	})
}

// column returns the value of a name. One with several meanings reads them all, and leads nowhere.
func (a *analysis) column(s *scope, name *ast.ColumnNameExpr) value {
	found := a.lookUp(s, name.Name)
	for _, f := range found {
		a.touch(f)
		a.named[name], a.rows.meanings[name] = []value{f.value}, append(a.rows.meanings[name], f)
	}
	if len(found) != 1 {
		if found == nil {
			a.Unknown = append(a.Unknown, name.Name.Name.O)
		}
		a.Zoned = a.Zoned || slices.ContainsFunc(found, (*field).timestamp)
		return value{}
	}
	if r := found[0].relation; r != nil && r.use != nil {
		a.Mentions = append(a.Mentions, Mention{found[0].sources[0], name.OriginTextPosition(), r.qualifier})
	}
	return found[0].read()
}

// read returns the field's value as an expression that names it has it.
func (f *field) read() value {
	v := f.value
	if f.relation != nil {
		v.column, v.notNull, v.absent = f, v.notNull && !f.relation.nullable, v.absent || f.relation.nullable
	}
	return v
}

// touch notes that the text depends on a field. A derived table's own SELECT has noted what that reads.
func (a *analysis) touch(f *field) {
	switch r := f.relation; {
	case r == nil:
		return
	case r == a.over:
		a.Reads = append(a.Reads, f.name)
	case r.use != nil:
		r.use.Filter(f.sources[0].Column)
	}
	if u := f.relation.use; u != nil {
		u.Mention(f.sources[0].Column)
		a.rows.touches[f]++
		a.Zoned = a.Zoned || f.sources[0].Column.Zoned()
	}
}
