package binlog

import (
	"errors"
	"math/bits"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
)

// The library misreads both events that can hold tagged GTIDs, so they are decoded here.

// decodePreviousGTIDs keeps the UUID of a source that has only tagged GTIDs.
func decodePreviousGTIDs(data []byte) (replication.Event, error) {
	set, err := mysql.DecodeMysqlGTIDSet(data)
	if err != nil {
		return nil, err
	}
	return &replication.PreviousGTIDsEvent{GTIDSets: set.String()}, nil
}

// decodeTaggedGTID reads the fields up to the commit time, which every such event has.
// The library gets numbers from 2^55 on wrong, and a fence would wait for those for ever.
func decodeTaggedGTID(data []byte) (replication.Event, error) {
	const uuidLength = 16
	m, e := message{data: data}, &replication.GTIDEvent{}
	m.skip(3) // the format's version, the size, and the last field that must be understood
	m.field(0)
	m.skip(1) // flags
	m.field(1)
	for range uuidLength {
		e.SID = append(e.SID, byte(m.number()))
	}
	m.field(2)
	e.GNO = int64(m.number() >> 1) // the low bit is the sign
	m.field(3)
	e.Tag = mysql.NewTag(string(m.take(m.number())))
	m.field(4)
	m.skip(1) // last_committed
	m.field(5)
	m.skip(1) // sequence_number
	m.field(6)
	e.ImmediateCommitTimestamp = m.number()
	if m.malformed {
		return nil, errors.New("it is cut short, or its fields are out of order")
	}
	return e, nil
}

// message reads MySQL's serialization format, in which each field follows its number.
type message struct {
	data      []byte
	malformed bool
}

func (m *message) take(n uint64) (taken []byte) {
	if n > uint64(len(m.data)) {
		m.malformed = true
		return nil
	}
	taken, m.data = m.data[:n], m.data[n:]
	return taken
}

// number reads an integer whose first byte ends in a one for each further byte.
func (m *message) number() uint64 {
	first := littleEndian(m.take(1))
	further := uint64(bits.TrailingZeros8(^byte(first)))
	rest := littleEndian(m.take(further))
	if further == 8 {
		return rest
	}
	return (rest<<8 | first) >> (further + 1)
}

func (m *message) skip(numbers int) {
	for range numbers {
		m.number()
	}
}

func (m *message) field(id uint64) {
	if m.number() != id {
		m.malformed = true
	}
}
