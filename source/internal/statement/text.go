package statement

import (
	"slices"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/tidemark/tidemark/internal/model"
)

// CheckStatement refuses what is wrong with an index's statement on any schema. It asks no server.
func (an *Analyser) CheckStatement(key, sql string) error {
	if !an.Mode.Tokenize(sql).Get(0).Is("SELECT", "WITH", "(") {
		return notASelect(key)
	}
	tree, err := an.checkText(key, sql)
	if err != nil {
		return err
	}
	switch query := tree.(type) {
	case *ast.SelectStmt:
		if query.Limit != nil {
			return model.Mistake(key, "LIMIT makes a row depend on all the others").Fix(limitFix)
		}
	case *ast.SetOprStmt:
		if len(query.SelectList.Selects) > 1 {
			return unionAtTheTop(key)
		}
	default:
		return notASelect(key)
	}
	return nil
}

// CheckExpression is CheckStatement for SQL that goes at a place.
func (an *Analyser) CheckExpression(key, sql string, place Place) error {
	_, err := an.checkText(key, place.lead()+sql)
	return err
}

func (an *Analyser) checkText(key, sql string) (ast.StmtNode, error) {
	sql, err := an.admit(key, sql)
	if err != nil {
		return nil, err
	}
	tree, _, err := an.parse(key, sql)
	if err != nil {
		return nil, err
	}
	a := &analysis{Analyser: an, Text: &Text{}, key: key}
	tree.Accept(visitor(func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.SelectStmt:
			a.refuseLocking(n)
		case *ast.VariableExpr, ast.ParamMarkerExpr:
			a.refuse("a variable"+unseen, "write its value out")
		case *ast.FuncCallExpr:
			if n.Schema.O == "" && slices.Contains(unstableFunctions, n.FnName.L) {
				a.call(n)
			}
		}
		return a.refusal == nil
	}))
	return tree, a.refusal
}
