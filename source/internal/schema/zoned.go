package schema

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/source/internal/conn"
)

// Converter writes SQL that moves a time between UTC and the application's zone.
type Converter interface {
	// Wall returns what the zone's clocks show at a time that is given in UTC.
	Wall(instant string) string
	// UTC is the reverse of Wall.
	UTC(wall string) string
}

// aliasMark stands for the table's alias. The server prints a NUL in a string as \0.
const aliasMark = "\x00"

// Zoned reports whether the column is VIRTUAL and depends on the session's time
// zone. Ours is UTC, so Of returns an expression for what the application sees.
// An index or the binlog holds what the writer's session saw, which may be neither.
func (c *Column) Zoned() bool { return c.restated != "" }

// Zoned reports whether any of the columns is.
func (k Key) Zoned() bool { return slices.ContainsFunc(k, (*Column).Zoned) }

// restate finds the zoned columns. A column is generated only from earlier ones,
// or from ones that are not generated.
func (t *Table) restate(zone Converter, mariaDB bool) {
	if zone == nil || !slices.ContainsFunc(t.Columns, func(c *Column) bool { return c.Generation != "" }) {
		return
	}
	declarations := t.declarations()
	for _, c := range t.Columns {
		expression := c.virtualExpression(declarations, mariaDB)
		if expression == nil || c.Kind == Timestamp && t.choosesTimestamp(expression) {
			continue
		}
		r := restatement{table: t, zone: zone}
		sql := c.stored("(" + r.rewrite(expression) + ")")
		if c.Kind == Timestamp {
			c.restated = zone.UTC(sql)
		} else if r.zoned {
			c.restated = sql
		}
	}
}

// VirtualExpression returns what a VIRTUAL column is worked out from, and "" for any other column.
func (t *Table) VirtualExpression(c *Column, mariaDB bool) string {
	if c.Generation == "" {
		return ""
	}
	return strings.Join(c.virtualExpression(t.declarations(), mariaDB), "")
}

func (c *Column) virtualExpression(declarations map[string]tokens, mariaDB bool) tokens {
	switch expression, rest := declarations[conn.Identifier(c.Name)].after(" GENERATED ALWAYS AS (").bracketed(); {
	case !rest.startWith(" VIRTUAL"):
		return nil
	case mariaDB:
		return expression
	}
	return c.decodedGeneration() // MySQL's definition shows "?" for some characters
}

func (t *Table) mentioned(token string) *Column {
	if token[0] != '`' {
		return nil
	}
	return t.Column(unquote(token)[0])
}

// choosesTimestamp reports whether an expression only picks one of some
// TIMESTAMP columns. In UTC that is exact, even in an hour that clocks repeat.
func (t *Table) choosesTimestamp(expression tokens) bool {
	return !slices.ContainsFunc(expression, func(token string) bool {
		if c := t.mentioned(token); c != nil {
			return c.Kind != Timestamp || c.Zoned()
		}
		return !slices.Contains([]string{"coalesce", "ifnull", "greatest", "least", "(", ",", ")", " "}, token)
	})
}

// restatement rewrites an expression to give in a UTC session what it gives in another zone.
type restatement struct {
	table *Table
	zone  Converter
	// zoned is whether the zone made a difference.
	zoned bool
}

func (r *restatement) rewrite(rest tokens) string {
	var sql strings.Builder
	for len(rest) > 0 {
		var piece string
		switch token, c := rest[0], r.table.mentioned(rest[0]); {
		case c != nil:
			// Neither of these looks at the time on the clock.
			rest = rest[1:]
			piece = r.column(c, rest.startWith(" is null") || rest.startWith(" is not null") || rest.startWith(" at time zone"))
		case rest.startWith("from_unixtime("):
			var arguments tokens
			arguments, rest = rest[2:].bracketed()
			piece, r.zoned = r.zone.Wall("from_unixtime("+r.rewrite(arguments)+")"), true
		case rest.startWith("unix_timestamp("):
			var arguments tokens
			arguments, rest = rest[2:].bracketed()
			piece = "unix_timestamp(" + r.instant(arguments) + ")"
		default:
			piece, rest = token, rest[1:]
		}
		sql.WriteString(piece)
	}
	return sql.String()
}

// column returns a column as the application's session sees it, or a TIMESTAMP in UTC if that is asked for.
func (r *restatement) column(c *Column, inUTC bool) string {
	r.zoned = r.zoned || c.Zoned()
	if c.Kind != Timestamp || inUTC {
		return c.Of(aliasMark)
	}
	r.zoned = true
	return r.zone.Wall(c.Of(aliasMark))
}

// instant rewrites the argument of UNIX_TIMESTAMP, which only MariaDB allows here.
func (r *restatement) instant(argument tokens) string {
	if len(argument) == 0 {
		return ""
	}
	if c := r.table.mentioned(argument[0]); len(argument) == 1 && c != nil && c.Kind == Timestamp {
		return r.column(c, true)
	}
	r.zoned = true
	return r.zone.UTC("(" + r.rewrite(argument) + ")")
}

var sizePattern = regexp.MustCompile(`\([\d,]+\)`)

// stored converts a value as storing it in the column does.
func (c *Column) stored(value string) string {
	cast := func(value, to string) string { return "CAST(" + value + " AS " + to + ")" }
	size, whole := sizePattern.FindString(c.Type), cast(value, "DECIMAL(65)")
	switch {
	case c.Kind == Year:
		return cast("LEFT("+whole+", 4)", "UNSIGNED")
	case c.Unsigned:
		return cast(whole, "UNSIGNED")
	case c.Kind == Integer:
		return cast(whole, "SIGNED")
	case c.Kind == Decimal || c.Kind == Date || c.Kind == Time || c.BaseType == "binary" || c.BaseType == "json":
		return cast(value, c.BaseType+size)
	case c.Kind == Datetime || c.Kind == Timestamp:
		return cast(value, "DATETIME"+size)
	case (c.Kind == Float || c.Kind == Double) && size != "":
		return cast(cast(value, "DECIMAL"+size), c.BaseType)
	case c.Kind == Float || c.Kind == Double:
		return cast(value, c.BaseType)
	case c.Kind == Binary:
		return fmt.Sprintf("LEFT(%s, %d)", cast(value, "BINARY"), c.Length)
	case c.Kind == Enum:
		labels := lists.Map(c.Labels, func(label string) string { return c.Collated(conn.Text(label)) })
		// A value that is no label is a label's number.
		list := strings.Join(labels, ", ")
		return "ELT(IFNULL(NULLIF(FIELD(" + c.Collated(value) + ", " + list + "), 0), " + whole + "), " + list + ")"
	case c.BaseType == "char":
		return "(" + c.Collated(fmt.Sprintf("RTRIM(LEFT(%s, %d))", value, c.Length)) + ")"
	case c.BaseType == "varchar":
		return "(" + c.Collated(fmt.Sprintf("LEFT(%s, %d)", value, c.Length)) + ")"
	case c.Charset != "":
		return "(" + c.Collated(value) + ")"
	default:
		return value
	}
}
