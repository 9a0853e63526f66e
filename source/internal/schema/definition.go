package schema

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidemark/tidemark/source/internal/conn"
)

// tokenPattern splits SQL as the server prints it into names, strings, words and single bytes.
var tokenPattern = regexp.MustCompile(`(?s)` + quotedName + `|'(?:[^'\\]|\\.)*'|\w+|.`)

// tokens are a stretch of SQL. Spaces are tokens too.
type tokens []string

func tokenize(sql string) tokens { return tokenPattern.FindAllString(sql, -1) }

func (t tokens) startWith(sql string) bool {
	start := tokenize(sql)
	return len(t) >= len(start) && slices.EqualFunc(t[:len(start)], start, strings.EqualFold)
}

// after returns what follows the first occurrence of sql, or nil.
func (t tokens) after(sql string) tokens {
	wanted := tokenize(sql)
	for i := range len(t) - len(wanted) + 1 {
		if slices.Equal(t[i:i+len(wanted)], wanted) {
			return t[i+len(wanted):]
		}
	}
	return nil
}

// bracketed takes what follows an opening bracket, and splits it at the closing one.
func (t tokens) bracketed() (inside, rest tokens) {
	depth := 0
	for i, token := range t {
		switch {
		case token == "(":
			depth++
		case token == ")" && depth == 0:
			return t[:i], t[i+1:]
		case token == ")":
			depth--
		}
	}
	return t, nil
}

// declarations returns each column's line of SHOW CREATE TABLE, by its quoted name.
func (t *Table) declarations() map[string]tokens {
	lines := map[string]tokens{}
	for rest := tokenize(t.definition).after("\n  "); len(rest) > 0; rest = rest.after("\n  ") {
		if end := slices.Index(rest, "\n"); end > 0 {
			lines[rest[0]] = rest[:end]
		}
	}
	return lines
}

var unescaper = strings.NewReplacer(`\\`, `\`, `\'`, `'`, `\0`, "\x00", `\n`, "\n", `\r`, "\r", `\Z`, "\x1a")

// decodedGeneration returns the expression that MySQL's information_schema
// shows escaped, and with a character for each byte. A string is in a character
// set of its own, which is named before it, so one beyond ASCII is put in hex.
func (c *Column) decodedGeneration() tokens {
	var raw []byte
	for _, r := range unescaper.Replace(c.Generation) {
		raw = append(raw, byte(r))
	}
	expression := tokenize(string(raw))
	for i, token := range expression {
		if token[0] == '\'' && strings.ContainsFunc(token, func(r rune) bool { return r >= utf8.RuneSelf }) {
			expression[i] = fmt.Sprintf(" X'%x'", unescaper.Replace(token[1:len(token)-1]))
		}
	}
	return expression
}

// SRID returns the reference system that all of a column's values have, if the
// table declares one and holds them to it.
func (t *Table) SRID(c *Column) (_ uint32, declared bool) {
	rest := t.declarations()[conn.Identifier(c.Name)].after("/*!80003 SRID ")
	if len(rest) == 0 || !slices.Contains(t.Columns, c) {
		return 0, false
	}
	srid, err := strconv.ParseUint(rest[0], 10, 32)
	return uint32(srid), err == nil
}
