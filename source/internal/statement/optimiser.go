package statement

import (
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/sqltext"
)

// addOptimizerHints keeps a subquery from the plans under which MySQL 8.4 gives wrong results. A batch's keys
// change the plan, so a statement that is right by itself may meet them. The session's optimizer_switch
// would not do: the keys reach derived tables by semi-joins, and grouped subqueries need materialising.
func (a *analysis) addOptimizerHints(b *block) {
	operator := b.start - 1
	for a.tokens.Get(operator).Is("(") {
		operator--
	}
	word := a.tokens.Get(operator)
	compared := word.Is("IN", "ANY", "SOME", "ALL") && !a.tokens.Get(operator-1).Is("UNION", "EXCEPT", "INTERSECT")
	if a.MariaDB || operator == b.start-1 || !compared && !word.Is("EXISTS") {
		return
	}
	// A materialised semi-join can lose its equality, and any semi-join in an ON the outer join's row of NULLs.
	hint := " /*+ NO_SEMIJOIN(MATERIALIZATION) */"
	if a.inOn(b.start) {
		hint = " /*+ SUBQUERY(INTOEXISTS) */"
	}
	a.edits = append(a.edits, before(a.tokens, b.start+1, hint))
	if compared && len(b.relations) == 1 && b.relations[0].use == nil {
		a.addSecondTable(b)
	}
}

// inOn reports whether a token is part of an ON, at any depth.
func (a *analysis) inOn(at int) bool {
	for i, token := range a.tokens[:at] {
		if token.Is("ON") && at < a.tokens.Find(i, "JOIN", ",", "WHERE", "GROUP", "HAVING", "WINDOW", "ORDER", "LIMIT", "UNION") {
			return true
		}
	}
	return false
}

// addSecondTable joins one constant row. Where IN looks a value up in a lone derived table, MySQL drops the WHERE.
func (a *analysis) addSecondTable(b *block) {
	for _, f := range b.node.Fields.Fields {
		if f.WildCard != nil && f.WildCard.Table.O == "" {
			a.edits = append(a.edits, sqltext.Edit{Start: f.Offset, End: f.Offset, Text: " " + conn.Identifier(b.relations[0].alias) + "."})
		}
	}
	a.edits = append(a.edits, before(a.tokens, b.endOfList()+1, " (SELECT 1 AS tidemark_one) AS tidemark_one, "))
}
