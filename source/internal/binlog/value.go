package binlog

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tidemark/tidemark/source/internal/schema"
)

// AppendValue appends the value at a position of the row as a query would
// select it for a key, except that text stays in its own character set. The
// log does not say which integers are unsigned, so c must.
func (r *Rows) AppendValue(dst []byte, position int, data []byte, c *schema.Column) ([]byte, error) {
	columnType, meta := r.typeAt(position), r.event.Table.ColumnMeta[position]
	switch {
	case c.UUID() && columnType == mysql.MYSQL_TYPE_STRING:
		var id [16]byte // the log drops trailing zeros
		copy(id[:], data)
		return fmt.Appendf(dst, "%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]), nil
	case c.Compressed():
		return dst, fmt.Errorf("column %s is joined on, and COMPRESSED", c.Name)
	case !slices.Contains(loggedAs[c.Kind], columnType):
		return dst, fmt.Errorf("column %s is a %s, but was logged as type %d", c.Name, c.Type, columnType)
	}
	digits := min(int(meta&0xff), 6)
	switch c.Kind {
	case schema.Integer:
		if unused := 64 - 8*len(data); !c.Unsigned {
			return strconv.AppendInt(dst, int64(littleEndian(data)<<unused)>>unused, 10), nil
		}
		return strconv.AppendUint(dst, littleEndian(data), 10), nil
	case schema.Enum, schema.Set:
		return strconv.AppendUint(dst, littleEndian(data), 10), nil
	case schema.Bit:
		return strconv.AppendUint(dst, bigEndian(data), 10), nil
	case schema.Year:
		return strconv.AppendInt(dst, int64(data[0])+1900*int64(min(data[0], 1)), 10), nil
	case schema.Float:
		return strconv.AppendFloat(dst, float64(math.Float32frombits(uint32(littleEndian(data)))), 'g', -1, 64), nil
	case schema.Double:
		return strconv.AppendFloat(dst, math.Float64frombits(littleEndian(data)), 'g', -1, 64), nil
	case schema.Decimal:
		return appendDecimal(dst, data, int(meta>>8), int(meta&0xff)), nil
	case schema.Date:
		n := littleEndian(data)
		return fmt.Appendf(dst, "%04d-%02d-%02d", n>>9, n>>5&15, n&31), nil
	case schema.Datetime:
		n := bigEndian(data[:5]) &^ (1 << 39)
		dst = fmt.Appendf(dst, "%04d-%02d-%02d %02d:%02d:%02d", n>>22/13, n>>22%13, n>>17&31, n>>12&31, n>>6&63, n&63)
		return appendFraction(dst, bigEndian(data[5:]), digits), nil
	case schema.Timestamp:
		if seconds := bigEndian(data[:4]); seconds == 0 {
			dst = append(dst, "0000-00-00 00:00:00"...)
		} else {
			dst = time.Unix(int64(seconds), 0).UTC().AppendFormat(dst, time.DateTime)
		}
		return appendFraction(dst, bigEndian(data[4:]), digits), nil
	case schema.Time:
		return appendDuration(dst, data, digits), nil
	}
	dst = append(dst, data...)
	if c.BaseType == "binary" { // the log drops trailing zeros
		dst = append(dst, make([]byte, max(0, int(c.Length)-len(data)))...)
	}
	return dst, nil
}

var loggedAs = [schema.Geometry + 1][]byte{
	schema.Integer:   {mysql.MYSQL_TYPE_LONGLONG, mysql.MYSQL_TYPE_LONG, mysql.MYSQL_TYPE_INT24, mysql.MYSQL_TYPE_SHORT, mysql.MYSQL_TYPE_TINY},
	schema.Bit:       {mysql.MYSQL_TYPE_BIT},
	schema.Year:      {mysql.MYSQL_TYPE_YEAR},
	schema.Decimal:   {mysql.MYSQL_TYPE_NEWDECIMAL},
	schema.Float:     {mysql.MYSQL_TYPE_FLOAT},
	schema.Double:    {mysql.MYSQL_TYPE_DOUBLE},
	schema.Text:      {mysql.MYSQL_TYPE_VARCHAR, mysql.MYSQL_TYPE_STRING, mysql.MYSQL_TYPE_VAR_STRING, mysql.MYSQL_TYPE_BLOB},
	schema.Binary:    {mysql.MYSQL_TYPE_VARCHAR, mysql.MYSQL_TYPE_STRING, mysql.MYSQL_TYPE_VAR_STRING, mysql.MYSQL_TYPE_BLOB},
	schema.Enum:      {mysql.MYSQL_TYPE_ENUM},
	schema.Set:       {mysql.MYSQL_TYPE_SET},
	schema.Timestamp: {mysql.MYSQL_TYPE_TIMESTAMP2},
	schema.Datetime:  {mysql.MYSQL_TYPE_DATETIME2},
	schema.Date:      {mysql.MYSQL_TYPE_DATE},
	schema.Time:      {mysql.MYSQL_TYPE_TIME2},
}

// appendFraction takes a fraction that is stored in an even number of digits.
func appendFraction(dst []byte, stored uint64, digits int) []byte {
	if digits == 0 {
		return dst
	}
	if digits%2 == 1 {
		stored /= 10
	}
	return fmt.Appendf(dst, ".%0*d", digits, stored)
}

// appendDuration reads a TIME: one signed number, fraction included, offset by half its range.
func appendDuration(dst, data []byte, digits int) []byte {
	n := int64(bigEndian(data)) - 1<<(8*len(data)-1)
	if n < 0 {
		dst, n = append(dst, '-'), -n
	}
	fractionBits := 8 * (len(data) - 3)
	whole := n >> fractionBits
	dst = fmt.Appendf(dst, "%02d:%02d:%02d", whole>>12, whole>>6&63, whole&63)
	return appendFraction(dst, uint64(n&(1<<fractionBits-1)), digits)
}

// appendDecimal reads groups of up to nine digits. The first bit is set for a
// positive number; a negative one has all its bits inverted.
func appendDecimal(dst, data []byte, precision, scale int) []byte {
	if len(data) == 0 {
		return append(dst, '0')
	}
	data = slices.Clone(data)
	data[0] ^= 0x80
	if data[0]&0x80 != 0 {
		dst = append(dst, '-')
		for i := range data {
			data[i] = ^data[i]
		}
	}
	var digits []byte
	take := func(count int) {
		if size := decimalSize(count); count > 0 {
			digits, data = fmt.Appendf(digits, "%0*d", count, bigEndian(data[:size])), data[size:]
		}
	}
	take((precision - scale) % 9)
	for range (precision - scale) / 9 {
		take(9)
	}
	digits = bytes.TrimLeft(digits, "0")
	if len(digits) == 0 {
		digits = append(digits, '0')
	}
	if scale > 0 {
		digits = append(digits, '.')
	}
	for left := scale; left > 0; left -= 9 {
		take(min(left, 9))
	}
	return append(dst, digits...)
}
