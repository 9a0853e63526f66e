package statement

import (
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/sqltext"
)

// Standalone returns a user's SELECT that is only run and never followed, as our sessions must be sent it.
func (an *Analyser) Standalone(key, sql string) (string, error) {
	sql, err := an.admit(key, sql)
	if err != nil {
		return "", err
	}
	if !sqltext.Tokenize(sql).Get(0).Is("SELECT", "WITH", "(") {
		return "", model.Mistake(key, "it is not a SELECT").Fix("write one, such as SELECT code FROM stores")
	}
	return sql, nil
}
