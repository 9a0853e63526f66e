package schema

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/source/internal/conn"
)

// These statements are only suggested. Each must run in a client with stock settings.

var zeroDateDefault = regexp.MustCompile(`DEFAULT '(0000-\d\d-\d\d|\d{4}-00-\d\d|\d{4}-\d\d-00)`)

// Alter returns the statement that makes a change to the table.
func (t *Table) Alter(change string) string {
	return t.allowingZeroDates("ALTER TABLE " + t.Name.SQL() + " " + change)
}

// allowingZeroDates is needed because MySQL's stock sql_mode refuses any DDL on a table with such a default.
func (t *Table) allowingZeroDates(statement string) string {
	if zeroDateDefault.MatchString(t.definition) {
		return "SET SESSION sql_mode = 'STRICT_TRANS_TABLES'; " + statement
	}
	return statement
}

// CreateIndex returns a statement that gives the table an index on columns.
func (t *Table) CreateIndex(columns Key) string {
	// Of four-byte characters, so many fit a part in every row format, a TINYTEXT, and one index.
	const inPart, inTiny, inInnoDB, inOthers = 191, 63, 740, 230
	room := int64(inOthers)
	if t.Transactional {
		room = inInnoDB
	}
	texts := int64(len(lists.Filter(columns, func(c *Column) bool { return c.Kind != Enum && c.Length > 0 })))
	parts := columns.Quoted()
	for i, c := range columns {
		prefix := min(inPart, room/max(texts, 1))
		if strings.HasPrefix(c.BaseType, "tiny") {
			prefix = min(prefix, inTiny)
		}
		if long := strings.HasSuffix(c.BaseType, "text") || strings.HasSuffix(c.BaseType, "blob"); long || c.Length > prefix && c.Kind != Enum {
			parts[i] += "(" + strconv.FormatInt(prefix, 10) + ")"
		}
	}
	return t.allowingZeroDates("CREATE INDEX " + t.freeIndexName(columns) + " ON " + t.Name.SQL() + " (" + strings.Join(parts, ", ") + ")")
}

// freeIndexName reads the definition, which also has the indexes that queries cannot use.
func (t *Table) freeIndexName(columns Key) string {
	const longest = 60 // leaves room for a number
	runes := []rune("by_" + strings.Join(columns.Names(), "_"))
	stem := strings.TrimRight(string(runes[:min(len(runes), longest)]), " ")
	name := conn.Identifier(stem)
	for n := 2; strings.Contains(strings.ToLower(t.definition), strings.ToLower("KEY "+name)); n++ {
		name = conn.Identifier(stem + "_" + strconv.Itoa(n))
	}
	return name
}
