package plan

import (
	"regexp"
	"slices"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// columnMention matches a column's name at the start of SQL, with its qualifiers.
var columnMention = regexp.MustCompile("^(?:" + sqlName + `\s*\.\s*)*` + sqlName)

const sqlName = "(?:`(?:[^`]|``)*`|[\\w$[:^ascii:]]+)"

// restated returns SQL that checkSQL has accepted, with each zoned column
// replaced by its value in the application's zone. The rest still runs in UTC.
func (s *step) restated(sql string, use sqlUse) string {
	var found references
	if found.collect(sql, use) != nil { // checkSQL reports it
		return sql
	}
	// From the end, so that the positions before a replacement stay true.
	slices.SortFunc(found.mentions, func(a, b *ast.ColumnNameExpr) int { return b.OriginTextPosition() - a.OriginTextPosition() })
	for _, mention := range found.mentions {
		if c := s.table.Column(mention.Name.Name.O); c != nil && c.Zoned() {
			start := mention.OriginTextPosition() - len(use.lead())
			end := start + len(columnMention.FindString(sql[start:]))
			sql = sql[:start] + " " + followedBy(c.Of(s.alias), sql[end:])
		}
	}
	return sql
}

var jsonArrow = regexp.MustCompile(`^\s*(->>?)\s*('(?:[^'\\]|\\.|'')*'|"(?:[^"\\]|\\.|"")*")`)

// followedBy spells out the JSON operators, which take only a column's name.
func followedBy(value, rest string) string {
	arrow := jsonArrow.FindStringSubmatch(rest)
	if arrow == nil {
		return value + rest
	}
	value = "JSON_EXTRACT(" + value + ", " + arrow[2] + ")"
	if arrow[1] == "->>" {
		value = "JSON_UNQUOTE(" + value + ")"
	}
	return value + rest[len(arrow[0]):]
}

// checkZoned refuses the uses of zoned columns that cannot be made right, and
// warns of those that cannot use an index.
func (p *Plan) checkZoned() error {
	for _, s := range p.steps {
		for _, c := range s.used {
			joins := slices.Contains(s.join, c) || slices.ContainsFunc(s.joined, func(below *step) bool { return slices.Contains(below.parentJoin, c) })
			switch {
			case !c.Zoned():
			case c.Kind == schema.Set || c.Kind == schema.Other || c.Kind == schema.Point || c.Kind == schema.Geometry:
				return zonedMistake(s.key, s.table, c, "Tidemark cannot work out a value of type "+c.BaseType+" in that zone")
			case slices.Contains(s.table.Key, c):
				return zonedMistake(s.key+".table", s.table, c, "it cannot name a row, and the table has no primary key")
			case joins && c.Kind == schema.Enum:
				return zonedMistake(s.key, s.table, c, "as an ENUM it can only be a field")
			case joins:
				p.notice(s.key, storeColumn(c), "%s of %s is VIRTUAL and depends on the session's time zone, so a join on it uses no index, and a change may cost a reconcile", c.Name, s.table.Name)
			}
		}
	}
	return nil
}

func zonedMistake(key string, t *schema.Table, c *schema.Column, consequence string) error {
	return model.Mistake(key, "%s of %s is VIRTUAL and depends on the session's time zone, and %s", c.Name, t.Name, consequence).
		Fix("%s, or do without it", storeColumn(c))
}

func storeColumn(c *schema.Column) string {
	return "make " + conn.Identifier(c.Name) + " a STORED column"
}
