package binlog

import (
	"slices"
	"strings"
)

// Session is the settings by which the server read a statement, and what it opened for it.
type Session struct {
	// Collation is the number of a collation of the client's character set, or zero.
	Collation int
	SQLMode   uint64
	// Databases hold every table that the statement opened, also through triggers, views and functions. It is nil
	// if they are not known: on MariaDB, past 16 of them, and where a foreign key refers to one of the tables.
	Databases []string
}

// The codes of a query event's status variables.
const (
	statusFlags           = 0
	statusSQLMode         = 1
	statusAutoIncrement   = 3
	statusCharset         = 4
	statusTimeZone        = 5
	statusCatalog         = 6
	statusTimeNames       = 7
	statusDatabaseCharset = 8
	statusTablesToUpdate  = 9
	statusInvoker         = 11
	statusDatabases       = 12
)

// sessionOf reads a query event's status variables. Both servers write those
// above before any other, and the others' sizes cannot all be known.
func sessionOf(variables []byte) (s Session) {
	for len(variables) > 1 {
		code, value := variables[0], variables[1:]
		if code == statusDatabases {
			s.Databases = databasesOf(value)
			break
		}
		size := statusSize(code, value)
		if size == 0 || size > len(value) {
			break
		}
		switch code {
		case statusSQLMode:
			s.SQLMode = littleEndian(value[:size])
		case statusCharset:
			s.Collation = int(littleEndian(value[:2]))
		}
		variables = value[size:]
	}
	return s
}

// statusSize returns zero if the size is not known.
func statusSize(code byte, value []byte) int {
	text := 1 + int(value[0])
	switch code {
	case statusTimeNames, statusDatabaseCharset:
		return 2
	case statusFlags, statusAutoIncrement:
		return 4
	case statusCharset:
		return 6
	case statusSQLMode, statusTablesToUpdate:
		return 8
	case statusCatalog, statusTimeZone:
		return text
	case statusInvoker: // a user and a host
		if text < len(value) {
			return text + 1 + int(value[text])
		}
	}
	return 0
}

// databasesOf reads a count, and so many names that each end in a zero byte. The server gives
// up on the list with a count above 16, or with an empty name.
func databasesOf(value []byte) []string {
	const most = 16
	count := int(value[0])
	names := strings.SplitN(string(value[1:]), "\x00", count+1)
	if count == 0 || count > most || len(names) <= count || slices.Contains(names[:count], "") {
		return nil
	}
	return names[:count]
}
