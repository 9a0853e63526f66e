package schema

import (
	"encoding/hex"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/source/internal/conn"
)

// Key is a list of columns whose values are encoded as one string, the way a
// document's id is. Scans, reads and the binlog must all encode a value alike.
type Key []*Column

// unconvertible starts the hex of text that Unicode cannot hold without loss.
const unconvertible = "\uFFFD"

// Names returns the columns' names.
func (k Key) Names() []string {
	names := make([]string, len(k))
	for i, c := range k {
		names[i] = c.Name
	}
	return names
}

// Quoted returns the columns' names for SQL.
func (k Key) Quoted() []string {
	return lists.Map(k.Names(), conn.Identifier)
}

// UnsupportedColumn returns a column that cannot be part of a key, or nil.
func (k Key) UnsupportedColumn() *Column {
	for _, c := range k {
		switch c.Kind {
		case Other, JSON, Point, Geometry:
			if !c.UUID() {
				return c
			}
		case Enum:
			// Outside strict mode, MySQL lets a label repeat.
			if c.Labels == nil || len(slices.Compact(slices.Sorted(slices.Values(c.Labels)))) < len(c.Labels) {
				return c
			}
		}
	}
	return nil
}

// Integers reports whether Go can compare the key's values as MySQL would.
func (k Key) Integers() bool {
	return !slices.ContainsFunc(k, func(c *Column) bool { return c.Kind != Integer })
}

// Select returns the expressions whose results Encode takes.
func (k Key) Select(alias string) []string {
	return lists.Map(k, func(c *Column) string { return c.Encoding(c.Of(alias)) })
}

// Encoding returns the expression to select for a value of the column in a key.
func (c *Column) Encoding(value string) string {
	switch {
	case c.Kind == Set:
		return "CAST(" + value + " AS UNSIGNED)" // a sum would be a double
	case c.Kind == Bit || c.Kind == Enum || c.Kind == Decimal:
		return value + " + 0"
	case c.Kind == Float || c.Kind == Double:
		return value + " + 0e0"
	case c.Kind == Text && !c.Unicode():
		text := "CONVERT(" + value + " USING utf8mb4)"
		return "IF(HEX(CONVERT(" + text + " USING " + c.Charset + ")) = HEX(" + value + "), " +
			text + ", CONCAT(" + conn.Text(unconvertible) + ", HEX(" + value + ")))"
	default:
		return value
	}
}

// Encode appends the key that the first cells of row hold. A key with a NULL in
// it equals no other, and has no encoding.
func (k Key) Encode(dst []byte, row conn.Row) (_ []byte, ok bool) {
	for i, c := range k {
		if row[i] == nil {
			return dst, false
		}
		if i > 0 {
			dst = append(dst, ':')
		}
		start := len(dst)
		dst = c.encode(dst, row[i])
		if len(k) == 1 {
			break
		}
		for at := start; at < len(dst); at++ {
			if dst[at] == ':' || dst[at] == '\\' {
				dst = slices.Insert(dst, at, '\\')
				at++
			}
		}
	}
	return dst, true
}

func (c *Column) encode(dst, selected []byte) []byte {
	switch c.Kind {
	case Binary:
		return hex.AppendEncode(dst, selected)
	case Enum:
		if index, err := strconv.Atoi(string(selected)); err == nil && index >= 1 && index <= len(c.Labels) {
			return append(dst, c.Labels[index-1]...)
		}
		return append(dst, c.errorValue()...)
	case Float, Double:
		return AppendFloat(dst, selected, c.Kind)
	default:
		return append(dst, selected...)
	}
}

// AppendFloat appends the fewest digits that tell a selected value from every
// other of its kind.
func AppendFloat(dst, selected []byte, kind Kind) []byte {
	value, err := strconv.ParseFloat(string(selected), 64)
	if err != nil {
		return append(dst, selected...)
	}
	format, bits := byte('f'), 64
	if size := max(value, -value); size != 0 && (size < 1e-6 || size >= 1e21) {
		format = 'e'
	}
	if kind == Float {
		bits = 32
	}
	return strconv.AppendFloat(dst, value, format, -1, bits)
}

// Literals returns a key's values as SQL, or nil if no row can have that key.
func (k Key) Literals(encoded string) []string {
	parts := splitInto(encoded, len(k))
	if parts == nil {
		return nil
	}
	for i, c := range k {
		parts[i] = c.literal(parts[i])
		if parts[i] == "" {
			return nil
		}
	}
	return parts
}

// Split returns the value of each column in an encoded key, or nil.
func (k Key) Split(encoded string) []string { return splitInto(encoded, len(k)) }

// Combine is the reverse of Split.
func (k Key) Combine(values []string) string {
	if len(k) == 1 {
		return values[0]
	}
	return strings.Join(lists.Map(values, keyEscaper.Replace), ":")
}

var keyEscaper = strings.NewReplacer(`:`, `\:`, `\`, `\\`)

// splitInto returns the values of a key of so many columns, or nil.
func splitInto(encoded string, columns int) []string {
	if columns == 1 {
		return []string{encoded}
	}
	if parts := split(encoded); len(parts) == columns {
		return parts
	}
	return nil
}

func split(encoded string) (parts []string) {
	var part []byte
	for i := 0; i < len(encoded); i++ {
		switch {
		case encoded[i] == ':':
			parts, part = append(parts, string(part)), part[:0]
			continue
		case encoded[i] == '\\' && i+1 < len(encoded):
			i++
		}
		part = append(part, encoded[i])
	}
	return append(parts, string(part))
}

var (
	decimalPattern = regexp.MustCompile(`^-?\d{1,65}(\.\d{1,38})?$`)
	datePattern    = regexp.MustCompile(`^\d{4}-(0\d|1[0-2])-([0-2]\d|3[01])( ([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,6})?)?$`)
	uuidPattern    = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
	timePattern    = regexp.MustCompile(`^-?([0-7]?\d\d|8[0-2]\d|83[0-8]):[0-5]\d:[0-5]\d(\.\d{1,6})?$`)
)

// literal returns "" for text that is no value of the column. Ids also come
// from the index, where anyone may have written them.
func (c *Column) literal(text string) string {
	switch c.Kind {
	case Integer, Bit, Year, Set:
		if digits := strings.TrimPrefix(text, "-"); digits != "" && len(digits) <= 20 && !strings.ContainsFunc(digits, notDigit) {
			return text
		}
	case Decimal:
		if decimalPattern.MatchString(text) {
			return text
		}
	case Float, Double:
		bits := 64
		if c.Kind == Float {
			bits = 32
		}
		if value, err := strconv.ParseFloat(text, bits); err == nil && value-value == 0 {
			return strconv.FormatFloat(value, 'e', -1, 64)
		}
	case Enum:
		if index := slices.Index(c.Labels, text); index >= 0 || text == "" || text == c.errorValue() {
			return strconv.Itoa(index + 1)
		}
	case Binary:
		if _, err := hex.DecodeString(text); err == nil {
			return "X'" + text + "'"
		}
	case Timestamp, Datetime, Date:
		if datePattern.MatchString(text) {
			return "'" + text + "'"
		}
	case Time:
		if timePattern.MatchString(text) {
			return "TIME'" + text + "'"
		}
	case Text:
		return c.textLiteral(text)
	case Other:
		if c.UUID() && uuidPattern.MatchString(text) {
			return "'" + text + "'"
		}
	}
	return ""
}

func notDigit(r rune) bool { return r < '0' || r > '9' }

func (c *Column) textLiteral(text string) string {
	digits, marked := strings.CutPrefix(text, unconvertible)
	switch _, err := hex.DecodeString(digits); {
	case marked && err == nil && !c.Unicode():
		return c.Collated("X'" + digits + "'")
	case !utf8.ValidString(text):
		return c.Collated("X'" + hex.EncodeToString([]byte(text)) + "'")
	case c.Charset == "utf8mb4":
		return conn.Text(text)
	default:
		return c.Collated(conn.Text(text))
	}
}

// Collated converts an expression so that it compares as the column does.
func (c *Column) Collated(expression string) string {
	if c.bytewise() {
		return "CONVERT(" + expression + " USING binary)"
	}
	return "CONVERT(" + expression + " USING " + c.Charset + ") COLLATE " + c.Collation
}
