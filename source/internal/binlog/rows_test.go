package binlog

import (
	"encoding/hex"
	"slices"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/tidemark/tidemark/source/internal/schema"
)

func rowsOf(types []byte, metas []uint16, before, after, data []byte) *Rows {
	table := &replication.TableMapEvent{ColumnType: types, ColumnMeta: metas, ColumnCount: uint64(len(types))}
	return &Rows{event: &replication.RowsEvent{Table: table, ColumnBitmap1: before, ColumnBitmap2: after}, data: data}
}

func TestValuesAreSpelledAsMySQLSelectsThem(t *testing.T) {
	for _, c := range []struct {
		declared   string
		logged     byte
		meta       uint16
		data, want string
	}{
		{"mediumint", mysql.MYSQL_TYPE_INT24, 0, "000080", "-8388608"},
		{"mediumint unsigned", mysql.MYSQL_TYPE_INT24, 0, "000080", "8388608"},
		{"decimal(14,4)", mysql.MYSQL_TYPE_NEWDECIMAL, 14<<8 | 4, "810dfb38d204d2", "1234567890.1234"},
		{"decimal(14,4)", mysql.MYSQL_TYPE_NEWDECIMAL, 14<<8 | 4, "7ef204c72dfb2d", "-1234567890.1234"},
		{"time(2)", mysql.MYSQL_TYPE_TIME2, 2, "7fffffff", "-00:00:00.01"},
		{"time(1)", mysql.MYSQL_TYPE_TIME2, 1, "80108332", "01:02:03.5"},
		{"timestamp", mysql.MYSQL_TYPE_TIMESTAMP2, 0, "00000000", "0000-00-00 00:00:00"},
		{"year", mysql.MYSQL_TYPE_YEAR, 0, "00", "0"},
		{"bit(12)", mysql.MYSQL_TYPE_BIT, 1<<8 | 4, "0801", "2049"},
	} {
		data, err := hex.DecodeString(c.data)
		if err != nil {
			t.Fatal(err)
		}
		got, err := rowsOf([]byte{c.logged}, []uint16{c.meta}, nil, nil, nil).AppendValue(nil, 0, data, schema.Typed("k", c.declared))
		if err != nil || string(got) != c.want {
			t.Errorf("%s %s: got %q, %v; want %q", c.declared, c.data, got, err, c.want)
		}
	}
}

func TestAValueOfAnotherTypeIsRefused(t *testing.T) {
	rows := rowsOf([]byte{mysql.MYSQL_TYPE_LONG}, []uint16{0}, nil, nil, nil)
	if got, err := rows.AppendValue(nil, 0, []byte{1, 0, 0, 0}, schema.Typed("k", "varchar(8)")); err == nil {
		t.Fatalf("an integer was read as the text %q", got)
	}
}

func TestMinimalUpdateTellsAbsentFromNull(t *testing.T) {
	types, metas := []byte{mysql.MYSQL_TYPE_TINY, mysql.MYSQL_TYPE_VARCHAR, mysql.MYSQL_TYPE_TINY}, []uint16{0, 20, 0}
	rows := rowsOf(types, metas, []byte{0b001}, []byte{0b110}, []byte{0, 7, 0b10, 2, 'h', 'i'})
	same := func(a, b Cell) bool {
		return a.Present == b.Present && a.Null == b.Null && string(a.Data) == string(b.Data)
	}
	visits := 0
	err := new(Walker).Walk(rows, func(before, after Image) error {
		visits++
		if !slices.EqualFunc(before, Image{{Present: true, Data: []byte{7}}, {}, {}}, same) ||
			!slices.EqualFunc(after, Image{{}, {Present: true, Data: []byte("hi")}, {Present: true, Null: true}}, same) {
			t.Errorf("got %v, then %v", before, after)
		}
		return nil
	})
	if err != nil || visits != 1 {
		t.Fatalf("%d visits, error %v", visits, err)
	}
}

// FuzzWalk holds that no bytes make the walker or a decoder panic, spin, or
// hand out more than it was given.
func FuzzWalk(f *testing.F) {
	f.Add([]byte{mysql.MYSQL_TYPE_LONG, 0, 0, mysql.MYSQL_TYPE_VARCHAR, 0, 20}, []byte{3}, false, []byte{0, 1, 0, 0, 0, 1, 'a', 3})
	f.Add([]byte{mysql.MYSQL_TYPE_NEWDECIMAL, 14, 4, mysql.MYSQL_TYPE_TIME2, 0, 6}, []byte{3}, true, make([]byte, 29))
	f.Add([]byte{mysql.MYSQL_TYPE_STRING, mysql.MYSQL_TYPE_ENUM, 1, mysql.MYSQL_TYPE_JSON, 0, 4}, []byte{3}, true, []byte{0, 1, 255, 255, 255, 255})
	f.Fuzz(func(t *testing.T, columns, present []byte, partial bool, data []byte) {
		var types []byte
		var metas []uint16
		for ; len(columns) >= 3; columns = columns[3:] {
			types, metas = append(types, columns[0]), append(metas, uint16(columns[1])<<8|uint16(columns[2]))
		}
		rows := rowsOf(types, metas, present, nil, data)
		if partial {
			rows.eventType, rows.event.ColumnBitmap2 = replication.PARTIAL_UPDATE_ROWS_EVENT, present
		}
		handed, decoded := 0, 0
		err := new(Walker).Walk(rows, func(before, after Image) error {
			for _, image := range []Image{before, after} {
				for at, cell := range image {
					handed += len(cell.Data)
					for kind := schema.Other; kind <= schema.Geometry && cell.Present && !cell.Null; kind++ {
						if _, err := rows.AppendValue(nil, at, cell.Data, &schema.Column{Kind: kind}); err == nil {
							decoded++
						}
					}
				}
			}
			return nil
		})
		if handed > len(data) {
			t.Fatalf("cells hold %d of %d bytes (%d values, error %v)", handed, len(data), decoded, err)
		}
	})
}

func BenchmarkWalk100Updates(b *testing.B) {
	types := []byte{mysql.MYSQL_TYPE_LONGLONG, mysql.MYSQL_TYPE_VARCHAR, mysql.MYSQL_TYPE_BLOB, mysql.MYSQL_TYPE_LONG, mysql.MYSQL_TYPE_TIMESTAMP2}
	image := slices.Concat([]byte{0}, make([]byte, 8), []byte{30}, make([]byte, 30), []byte{250, 0}, make([]byte, 250+4+4))
	rows := rowsOf(types, []uint16{0, 200, 2, 0, 0}, []byte{31}, []byte{31}, slices.Repeat(image, 200))
	id := schema.Typed("id", "bigint")
	var walker Walker
	var key []byte
	b.ReportAllocs()
	for b.Loop() {
		err := walker.Walk(rows, func(_, after Image) (err error) {
			key, err = rows.AppendValue(key[:0], 0, after[0].Data, id)
			return err
		})
		if err != nil {
			b.Fatal(err)
		}
	}
}
