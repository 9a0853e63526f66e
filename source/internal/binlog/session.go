package binlog

// Session is the settings by which the server read a statement.
type Session struct {
	// Collation is the number of a collation of the client's character set, or zero.
	Collation int
	SQLMode   uint64
}

// sessionOf reads a query event's status variables. Both servers write these
// five before any other, and the others' sizes cannot all be known.
func sessionOf(variables []byte) (s Session) {
	const flags, sqlMode, autoIncrement, charset, catalog = 0, 1, 3, 4, 6
	for len(variables) > 1 {
		code, value, size := variables[0], variables[1:], 0
		switch code {
		case flags, autoIncrement:
			size = 4
		case sqlMode:
			size = 8
		case charset:
			size = 6
		case catalog:
			size = 1 + int(value[0])
		}
		if size == 0 || size > len(value) {
			break
		}
		switch code {
		case sqlMode:
			s.SQLMode = littleEndian(value[:size])
		case charset:
			s.Collation = int(littleEndian(value[:2]))
		}
		variables = value[size:]
	}
	return s
}
