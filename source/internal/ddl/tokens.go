package ddl

import (
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser"

	"github.com/tidemark/tidemark/internal/lists"
)

// The parser lacks much of the servers' grammar, such as triggers and spatial
// types. Its lexer still says what kind of statement it has been given.

// headLength is enough for CREATE OR REPLACE TABLE IF NOT EXISTS d . t, and the token after it.
const headLength = 11

// head is a statement's first tokens, in lower case and without quotes. A literal is "?".
type head []string

func headOf(text string) head {
	tokens := strings.SplitN(parser.Normalize(text, "ON"), " ", headLength+1)
	tokens = tokens[:min(len(tokens), headLength)]
	return lists.Map(tokens, func(token string) string { return strings.Trim(token, "`") })
}

func (h head) at(i int) string {
	if i < len(h) {
		return h[i]
	}
	return ""
}

func (h head) is(i int, words ...string) bool { return slices.Contains(words, h.at(i)) }

// skip drops those of the words that come first.
func (h head) skip(words ...string) head {
	for len(h) > 0 && h.is(0, words...) {
		h = h[1:]
	}
	return h
}

// object starts with the kind of thing that the verb acts on.
func (h head) object() head { return h[min(1, len(h)):].skip("or", "replace", "online", "ignore") }

// kind is what a statement does.
type kind int

const (
	// unknown may change any row, and any table that it names.
	unknown kind = iota
	// harmless changes no row and no table's definition.
	harmless
	privileges
	definition
	// data stands in the log in place of its rows.
	data
)

func (h head) kind() kind {
	object := h.object()
	switch h.at(0) {
	case "savepoint", "rollback", "release", "optimize":
		return harmless
	case "grant", "revoke", "flush":
		return privileges
	case "analyze": // MariaDB's ANALYZE UPDATE makes the update
		if object.is(0, "table", "tables") {
			return harmless
		}
		return data
	case "set":
		if object.is(0, "password", "default") {
			return harmless
		}
	case "insert", "update", "delete", "replace", "select", "with", "do":
		return data
	case "truncate", "repair", "import":
		return definition
	case "create", "alter", "drop", "rename":
		if object.is(0, "database", "schema") && h.is(0, "create", "alter") && !h.is(1, "or") ||
			object.is(0, "algorithm", "definer", "sql", "user", "role", "view", "trigger", "procedure", "function", "aggregate", "package",
				"event", "temporary", "instance", "server", "resource") {
			return harmless
		}
		return definition
	}
	return unknown
}

// defines returns the name, without its database, of the table that a CREATE or
// ALTER TABLE is for. It is "" for other statements, and if the name is not plain.
func (h head) defines() string {
	object := h.object()
	if !h.is(0, "create", "alter") || !object.is(0, "table") {
		return ""
	}
	name := object[1:].skip("if", "not", "exists")
	if name.is(1, ".") {
		name = name[2:]
	}
	if !plain(name.at(0)) || strings.HasPrefix(name.at(1), ".") {
		return ""
	}
	return name[0]
}

// createsIfAbsent reports whether the statement leaves a table that exists alone.
func (h head) createsIfAbsent() bool { return h.is(0, "create") && h.is(1, "table") && h.is(2, "if") }

// plain reports whether the name is one token, whatever the quoting rules.
func plain(name string) bool {
	return name != "" && strings.IndexAny(name, "0123456789") != 0 && !strings.ContainsAny(name, " ?(.`\"")
}
