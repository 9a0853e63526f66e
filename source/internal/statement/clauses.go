package statement

import (
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/source/internal/sqltext"
)

// span is the tokens from first up to end.
type span struct{ first, end int }

// conjunct is one of the conditions that AND joins.
type conjunct struct {
	span
	tree ast.ExprNode
}

// conjunctsOf cuts a condition at its ANDs. It leaves it whole unless the tokens and the tree agree.
func conjunctsOf(tokens sqltext.Tokens, whole span, tree ast.ExprNode) (conjuncts []conjunct) {
	spans, trees := splitAtAnd(tokens, whole), operandsOfAnd(tree)
	if len(spans) != len(trees) {
		return []conjunct{{whole, tree}}
	}
	for i, s := range spans {
		conjuncts = append(conjuncts, conjunct{s, trees[i]})
	}
	return conjuncts
}

func operandsOfAnd(e ast.ExprNode) []ast.ExprNode {
	if and, is := unbracketed(e).(*ast.BinaryOperationExpr); is && and.Op == opcode.LogicAnd {
		return append(operandsOfAnd(and.L), operandsOfAnd(and.R)...)
	}
	return []ast.ExprNode{e}
}

func splitAtAnd(tokens sqltext.Tokens, s span) []span {
	if tokens.Get(s.first).Is("(") && tokens.Closing(s.first) == s.end-1 && !tokens.Get(s.first+1).Is("SELECT", "WITH") {
		return splitAtAnd(tokens, span{s.first + 1, s.end - 1})
	}
	var parts []span
	first, cases, betweens := s.first, 0, 0
	for i := s.first; i < s.end; i = tokens.Closing(i) + 1 {
		switch token := tokens[i]; {
		case tokens.Get(i - 1).Is("."):
		case token.Is("CASE"):
			cases++
		case token.Is("END") && cases > 0:
			cases--
		case cases > 0:
		case token.Is("OR", "XOR"), token.Is("|") && tokens.Get(i+1).Is("|"):
			return []span{s}
		case token.Is("BETWEEN"):
			betweens++
		case token.Is("AND") && betweens > 0:
			betweens--
		case token.Is("AND"):
			parts, first = append(parts, span{first, i}), i+1
		}
	}
	if parts == nil {
		return []span{s}
	}
	return lists.FlatMap(append(parts, span{first, s.end}), func(part span) []span { return splitAtAnd(tokens, part) })
}

// joinStep is one join of a list of tables.
type joinStep struct {
	// own is the join, and soFar the list up to its end, which has so many tables.
	own, soFar span
	tables     int
}

var joinModifiers = strings.Fields("INNER CROSS LEFT RIGHT OUTER NATURAL")

// joinSteps cuts a list of tables before each join. It returns nil if a start of the list would mean something else alone.
func joinSteps(tokens sqltext.Tokens, list span) (steps []joinStep) {
	starts, operands := []int{list.first}, []int{list.first}
	conditions, commas, right := 0, false, false
	for i := list.first; i < list.end; i = tokens.Closing(i) + 1 {
		switch token := tokens[i]; {
		case tokens.Get(i-1).Is(".", "FOR"): // a name, or an index hint
		case token.Is("ON", "USING"):
			conditions++
			if conditions > 1 { // joins that nest without brackets
				return nil
			}
		case token.Is(",", "JOIN", "STRAIGHT_JOIN"):
			start := i
			for !token.Is(",") && tokens[start-1].Is(joinModifiers...) && !tokens.Get(start-2).Is(".") {
				start, right = start-1, right || tokens[start-1].Is("RIGHT")
			}
			starts, operands, conditions, commas = append(starts, start), append(operands, i+1), 0, commas || token.Is(",")
		}
	}
	if commas && right { // a comma binds last, so the tables after it may not be needed
		return nil
	}
	tables := 0
	for i, end := range append(slices.Clone(starts[1:]), list.end) {
		inside := []joinStep{{tables: 1}}
		// A query in brackets has an alias after it, and a list of tables has none.
		closing := tokens.Closing(operands[i])
		bracketed := closing > operands[i] && (closing+1 == end || tokens[closing+1].Is("ON", "USING"))
		if bracketed {
			inside = joinSteps(tokens, span{operands[i] + 1, closing})
		}
		if inside == nil {
			return nil
		}
		tables += inside[len(inside)-1].tables
		if bracketed && i == 0 { // as MySQL stores a view
			steps = inside
		} else {
			steps = append(steps, joinStep{span{starts[i], end}, span{list.first, end}, tables})
		}
	}
	return steps
}

// withClause returns the block's WITH, which is empty if it has none.
func (b *block) withClause() span {
	for i, depth := b.start-1, 0; b.node.With != nil && i >= 0 && depth >= 0; i-- {
		switch token := b.tokens[i]; {
		case token.Is(")"):
			depth++
		case token.Is("("):
			depth--
		case token.Is("WITH") && depth == 0:
			return span{i, b.start}
		}
	}
	return span{b.start, b.start}
}

// shown returns some tokens on one line, for a person. The database that expansion wrote before a table is left out, and so are the queries among tables.
func shown(tokens sqltext.Tokens, s span, database string, bare []string) string {
	var text strings.Builder
	for i := s.first; i < s.end; i++ {
		if i > s.first && tokens[i].Start > tokens[i-1].End() {
			text.WriteByte(' ')
		}
		word := tokens[i].Text
		switch before := tokens.Get(i - 1); {
		case word[0] == '`' && tokens[i].Name() == database && !before.Is(".") && tokens.Get(i+1).Is(".") && (before.Is("FROM", "JOIN", "STRAIGHT_JOIN", ",", "(") || tokens.Get(i+3).Is(".")):
			i += 2
			word = tokens[i].Text
			if slices.Contains(bare, tokens[i].Name()) {
				word = tokens[i].Name()
			}
		case word == "(" && tokens.Get(i+1).Is("SELECT", "WITH") && before.Is("FROM", "JOIN", "STRAIGHT_JOIN", "LATERAL"):
			word, i = "(…)", tokens.Closing(i)
		}
		text.WriteString(word)
	}
	return text.String()
}
