package render

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/docid"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/zone"
)

// form is a way to write a value other than that of its column's type.
type form interface {
	kind() model.FieldKind
	// append reports false for a value that does not fit.
	append(dst []byte, f *Field, value []byte) ([]byte, bool)
	// String says what fits.
	fmt.Stringer
}

var numberTypes = strings.Fields("long integer short byte unsigned_long double float half_float scaled_float dense_vector knn_vector")

// SetForm applies an entry of a definition's fields, or says why the column cannot take it.
func (f *Field) SetForm(wanted model.FieldForm, mappedType string) error {
	is := func(kinds ...schema.Kind) bool { return slices.Contains(kinds, f.Column.Kind) }
	var fits bool
	var takes string
	switch as := wanted.As; {
	case wanted.Split != "":
		f.form = split{[]byte(wanted.Split), slices.Contains(numberTypes, mappedType)}
		fits, takes = is(schema.Text, schema.Binary, schema.Enum, schema.Set), "split takes text"
	case wanted.TimeZone != "":
		fits, takes = is(schema.Datetime), "time_zone takes a DATETIME"
	case as == "json":
		f.form, fits, takes = embeddedJSON{}, is(schema.Text, schema.Binary, schema.JSON), "json takes text"
	case as == "php":
		f.form, fits, takes = serializedPHP{}, is(schema.Text, schema.Binary), "php takes text"
	case as == "plain_text":
		f.form, fits, takes = plainText{f.Column}, is(schema.Text, schema.Binary), "plain_text takes text"
	case as == "utf8":
		f.form, fits, takes = utf8Text{f.Column}, is(schema.Binary), "utf8 takes bytes"
	case as == "hex":
		f.form, fits, takes = hexDigits{}, is(schema.Binary), "hex takes bytes"
	case as == "uuid" || as == "uuid_swapped":
		f.form, fits, takes = uuid{swapped: as != "uuid"}, is(schema.Binary), as+" takes BINARY(16)"
	case as != "unix_time" && as != "unix_millis":
		return fmt.Errorf("there is no form %q", as)
	case is(schema.Timestamp, schema.Datetime, schema.Date):
		f.form, fits = toUnixTime{millis: as == "unix_millis"}, true
	default:
		f.form = newFromUnixTime(as == "unix_millis", f.Column)
		fits, takes = is(schema.Integer, schema.Decimal, schema.Double, schema.Text), as+" takes a number or a time"
	}
	if !fits {
		return fmt.Errorf("%s, and %s has type %s", takes, f.Name, f.Column.Type)
	}
	f.nullIfInvalid = wanted.NullIfInvalid
	return nil
}

type split struct {
	separator []byte
	numbers   bool
}

var numberPattern = regexp.MustCompile(`^\s*\+?(-?)0*(\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)\s*$`)

func (split) kind() model.FieldKind { return model.FieldKeyword }

func (s split) String() string {
	if s.numbers {
		return fmt.Sprintf("numbers with %q between them", s.separator)
	}
	return "UTF-8 text"
}

func (s split) append(dst []byte, _ *Field, value []byte) ([]byte, bool) {
	if len(value) == 0 {
		return append(dst, "[]"...), true
	}
	before := byte('[')
	for part := range bytes.SplitSeq(value, s.separator) {
		dst, before = append(dst, before), ','
		if !s.numbers {
			dst = appendString(dst, part)
		} else if number := numberPattern.FindSubmatch(part); number != nil {
			dst = append(append(dst, number[1]...), number[2]...)
		} else {
			return nil, false
		}
	}
	return append(dst, ']'), utf8.Valid(value)
}

type embeddedJSON struct{}

func (embeddedJSON) kind() model.FieldKind { return model.FieldOpaque }
func (embeddedJSON) String() string        { return "JSON" }

func (embeddedJSON) append(dst []byte, _ *Field, value []byte) ([]byte, bool) {
	out := bytes.NewBuffer(dst)
	fits := utf8.Valid(value) && json.Compact(out, value) == nil
	return out.Bytes(), fits
}

type hexDigits struct{}

func (hexDigits) kind() model.FieldKind { return model.FieldKeyword }
func (hexDigits) String() string        { return "bytes" }

func (hexDigits) append(dst []byte, _ *Field, value []byte) ([]byte, bool) {
	return append(hex.AppendEncode(append(dst, '"'), value), '"'), true
}

type uuid struct{ swapped bool }

func (uuid) kind() model.FieldKind { return model.FieldKeyword }
func (uuid) String() string        { return "the 16 bytes of a UUID" }

func (u uuid) append(dst []byte, _ *Field, value []byte) ([]byte, bool) {
	return strconv.AppendQuote(dst, docid.UUID(hex.EncodeToString(value), u.swapped)), len(value) == 16
}

// vector reads the little-endian floats in which MySQL and MariaDB store a VECTOR.
type vector struct{}

func (vector) kind() model.FieldKind { return model.FieldVector }
func (vector) String() string        { return "a vector of finite numbers" }

func (vector) append(dst []byte, _ *Field, value []byte) ([]byte, bool) {
	const size = 4
	if len(value) == 0 || len(value)%size != 0 {
		return nil, false
	}
	before := byte('[')
	for element := range slices.Chunk(value, size) {
		number := float64(math.Float32frombits(binary.LittleEndian.Uint32(element)))
		if math.IsNaN(number) || math.IsInf(number, 0) {
			return nil, false
		}
		dst, before = strconv.AppendFloat(append(dst, before), number, 'g', -1, 32), ','
	}
	return append(dst, ']'), true
}

// toUnixTime writes a time as a number.
type toUnixTime struct{ millis bool }

func (toUnixTime) kind() model.FieldKind { return model.FieldInteger }
func (toUnixTime) String() string        { return "a time" }

func (t toUnixTime) append(dst []byte, f *Field, value []byte) ([]byte, bool) {
	instant, ok := f.instant(value)
	switch {
	case !ok:
		return append(dst, "null"...), true
	case t.millis:
		return strconv.AppendInt(dst, instant.Add(durationOf(fractionOf(value))).UnixMilli(), 10), true
	}
	return strconv.AppendInt(dst, instant.Unix(), 10), true
}

// fromUnixTime writes a number as the time that it counts to.
type fromUnixTime struct {
	unit time.Duration
	// digits is how many can follow the seconds.
	digits int
}

func newFromUnixTime(millis bool, c *schema.Column) fromUnixTime {
	t := fromUnixTime{unit: time.Second}
	if millis {
		t.unit, t.digits = time.Millisecond, 3
	}
	if c.Kind == schema.Decimal || c.Kind == schema.Double {
		t.digits = 6
	}
	return t
}

func (fromUnixTime) kind() model.FieldKind { return model.FieldDate }

func (t fromUnixTime) String() string {
	if t.unit == time.Second {
		return "seconds since 1970, up to the year 9999"
	}
	return "milliseconds since 1970, up to the year 9999"
}

var unixTimePattern = regexp.MustCompile(`^(-?)0*(\d{1,15})(?:(\.\d{1,6})\d*)?$`)

func (t fromUnixTime) instant(value []byte) (time.Time, bool) {
	parts := unixTimePattern.FindSubmatch(value)
	if parts == nil {
		return time.Time{}, false
	}
	millis := int64(digitsOf(parts[2])) * t.unit.Milliseconds()
	rest := durationOf(parts[3]) / (time.Second / t.unit)
	if len(parts[1]) > 0 {
		millis, rest = -millis, -rest
	}
	instant := time.UnixMilli(millis).Add(rest).UTC()
	return instant, instant.Year() >= 1 && !instant.Truncate(time.Second).After(zone.LastInstant)
}

func (t fromUnixTime) append(dst []byte, f *Field, value []byte) ([]byte, bool) {
	instant, ok := t.instant(value)
	if ok && f.writeTime != nil {
		return f.writeTime(dst, instant), true
	}
	layout := time.RFC3339Nano
	if t.digits == 3 {
		layout = "2006-01-02T15:04:05.000Z07:00"
	}
	return append(instant.AppendFormat(append(dst, '"'), layout), '"'), ok
}
