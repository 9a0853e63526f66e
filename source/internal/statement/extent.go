package statement

import (
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/format"

	"github.com/tidemark/tidemark/source/internal/sqltext"
)

// maxEndsTried is more than the tokens that follow an expression's last operand.
const maxEndsTried = 12

var (
	// beforeOperand and afterOperand bind more loosely than any operator in an expression, for MySQL as for the parser.
	beforeOperand = strings.Fields("( , SELECT DISTINCT WHERE ON HAVING BY AND OR WHEN THEN ELSE")
	afterOperand  = strings.Fields(") , AND OR WHEN THEN ELSE END")
	wordOperators = strings.Fields("BETWEEN COLLATE DIV ESCAPE IN IS LIKE MEMBER MOD NOT REGEXP RLIKE SOUNDS XOR")
)

// extentOf returns the numbers of an expression's first and last tokens. The tree has only where each node starts,
// so the end is where the text first parses to the same tree. It fails where MySQL might group the operators otherwise.
func (a *analysis) extentOf(e ast.ExprNode) (first, last int, found bool) {
	want, latest := printed(e), 0
	e.Accept(visitor(func(node ast.Node) bool {
		latest = max(latest, node.OriginTextPosition())
		return true
	}))
	first = a.tokens.At(e.OriginTextPosition())
	parser, tried := a.parser(), 0
	for last = first; want != "" && last < len(a.tokens) && !a.tokens[last].Is(")") && tried < maxEndsTried; last++ {
		last = a.tokens.Closing(last)
		if a.tokens[last].End() <= latest {
			continue
		}
		tried++
		tree, err := parser.ParseOneStmt(Condition.lead()+a.standIn.sql[a.tokens[first].Start:a.tokens[last].End()], "", "")
		if query, is := tree.(*ast.SelectStmt); is && err == nil && printed(query.Where) == want {
			return first, last, a.standsAlone(e, first, last)
		}
	}
	return 0, 0, false
}

// printed is only for comparing trees. It is "" if the parser cannot print one.
func printed(e ast.ExprNode) string {
	var text strings.Builder
	if e == nil || e.Restore(format.NewRestoreCtx(format.DefaultRestoreFlags, &text)) != nil {
		return ""
	}
	return text.String()
}

func (a *analysis) standsAlone(e ast.ExprNode, first, last int) bool {
	name, _ := callOf(e)
	called := (name != "" && a.tokens[first].Is(name) || a.opaqueCallOf(e) != nil) && a.tokens.EndOfCall(a.tokens.EndOfName(first)) == last
	// The arrows take only a name and a string.
	if called || name == ast.JSONExtract || name == ast.JSONUnquote {
		return true
	}
	next := a.tokens.Get(last + 1)
	return a.tokens.Get(first-1).Is(beforeOperand...) && (next.Is(afterOperand...) || !next.Is(wordOperators...) && !isSign(next))
}

// isSign reports whether a token is one character that is not part of a name.
func isSign(t sqltext.Token) bool {
	return len(t.Text) == 1 && strings.ContainsAny(t.Text, "!%&*+-./:<=>@^|~")
}
