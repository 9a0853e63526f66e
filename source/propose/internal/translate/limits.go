package translate

import (
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/sqltext"
)

// dropPolling reads a statement again for each bracket around each condition.
const (
	maxBrackets   = 32
	maxConditions = 200
)

// refuseIntricate returns a mistake for a statement that dropPolling would take long over.
func refuseIntricate(sql string) error {
	depth, conditions := 0, 0
	for _, token := range sqltext.Tokenize(sql) {
		switch {
		case token.Is("("):
			depth++
		case token.Is(")"):
			depth = max(depth-1, 0)
		case token.Is("WHERE", "HAVING", "ON"):
			conditions++
		}
		if depth > maxBrackets || conditions > maxConditions {
			return model.Mistake("", "its statement nests more than %d deep, or has over %d WHERE, HAVING and ON clauses", maxBrackets, maxConditions).
				Fix("take :%s out by hand, and try it with check", lastValue)
		}
	}
	return nil
}
