package sqltext

import (
	"regexp"
	"slices"
	"strings"
)

// Mode is a value of sql_mode, as the server prints it.
type Mode string

// The flags that decide where a quoted token ends, and what it holds.
const (
	ANSIQuotes         = "ANSI_QUOTES"
	NoBackslashEscapes = "NO_BACKSLASH_ESCAPES"
)

// Has reports whether a flag is set.
func (m Mode) Has(flag string) bool { return slices.Contains(strings.Split(string(m), ","), flag) }

// Only returns the mode with no flags but the given ones.
func (m Mode) Only(flags ...string) Mode {
	return Mode(strings.Join(slices.DeleteFunc(slices.Clone(flags), func(flag string) bool { return !m.Has(flag) }), ","))
}

const (
	singleQuoted, singleQuotedVerbatim = `'(?:[^'\\]|\\.|'')*'`, `'(?:[^']|'')*'`
	doubleQuoted, doubleQuotedVerbatim = `"(?:[^"\\]|\\.|"")*"`, `"(?:[^"]|"")*"`
)

var (
	stockTokens    = tokenPattern(singleQuoted, doubleQuoted)
	ansiTokens     = tokenPattern(singleQuoted, doubleQuotedVerbatim)
	verbatimTokens = tokenPattern(singleQuotedVerbatim, doubleQuotedVerbatim)
)

// The first group matches what is skipped.
func tokenPattern(single, double string) *regexp.Regexp {
	return regexp.MustCompile(`(?s)([\s\v]+|#[^\n]*|--(?:[\x00-\x09\x0b-\x20\x7f][^\n]*|\n|$)|/\*.*?\*/)|` +
		"`(?:[^`]|``)*`|" + single + "|" + double + `|\d+\.\d*|[\w$[:^ascii:]]+|.`)
}

// Tokenize cuts SQL into tokens as a session in the mode does.
func (m Mode) Tokenize(sql string) (tokens Tokens) {
	pattern := stockTokens
	if m.Has(NoBackslashEscapes) {
		pattern = verbatimTokens
	} else if m.Has(ANSIQuotes) {
		pattern = ansiTokens
	}
	for _, match := range pattern.FindAllStringSubmatchIndex(sql, -1) {
		if skipped := match[2] >= 0; !skipped {
			tokens = append(tokens, Token{sql[match[0]:match[1]], match[0]})
		}
	}
	return tokens
}

// IsString reports whether a token is a string in the mode.
func (m Mode) IsString(t Token) bool {
	return len(t.Text) > 1 && (t.Text[0] == '\'' || t.Text[0] == '"' && !m.Has(ANSIQuotes))
}

// Escape returns text as it must be written inside a quoted token.
func (m Mode) Escape(inside Token, text string) string {
	if m.IsString(inside) && !m.Has(NoBackslashEscapes) {
		text = strings.ReplaceAll(text, `\`, `\\`)
	}
	quote := inside.Text[:1]
	return strings.ReplaceAll(text, quote, quote+quote)
}
