package statement

import (
	"cmp"
	"slices"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// from returns the scope of a list of tables. earlier are the tables before it, which LATERAL can see.
func (a *analysis) from(outer *scope, node ast.ResultSetNode, earlier *scope) *scope {
	switch n := node.(type) {
	case *ast.Join:
		return a.join(outer, n, earlier)
	case *ast.TableSource:
		s := outer.inner()
		if r := a.relation(outer, n, earlier); r != nil {
			s.relations, s.columns = []*Relation{r}, r.fields
		}
		return s
	}
	a.refuseUnread("its list of tables")
	return outer.inner()
}

func (a *analysis) relation(outer *scope, source *ast.TableSource, earlier *scope) *Relation {
	name, isTable := source.Source.(*ast.TableName)
	if !isTable {
		if r := a.jsonTable(source, earlier); r != nil {
			return r
		}
		inside := outer
		if source.Lateral {
			inside = earlier
		}
		query := a.query(inside, source.Source, asTable)
		query.within(outer.block)
		return derivedRelation(query, source.AsName.O, source.ColumnNames)
	}
	alias := cmp.Or(source.AsName.O, name.Name.O)
	for s := outer; s != nil && name.Schema.O == ""; s = s.outer {
		for _, common := range s.common {
			if a.Catalog.Canonical(schema.Name{Table: common.alias}) != a.Catalog.Canonical(schema.Name{Table: name.Name.O}) {
				continue
			} else if common.query == nil {
				return common.mention(alias)
			}
			common.query.within(outer.block)
			return common
		}
	}
	t := a.tables[a.Catalog.Canonical(schema.Name{Database: name.Schema.O, Table: name.Name.O})]
	if t == nil || t.View != nil || len(a.Uses) == maxTables {
		a.refuseUnread("the use of table " + name.Name.O)
		return nil
	}
	u := a.newUse(alias, t)
	if len(name.PartitionNames) > 0 { // any column may move a row to another partition
		u.Read(t.Columns...)
		u.ByPartition = true
	}
	qualifier := conn.Identifier(alias)
	if source.AsName.O == "" && a.hasNamesake(t.Name) {
		qualifier = t.Name.SQL()
	}
	return tableRelation(u, alias, qualifier, outer.block)
}

// hasNamesake reports whether the text also reads a table of that name in another database.
func (a *analysis) hasNamesake(name schema.Name) bool {
	for other, t := range a.tables {
		if other.Table == name.Table && other != name && t.View == nil {
			return true
		}
	}
	return false
}

func (s *scope) beside(other *scope) *scope {
	both := s.outer.inner()
	both.relations, both.columns = slices.Concat(s.relations, other.relations), slices.Concat(s.columns, other.columns)
	return both
}

func (a *analysis) join(outer *scope, join *ast.Join, earlier *scope) *scope {
	left := a.from(outer, join.Left, earlier)
	if join.Right == nil {
		return left
	}
	right := a.from(outer, join.Right, earlier.beside(left))
	both := left.beside(right)
	if join.Tp == ast.RightJoin {
		left, right = right, left
	}
	// A row of the preserved side stays whether or not it passes an outer join's condition.
	reach := &reach{relations: both.relations}
	isOuter := join.Tp == ast.LeftJoin || join.Tp == ast.RightJoin
	if isOuter {
		reach.relations, reach.preserved = right.relations, left.relations
	}
	if join.On != nil {
		a.condition(both, join.On.Expr, reach, true)
		a.require(both, join.On.Expr, reach)
		a.noteCondition(both, join.On.Expr, reach)
	}
	if shared := sharedColumns(join, left, right); len(shared) > 0 {
		both.columns = a.using(shared, left, right, reach)
	}
	if isOuter {
		supplyNulls(right.relations)
	}
	return both
}

func sharedColumns(join *ast.Join, left, right *scope) (names []string) {
	names = lists.Map(join.Using, func(name *ast.ColumnName) string { return name.Name.O })
	for _, f := range left.columns {
		if join.NaturalJoin && !f.invisible && slices.ContainsFunc(named(right.columns, f.name), func(f *field) bool { return !f.invisible }) {
			names = append(names, f.name)
		}
	}
	return names
}

// using equates the columns of the same names, and returns those that a bare name can then mean, in the order of a star.
func (a *analysis) using(names []string, first, second *scope, reach *reach) []*field {
	var paired []*field
	for _, name := range names {
		x, y := named(first.columns, name), named(second.columns, name)
		if len(x) != 1 || len(y) != 1 {
			a.refuse("the join on "+name+" does not find one such column on each side", "write it with ON")
			continue
		}
		a.touch(x[0])
		a.touch(y[0])
		a.combine(x[0].temporal, y[0].temporal)
		a.equal(x[0].read(), y[0].read(), reach)
		a.noteBare(x[0].read(), y[0].read())
		noteUsing(first.block, x[0], y[0], reach)
		paired = append(paired, x[0], y[0])
	}
	var shared, others []*field
	for i, f := range slices.Concat(first.columns, second.columns) {
		if !slices.Contains(paired, f) {
			others = append(others, f)
		} else if i < len(first.columns) {
			shared = append(shared, f)
		}
	}
	return append(shared, others...)
}
