package translate

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/propose/migrate"
)

// keep adds a Keep step's condition to where. It tests the fields as the steps so far have left them.
func (x *Index) keep(step migrate.Step) {
	sql, translated := x.conditionSQL(step.When)
	if !translated {
		x.Obstacles.Add("%s chose rows by a value that is not simply the statement's; put that in WHERE", step.Argument)
		return
	}
	if !slices.Contains(x.conditions, sql) {
		x.conditions = append(x.conditions, sql)
	}
	x.definition.Where = strings.Join(x.conditions, " AND ")
	x.Notes.Add("where does the work of %s. A row that stops matching now loses its document.", step.Argument)
}

// conditionSQL returns one operand of AND. Only a comparison of order can be NULL.
func (x *Index) conditionSQL(c *migrate.Condition) (sql string, translated bool) {
	if c.Parts == nil {
		f := x.field(c.Field)
		if f == nil || !f.plain() || f.json {
			return "", false
		}
		return x.testSQL(c, f)
	}
	parts := make([]string, len(c.Parts))
	for i, part := range c.Parts {
		parts[i], translated = x.conditionSQL(part)
		if !translated {
			return "", false
		}
	}
	if c.Operator == migrate.Not {
		return "NOT " + parts[0], true
	}
	return "(" + strings.Join(parts, " "+strings.ToUpper(string(c.Operator))+" ") + ")", true
}

var numeral = regexp.MustCompile(`^-?\d+(\.\d*)?$`)

func (x *Index) testSQL(c *migrate.Condition, f *field) (sql string, translated bool) {
	value, operator := f.sql(), strings.Replace(string(c.Operator), "==", "<=>", 1)
	text := !f.boolean && (f.column == "" || f.is(schema.Text, schema.Enum, schema.Set))
	number := f.is(schema.Integer, schema.Decimal, schema.Double, schema.Float)
	untyped := !f.boolean && f.column != "" && f.origin == nil
	if c.Operator != migrate.Equal && c.Operator != migrate.Truthy && c.Operator != migrate.Contains && f.mayBeNull() {
		x.Notes.Add("A row whose %s is NULL may now be left out. Logstash failed to compare it.", shown(f.name))
	}
	switch {
	case c.Operator == migrate.Truthy && f.boolean:
		return "(" + value + " IS TRUE)", true
	case c.Operator == migrate.Truthy && (text || untyped):
		return "(IFNULL(" + f.bytes() + ", '') NOT IN ('', 'false'))", true
	case c.Operator == migrate.Truthy:
		return "(" + value + " IS NOT NULL)", true
	case c.Operator == migrate.Contains:
		return "(IFNULL(LOCATE(" + x.literal(c.Value) + ", " + f.bytes() + "), 0) > 0)", text || untyped
	case f.boolean:
		truth := map[string]string{"1": "TRUE", "true": "TRUE", "0": "FALSE", "false": "FALSE"}[c.Value]
		x.noteUnlikeTypes(f, "a boolean")
		return "(" + value + " IS " + truth + ")", truth != "" && c.Operator == migrate.Equal
	case number && !c.Number:
		x.noteUnlikeTypes(f, "a number")
		fallthrough
	case number, untyped && c.Number:
		return "(" + value + " " + operator + " " + c.Value + ")", numeral.MatchString(c.Value)
	case text && c.Number:
		x.noteUnlikeTypes(f, "text")
	}
	return "(" + f.bytes() + " " + operator + " " + x.literal(c.Value) + ")", (text || untyped) && (!c.Number || c.Operator == migrate.Equal)
}

func (x *Index) noteUnlikeTypes(f *field, kind string) {
	x.Notes.Add("Logstash read %s as %s, which never matched the condition's value of another type. In where it can match, so the rows may differ.", shown(f.name), kind)
}

// bytes returns SQL for the field's text in UTF-8. Logstash tells cases, accents and trailing spaces apart.
func (f *field) bytes() string {
	if f.origin != nil && f.origin.Unicode() {
		return "CAST(" + f.sql() + " AS BINARY)"
	}
	return "CAST(CONVERT(" + f.sql() + " USING utf8mb4) AS BINARY)"
}
