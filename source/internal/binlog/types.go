package binlog

import (
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tidemark/tidemark/source/internal/schema"
)

var integerTypes = map[string]byte{
	"tinyint": mysql.MYSQL_TYPE_TINY, "smallint": mysql.MYSQL_TYPE_SHORT, "mediumint": mysql.MYSQL_TYPE_INT24,
	"int": mysql.MYSQL_TYPE_LONG, "bigint": mysql.MYSQL_TYPE_LONGLONG,
}

// alsoLoggedAs are the types that a kind may have beyond those that keys are read from.
var alsoLoggedAs = map[schema.Kind][]byte{
	schema.Binary:    {mysql.MYSQL_TYPE_VECTOR},
	schema.Timestamp: {mysql.MYSQL_TYPE_TIMESTAMP},
	schema.Datetime:  {mysql.MYSQL_TYPE_DATETIME},
	schema.Time:      {mysql.MYSQL_TYPE_TIME},
	schema.JSON:      {mysql.MYSQL_TYPE_JSON, mysql.MYSQL_TYPE_BLOB, mysql.MYSQL_TYPE_VARCHAR, mysql.MYSQL_TYPE_STRING}, // MariaDB's is text
	schema.Point:     {mysql.MYSQL_TYPE_GEOMETRY},
	schema.Geometry:  {mysql.MYSQL_TYPE_GEOMETRY},
}

// MayBe reports whether the column at a position was logged with a type that c can have.
func (r *Rows) MayBe(position int, c *schema.Column) bool {
	switch logged := r.typeAt(position); c.Kind {
	case schema.Other:
		return true
	case schema.Integer:
		return logged == integerTypes[c.BaseType]
	default:
		return slices.Contains(loggedAs[c.Kind], logged) || slices.Contains(alsoLoggedAs[c.Kind], logged)
	}
}

// typeAt tells ENUM and SET from the strings that they are logged among.
func (r *Rows) typeAt(position int) byte {
	logged, labelled := r.event.Table.ColumnType[position], byte(r.event.Table.ColumnMeta[position]>>8)
	if logged == mysql.MYSQL_TYPE_STRING && (labelled == mysql.MYSQL_TYPE_ENUM || labelled == mysql.MYSQL_TYPE_SET) {
		return labelled
	}
	return logged
}
