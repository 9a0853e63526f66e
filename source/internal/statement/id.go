package statement

import (
	"fmt"
	"slices"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/mysql"

	"github.com/tidemark/tidemark/source/internal/docid"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// IDPart is a column in an id, or else some text.
type IDPart struct {
	Origin
	Text string
	// UUID and Swapped are those of BIN_TO_UUID.
	UUID, Swapped bool
	// Hex is set for HEX(), and Upper where its letters, or those of a UUID, are capitals.
	Hex, Upper bool
	// Printed is set where SQL turns the column into text.
	Printed bool
}

func literalID(literal ast.ValueExpr) []IDPart {
	switch value := literal.GetValue().(type) {
	case string, int64, uint64:
		return []IDPart{{Text: fmt.Sprint(value)}}
	}
	return nil
}

// idOf returns the parts of an expression that only concatenates columns, or nil.
func (a *analysis) idOf(s *scope, e ast.ExprNode) (parts []IDPart) {
	switch n := unbracketed(e).(type) {
	case *ast.ColumnNameExpr:
		if found := a.lookUp(s, n.Name); len(found) == 1 {
			return found[0].id
		}
	case ast.ValueExpr:
		return literalID(n)
	case *ast.FuncCastExpr:
		if n.Tp.GetType() == mysql.TypeVarString && n.Tp.GetFlen() < 0 {
			return a.textsOf(s, n.Expr)
		}
	case *ast.FuncCallExpr:
		return a.idOfCall(s, n)
	}
	return nil
}

// textsOf is idOf where SQL turns the value into text. Bytes would not be text.
func (a *analysis) textsOf(s *scope, e ast.ExprNode) []IDPart {
	parts := a.idOf(s, e)
	if _, called := unbracketed(e).(*ast.FuncCallExpr); !called && slices.ContainsFunc(parts, IDPart.bytes) {
		return nil
	}
	parts = slices.Clone(parts)
	for i := range parts {
		parts[i].Printed = !parts[i].Hex
	}
	return parts
}

func (p IDPart) bytes() bool {
	return p.Column != nil && p.Column.Kind == schema.Binary && !p.UUID && !p.Hex
}

func (a *analysis) idOfCall(s *scope, call *ast.FuncCallExpr) (parts []IDPart) {
	arguments := call.Args
	if len(arguments) == 0 {
		return nil
	}
	var separator []IDPart
	switch call.FnName.L {
	case ast.ConcatWS:
		separator, arguments = a.idOf(s, arguments[0]), arguments[1:]
		if len(separator) != 1 || separator[0].Column != nil {
			return nil
		}
		fallthrough
	case ast.Concat:
		for i, argument := range arguments {
			more := a.textsOf(s, argument)
			if more == nil {
				return nil
			} else if i > 0 {
				parts = append(parts, separator...)
			}
			parts = append(parts, more...)
		}
	case ast.BinToUUID:
		swapped := "0"
		if flag := a.idOf(s, arguments[len(arguments)-1]); len(arguments) > 1 && len(flag) == 1 {
			swapped = flag[0].Text
		}
		if bytes := a.idOf(s, arguments[0]); len(bytes) == 1 && bytes[0].bytes() && (swapped == "0" || swapped == "1") {
			return []IDPart{{Origin: bytes[0].Origin, UUID: true, Swapped: swapped == "1"}}
		}
	case ast.Hex:
		if plain := a.idOf(s, arguments[0]); len(plain) == 1 && plain[0].Column != nil && plain[0] == (IDPart{Origin: plain[0].Origin}) && docid.HasHex(plain[0].Column) {
			return []IDPart{{Origin: plain[0].Origin, Hex: true, Upper: true}}
		}
	case ast.Lower, ast.Lcase, ast.Upper, ast.Ucase:
		if spelled := a.idOf(s, arguments[0]); len(spelled) == 1 && (spelled[0].Hex || spelled[0].UUID) {
			part := spelled[0]
			part.Upper = call.FnName.L == ast.Upper || call.FnName.L == ast.Ucase
			// Bytes are in lower-case hex anyway.
			part.Hex = part.Hex && (part.Upper || part.Column.Kind != schema.Binary)
			return []IDPart{part}
		}
	}
	return parts
}
