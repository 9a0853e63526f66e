package watermark

import (
	"cmp"
	"fmt"
)

// Coordinates locate the gap between two events in one server's binlog.
type Coordinates struct {
	File   string `json:"file,omitempty"`
	Offset uint64 `json:"offset,omitempty"`
}

// Before reports whether c is earlier than other. File numbers grow a digit
// after 999999, so the longer name is the later one.
func (c Coordinates) Before(other Coordinates) bool {
	return cmp.Or(
		cmp.Compare(len(c.File), len(other.File)),
		cmp.Compare(c.File, other.File),
		cmp.Compare(c.Offset, other.Offset),
	) < 0
}

// Advance moves to an event's end. Events carry only its low 32 bits, which
// wrap when a large transaction takes a file past 4 GiB.
func (c Coordinates) Advance(low32 uint32) Coordinates {
	c.Offset += uint64(low32 - uint32(c.Offset))
	return c
}

func (c Coordinates) String() string { return fmt.Sprintf("%s:%d", c.File, c.Offset) }
