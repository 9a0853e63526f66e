// Package sqltext edits users' SQL in place. Printing a parser's tree instead could
// change what the text means.
package sqltext

import (
	"cmp"
	"slices"
	"strings"
)

// Token is a word, a quoted name, a string or one other character.
type Token struct {
	Text  string
	Start int
}

// End is the offset after the token.
func (t Token) End() int { return t.Start + len(t.Text) }

// Is reports whether the token is one of the words, in any case.
func (t Token) Is(words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(t.Text, word) })
}

// Name returns the token as a name, without its backticks.
func (t Token) Name() string {
	if len(t.Text) < 2 || t.Text[0] != '`' {
		return t.Text
	}
	return strings.ReplaceAll(t.Text[1:len(t.Text)-1], "``", "`")
}

// Tokens are some SQL without its spaces and comments.
type Tokens []Token

// Tokenize cuts SQL in the stock quoting into tokens.
func Tokenize(sql string) Tokens { return Mode("").Tokenize(sql) }

// Get returns token i, or an empty one beyond the ends.
func (ts Tokens) Get(i int) Token {
	if i < 0 || i >= len(ts) {
		return Token{}
	}
	return ts[i]
}

// At returns the number of the first token that starts at offset or later.
func (ts Tokens) At(offset int) int {
	i, _ := slices.BinarySearchFunc(ts, offset, func(t Token, offset int) int { return cmp.Compare(t.Start, offset) })
	return i
}

// Closing returns the number of the bracket that closes token i, or i if that opens none.
func (ts Tokens) Closing(i int) int {
	for at, depth := i, 0; ts.Get(i).Is("(") && at < len(ts); at++ {
		if ts[at].Is("(") {
			depth++
		} else if ts[at].Is(")") {
			depth--
			if depth == 0 {
				return at
			}
		}
	}
	return i
}

// EndOfCall returns the number of the last token of the function call at i. Some calls have no brackets.
func (ts Tokens) EndOfCall(i int) int {
	if ts.Get(i + 1).Is("(") {
		return ts.Closing(i + 1)
	}
	return i
}

// EndOfName returns the number of the last token of the qualified name at i.
func (ts Tokens) EndOfName(i int) int {
	for ts.Get(i + 1).Is(".") {
		i += 2
	}
	return min(i, len(ts)-1)
}

// Find returns the number of the first of the words from token i on, at its level of
// brackets. If there is none, it returns that of the closing bracket, or the end.
func (ts Tokens) Find(i int, words ...string) int {
	for ; i < len(ts) && !ts[i].Is(")"); i = ts.Closing(i) + 1 {
		if ts[i].Is(words...) && !ts.Get(i-1).Is(".") {
			break
		}
	}
	return i
}

// SplitOrder returns the expressions of an ORDER BY list, and what follows each: "" or " DESC".
func SplitOrder(sql string) (expressions, directions []string) {
	tokens := Tokenize(sql)
	for first := 0; first < len(tokens); {
		comma := tokens.Find(first, ",")
		last, direction := comma-1, ""
		if tokens[last].Is("ASC", "DESC") && !tokens.Get(last-1).Is(".") {
			if tokens[last].Is("DESC") {
				direction = " DESC"
			}
			last--
		}
		expressions, directions = append(expressions, sql[tokens[first].Start:tokens[last].End()]), append(directions, direction)
		first = comma + 1
	}
	return expressions, directions
}

// Edit replaces the bytes from Start to End. With both equal, it inserts.
type Edit struct {
	Start, End int
	Text       string
}

// Apply makes edits to sql. Insertions at one place keep their order, and come before
// a replacement there. An edit inside an earlier one's bytes is left out.
func Apply(sql string, edits []Edit) string {
	edits = slices.Clone(edits)
	slices.SortStableFunc(edits, func(a, b Edit) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(min(a.End-a.Start, 1), min(b.End-b.Start, 1)))
	})
	var edited strings.Builder
	done := 0
	for _, e := range edits {
		if e.Start >= done {
			edited.WriteString(sql[done:e.Start] + e.Text)
			done = e.End
		}
	}
	return edited.String() + sql[done:]
}

// Enclosed keeps SQL one operand, even if it ends in a comment.
func Enclosed(sql string) string {
	if strings.Contains(sql, "#") || strings.Contains(sql, "--") {
		sql += "\n"
	}
	return "(" + sql + ")"
}
