package translate

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/statement"
	"github.com/tidemark/tidemark/source/propose/migrate"
)

const idColumn = "_id"

// field is a field of the old tool's document.
type field struct {
	name string
	// It shows a column of the result, or else a template's text. origin is the table's column, if it is only that.
	column string
	origin *schema.Column
	// expression is its SQL, unless that is just the column.
	expression string
	notNull    bool
	// textNotes say how its text in a template may differ from the old tool's.
	textNotes []string
	// opaque is set for JSON whose types the statement does not show.
	json, opaque bool
	// id is the template that writes the value in an id.
	id      string
	form    model.FieldForm
	boolean bool
	// filtered is set for a column that the tool read but did not write.
	filtered bool
	// alteredBy names what changed the value in a way that is not translated.
	alteredBy string
	// reformed is set if the tool had it in another form, which hid nothing and is not translated.
	reformed bool
}

func (f *field) is(kinds ...schema.Kind) bool {
	return f.origin != nil && slices.Contains(kinds, f.origin.Kind)
}

func (x *Index) readColumns(result *statement.Select) {
	outputs, root := result.Outputs(), result.LikelyRoot()
	for _, output := range outputs {
		f := &field{name: output.Name, column: output.Name, origin: output.Column, id: idOf(output, outputs)}
		if x.Lower {
			f.name = strings.ToLower(f.name)
		}
		f.notNull = f.origin != nil && !f.origin.Nullable && output.Use == root
		f.json = output.Type.JSON
		f.opaque = f.json && output.Type.Field(f.name, true).Kind == model.FieldOpaque
		f.filtered = x.Only != nil && !slices.Contains(x.Only, f.name)
		// The JDBC driver makes booleans of these.
		if x.tool == migrate.Logstash && f.origin != nil {
			f.boolean = f.origin.Type == "bit(1)" || x.TinyBooleans && strings.HasPrefix(f.origin.Type, "tinyint(1)")
			if note := textNoteOf(f); note != "" {
				f.textNotes = []string{note}
			}
			if f.is(schema.Date) {
				f.id += midnight
			}
		}
		own := *f
		x.columns, x.fields = append(x.columns, f), append(x.fields, &own)
	}
	for _, name := range x.Only {
		if x.field(name) == nil {
			x.Notes.Omit("%s in filter, since no column has just that name", name)
		}
	}
}

// idOf expands a CONCAT of columns, where a template of them gives the same ids.
func idOf(output statement.Output, outputs []statement.Output) (template string) {
	whole := "{" + output.Name + "}"
	if len(output.ID) < 2 || output.Name == idColumn {
		return whole
	}
	for _, part := range output.ID {
		if part.Column == nil {
			template += part.Text
			continue
		}
		name := part.Column.Name
		if at := slices.IndexFunc(outputs, func(o statement.Output) bool { return o.Origin == part.Origin }); at >= 0 {
			name = outputs[at].Name
		} else if slices.ContainsFunc(outputs, func(o statement.Output) bool { return strings.EqualFold(o.Name, name) }) {
			return whole
		}
		if part.Column.Kind == schema.Binary || part.Column.PrintsOtherwise() {
			return whole
		}
		template += "{" + name + "}"
	}
	return template
}

func (x *Index) field(name string) *field {
	return lists.First(x.fields, func(f *field) bool { return f.name == name })
}

// template returns an id's template for one over fields, or "" if a field is missing.
func (x *Index) template(over string) string {
	return x.fill(over, func(f *field) string { return f.id })
}

// fill replaces each field in a template. It returns "" if one is missing or has no text.
func (x *Index) fill(over string, textOf func(*field) string) string {
	known := true
	template := migrate.Reference.ReplaceAllStringFunc(over, func(match string) string {
		f := x.field(match[2 : len(match)-1])
		known = known && f != nil && x.shows(f) && textOf(f) != ""
		if !known {
			return ""
		}
		return textOf(f)
	})
	if !known {
		return ""
	}
	return template
}

// fieldMapping is the mapping of a boolean or a join field.
type fieldMapping struct {
	Type      string              `json:"type"`
	Relations map[string][]string `json:"relations,omitempty"`
}

var oneColumn = regexp.MustCompile(`^\{([^{}]+)\}$`)

func (x *Index) defineID() {
	x.noteTexts("the id", x.ID)
	switch id := x.template(x.ID); {
	case x.ID == "", id == "{"+idColumn+"}":
	case !strings.Contains(id, "{"):
		x.Obstacles.Add("its id %s is not made of the columns; set id to those of a unique key", shown(x.ID))
	default:
		x.definition.ID = oneColumn.ReplaceAllString(id, "$1")
	}
}

func (x *Index) defineFields() error {
	d := &x.definition
	d.Computed, d.Fields = map[string]model.Computed{}, map[string]model.FieldForm{}
	var kept []string
	listed := x.Only != nil || x.pruned
	for _, f := range x.fields {
		if f.filtered || f.name == idColumn || strings.HasPrefix(f.name, migrate.Unwritten) || !x.shows(f) {
			continue
		}
		if sql := x.valueOf(f); sql != "" {
			d.Computed[f.name] = model.Computed{SQL: sql}
		} else {
			// A name under columns gives the field its case.
			kept, listed = append(kept, f.name), listed || f.name != f.column
		}
		if f.form != (model.FieldForm{}) {
			d.Fields[f.name] = f.form
		}
		if f.boolean {
			x.mapped[f.name] = fieldMapping{Type: "boolean"}
		}
		if f.form.As == "json" && !f.json || f.opaque && (f.form.As == "json" || x.tool != migrate.Logstash) {
			x.Notes.Add("%s is JSON, which is stored but not searched until mappings says how.", f.name)
		} else if f.is(schema.Binary) && f.form.Split == "" {
			x.Notes.Add("%s is bytes, which are now written in base64.", f.name)
		} else if f.is(schema.Date) && x.tool == migrate.Logstash {
			x.Notes.Add("%s is a DATE, now written as 2024-01-02 in place of 2024-01-02%s.", f.name, midnight)
		} else if f.column == "" {
			x.noteTexts(f.name, "%{"+f.name+"}")
		}
	}
	if listed {
		d.Columns, d.NoColumns = kept, kept == nil
	} else {
		for _, f := range x.columns {
			if f.column != idColumn && !slices.Contains(kept, f.column) {
				d.Exclude = append(d.Exclude, f.column)
			}
		}
	}
	var err error
	d.Mappings, err = json.Marshal(map[string]map[string]fieldMapping{"properties": x.mapped})
	return err
}

// valueOf returns the SQL for a field, or "" if its column will do.
func (x *Index) valueOf(f *field) string {
	column, plain := conn.Identifier(f.column), f.form == model.FieldForm{}
	switch {
	case f.expression != "":
		return f.expression
	// All three tools wrote a SET as one string, and Logstash does not look into JSON.
	case plain && f.is(schema.Set), f.json && f.form.As == "" && x.tool == migrate.Logstash:
		return "CAST(" + column + " AS CHAR)"
	case !strings.EqualFold(f.name, f.column) || slices.ContainsFunc(x.fields[:slices.Index(x.fields, f)], func(other *field) bool { return strings.EqualFold(other.name, f.name) }):
		return column
	}
	return ""
}
