package statement

import (
	"slices"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/mysql"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// checkConversions runs once a whole tree has been read.
func (a *analysis) checkConversions(tree ast.Node) {
	tree.Accept(visitor(func(node ast.Node) bool {
		for _, operands := range slices.Concat(a.meetings(compared(node)), a.meetings(choices(node))) {
			a.meet(temporals(operands)...)
		}
		a.checkDateArguments(node)
		return true
	}))
	if a.Mode.Has(padsChar) {
		a.refusePadded(tree)
	}
}

// meet notes that MySQL converts some values to one type.
func (a *analysis) meet(kinds ...temporal) {
	if slices.ContainsFunc(kinds, temporal.hasDate) {
		for _, kind := range kinds {
			a.takeAsDate(kind)
		}
	}
}

// takeAsDate notes that MySQL converts a value to a date.
func (a *analysis) takeAsDate(kind temporal) {
	if kind == timeOfDay {
		a.refuse("a TIME that is taken for a date gets today's, so it"+unseen, "give it a date, as in TIMESTAMP(day, time), or compare it with a TIME")
	}
	a.ParsesDates = a.ParsesDates || kind == noTime
}

func (a *analysis) checkDateArguments(node ast.Node) {
	if cast, ok := node.(*ast.FuncCastExpr); ok && slices.Contains([]byte{mysql.TypeDate, mysql.TypeDatetime, mysql.TypeYear}, cast.Tp.GetType()) {
		a.takeAsDate(a.temporalOf(cast.Expr))
	}
	name, arguments := callOf(node)
	if len(arguments) == 0 {
		return
	}
	if call := a.opaqueCallOf(node); call != nil && call.result.temporal.hasDate() {
		a.takeAsDate(a.temporalOf(arguments[0]))
	}
	// A TIME stays one where neither the unit nor the format has a date.
	take := func(argument ast.ExprNode, timeWillDo bool) {
		if kind := a.temporalOf(argument); kind != timeOfDay || !timeWillDo {
			a.takeAsDate(kind)
		}
	}
	first, last := arguments[0], arguments[len(arguments)-1]
	switch {
	case slices.Contains(takingDate, name):
		take(first, false)
	case name == "date_format":
		take(first, showsNoDate(arguments))
	case name == "str_to_date" || name == "addtime" || name == "subtime":
		take(first, true)
	case slices.Contains(addingInterval, name):
		take(first, withinDay(last))
	case name == "extract" || name == "timestampadd":
		take(last, withinDay(first))
	case (name == "datediff" || name == "timestampdiff") && len(arguments) > 1:
		// Today's date cancels out of the difference of two.
		other := arguments[len(arguments)-2]
		take(other, a.temporalOf(last) == timeOfDay)
		take(last, a.temporalOf(other) == timeOfDay)
	}
}

const padsChar = "PAD_CHAR_TO_FULL_LENGTH"

// refusePadded refuses what a CHAR's padding could change. Our sessions cannot pad, or keys would not match the binlog's.
func (a *analysis) refusePadded(tree ast.Node) {
	harmless := map[ast.ExprNode]bool{}
	tree.Accept(visitor(func(node ast.Node) bool {
		for _, e := range a.onlyPassedOn(node) {
			harmless[unbracketed(e)] = true
		}
		if name, arguments := callOf(node); (name == "rtrim" || name == "trim") && len(arguments) == 1 {
			harmless[unbracketed(arguments[0])] = true
		}
		if e, ok := node.(ast.ExprNode); ok && !harmless[e] && slices.ContainsFunc(a.named[e], func(v value) bool { return v.padded }) {
			a.refuse("sql_mode has "+padsChar+", which changes what a CHAR column holds", "put RTRIM() around the column")
		}
		return true
	}))
}

// onlyPassedOn returns those of a node's expressions that it selects, sorts by or tests for NULL, and so does not convert.
func (a *analysis) onlyPassedOn(node ast.Node) []ast.ExprNode {
	switch n := node.(type) {
	case *ast.SelectStmt:
		if n.Where != nil { // where a computed value is parsed
			return []ast.ExprNode{n.Where}
		}
	case *ast.SelectField:
		if n.Expr != nil {
			return []ast.ExprNode{n.Expr}
		}
	case *ast.ByItem:
		return []ast.ExprNode{n.Expr}
	case *ast.IsNullExpr:
		return []ast.ExprNode{n.Expr}
	case *ast.ExistsSubqueryExpr:
		return []ast.ExprNode{n.Sel}
	case *ast.CommonTableExpression:
		return []ast.ExprNode{n.Query}
	case *ast.AggregateFuncExpr:
		if name, arguments := callOf(n); name == ast.AggFuncCount {
			return arguments
		}
	}
	return nil
}

// CheckVirtual refuses a VIRTUAL column whose expression reads the clock, or anything else that no row holds.
func (an *Analyser) CheckVirtual(key string, t *schema.Table, c *schema.Column) error {
	expression := t.VirtualExpression(c, an.MariaDB)
	if expression == "" {
		return nil
	}
	a := &analysis{Analyser: &Analyser{}, Text: &Text{}, named: map[ast.ExprNode][]value{}}
	tree := a.Condition(expression)
	if tree == nil { // a generated column is the way out for syntax that the parser lacks
		return nil
	}
	tree.Accept(visitor(func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.ColumnNameExpr:
			if source := t.Column(n.Name.Name.O); source != nil {
				a.named[n] = []value{{temporal: temporalsOfColumns[source.Kind]}}
			}
		case *ast.FuncCallExpr:
			a.call(n)
		}
		return true
	}))
	a.checkConversions(tree)
	a.meet(temporalsOfColumns[c.Kind], a.temporalOf(tree))
	if a.refusal == nil {
		return nil
	}
	return model.Mistake(key, "%s of %s is VIRTUAL and depends on the clock or on chance, so it%s", c.Name, t.Name, unseen).
		Fix("list it under exclude, or leave it out of the SQL")
}
