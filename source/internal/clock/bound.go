package clock

import (
	"fmt"
	"strings"
	"time"

	"github.com/pingcap/tidb/pkg/parser/opcode"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/zone"
)

const (
	// A span up to this long is looked at second by second.
	shortSpan = 10 * time.Second
	// One up to this long is looked at by quarters of an hour, unless the value is erratic.
	longSpan = 25 * time.Hour
	quarter  = 15 * time.Minute
	// A value that can go back stays between those that it has this long before and after.
	slackOfMonths = 5 * 24 * time.Hour
	slackOfZones  = 3 * time.Hour
)

// Bound is a column, and the expression of the clock that it is compared with.
type Bound struct {
	Column *schema.Column

	op                        opcode.Op
	value, fallback, otherEnd string
	zone                      zone.Zone
	months, cyclic            bool
	course                    course
}

// Crossed returns a condition on a table that holds for each row whose comparison
// may have changed between two instants. It can use an index on the column.
func (b Bound) Crossed(alias string, from, to time.Time) string {
	if to.Before(from) { // the server's clock was set back
		from, to = to, from
	}
	column, instants := b.Column.Of(alias), []time.Time{from, to}
	switch shifts := b.zone.Shifts(to); {
	case !b.months && !b.cyclic && !shifts:
	case to.Sub(from) <= shortSpan:
		instants = instants[:1]
		for at := from.Truncate(time.Second).Add(time.Second); at.Before(to); at = at.Add(time.Second) {
			instants = append(instants, at)
		}
		instants = append(instants, to)
	case to.Sub(from) <= longSpan && b.course != erratic:
		instants = instants[:1]
		for at := from.Truncate(quarter).Add(quarter); !at.After(to); at = at.Add(quarter) {
			instants = append(instants, at.Add(-time.Microsecond), at)
		}
		instants = append(instants, to)
	case b.cyclic:
		return column + " IS NOT NULL"
	case b.months:
		instants = []time.Time{from.Add(-slackOfMonths), to.Add(slackOfMonths)}
	default:
		instants = []time.Time{from.Add(-slackOfZones), to.Add(slackOfZones)}
	}
	var ranges []string
	for i := range instants[1:] {
		before, after := b.at(instants[i]), b.at(instants[i+1])
		// MySQL works this out first, and reads no row while the value stands still.
		moved := "NOT ((" + before + ") <=> (" + after + "))"
		ranges = append(ranges, moved+" AND ("+strings.Join(b.between(column, before, after, to), " OR ")+")")
	}
	return "(" + strings.Join(ranges, " OR ") + ")"
}

func (b Bound) at(instant time.Time) string {
	return inZone(b.value, b.zone, func(digits int, utc bool) string {
		if utc {
			return zone.UTC.WallLiteral(instant, digits)
		}
		return b.zone.WallLiteral(instant, digits)
	})
}

// between returns conditions, one of which holds for the rows between two values in either order.
func (b Bound) between(column, x, y string, near time.Time) (conditions []string) {
	above, below := ">=", "<="
	switch b.op {
	case opcode.LE, opcode.GT:
		above = ">"
	case opcode.LT, opcode.GE:
		below = "<"
	}
	shifts := []string{""}
	if b.Column.Kind == schema.Timestamp && b.zone.Converter() != nil { // the values are on the zone's clocks
		shifts = lists.Map(b.zone.OffsetsAround(near), func(offset string) string { return " - INTERVAL (" + offset + ") SECOND" })
	}
	for _, shift := range shifts {
		for _, ends := range [][2]string{{x, y}, {y, x}} {
			conditions = append(conditions, fmt.Sprintf("%[1]s %[2]s (%[3]s)%[6]s AND %[1]s %[4]s (%[5]s)%[6]s", column, above, ends[0], below, ends[1], shift))
		}
	}
	const passed = "(%[1]s BETWEEN (%[2]s) AND (%[3]s) OR %[1]s BETWEEN (%[3]s) AND (%[2]s))"
	if b.fallback != "" {
		conditions = append(conditions, column+" IS NULL AND "+fmt.Sprintf(passed, b.fallback, x, y))
	}
	if b.otherEnd != "" {
		conditions = append(conditions, fmt.Sprintf(passed, b.otherEnd, x, y))
	}
	return conditions
}

// Span is how a lookup encodes the time between two ticks.
func Span(from, to time.Time) string { return fmt.Sprint(from.UnixMicro(), " ", to.UnixMicro()) }

// ParseSpan is the reverse of Span.
func ParseSpan(text string) (from, to time.Time, err error) {
	var first, second int64
	_, err = fmt.Sscan(text, &first, &second)
	return time.UnixMicro(first), time.UnixMicro(second), err
}
