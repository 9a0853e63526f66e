package schema

import (
	"strings"

	"github.com/tidemark/tidemark/source/internal/conn"
)

// Kind groups the column types that are read alike.
type Kind int

// The kinds.
const (
	// Other is a type that MySQL shows as text but stores in its own way.
	Other Kind = iota
	Integer
	Bit
	Year
	Decimal
	Float
	Double
	Text
	Enum
	Set
	Binary
	Timestamp
	Datetime
	Date
	Time
	JSON
	Point
	Geometry
)

var kinds = map[string]Kind{
	"tinyint": Integer, "smallint": Integer, "mediumint": Integer, "int": Integer, "bigint": Integer,
	"bit": Bit, "year": Year, "decimal": Decimal, "float": Float, "double": Double,
	"char": Text, "varchar": Text, "tinytext": Text, "text": Text, "mediumtext": Text, "longtext": Text,
	"enum": Enum, "set": Set, "json": JSON,
	"binary": Binary, "varbinary": Binary, "tinyblob": Binary, "blob": Binary, "mediumblob": Binary, "longblob": Binary, "vector": Binary,
	"timestamp": Timestamp, "datetime": Datetime, "date": Date, "time": Time,
	"point": Point, "geometry": Geometry, "linestring": Geometry, "polygon": Geometry, "multipoint": Geometry,
	"multilinestring": Geometry, "multipolygon": Geometry, "geomcollection": Geometry, "geometrycollection": Geometry,
}

// Column is a table's column, or the result of an expression.
type Column struct {
	Name string
	Kind Kind
	// Type is the full type, such as "int unsigned"; BaseType its first word.
	Type, BaseType     string
	Unsigned, Nullable bool
	Invisible          bool
	// AutoUpdates is whether the column has ON UPDATE CURRENT_TIMESTAMP.
	AutoUpdates bool
	// Generation is the expression of a generated column.
	Generation         string
	Charset, Collation string
	// Length is in characters, or in bytes for Binary.
	Length int64
	// Labels are an Enum's values, in order. They are nil if they cannot be known.
	Labels []string

	// wholeKey is whether the column alone is its table's key.
	wholeKey bool
	// restated is the expression of a column that is Zoned.
	restated string
}

// Typed returns a column of a type as the server or the driver names it.
func Typed(name, fullType string) *Column {
	c := &Column{Name: name, Type: fullType}
	base := strings.TrimPrefix(fullType, "unsigned ")
	if end := strings.IndexAny(base, "( "); end >= 0 {
		base = base[:end]
	}
	c.BaseType, c.Kind = base, kinds[base]
	c.Unsigned = c.Kind == Bit || c.Kind == Integer && strings.Contains(fullType, "unsigned")
	if c.Kind == Enum {
		c.Labels = parseLabels(fullType)
	}
	return c
}

// parseLabels reads the quoted labels of a type.
func parseLabels(fullType string) (labels []string) {
	var label []byte
	quoted := false
	for i := 0; i < len(fullType); i++ {
		b, next := fullType[i], byte(0)
		if i+1 < len(fullType) {
			next = fullType[i+1]
		}
		switch {
		case !quoted:
			quoted = b == '\''
		case b == '\'' && next != '\'':
			labels, label, quoted = append(labels, string(label)), nil, false
		case b == '\'' || b == '\\':
			if escaped := strings.IndexByte("0nr", next); escaped >= 0 {
				next = "\x00\n\r"[escaped]
			}
			label = append(label, next)
			i++
		default:
			label = append(label, b)
		}
	}
	return labels
}

// Of returns the column's value in SQL, given a table's quoted alias.
func (c *Column) Of(alias string) string {
	if c.Zoned() {
		return strings.ReplaceAll(c.restated, aliasMark, alias)
	}
	return alias + "." + conn.Identifier(c.Name)
}

// maxShortText is the most characters of a text that an index also matches whole.
const maxShortText = 1024

// ShortText reports whether the column is a CHAR or VARCHAR of no great length.
func (c *Column) ShortText() bool {
	return (c.BaseType == "char" || c.BaseType == "varchar") && c.Length <= maxShortText
}

// ShortBytes is ShortText for a binary column.
func (c *Column) ShortBytes() bool {
	return (c.BaseType == "binary" || c.BaseType == "varbinary") && c.Length <= maxShortText
}

// UUID reports whether the column has MariaDB's type of that name.
func (c *Column) UUID() bool { return c.BaseType == "uuid" }

// Compressed reports whether MariaDB stores and logs the column's values compressed.
func (c *Column) Compressed() bool {
	return (c.Kind == Text || c.Kind == Binary) && strings.Contains(c.Type, " COMPRESSED*/")
}

// Unicode reports whether the column's bytes are UTF-8.
func (c *Column) Unicode() bool { return strings.HasPrefix(c.Charset, "utf8") }

// bytewise reports whether text is in the character set binary, for which MySQL names none.
func (c *Column) bytewise() bool { return c.Charset == "" || c.Charset == "binary" }

// TellsTime reports whether the column is a TIMESTAMP or DATETIME. A nil one is neither.
func (c *Column) TellsTime() bool { return c != nil && (c.Kind == Timestamp || c.Kind == Datetime) }
