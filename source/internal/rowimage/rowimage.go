// Package rowimage gives rows of the binlog back to MySQL, so that it can evaluate users' SQL on a
// row as it was. An image is encoded as ASCII, which can be compared and stored. A batch of them
// becomes a derived table with the columns' own names, types and collations.
//
// The invariant: an expression has the same value on that table as it had on the row, within the
// Fidelity of its columns. A value of which that cannot be said is not encoded.
package rowimage

import (
	"bytes"
	"encoding/hex"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidemark/tidemark/source/internal/binlog"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// Fidelity is how far a column of the derived table behaves like the table's own.
type Fidelity int

// The degrees. SQL has no way to write a value of some types.
const (
	// None is for a column that cannot be given.
	None Fidelity = iota
	// AsText is for an ENUM or SET. It is its text, and no longer a number as well.
	AsText
	// AsNumber is for a BIT, FLOAT, YEAR or ZEROFILL column. It is the same number, but another text.
	// Beside a YEAR, MySQL would also read a constant below 100 as a year.
	AsNumber
	// Exact holds for a TIMESTAMP only while the session is in UTC, since it is given as a DATETIME.
	Exact
)

// FidelityOf returns a column's.
func FidelityOf(c *schema.Column) Fidelity {
	switch {
	case c.Zoned() || c.Compressed() || c.BaseType == "vector":
		return None
	case c.UUID():
		return Exact
	}
	switch c.Kind {
	case schema.Other, schema.Point, schema.Geometry:
		return None
	case schema.Enum, schema.Set:
		if labelsOf(c) == nil {
			return None
		}
		return AsText
	case schema.Float, schema.Double:
		if strings.Contains(c.Type, "(") { // MySQL compares it to so many decimals
			return None
		}
	}
	if c.Kind == schema.Bit || c.Kind == schema.Year || c.Kind == schema.Float || strings.HasSuffix(c.Type, " zerofill") {
		return AsNumber
	}
	return Exact
}

// labelsOf returns those of an ENUM or SET, or nil unless they are known, and the column has them in the bytes of UTF-8.
func labelsOf(c *schema.Column) []string {
	labels := c.Labels
	if c.Kind == schema.Set {
		if strings.Contains(c.Type, "?") { // the catalog shows that for a character that it lacks
			return nil
		}
		labels = schema.Typed("", "enum"+strings.TrimPrefix(c.Type, "set")).Labels
	}
	if c.Unicode() || (c.Charset == "latin1" || c.Charset == "ascii") && isASCII([]byte(strings.Join(labels, ""))) {
		return labels
	}
	return nil
}

func isASCII(text []byte) bool {
	return !slices.ContainsFunc(text, func(b byte) bool { return b >= utf8.RuneSelf })
}

const (
	// MaxValueBytes is the size of the largest value that is encoded.
	MaxValueBytes = 1 << 16

	separator = ","
	null      = "N"
)

// Append appends the encoding of some columns of an image, given their positions in it.
// It fails if the image lacks one, or has a value that MySQL cannot be given exactly.
func Append(dst []byte, rows *binlog.Rows, image binlog.Image, columns schema.Key, positions []int) (_ []byte, ok bool) {
	for i, c := range columns {
		at := positions[i]
		if at < 0 || !image[at].Present || image[at].Difference || len(image[at].Data) > MaxValueBytes || !rows.MayBe(at, c) {
			return dst, false
		}
		if i > 0 {
			dst = append(dst, separator...)
		}
		if image[at].Null {
			dst = append(dst, null...)
			continue
		}
		dst, ok = appendValue(dst, rows, at, image[at].Data, c)
		if !ok {
			return dst, false
		}
	}
	return dst, true
}

func appendValue(dst []byte, rows *binlog.Rows, position int, data []byte, c *schema.Column) (_ []byte, ok bool) {
	switch {
	case c.BaseType == "json":
		_, err := binlog.JSONInArray(data)
		return hex.AppendEncode(dst, data), err == nil
	case c.Kind == schema.Text || c.Kind == schema.JSON: // MariaDB's JSON is text
		wellFormed := (!c.Unicode() || utf8.Valid(data)) && (c.Charset != "ascii" || isASCII(data))
		return hex.AppendEncode(dst, data), wellFormed && !c.Compressed()
	}
	start := len(dst)
	dst, err := rows.AppendValue(dst, position, data, c)
	switch value := dst[start:]; {
	case err != nil:
		return dst, false
	case c.Kind == schema.Binary:
		return hex.AppendEncode(dst[:start], bytes.Clone(value)), true
	case c.Kind == schema.Date || c.TellsTime():
		// What a date that does not exist means depends on sql_mode, and on the clause: in WHERE, a zero date IS NULL.
		date, err := time.Parse(time.DateOnly, string(value[:len(time.DateOnly)]))
		return dst, err == nil && date.Year() > 0
	}
	return dst, true
}
