package translate

import (
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/propose/migrate"
)

// applySteps does to the fields what the old tool did to each document.
func (x *Index) applySteps() {
	if x.AssumesNoTags && x.field("tags") != nil {
		x.dependsOnColumn("tags")
	}
	for _, step := range x.Steps {
		x.apply(step)
	}
}

func (x *Index) dependsOnColumn(name string) {
	x.Obstacles.Add("a condition or a name rests on %s, which is also a column; do that in the statement", name)
}

// shows reports whether a field may be indexed as its column has it. If not, that is an obstacle.
func (x *Index) shows(f *field) bool {
	if f.alteredBy != "" {
		x.Obstacles.Add("%s changed or removed %s, perhaps to hide it; do the same in the statement", f.alteredBy, shown(f.name))
	}
	return f.alteredBy == ""
}

func (x *Index) remove(name string) {
	x.fields = slices.DeleteFunc(x.fields, func(f *field) bool { return f.name == name })
}

func (x *Index) apply(step migrate.Step) {
	f := x.field(step.Field)
	switch {
	case step.Names != nil:
		x.fields = slices.DeleteFunc(x.fields, func(f *field) bool { return step.Prunes(f.name) })
		x.pruned = true
	case step.Action == migrate.Keep:
		x.keep(step)
	case step.Action == migrate.Remove:
		x.remove(step.Field)
	case step.Action == migrate.Alter, step.Action == migrate.Truncate:
		if f != nil && (step.Action == migrate.Alter || f.origin != nil && !f.is(schema.Integer, schema.Bit)) {
			f.alteredBy = step.Argument
		}
	case step.Action == migrate.Set && f == nil, step.Action == migrate.Replace:
		x.set(step.Field, step.Argument)
	case step.Action == migrate.Set && slices.Contains(x.Assumed, step.Field):
		x.dependsOnColumn(step.Field)
	case step.Action == migrate.Set:
		f.reformed = true
		x.Notes.Omit("the value given to %s, which the document has already", step.Field)
	case f == nil:
		// A filter that is not translated may have made the field.
		if target := x.field(step.Argument); target != nil && (step.Action == migrate.Rename || step.Action == migrate.Copy) {
			target.alteredBy = "the " + string(step.Action) + " of " + shown(step.Field)
		}
		if !strings.HasPrefix(step.Field, migrate.Unwritten) {
			x.Notes.Omit("%s of %s, since no field has just that name", step.Action, step.Field)
		}
	case step.Action == migrate.Rename, step.Action == migrate.Copy:
		moved := *f
		moved.name = step.Argument
		if step.Action == migrate.Rename {
			x.remove(step.Field)
		}
		if !moved.filtered || strings.HasPrefix(moved.name, migrate.Unwritten) {
			x.remove(moved.name)
			x.fields = append(x.fields, &moved)
		}
	case step.Action == migrate.Split && (f.origin == nil || f.is(schema.Text, schema.Binary, schema.Enum, schema.Set)):
		x.split(f, step.Argument)
	case step.Action == migrate.ParseJSON:
		x.parseJSON(f)
	case step.Action == migrate.UnixTime && f.is(schema.Integer):
		f.form = model.FieldForm{As: "unix_time"}
	case step.Action == migrate.Boolean && (f.origin == nil || f.is(schema.Integer, schema.Bit)):
		f.boolean = true
	case step.Action == migrate.Boolean:
		f.reformed = true
		x.Notes.Omit("the conversion of %s to a boolean; compare it in the statement", f.name)
	}
}
