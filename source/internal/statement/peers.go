package statement

import (
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/tidemark/tidemark/source/internal/rowimage"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// A condition on MAX(id) of a group does not reach the group's rows, since any of them can change which id that is.
// But it is the id of one of them: of the changed row, or of a peer that is as it was. So a row matters only if it, or
// a row of the same group, meets the condition. The same holds for a plain column beside a window function.

// maxPeerText is the most characters of a text that MySQL is sure to group and sort by whole.
const maxPeerText = 255

// extremeOf returns the column that an expression is the MIN or MAX of, or nil.
func (a *analysis) extremeOf(s *scope, e ast.ExprNode) *value {
	call, ok := unbracketed(e).(*ast.AggregateFuncExpr)
	if !ok || len(call.Args) != 1 || !strings.EqualFold(call.F, ast.AggFuncMin) && !strings.EqualFold(call.F, ast.AggFuncMax) {
		return nil
	}
	name, ok := unbracketed(call.Args[0]).(*ast.ColumnNameExpr)
	if !ok {
		return nil
	}
	return new(a.peek(s, name))
}

// peerLimits returns the limits that an output has through the peers of its rows, if it has no others.
func (b *block) peerLimits(v value) []limit {
	if v.viaPeers != nil { // they pass out of the block as any limits do
		v.limits, v.viaPeers = v.viaPeers, nil
		return b.expose(v).limits
	}
	if v.extreme != nil {
		v = *v.extreme
	}
	l, plain := b.plainColumn(v)
	if !plain || b.limited || b.rolledUp() || b.grouped() == (len(b.partitions) > 0) {
		return nil
	}
	combining := b.partitions
	if b.grouped() {
		combining = [][]value{b.groups}
	}
	for _, by := range combining {
		// Leaving out some of the columns only makes more rows peers.
		var shared schema.Key
		for _, item := range by {
			if other, plain := b.plainColumn(item); plain && other.Use == l.Use && rowimage.FidelityOf(other.Column) == rowimage.Exact {
				shared = with(shared, other.Column)
			}
		}
		if shared == nil {
			return nil
		}
		if !slices.ContainsFunc(l.peers, func(known schema.Key) bool { return slices.Equal(known, shared) }) {
			l.peers = append(l.peers, shared)
		}
	}
	l.merged = b.node.Distinct
	return []limit{l}
}

// plainColumn returns a value's limit if each of the block's rows has the value from one row of a table, as it is there.
func (b *block) plainColumn(v value) (limit, bool) {
	if _, exact := v.origin(); !exact || v.absent || v.column == nil || !slices.Contains(b.relations, v.column.relation) || len(v.limits) != 1 {
		return limit{}, false
	}
	l := v.limits[0]
	return l, !l.merged && l.peers == nil && (hasOneSpelling(l.Column) || l.Column.ShortText() && l.Column.Length <= maxPeerText)
}
