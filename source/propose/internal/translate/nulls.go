package translate

import (
	"context"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/plan"
	"github.com/tidemark/tidemark/source/internal/sqltext"
	"github.com/tidemark/tidemark/source/internal/statement"
	"github.com/tidemark/tidemark/source/propose/migrate"
)

// A lower bound also kept out the rows whose value is NULL, such as drafts under
// published_at > :sql_last_value. So it goes without a trace only where there can be none.

// nullTest reports whether an expression may be NULL.
type nullTest func(expression sqltext.Tokens) bool

func anythingMayBeNull(sqltext.Tokens) bool { return true }

// withoutPolling returns the index's statement with its parameters bound, and its lower bounds taken out.
func (x *Index) withoutPolling(ctx context.Context, setting plan.Setting) (string, error) {
	if err := refuseIntricate(x.SQL); err != nil {
		return "", err
	}
	bound := bindParameters(x.SQL, x.Parameters, x.Bound)
	// The caller meets this trial's mistakes again, and reports them.
	trial, _ := migrate.Expand(dropPolling(bound, anythingMayBeNull, new(migrate.Notes), new(migrate.Notes)), x.Hidden)
	mayBeNull := anythingMayBeNull
	if result, err := setting.Analyser().Select(ctx, "", trial); err == nil {
		mayBeNull = nullTestOf(result)
	} else if !model.IsError[*model.ConfigError](err) {
		return "", err
	}
	return dropPolling(bound, mayBeNull, &x.Notes, &x.Obstacles), nil
}

// nullTestOf trusts only the root's NOT NULL columns, since another table may be outer-joined.
func nullTestOf(result *statement.Select) nullTest {
	root := result.LikelyRoot()
	return func(expression sqltext.Tokens) bool {
		namesColumn := false
		for i, token := range expression {
			for _, mention := range result.Mentions {
				otherTable := expression.Get(i-1).Is(".") && !isName(expression.Get(i-2), mention.Alias)
				if otherTable || !isName(token, conn.Identifier(mention.Column.Name)) {
					continue
				}
				if mention.Column.Nullable || mention.Use != root {
					return true
				}
				namesColumn = true
			}
		}
		return !namesColumn
	}
}

func isName(token sqltext.Token, quotedName string) bool {
	return strings.EqualFold(token.Text, quotedName) || strings.EqualFold(conn.Identifier(strings.Trim(token.Text, `"`)), quotedName)
}
