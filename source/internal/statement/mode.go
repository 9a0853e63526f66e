package statement

import (
	"strings"

	"github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/mysql"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/sqltext"
)

// otherInOracle are the functions that MariaDB's ORACLE mode redefines.
var otherInOracle = strings.Fields("CONCAT DECODE LENGTH LPAD LTRIM MID REGEXP_REPLACE REPLACE RPAD RTRIM SUBSTR SUBSTRING TRIM")

// admit is the one way in for users' SQL. It returns text that means in our sessions what sql means
// in the user's own client. Ours have the stock quoting, since a view is written into the same query.
func (an *Analyser) admit(key, sql string) (string, error) {
	if len(sql) > maxBytes {
		return "", tooLong(key)
	}
	var edits []sqltext.Edit
	tokens := an.Mode.Tokenize(sql)
	for i, token := range tokens {
		if flag, what, fix := an.untranslatable(tokens, i); flag != "" {
			return "", model.Mistake(key, "sql_mode has %s, which changes what %s means", flag, what).Fix("%s", fix)
		}
		edit := sqltext.Edit{Start: token.Start, End: token.End()}
		switch {
		case an.Mode.IsString(token) && an.Mode.Has(sqltext.NoBackslashEscapes):
			backslash := `\\`
			if an.lacksEscape(tokens, i-1) { // in our sessions the pattern has one
				backslash = `\\\\`
			}
			edit.Text = strings.ReplaceAll(token.Text, `\`, backslash)
		case len(token.Text) > 1 && token.Text[0] == '"' && an.Mode.Has(sqltext.ANSIQuotes):
			// The spaces keep it from running into a name in backticks.
			edit.Text = conn.Identifier(strings.ReplaceAll(token.Text[1:len(token.Text)-1], `""`, `"`))
			if next := tokens.Get(i + 1); next.Start == token.End() && strings.HasPrefix(next.Text, "`") {
				edit.Text += " "
			}
			if strings.HasSuffix(sql[:token.Start], "`") {
				edit.Text = " " + edit.Text
			}
		default:
			continue
		}
		edits = append(edits, edit)
	}
	sql = sqltext.Apply(sql, edits)
	return sql, screen(key, sql)
}

// untranslatable returns the flag under which token i has a meaning that our sessions cannot give it, or "".
func (an *Analyser) untranslatable(tokens sqltext.Tokens, i int) (flag, what, fix string) {
	const oracle, emptyIsNull = "ORACLE", "EMPTY_STRING_IS_NULL"
	token, before, next := tokens[i], tokens.Get(i-1), tokens.Get(i+1)
	pipes := token.Is("|") && next.Is("|")
	switch {
	case (pipes || token.Is(otherInOracle...) && next.Is("(") || token.Is("DATE") && before.Is("AS", ",") && next.Is(")")) && an.Mode.Has(oracle):
		what = strings.ToUpper(token.Text)
		if pipes {
			what = "||"
		}
		return oracle, what, "use CONCAT_WS, CHAR_LENGTH, LEFT or DATE(), or work the value out in a generated column"
	case len(token.Text) == 2 && an.Mode.IsString(token) && !before.Is("SEPARATOR") && an.Mode.Has(emptyIsNull):
		return emptyIsNull, token.Text, "write NULL, or SPACE(0) for empty text"
	case an.lacksEscape(tokens, i):
		if after := tokens.Get(i + 2); !an.Mode.IsString(next) || an.Mode.IsString(after) || after.Is("|") {
			return sqltext.NoBackslashEscapes, "a backslash in the pattern of LIKE", "name an escape character, as in LIKE (pattern) ESCAPE '!'"
		}
	}
	return "", "", ""
}

// lacksEscape reports whether token i is a LIKE that has no escape character in the client. MariaDB's always has one.
func (an *Analyser) lacksEscape(tokens sqltext.Tokens, i int) bool {
	if !tokens.Get(i).Is("LIKE") || an.MariaDB || !an.Mode.Has(sqltext.NoBackslashEscapes) || tokens.Get(i-1).Is("SOUNDS", ".") {
		return false
	}
	last := tokens.EndOfCall(tokens.EndOfName(i + 1))
	if tokens.Get(i + 1).Is("(") {
		last = tokens.Closing(i + 1)
	}
	return !tokens.Get(last + 1).Is("ESCAPE")
}

// parser returns one that reads admitted text as our sessions do.
func (an *Analyser) parser() *parser.Parser {
	var mode mysql.SQLMode
	for _, flag := range []string{"HIGH_NOT_PRECEDENCE", "IGNORE_SPACE", "PIPES_AS_CONCAT"} {
		if an.Mode.Has(flag) {
			mode |= mysql.Str2SQLMode[flag]
		}
	}
	p := parser.New()
	p.SetSQLMode(mode)
	return p
}
