package plan

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/tidemark/tidemark/pipeline"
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
	reads     schema.Key
	selected  string
	indexType string
	boolean   bool
	// location is the zone of the selected time.
	location *time.Location
}

func newField(name string, c *schema.Column, value, mappedType string, zone Zone) *field {
	f := &field{name: name, label: labelOf(name), column: c, selected: value, location: time.UTC}
	switch c.Kind {
	case schema.Integer, schema.Decimal:
		f.boolean = mappedType == "boolean"
	case schema.Bit:
		f.selected, f.boolean = value+" + 0", mappedType == "boolean"
	case schema.Float:
		f.selected = value + " + 0e0" // as a FLOAT, MySQL prints only six digits
	case schema.Geometry:
		f.selected = "ST_AsGeoJSON(" + value + ")"
	case schema.Datetime:
		if zone.location != nil {
			f.location = zone.location
		} else {
			f.selected = "IF(DAY(" + value + ") BETWEEN 1 AND DAY(LAST_DAY(" + value + ")), CONVERT_TZ(" + value + ", 'SYSTEM', '+00:00'), NULL)"
		}
	}
	return f
}

func labelOf(name string) []byte { return append(appendString(nil, []byte(name)), ':') }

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

func (f *field) appendValue(dst, value []byte) []byte {
	if value == nil {
		return append(dst, "null"...)
	}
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
	case schema.Point:
		return appendPoint(dst, value)
	case schema.JSON, schema.Geometry:
		return appendJSON(dst, value)
	default:
		return appendString(dst, value)
	}
}

var plainInJSON = func() (plain [256]bool) {
	for b := ' '; b < utf8.RuneSelf; b++ {
		plain[b] = b != '"' && b != '\\'
	}
	return plain
}()

func appendString(dst, text []byte) []byte {
	const hexDigits = "0123456789abcdef"
	dst = append(dst, '"')
	copied := 0
	for i := 0; i < len(text); {
		b := text[i]
		if plainInJSON[b] {
			i++
			continue
		}
		if b >= utf8.RuneSelf {
			if _, size := utf8.DecodeRune(text[i:]); size > 1 {
				i += size
				continue
			}
		}
		dst = append(dst, text[copied:i]...)
		switch {
		case b >= utf8.RuneSelf:
			dst = utf8.AppendRune(dst, utf8.RuneError)
		case b >= ' ':
			dst = append(dst, '\\', b)
		case b == '\n':
			dst = append(dst, '\\', 'n')
		default:
			dst = append(dst, '\\', 'u', '0', '0', hexDigits[b>>4], hexDigits[b&0xf])
		}
		i++
		copied = i
	}
	return append(append(dst, text[copied:]...), '"')
}

func appendSet(dst, labels []byte) []byte {
	dst = append(dst, '[')
	for len(labels) > 0 {
		var label []byte
		label, labels, _ = bytes.Cut(labels, []byte{','})
		if dst = appendString(dst, label); len(labels) > 0 {
			dst = append(dst, ',')
		}
	}
	return append(dst, ']')
}

// appendJSON keeps a value on one line, as a bulk request needs. MariaDB stores
// the text as it was given, and does not always check it.
func appendJSON(dst, value []byte) []byte {
	out := bytes.NewBuffer(dst)
	if !utf8.Valid(value) || json.Compact(out, value) != nil {
		return appendString(dst, value)
	}
	return out.Bytes()
}

// appendPoint reads MySQL's own format, where x is the longitude whatever the
// reference system: an SRID, a byte order, a type, x, y.
func appendPoint(dst, value []byte) []byte {
	const xAt, yAt, size = 9, 17, 25
	if len(value) != size {
		return append(dst, "null"...)
	}
	coordinate := func(at int) float64 { return math.Float64frombits(binary.LittleEndian.Uint64(value[at:])) }
	dst = strconv.AppendFloat(append(dst, `{"lat":`...), coordinate(yAt), 'f', -1, 64)
	dst = strconv.AppendFloat(append(dst, `,"lon":`...), coordinate(xAt), 'f', -1, 64)
	return append(dst, '}')
}

const (
	dateLength = len(time.DateOnly)
	timeLength = len(time.DateTime)
)

var lastInstant = time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC)

// instant reads a date or a time to the second. It fails for a zero or impossible one.
func (f *field) instant(value []byte) (_ time.Time, ok bool) {
	if len(value) != dateLength && len(value) < timeLength {
		return time.Time{}, false
	}
	number := func(from, to int) (n int) {
		for _, digit := range value[min(from, len(value)):min(to, len(value))] {
			n = 10*n + int(digit-'0')
		}
		return n
	}
	year, month, day := number(0, 4), time.Month(number(5, 7)), number(8, 10)
	if year == 0 || month == 0 || day == 0 || day > 28 && time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Day() != day {
		return time.Time{}, false
	}
	return time.Date(year, month, day, number(11, 13), number(14, 16), number(17, 19), 0, f.location), true
}

func (f *field) appendTime(dst, value []byte) []byte {
	instant, ok := f.instant(value)
	switch {
	case !ok:
		return append(dst, "null"...)
	case len(value) == dateLength:
		return append(append(append(dst, '"'), value...), '"')
	case instant.After(lastInstant): // "never", west of Greenwich
		instant = lastInstant
	}
	dst = instant.UTC().AppendFormat(append(dst, '"'), time.RFC3339)
	return append(append(dst[:len(dst)-1], value[timeLength:]...), 'Z', '"')
}
