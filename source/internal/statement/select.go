package statement

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/sqltext"
	"github.com/tidemark/tidemark/source/internal/watch"
)

const maxColumns = 2000

// Select is a whole statement, whose result stands in for a table.
type Select struct {
	*Text
	key    string
	result *result
}

// Output is a column of a statement's result.
type Output struct {
	Name string
	// Origin is the column that it shows, if it is only that. Its Use is nil otherwise.
	Origin
	// ID is set if it only concatenates columns.
	ID   []IDPart
	Type Type
	// Instant is set if it is a TIMESTAMP, or FROM_UNIXTIME's.
	Instant bool
}

// Select reads a statement.
func (an *Analyser) Select(ctx context.Context, key, sql string) (*Select, error) {
	if !an.Mode.Tokenize(sql).Get(0).Is("SELECT", "WITH", "(") {
		return nil, notASelect(key)
	}
	sql, err := an.admit(key, sql)
	if err != nil {
		return nil, err
	}
	tokens := sqltext.Tokenize(sql)
	for len(tokens) > 0 && tokens[len(tokens)-1].Is(";") {
		tokens = tokens[:len(tokens)-1]
	}
	a, tree, err := an.begin(ctx, key, sql[:tokens[len(tokens)-1].End()])
	if err != nil {
		return nil, err
	}
	switch tree.(type) {
	case *ast.SelectStmt, *ast.SetOprStmt:
	default:
		return nil, notASelect(key)
	}
	s := &Select{Text: a.Text, key: key, result: a.query(&scope{}, tree, asTable)}
	if count := len(s.result.fields); count > maxColumns {
		return nil, model.Mistake(key, "it gives %d columns, and a statement may give %d", count, maxColumns).Fix("select fewer, or gather some in JSON_OBJECT")
	}
	for _, f := range s.result.fields {
		if len(named(s.result.fields, f.name)) > 1 {
			a.refuse(fmt.Sprintf("it gives two columns called %q", f.name), "name one of them otherwise with AS, or list columns in place of a star")
		}
	}
	a.MayHitLimit = a.mayHitLimit(tree)
	a.findRowTests(tree)
	a.checkConversions(tree)
	if a.refusal == nil {
		a.findZoneConversions(tree)
	}
	return s, a.refusal
}

func notASelect(key string) error {
	return model.Mistake(key, "it is not a SELECT, and nothing else is run").Fix("give one read-only SELECT")
}

// Relation returns the result under an alias.
func (s *Select) Relation(alias string) *Relation { return derivedRelation(s.result, alias, nil) }

// Outputs returns the result's columns, in order.
func (s *Select) Outputs() (outputs []Output) {
	for _, f := range s.result.fields {
		origin, _ := f.origin()
		outputs = append(outputs, Output{Name: f.name, Origin: origin, ID: f.id, Type: f.typ, Instant: f.temporal == instant})
	}
	return outputs
}

// Grouping returns the outputs that the innermost GROUP BY of the first table lists, if they are all of it.
func (s *Select) Grouping() (names []string) {
	for b := s.result.block; b != nil; b = b.first() {
		for _, group := range b.groups {
			origin, exact := group.origin()
			at := slices.IndexFunc(s.Outputs(), func(o Output) bool { return exact && o.Origin == origin })
			if at < 0 {
				return nil
			}
			names = append(names, s.result.fields[at].name)
		}
		if b.grouped() {
			break
		}
	}
	return names
}

// first returns the block of the first table, if that is a derived one.
func (b *block) first() *block {
	if len(b.relations) == 0 || b.relations[0].query == nil {
		return nil
	}
	return b.relations[0].query.block
}

// tables returns the uses in a block's FROM, and in its derived tables', in order.
func (b *block) tables() (uses []*watch.Use) {
	for _, r := range b.relations {
		if r.use != nil {
			uses = append(uses, r.use)
		} else if r.query.block != nil {
			uses = append(uses, r.query.block.tables()...)
		}
	}
	return uses
}

// LikelyRoot returns the table whose key is in GROUP BY, or else that whose key is the
// column id, or else the first. It returns nil if there is no table.
func (s *Select) LikelyRoot() *watch.Use {
	if s.result.block == nil {
		return nil
	}
	candidates := s.result.block.tables()
	for b := s.result.block; b != nil; b = b.first() {
		if keyed := slices.DeleteFunc(b.tables(), func(u *watch.Use) bool { return !holdsKey(b.groups, u) }); len(keyed) > 0 {
			candidates = keyed
		} else if implied := lists.Filter(b.tables(), func(u *watch.Use) bool { return b.identifies(b.groups, u) }); len(implied) > 0 {
			candidates = implied
		}
		if b.grouped() {
			break
		}
	}
	for _, f := range named(s.result.fields, "id") {
		if origin, exact := f.origin(); exact && slices.Contains(candidates, origin.Use) && holdsKey([]value{f.value}, origin.Use) {
			return origin.Use
		}
	}
	if len(candidates) == 0 {
		return nil
	}
	return candidates[0]
}

const limitFix = "remove it: Tidemark reads in batches by itself"

func unionAtTheTop(key string) error {
	return model.Mistake(key, "a UNION at the top has no one table whose rows are the documents").
		Fix("list each part as a select under sources, with an id that tells the parts apart, such as product-{id}")
}

// CheckRoot fails unless each row of the result depends on one row of root alone.
func (s *Select) CheckRoot(root *watch.Use) error {
	if s.result.block == nil || root == nil && slices.ContainsFunc(s.blocks, func(b *block) bool { return b.united }) {
		return unionAtTheTop(s.key)
	}
	b, _ := s.find(root)
	if b == nil {
		return model.Mistake(s.key, "it has no table whose rows are the documents").Fix("select FROM a table with a primary key")
	}
	for name := root.Table.Name.Table; b != nil; b = b.parent {
		outputs := lists.Map(b.outputs, func(f *field) value { return f.value })
		switch {
		case b.limited:
			return model.Mistake(s.key, "LIMIT makes a row of %s depend on all the others", name).Fix(limitFix)
		case b.rolledUp():
			return model.Mistake(s.key, "ROLLUP gives rows that belong to no row of %s", name).Fix("remove it, and sum in the search")
		case b.grouped() && !b.identifies(b.groups, root):
			return model.Mistake(s.key, "its grouping lacks the key of %s, so a document would belong to no one row", name).
				Fix("GROUP BY that key, or start FROM the table whose key you group by")
		case slices.ContainsFunc(b.partitions, func(by []value) bool { return !b.identifies(by, root) }):
			return model.Mistake(s.key, "a window function reads other rows of %s", name).Fix("PARTITION BY its key, or rank in the search")
		case b.node.Distinct && !b.identifies(outputs, root):
			return model.Mistake(s.key, "DISTINCT merges rows of %s", name).Fix("select its key too")
		}
	}
	return nil
}

// find returns the block that reads a use, and the use's relation there.
func (s *Select) find(u *watch.Use) (*block, *Relation) {
	for _, b := range s.blocks {
		for _, r := range b.relations {
			if r.use == u && u != nil {
				return b, r
			}
		}
	}
	return nil, nil
}

// Restrict keeps the statement to a batch's rows of the root, and adds their key to
// the result. It returns the names of the added columns.
func (s *Select) Restrict(root *watch.Use, key schema.Key) (names []string, _ error) {
	inner, relation := s.find(root)
	top := s.result.block
	var operands []string
	for i, c := range key {
		names, operands = append(names, fmt.Sprint("tidemark_key_", i+1)), append(operands, named(relation.fields, c.Name)[0].sql())
	}
	// The key starts at the outermost block that can name all of it.
	start, values := inner, operands
	for b := inner.parent; b != nil; b = b.parent {
		if giving := b.giving(root, key); giving != nil {
			start, values = b, giving
		}
	}
	if !s.selectUpwards(start, values, names) {
		return nil, model.Mistake(s.key, "a view or derived table leaves out some of the key (%s) of %s", strings.Join(key.Names(), ", "), root.Table.Name).
			Fix("select it there, or set id to another unique key that is selected")
	}
	inner.restrictions = append(inner.restrictions, sqltext.Keys(operands))
	// Documents have no order.
	if order := top.clause("ORDER"); s.tokens.Get(order).Is("ORDER") {
		removal := sqltext.Edit{Start: s.tokens[order].Start, End: s.tokens[top.clause("LIMIT")-1].End()}
		s.edits = append(s.edits, removal)
		s.dropConversionsIn(removal)
	}
	return names, nil
}

// giving returns the SQL by which the block can name each of some columns of a use, or nil.
func (b *block) giving(u *watch.Use, columns schema.Key) (values []string) {
	fields := lists.FlatMap(b.relations, func(r *Relation) []*field { return r.fields })
	for _, c := range columns {
		f, found := lists.Find(fields, func(f *field) bool { origin, exact := f.origin(); return exact && origin == Origin{u, c} })
		if !found {
			return nil
		}
		values = append(values, f.sql())
	}
	return values
}

// selectUpwards adds values to the end of a block's result, and of each block around it. It reports whether it could.
func (s *Select) selectUpwards(b *block, values, names []string) bool {
	for i, value := range values {
		s.edits = append(s.edits, before(s.tokens, b.endOfList(), ", "+value+" AS "+conn.Identifier(names[i])+" "))
	}
	for ; b.parent != nil; b = b.parent {
		list := b.parent.node.Fields.Fields
		r, found := lists.Find(b.parent.relations, func(r *Relation) bool { return r.query != nil && r.query.block == b })
		switch {
		case !found || r.alias == renamed:
			return false
		case b.parent.stars() == 0:
			return s.selectUpwards(b.parent, lists.Map(names, func(name string) string { return conn.Identifier(r.alias) + "." + name }), names)
		case b.parent.stars() > 1 || list[len(list)-1].WildCard == nil || len(b.parent.relations) > 1: // the star would not put them last
			return false
		}
	}
	return true
}
