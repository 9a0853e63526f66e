package translate

import (
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/sqltext"
	"github.com/tidemark/tidemark/source/propose/migrate"
)

// midnight follows a DATE wherever Logstash, running in UTC, writes one.
const midnight = "T00:00:00.000Z"

// sql returns the field's value over the result's columns, before its form.
func (f *field) sql() string {
	if f.expression != "" {
		return f.expression
	}
	return conn.Identifier(f.column)
}

// plain reports whether the old tool had just the value of the field's SQL.
func (f *field) plain() bool { return f.alteredBy == "" && !f.reformed && f.form == model.FieldForm{} }

// mayBeNull allows for a NOT NULL column of an outer-joined table.
func (f *field) mayBeNull() bool { return f.column != "" && !f.notNull }

// literal quotes text as the statement's session reads it.
func (x *Index) literal(text string) string {
	return "'" + x.mode.Escape(sqltext.Token{Text: "''"}, text) + "'"
}

// set gives a field the text of a template over the other fields. If one of them is not known, the field goes.
func (x *Index) set(name, template string) {
	made := &field{name: name}
	var parts []string
	texts := migrate.Reference.Split(template, -1)
	for i, match := range migrate.Reference.FindAllStringSubmatch(template, -1) {
		f := x.field(match[1])
		if f == nil || !f.plain() {
			x.remove(name)
			x.Notes.Omit("the value of %s, since %s is not simply the statement's; add it under computed", shown(name), shown(match[1]))
			return
		}
		if texts[i] != "" {
			parts = append(parts, x.literal(texts[i]))
		}
		parts = append(parts, x.textOf(f))
		made.textNotes = append(made.textNotes, f.textNotes...)
	}
	if last := texts[len(texts)-1]; last != "" || parts == nil {
		parts = append(parts, x.literal(last))
	}
	made.id, made.expression = x.template(template), parts[0]
	if len(texts) > 1 {
		made.expression = "CONCAT(" + strings.Join(parts, ", ") + ")"
	}
	x.remove(name)
	x.fields = append(x.fields, made)
}

// textOf returns SQL for what Logstash puts in a template. For NULL, it leaves the reference as it is.
func (x *Index) textOf(f *field) string {
	sql := f.sql()
	switch {
	case f.boolean:
		sql = "ELT(1 + (" + sql + " <> 0), 'false', 'true')"
	case f.is(schema.Date):
		sql = "CONCAT(" + sql + ", '" + midnight + "')"
	}
	if f.mayBeNull() {
		return "IFNULL(" + sql + ", " + x.literal("%{"+shown(f.name)+"}") + ")"
	}
	return sql
}

// textNoteOf says how a column's text in a template may differ from Logstash's, or is "".
func textNoteOf(f *field) string {
	switch {
	case f.is(schema.Date):
		return f.name + " is followed by " + midnight + ", as Logstash wrote a DATE if it ran in UTC"
	case f.is(schema.Datetime, schema.Timestamp, schema.Time):
		return f.name + " has MySQL's form, where Logstash wrote a time such as 2024-01-02T03:04:05.000Z"
	case f.is(schema.Decimal, schema.Float, schema.Double, schema.Binary, schema.Year):
		return f.name + " may be spelled otherwise than by Logstash, since it is a " + strings.ToUpper(f.origin.BaseType)
	}
	return ""
}

// noteTexts names the differences in a template that makes the id or the routing.
func (x *Index) noteTexts(what, template string) {
	for _, match := range migrate.Reference.FindAllStringSubmatch(template, -1) {
		f := x.field(match[1])
		if f == nil {
			continue
		}
		for _, note := range f.textNotes {
			x.Notes.Add("In %s, %s.", what, note)
		}
		if f.boolean {
			x.Notes.Add("In %s, %s is now a number, where Logstash wrote true or false.", what, shown(f.name))
		}
	}
}

// split cuts a field as the tool's language does. Ruby and Java drop empty parts
// at the end, and Ruby takes one space to mean any run of white space.
func (x *Index) split(f *field, separator string) {
	if separator == "" {
		x.Notes.Omit("the split of %s into characters", shown(f.name))
		return
	}
	f.form = model.FieldForm{Split: separator}
	words := x.tool == migrate.Logstash && separator == " "
	switch {
	case x.tool == migrate.River, f.is(schema.Set) && separator == ",":
	case words && x.hasRegexpReplace && !f.is(schema.Binary):
		f.expression = "TRIM(REGEXP_REPLACE(" + f.sql() + ", " + x.literal(`[ \t\n\x0B\f\r]+`) + ", ' '))"
	case words:
		f.expression = "TRIM(" + f.sql() + ")"
		x.Notes.Add("%s is now split at each space. Logstash split it at any run of white space.", shown(f.name))
	default:
		f.expression = "TRIM(TRAILING " + x.literal(separator) + " FROM " + f.sql() + ")"
	}
}

// parseJSON keeps the document of a row whose text is not JSON, if the tool did.
func (x *Index) parseJSON(f *field) {
	f.form = model.FieldForm{As: "json", NullIfInvalid: x.tool == migrate.Logstash && !f.json}
	if f.form.NullIfInvalid {
		x.Notes.Add("%s is null where the text is not JSON. Logstash left such a row as it was.", shown(f.name))
	}
}
