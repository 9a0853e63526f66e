package statement

import (
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/tidemark/tidemark/source/internal/schema"
)

const maxShortCast = 1024

var (
	// growing functions can give a value of any length from short ones.
	growing = strings.Fields("export_set lpad regexp_replace repeat replace rpad space st_buffer weight_string")
	// building functions give a value that is about as long as their arguments together. So do those of JSON and geometry.
	building = strings.Fields("concat concat_ws from_base64 hex insert_func linestring make_set polygon quote to_base64 updatexml")
)

// mayHitLimit reports whether SQL that has been read has a part that the server may cut short
// or replace by NULL, with no more than a warning.
func (a *analysis) mayHitLimit(tree ast.Node) (found bool) {
	tree.Accept(visitor(func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.WithClause:
			found = found || n.IsRecursive
		case *ast.AggregateFuncExpr:
			name := strings.ToLower(n.F)
			found = found || name == ast.AggFuncGroupConcat || strings.HasPrefix(name, "json_")
		case *ast.FuncCastExpr:
			found = found || n.Tp.GetFlen() > maxShortCast
		case *ast.FuncCallExpr:
			name := n.FnName.L
			if call := a.opaque[n]; call != nil {
				found = found || call.name != "json_value"
			}
			builds := slices.Contains(building, name) || strings.HasPrefix(name, "json_") || strings.HasPrefix(name, "st_")
			found = found || slices.Contains(growing, name) || builds && slices.ContainsFunc(n.Args, a.mayBeLong)
		}
		return !found
	}))
	return found
}

func (a *analysis) mayBeLong(e ast.ExprNode) bool {
	if t := a.typeOf(e); !t.JSON && (t.numeric() || t.time() || t.class == boolean) {
		return false
	}
	v := a.values[unbracketed(e)]
	_, literal := unbracketed(e).(ast.ValueExpr)
	return !literal && (v.sources == nil || v.comesFrom(func(c *schema.Column) bool { return !c.ShortText() && c.Kind != schema.Enum }))
}
