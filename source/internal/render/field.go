package render

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/dateformat"
	"github.com/tidemark/tidemark/source/internal/docid"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/zone"
)

// Field turns MySQL's text for one value into JSON.
type Field struct {
	Name string
	// Column gives the type. For a computed field it belongs to no table.
	Column *schema.Column
	// Value is the column or the expression, and Selected what is read for it.
	Value, Selected string
	// IndexType is the type that the definition asks for, if any.
	IndexType string
	// Conversions name, for the plan's shape, what is done to the value beyond
	// what its column's type implies.
	Conversions string
	// Contents describes the JSON that SQL builds for the field, or is nil.
	Contents *model.Field

	// label is the name in JSON, with its colon.
	label   []byte
	boolean bool
	// form is nil where the column's type says how the value is written.
	form          form
	nullIfInvalid bool
	// location is the zone of the selected time, or nil if its offset is selected with it.
	location *time.Location
	// writeTime is nil where times are written in ISO 8601.
	writeTime dateformat.Writer
	// transformed is whether MySQL converts the field's coordinates.
	transformed bool
}

// NewField returns a field for a value of c's type. z is the zone of a DATETIME.
func NewField(name string, c *schema.Column, value, mappedType string, z zone.Zone) *Field {
	f := &Field{Name: name, label: labelOf(name), Column: c, Value: value, Selected: value, location: time.UTC}
	switch c.Kind {
	case schema.Integer, schema.Decimal:
		f.boolean = mappedType == "boolean"
	case schema.Bit:
		f.Selected, f.boolean = value+" + 0", mappedType == "boolean"
	case schema.Float:
		f.Selected = value + " + 0e0" // as a FLOAT, MySQL prints only six digits
	case schema.Datetime:
		f.location = z.Location
		if f.location == nil {
			f.Selected = "CONCAT(" + value + ", ' ', " + z.SystemOffsetOfWall(value) + ")"
			f.Conversions += " from the system's zone"
		}
	}
	// The table's catalogue calls such a column vector, and a result's only binary.
	switch mappedAsVector := mappedType == "dense_vector" || mappedType == "knn_vector"; {
	case c.BaseType == "vector" && mappedType != "binary", c.Kind == schema.Binary && mappedAsVector:
		f.form, f.Conversions = vector{}, " as numbers"
	case c.Kind == schema.Text && mappedAsVector:
		f.form, f.Conversions = embeddedJSON{}, " as numbers"
	}
	return f
}

// Renamed returns the field under another name in JSON.
func (f Field) Renamed(name string) *Field {
	f.Name, f.label = name, labelOf(name)
	return &f
}

// Describe returns the field as far as its mapping is concerned.
func (f *Field) Describe() model.Field {
	described := model.Field{Name: f.Name, Kind: f.kind(), Type: f.IndexType}
	if f.Contents != nil && described.Kind == model.FieldOpaque {
		described.Kind, described.Fields, described.BuiltJSON = f.Contents.Kind, f.Contents.Fields, true
	}
	if _, size, sized := strings.Cut(f.Column.Type, "("); sized && described.Kind == model.FieldVector {
		size, _, _ = strings.Cut(size, ")")
		described.Dimensions = digitsOf([]byte(size))
	}
	return described
}

// AsKey returns what turns a key's encoding of the column into the text or number
// that documents hold, and false if a search cannot find the value by that.
func (f *Field) AsKey() (reformat func(string) string, searchable bool) {
	switch form := f.form.(type) {
	case nil:
		return nil, !f.boolean && (f.Column.Kind == schema.Integer || f.Column.Kind == schema.Text)
	case hexDigits:
		return nil, true
	case uuid:
		return func(encoded string) string { return docid.UUID(encoded, form.swapped) }, true
	}
	return nil, false
}

func (f *Field) kind() model.FieldKind {
	c := f.Column
	if f.form != nil {
		return f.form.kind()
	}
	if f.boolean {
		return model.FieldBoolean
	}
	switch c.Kind {
	case schema.Integer, schema.Bit, schema.Year:
		if c.Unsigned && c.BaseType == "bigint" || c.Type == "bit(64)" {
			return model.FieldUnsigned
		}
		return model.FieldInteger
	case schema.Decimal, schema.Float, schema.Double:
		return model.FieldNumber
	case schema.Text:
		return kindOfText(c)
	case schema.Timestamp, schema.Datetime, schema.Date:
		return model.FieldDate
	case schema.Binary:
		return model.FieldBinary
	case schema.Point:
		return model.FieldPoint
	case schema.JSON, schema.Geometry:
		return model.FieldOpaque
	default:
		return model.FieldKeyword
	}
}

// appendValue fails for a value that has no true form in a document.
func (f *Field) appendValue(dst, value []byte) ([]byte, error) {
	switch {
	case value == nil:
		return append(dst, "null"...), nil
	case f.form != nil:
		written, fits := f.form.append(dst, f, value)
		if !fits && f.nullIfInvalid {
			return append(dst, "null"...), nil
		}
		if !fits {
			// The value stays out of the reason, which logs show.
			return dst, fmt.Errorf("the value of %s is not %s; correct the row, or the field's entry under fields", f.Name, f.form)
		}
		return written, nil
	case f.Column.Kind == schema.Point:
		return f.appendPoint(dst, value)
	case f.Column.Kind == schema.Geometry:
		return f.appendGeometry(dst, value)
	default:
		return f.appendPlain(dst, value), nil
	}
}

func (f *Field) appendPlain(dst, value []byte) []byte {
	if f.boolean {
		return strconv.AppendBool(dst, bytes.ContainsAny(value, "123456789"))
	}
	switch kind := f.Column.Kind; kind {
	case schema.Integer, schema.Bit, schema.Year, schema.Decimal:
		for len(value) > 1 && value[0] == '0' && value[1] != '.' { // ZEROFILL
			value = value[1:]
		}
		return append(dst, value...)
	case schema.Float, schema.Double:
		return schema.AppendFloat(dst, value, kind)
	case schema.Set:
		return appendSet(dst, value)
	case schema.Timestamp, schema.Datetime, schema.Date:
		return f.appendTime(dst, value)
	case schema.Binary:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), value), '"')
	case schema.JSON:
		return appendJSON(dst, value)
	default:
		return appendString(dst, value)
	}
}
