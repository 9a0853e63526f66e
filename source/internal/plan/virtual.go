package plan

import (
	"regexp"
	"slices"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/clock"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/sqltext"
)

var jsonArrow = regexp.MustCompile(`^\s*(->>?)\s*('(?:[^'\\]|\\.|'')*'|"(?:[^"\\]|\\.|"")*")`)

// restate returns the edit that replaces the name at an offset of sql with value. It
// expands the JSON operators, which take only a column's name.
func restate(sql string, offset int, value string) sqltext.Edit {
	tokens := sqltext.Tokenize(sql)
	end := tokens[tokens.EndOfName(tokens.At(offset))].End()
	if arrow := jsonArrow.FindStringSubmatch(sql[end:]); arrow != nil {
		value, end = "JSON_EXTRACT("+value+", "+arrow[2]+")", end+len(arrow[0])
		if arrow[1] == "->>" {
			value = "JSON_UNQUOTE(" + value + ")"
		}
	}
	return sqltext.Edit{Start: offset, End: end, Text: " " + value}
}

// checkVirtual refuses the VIRTUAL columns in use whose value can change while their row does not.
func (b *binder) checkVirtual() error {
	for _, u := range b.graph.Uses {
		for _, c := range u.Used {
			if err := b.analyser.CheckVirtual(u.Key, u.Table, c); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkZoned refuses the uses of zoned columns that cannot be made right, and
// warns of those that cannot use an index.
func (b *binder) checkZoned() error {
	for _, u := range b.graph.Uses {
		for _, c := range u.Used {
			joins := u.Joins(c)
			switch {
			case !c.Zoned():
			case c.Kind == schema.Set || c.Kind == schema.Other || c.Kind == schema.Point || c.Kind == schema.Geometry:
				return zonedMistake(u.Key, u.Table, c, "Tidemark cannot work out a value of type "+c.BaseType+" in that zone")
			case slices.Contains(u.Table.Key, c):
				return zonedMistake(u.Key+".table", u.Table, c, "it cannot name a row, and the table has no primary key")
			case slices.Contains(b.graph.IDs.Key, c):
				return zonedMistake(u.Key+".id", u.Table, c, "it cannot name a row")
			case slices.ContainsFunc(u.Bounds, func(bound clock.Bound) bool { return bound.Column == c }):
				return zonedMistake(u.Key, u.Table, c, "it cannot be compared with the clock")
			case joins && c.Kind == schema.Enum:
				return zonedMistake(u.Key, u.Table, c, "as an ENUM it can only be a field")
			case joins:
				b.warn(u.Key, storeColumn(c), "%s of %s is VIRTUAL and depends on the session's time zone, so a join on it uses no index, and a change may cost a reconcile", c.Name, u.Table.Name)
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
