package statement

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// Type is what an expression becomes in JSON. An array has the type of its elements,
// as in a mapping. The zero value is a type of which nothing is known.
type Type struct {
	// JSON is set if SQL takes the value for JSON, which MariaDB's results call text.
	JSON bool

	class class
	// members are an object's.
	members []member
	// survivesText is set if MySQL gets the same JSON back when it parses its text. It would
	// read a DECIMAL as a double, a double with an error in its last digit, and a time as a string.
	survivesText bool
}

type member struct {
	name string
	Type
}

type class int

const (
	unknown class = iota
	// nothing is NULL, or an empty array.
	nothing
	boolean
	// booleanOrNumber is written as true or as 1, as the server's plan has it. A keyword takes both.
	booleanOrNumber
	integer
	unsigned
	number
	keyword
	shortText
	longText
	date
	datetime
	object
	// keyed is an object whose keys come from data.
	keyed
)

func ofClass(c class) Type {
	return Type{class: c, survivesText: !slices.Contains([]class{unknown, number, date, datetime}, c)}
}

var classesOfColumns = map[schema.Kind]class{
	schema.Integer: integer, schema.Year: integer, schema.Decimal: number, schema.Float: number, schema.Double: number,
	schema.Enum: keyword, schema.Set: keyword, schema.Time: keyword, schema.Text: longText,
	schema.Date: date, schema.Datetime: datetime, schema.Timestamp: datetime,
}

func typeOfColumn(c *schema.Column) Type {
	t := ofClass(classesOfColumns[c.Kind])
	switch {
	case c.Kind == schema.JSON:
		t.JSON = true
	case c.Kind == schema.Time:
		t.survivesText = false
	case c.Unsigned && c.BaseType == "bigint":
		t.class = unsigned
	case c.ShortText():
		t.class = shortText
	case c.Kind == schema.Other: // MariaDB's UUID and INET types
		t.class = keyword
	}
	return t
}

func (t Type) numeric() bool { return t.class >= integer && t.class <= number }
func (t Type) text() bool    { return t.class >= keyword && t.class <= longText }
func (t Type) time() bool    { return t.class == date || t.class == datetime }
func (t Type) scalar() bool  { return t.class >= boolean && t.class <= datetime }

// passedOn returns the type of a value that comes through a column or a function.
func (t Type) passedOn() Type {
	if t.class == boolean && !t.JSON {
		t.class = booleanOrNumber
	}
	return t
}

func (t Type) asJSON() Type {
	t.JSON = true
	return t
}

// joined returns a type whose mapping takes the values of two, which are both in JSON.
func joined(x, y Type) Type {
	t := Type{survivesText: x.survivesText && y.survivesText}
	switch {
	case x.class == nothing:
		t.class, t.members = y.class, y.members
	case y.class == nothing:
		t.class, t.members = x.class, x.members
	case x.class == y.class:
		t.class, t.members = x.class, slices.Clone(x.members)
		for _, m := range y.members {
			t.members = withMember(t.members, m)
		}
	case x.class == keyed && y.class == object && y.members == nil, y.class == keyed && x.class == object && x.members == nil:
		t.class = keyed
	case x.numeric() && y.numeric():
		t.class = number
	case x.scalar() && y.scalar() && max(x.class, y.class) <= number:
		t.class = booleanOrNumber
	case x.time() && y.time():
		t.class = datetime
	case x.class == longText && y.scalar(), y.class == longText && x.scalar():
		t.class = longText
	case x.scalar() && y.scalar():
		t.class = shortText
	}
	return t
}

func withMember(members []member, m member) []member {
	at := slices.IndexFunc(members, func(known member) bool { return known.name == m.name })
	if at < 0 {
		return append(members, m)
	}
	members[at].Type = joined(members[at].Type, m.Type)
	return members
}

// oneOf returns the type of an expression that gives one of several, as COALESCE and UNION do.
func oneOf(types ...Type) Type {
	types = slices.DeleteFunc(slices.Clone(types), func(t Type) bool { return t.class == nothing && !t.JSON })
	t, json := ofClass(nothing), 0
	for _, branch := range types {
		t = joined(t, branch.passedOn())
		if branch.JSON {
			json++
		}
	}
	if json > 0 && json < len(types) { // JSON is turned into text to match the others
		return Type{}
	}
	t.JSON = json > 0
	return t
}

var kindsOfClasses = map[class]model.FieldKind{
	boolean: model.FieldBoolean, integer: model.FieldInteger, unsigned: model.FieldUnsigned, number: model.FieldNumber,
	booleanOrNumber: model.FieldKeyword, keyword: model.FieldKeyword, shortText: model.FieldString, longText: model.FieldText,
	date: model.FieldSQLTime, datetime: model.FieldSQLTime, object: model.FieldObject, keyed: model.FieldKeyed,
}

// Field describes a field of the type. A time in JSON names no zone, so the
// index can take it for a date only if utc says that the application's zone is UTC.
func (t Type) Field(name string, utc bool) model.Field {
	kind, known := kindsOfClasses[t.class]
	switch {
	case !known, t.class == object && (t.members == nil || slices.ContainsFunc(t.members, member.unmappable)):
		kind = model.FieldOpaque
	case t.class == datetime && !utc:
		kind = model.FieldKeyword
	}
	field := model.Field{Name: name, Kind: kind, BuiltJSON: true}
	if kind == model.FieldObject {
		field.Fields = lists.Map(t.members, func(m member) model.Field { return m.Field(m.name, utc) })
		slices.SortFunc(field.Fields, func(x, y model.Field) int { return cmp.Compare(x.Name, y.Name) })
	}
	return field
}

// unmappable reports whether the index would refuse the name, or take it for a path.
func (m member) unmappable() bool {
	return strings.TrimSpace(m.name) == "" || strings.Contains(m.name, ".")
}
