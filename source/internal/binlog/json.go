package binlog

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
)

// The library turns MySQL's binary JSON into text, which loses the difference between a
// decimal and a double, or a date and a string. MySQL also rounds as it parses a double.

const (
	// maxJSONDepth is MySQL's own limit.
	maxJSONDepth = 100
	// maxJSONGrowth bounds the SQL for each byte of a document, whose offsets could all lead to one value.
	maxJSONGrowth = 16
)

var (
	errJSONDamaged = errors.New("a JSON value is damaged")
	errJSONOpaque  = errors.New("a JSON value holds a time or bytes")
)

// JSONInArray returns SQL that builds an array of exactly the value that MySQL logged for a JSON column.
func JSONInArray(logged []byte) (string, error) {
	if len(logged) == 0 {
		return "", errJSONDamaged
	}
	w := jsonWriter{most: maxJSONGrowth * (len(logged) + maxJSONGrowth)}
	w.value(logged[0], logged[1:], 0)
	return "JSON_ARRAY(" + string(w.sql) + ")", w.err
}

// jsonWriter writes values as arguments of JSON_ARRAY and JSON_OBJECT.
type jsonWriter struct {
	sql  []byte
	most int
	err  error
}

// cut returns some of data, or nothing if that is too short.
func (w *jsonWriter) cut(data []byte, from, size int) []byte {
	if from+size > len(data) {
		w.err = errJSONDamaged
		return nil
	}
	return data[from : from+size]
}

// sized returns the bytes after a length that has seven bits to a byte.
func (w *jsonWriter) sized(data []byte) []byte {
	const longest = 4
	size := 0
	for i, b := range data[:min(len(data), longest)] {
		size |= int(b&0x7f) << (7 * i)
		if b < 0x80 {
			return w.cut(data, i+1, size)
		}
	}
	w.err = errJSONDamaged
	return nil
}

var (
	jsonLiterals = map[uint64]string{0: "NULL", 1: "CAST('true' AS JSON)", 2: "CAST('false' AS JSON)"}
	// jsonSizes has the types of a fixed size.
	jsonSizes = map[byte]int{
		replication.JSONB_LITERAL: 1, replication.JSONB_INT16: 2, replication.JSONB_UINT16: 2, replication.JSONB_INT32: 4,
		replication.JSONB_UINT32: 4, replication.JSONB_INT64: 8, replication.JSONB_UINT64: 8, replication.JSONB_DOUBLE: 8,
	}
)

func (w *jsonWriter) value(kind byte, data []byte, depth int) {
	size := jsonSizes[kind]
	fixed := littleEndian(w.cut(data, 0, size))
	if depth > maxJSONDepth || len(w.sql) > w.most {
		w.err = errJSONDamaged
		return
	}
	switch kind {
	case replication.JSONB_SMALL_OBJECT, replication.JSONB_SMALL_ARRAY:
		w.container(kind == replication.JSONB_SMALL_OBJECT, 2, data, depth)
	case replication.JSONB_LARGE_OBJECT, replication.JSONB_LARGE_ARRAY:
		w.container(kind == replication.JSONB_LARGE_OBJECT, 4, data, depth)
	case replication.JSONB_LITERAL:
		if jsonLiterals[fixed] == "" {
			w.err = errJSONDamaged
		}
		w.sql = append(w.sql, jsonLiterals[fixed]...)
	case replication.JSONB_INT16, replication.JSONB_INT32, replication.JSONB_INT64:
		unused := 64 - 8*size
		w.sql = fmt.Appendf(w.sql, "CAST(%d AS SIGNED)", int64(fixed<<unused)>>unused)
	case replication.JSONB_UINT16, replication.JSONB_UINT32, replication.JSONB_UINT64:
		w.sql = fmt.Appendf(w.sql, "CAST(%d AS UNSIGNED)", fixed)
	case replication.JSONB_DOUBLE:
		number := math.Float64frombits(fixed)
		if math.IsNaN(number) || math.IsInf(number, 0) {
			w.err = errJSONDamaged
		}
		w.sql = strconv.AppendFloat(w.sql, number, 'e', -1, 64)
	case replication.JSONB_STRING:
		w.text(w.sized(data))
	case replication.JSONB_OPAQUE:
		w.decimal(data)
	default:
		w.err = errJSONDamaged
	}
}

func (w *jsonWriter) text(text []byte) { w.sql = fmt.Appendf(w.sql, "_utf8mb4 X'%x'", text) }

// decimal takes a column type, a length, a precision, a scale and the digits.
func (w *jsonWriter) decimal(data []byte) {
	const mostDigits, mostScale = 65, 30
	if len(data) == 0 || data[0] != mysql.MYSQL_TYPE_NEWDECIMAL {
		w.err = errJSONOpaque
		return
	}
	data = w.sized(data[1:])
	if len(data) < 2 {
		w.err = errJSONDamaged
		return
	}
	precision, scale := int(data[0]), int(data[1])
	if precision > mostDigits || scale > min(precision, mostScale) || len(data)-2 != decimalSize(precision-scale)+decimalSize(scale) {
		w.err = errJSONDamaged
		return
	}
	w.sql = fmt.Appendf(w.sql, "CAST(%s AS DECIMAL(%d,%d))", appendDecimal(nil, data[2:], precision, scale), precision, scale)
}

// container reads a count and a size, then an entry for each key, then one for each value. Counts and
// offsets have width bytes. A value that fits stands in the place of its offset.
func (w *jsonWriter) container(object bool, width int, data []byte, depth int) {
	const keyLength = 2
	number := func(at, size int) int { return int(littleEndian(w.cut(data, at, size))) }
	count, keys, values, function := number(0, width), 2*width, 2*width, "JSON_ARRAY("
	if object {
		values, function = keys+count*(width+keyLength), "JSON_OBJECT("
	}
	w.sql = append(w.sql, function...)
	for i := 0; i < count && w.err == nil; i++ {
		if i > 0 {
			w.sql = append(w.sql, ',')
		}
		if object {
			key := keys + i*(width+keyLength)
			w.text(w.cut(data, number(key, width), number(key+width, keyLength)))
			w.sql = append(w.sql, ',')
		}
		entry := values + i*(1+width)
		kind, at := byte(number(entry, 1)), entry+1
		if size := jsonSizes[kind]; size == 0 || size > width {
			at = number(at, width)
		}
		w.value(kind, data[min(at, len(data)):], depth+1)
	}
	w.sql = append(w.sql, ')')
}
