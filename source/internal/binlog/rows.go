package binlog

import (
	"errors"
	"fmt"
	"math/bits"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
)

// Rows is a run of changes of one kind to one table, still encoded.
type Rows struct {
	event     *replication.RowsEvent
	eventType replication.EventType
	data      []byte
}

// Cell is one column of a row image.
type Cell struct {
	// Present is false if the image leaves the column out.
	Present, Null bool
	// Difference is set if Data is not the value, but the edits that made it from the one before.
	Difference bool
	// Data is the value without its length.
	Data []byte
}

// Image is a row before or after a change, with a cell for each column.
type Image []Cell

var errShort = errors.New("a row image is cut short")

// Table returns the changed table's name.
func (r *Rows) Table() (database, table []byte) { return r.event.Table.Schema, r.event.Table.Table }

// Width is the number of columns that the table had.
func (r *Rows) Width() int { return len(r.event.Table.ColumnType) }

// Walker finds the cells of row images. It keeps its memory from one run to the next.
type Walker struct{ before, after Image }

// Walk visits each change. An insert has no before, and a delete no after.
func (w *Walker) Walk(r *Rows, visit func(before, after Image) error) (err error) {
	e, data := r.event, r.data
	switch r.eventType {
	case replication.MARIADB_WRITE_ROWS_COMPRESSED_EVENT_V1, replication.MARIADB_UPDATE_ROWS_COMPRESSED_EVENT_V1,
		replication.MARIADB_DELETE_ROWS_COMPRESSED_EVENT_V1:
		if data, err = mysql.DecompressMariadbData(data); err != nil {
			return err
		}
	}
	// One unknown type, even if it is NULL here, shifts the sizes of the columns after it.
	for i, columnType := range e.Table.ColumnType {
		if _, _, err := sizeOf(columnType, e.Table.ColumnMeta[i]); err != nil {
			return err
		}
	}
	if cap(w.before) < r.Width() {
		w.before, w.after = make(Image, r.Width()), make(Image, r.Width())
	}
	first, second := w.before[:r.Width()], w.after[:r.Width()]
	for len(data) > 0 && err == nil {
		left := len(data)
		if data, err = r.readImage(first, e.ColumnBitmap1, data); err != nil {
			return err
		}
		switch {
		case e.ColumnBitmap2 != nil:
			if data, err = r.readUpdated(second, data); err != nil {
				return err
			}
			err = visit(first, second)
		case e.Type() == replication.EnumRowsEventTypeDelete:
			err = visit(first, nil)
		default:
			err = visit(nil, first)
		}
		if len(data) == left {
			return errors.New("a row image has no columns")
		}
	}
	return err
}

// readUpdated reads the image after an update. It may start with a bit for each JSON column,
// set for those that are logged as differences. Those have a length like any other value.
func (r *Rows) readUpdated(image Image, data []byte) ([]byte, error) {
	if r.eventType != replication.PARTIAL_UPDATE_ROWS_EVENT {
		return r.readImage(image, r.event.ColumnBitmap2, data)
	}
	if len(data) == 0 || data[0] > 1 {
		return nil, errors.New("a row has value options that this release does not know")
	}
	size := 1
	if data[0] == 1 {
		size += int(r.event.Table.JsonColumnCount()+7) / 8
	}
	if size > len(data) {
		return nil, errShort
	}
	differences, seen := data[1:size], 0
	data, err := r.readImage(image, r.event.ColumnBitmap2, data[size:])
	for i, columnType := range r.event.Table.ColumnType {
		if columnType == mysql.MYSQL_TYPE_JSON && len(differences) > 0 {
			image[i].Difference = differences[seen/8]>>(seen%8)&1 != 0
			seen++
		}
	}
	return data, err
}

func (r *Rows) readImage(image Image, present, data []byte) ([]byte, error) {
	if 8*len(present) < len(image) {
		return nil, errShort
	}
	count := 0
	for i := 0; i < len(image); i += 8 {
		count += bits.OnesCount8(present[i/8] << max(0, i+8-len(image)))
	}
	if (count+7)/8 > len(data) {
		return nil, errShort
	}
	nulls, data := data[:(count+7)/8], data[(count+7)/8:]
	types, metas, seen := r.event.Table.ColumnType, r.event.Table.ColumnMeta, 0
	for i := range image {
		if present[i/8]>>(i%8)&1 == 0 {
			image[i] = Cell{}
			continue
		}
		null := nulls[seen/8]>>(seen%8)&1 != 0
		seen++
		if null {
			image[i] = Cell{Present: true, Null: true}
			continue
		}
		prefix, size, err := sizeOf(types[i], metas[i])
		if err != nil {
			return nil, err
		}
		if prefix > len(data) {
			return nil, errShort
		}
		size += int(littleEndian(data[:prefix]))
		if size > len(data)-prefix {
			return nil, errShort
		}
		image[i], data = Cell{Present: true, Data: data[prefix : prefix+size]}, data[prefix+size:]
	}
	return data, nil
}

// sizeOf returns a value's fixed size, or the size of the length before it.
func sizeOf(columnType byte, meta uint16) (prefix, size int, err error) {
	high, low := int(meta>>8), int(meta&0xff)
	switch columnType {
	case mysql.MYSQL_TYPE_TINY, mysql.MYSQL_TYPE_YEAR:
		return 0, 1, nil
	case mysql.MYSQL_TYPE_SHORT:
		return 0, 2, nil
	case mysql.MYSQL_TYPE_INT24, mysql.MYSQL_TYPE_DATE, mysql.MYSQL_TYPE_TIME:
		return 0, 3, nil
	case mysql.MYSQL_TYPE_LONG, mysql.MYSQL_TYPE_FLOAT, mysql.MYSQL_TYPE_TIMESTAMP:
		return 0, 4, nil
	case mysql.MYSQL_TYPE_LONGLONG, mysql.MYSQL_TYPE_DOUBLE, mysql.MYSQL_TYPE_DATETIME:
		return 0, 8, nil
	case mysql.MYSQL_TYPE_TIME2:
		return 0, 3 + (low+1)/2, nil
	case mysql.MYSQL_TYPE_TIMESTAMP2:
		return 0, 4 + (low+1)/2, nil
	case mysql.MYSQL_TYPE_DATETIME2:
		return 0, 5 + (low+1)/2, nil
	case mysql.MYSQL_TYPE_BIT:
		return 0, high + (low+7)/8, nil
	case mysql.MYSQL_TYPE_NEWDECIMAL:
		if low <= high {
			return 0, decimalSize(high-low) + decimalSize(low), nil
		}
	case mysql.MYSQL_TYPE_VARCHAR, mysql.MYSQL_TYPE_VAR_STRING:
		return 1 + min(high, 1), 0, nil
	case mysql.MYSQL_TYPE_STRING:
		switch {
		case high == int(mysql.MYSQL_TYPE_ENUM) || high == int(mysql.MYSQL_TYPE_SET):
			return 0, low, nil
		case high&0x30 != 0x30: // two bits of the type hold a length above 255
			return 2, 0, nil
		default:
			return 1, 0, nil
		}
	case mysql.MYSQL_TYPE_BLOB, mysql.MYSQL_TYPE_JSON, mysql.MYSQL_TYPE_GEOMETRY, mysql.MYSQL_TYPE_VECTOR:
		if low <= 4 {
			return low, 0, nil
		}
	}
	return 0, 0, fmt.Errorf("column type %d (%d) is not known to this release", columnType, meta)
}

// decimalSize is the room for so many digits, which are packed nine to four bytes.
func decimalSize(digits int) int {
	return digits/9*4 + [9]int{0, 1, 1, 2, 2, 3, 3, 4, 4}[digits%9]
}

func littleEndian(data []byte) (n uint64) {
	for i, b := range data {
		n |= uint64(b) << (8 * i)
	}
	return n
}

func bigEndian(data []byte) (n uint64) {
	for _, b := range data {
		n = n<<8 | uint64(b)
	}
	return n
}
