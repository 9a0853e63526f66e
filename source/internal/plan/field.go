package plan

import (
	"bytes"
	"encoding/base64"
	"strconv"
	"time"

	"github.com/tidemark/tidemark/pipeline"
	"github.com/tidemark/tidemark/source/internal/dateformat"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// Text of up to this many characters can also be matched whole.
const maxKeywordLength = 1024

// field turns MySQL's text for one value into JSON.
type field struct {
	name string
	// label is the name in JSON, with its colon.
	label []byte
	// column gives the type; for a computed field it belongs to no table.
	column *schema.Column
	// reads are the columns that a computed field is made from.
	reads schema.Key
	// value is the column or the expression, and selected what is read for it.
	value, selected string
	indexType       string
	boolean         bool
	// location is the zone of the selected time, or nil if its offset is selected with it.
	location *time.Location
	// writeTime is nil where times are written in ISO 8601.
	writeTime dateformat.Writer
	// transformed is whether MySQL converts the field's coordinates.
	transformed bool
	// conversions name, for the plan's shape, what is done to the value beyond
	// what its column's type implies.
	conversions string
}

func newField(name string, c *schema.Column, value, mappedType string, zone Zone) *field {
	f := &field{name: name, label: labelOf(name), column: c, value: value, selected: value, location: time.UTC}
	switch c.Kind {
	case schema.Integer, schema.Decimal:
		f.boolean = mappedType == "boolean"
	case schema.Bit:
		f.selected, f.boolean = value+" + 0", mappedType == "boolean"
	case schema.Float:
		f.selected = value + " + 0e0" // as a FLOAT, MySQL prints only six digits
	case schema.Datetime:
		if f.location = zone.location; f.location == nil {
			f.selected = "CONCAT(" + value + ", ' ', " + zone.systemOffsetOfWall(value) + ")"
			f.conversions += " from the system's zone"
		}
	}
	return f
}

func (f *field) kind() pipeline.FieldKind {
	c := f.column
	if f.boolean {
		return pipeline.FieldBoolean
	}
	switch c.Kind {
	case schema.Integer, schema.Bit, schema.Year:
		if c.Unsigned && c.BaseType == "bigint" || c.Type == "bit(64)" {
			return pipeline.FieldUnsigned
		}
		return pipeline.FieldInteger
	case schema.Decimal, schema.Float, schema.Double:
		return pipeline.FieldNumber
	case schema.Text:
		if (c.BaseType == "char" || c.BaseType == "varchar") && c.Length <= maxKeywordLength {
			return pipeline.FieldString
		}
		return pipeline.FieldText
	case schema.Timestamp, schema.Datetime, schema.Date:
		return pipeline.FieldDate
	case schema.Binary:
		return pipeline.FieldBinary
	case schema.Point:
		return pipeline.FieldPoint
	case schema.JSON, schema.Geometry:
		return pipeline.FieldOpaque
	default:
		return pipeline.FieldKeyword
	}
}

// appendValue fails for a value that has no true form in a document.
func (f *field) appendValue(dst, value []byte) ([]byte, error) {
	switch {
	case value == nil:
		return append(dst, "null"...), nil
	case f.column.Kind == schema.Point:
		return f.appendPoint(dst, value)
	case f.column.Kind == schema.Geometry:
		return f.appendGeometry(dst, value)
	default:
		return f.appendPlain(dst, value), nil
	}
}

func (f *field) appendPlain(dst, value []byte) []byte {
	if f.boolean {
		return strconv.AppendBool(dst, bytes.ContainsAny(value, "123456789"))
	}
	switch kind := f.column.Kind; kind {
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
