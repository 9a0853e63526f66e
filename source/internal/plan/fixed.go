package plan

import (
	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"

	"github.com/tidemark/tidemark/source/internal/schema"
)

// fixedColumns returns those that have one value in all the rows that match where.
// It only spares warnings, so what it does not recognize is left out.
func (b *binder) fixedColumns(t *schema.Table, where string) schema.Key {
	return fixedBy(t, b.analyser.Condition(where))
}

func fixedBy(t *schema.Table, condition ast.ExprNode) schema.Key {
	switch n := condition.(type) {
	case *ast.ParenthesesExpr:
		return fixedBy(t, n.Expr)
	case *ast.BinaryOperationExpr:
		switch n.Op {
		case opcode.LogicAnd:
			return append(fixedBy(t, n.L), fixedBy(t, n.R)...)
		case opcode.EQ:
			return append(equated(t, n.L, n.R), equated(t, n.R, n.L)...)
		}
	}
	return nil
}

func equated(t *schema.Table, column, constant ast.ExprNode) schema.Key {
	name, isColumn := column.(*ast.ColumnNameExpr)
	value, isValue := constant.(ast.ValueExpr)
	if !isColumn || !isValue {
		return nil
	}
	c := t.Column(name.Name.Name.O)
	_, isText := value.GetValue().(string)
	_, isHex := value.GetValue().(ast.BinaryLiteral)
	if c == nil || !isText && !isHex && !c.Numeric() { // many texts equal one number
		return nil
	}
	return schema.Key{c}
}
