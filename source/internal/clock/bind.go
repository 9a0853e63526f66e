package clock

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/format"

	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/sqltext"
	"github.com/tidemark/tidemark/source/internal/zone"
)

// Operand is a test's column as the schema has it.
type Operand struct {
	Column *schema.Column
	// Zone is the column's own if it is a DATETIME, and else the application's.
	Zone zone.Zone
}

// ErrTwoZones means that one BETWEEN needs the clock, or a column, in two zones.
var ErrTwoZones = errors.New("it compares times of different zones at once")

// InUTCSession returns a bound for each test, and the edits that give the comparison
// its meaning in a UTC session. operands has one entry for each test, and sql is the
// text that was parsed.
func (c Comparison) InUTCSession(sql string, operands []Operand) (bounds []Bound, edits []sqltext.Edit, err error) {
	z, err := c.zone(operands)
	if err != nil {
		return nil, nil, err
	}
	tokens, converter := sqltext.Tokenize(sql), z.Converter()
	replace := func(first, last int, rewrite func(string) string) {
		start, end := tokens[first].Start, tokens[last].End()
		edits = append(edits, sqltext.Edit{Start: start, End: end, Text: " " + rewrite(sql[start:end]) + " "})
	}
	for i, test := range c.Tests {
		bound, err := test.bound(operands[i].Column, z)
		bounds = append(bounds, bound)
		if err != nil {
			return nil, nil, err
		}
		if converter == nil {
			continue
		}
		if at := tokens.At(test.Column.OriginTextPosition()); operands[i].Column.Kind == schema.Timestamp {
			// On the zone's clocks, it could no longer be compared with a time in UTC.
			if len(c.Others) > 0 || !test.value.local {
				return nil, nil, ErrTwoZones
			}
			replace(at, tokens.EndOfName(at), converter.Wall)
		}
		for _, call := range test.value.zoned {
			at := tokens.At(call.OriginTextPosition())
			replace(at, tokens.EndOfCall(at), func(call string) string {
				return inZone(call, z, func(digits int, utc bool) string {
					now := "UTC_TIMESTAMP(" + strconv.Itoa(digits) + ")"
					if utc {
						return now
					}
					return converter.Wall(now)
				})
			})
		}
	}
	return bounds, edits, nil
}

// InSession returns a bound for each test, for SQL that runs as it is in a session of zone z. They lack their columns.
func (c Comparison) InSession(z zone.Zone) (bounds []Bound, err error) {
	for _, test := range c.Tests {
		bound, err := test.bound(nil, z)
		bounds = append(bounds, bound)
		if err != nil {
			return nil, err
		}
	}
	return bounds, nil
}

// zone returns the zone in which the comparison is made. Instants need none, and
// would be ambiguous in the hour that a zone repeats.
func (c Comparison) zone(operands []Operand) (z zone.Zone, err error) {
	for i, o := range operands {
		value := c.Tests[i].value
		instants := !value.calendar && (o.Column.Kind == schema.Timestamp || o.Column.Numeric() && o.Column.Kind != schema.Year)
		if instants || !value.local && o.Column.Kind == schema.Timestamp {
			continue
		}
		if z.Name != "" && z.Name != o.Zone.Name {
			return z, ErrTwoZones
		}
		z = o.Zone
	}
	return cmp.Or(z, zone.UTC), nil
}

func (t Test) bound(column *schema.Column, z zone.Zone) (Bound, error) {
	var value strings.Builder
	err := t.value.node.Restore(format.NewRestoreCtx(restoreFlags, &value))
	b := Bound{
		Column: column, op: t.op, value: value.String(), fallback: t.fallback, otherEnd: t.otherEnd,
		zone: z, months: t.value.months, cyclic: t.value.cyclic, course: courseOf(t.value.node),
	}
	if t.moved != nil {
		b.value = t.moved(b.value)
	}
	return b, err
}

// inZone rewrites an expression of the clock alone, so that a UTC session gives it
// the value that it has in z. now returns the time in UTC, or on z's clocks.
func inZone(sql string, z zone.Zone, now func(digits int, utc bool) string) string {
	tokens, converter := sqltext.Tokenize(sql), z.Converter()
	var edits []sqltext.Edit
	for i := 0; i < len(tokens); i++ {
		name, last, argument := strings.ToLower(tokens[i].Name()), tokens.EndOfCall(i), ""
		if last > i+2 {
			argument = sql[tokens[i+2].Start:tokens[last-1].End()]
		}
		digits, _ := strconv.Atoi(argument) // a clock's argument is a number, or absent
		var text string
		switch {
		case name == "unix_timestamp" && argument == "":
			text = "UNIX_TIMESTAMP(" + now(0, true) + ")"
		case name == "unix_timestamp" && converter != nil:
			text = "UNIX_TIMESTAMP(" + converter.UTC("("+inZone(argument, z, now)+")") + ")"
		case name == "from_unixtime" && converter != nil:
			comma := tokens.Find(i+2, ",")
			text = converter.Wall("FROM_UNIXTIME(" + inZone(sql[tokens[i+2].Start:tokens[comma].Start], z, now) + ")")
			if comma < last {
				text = "DATE_FORMAT(" + text + sql[tokens[comma].Start:tokens[last].End()]
			}
		case slices.Contains(localClocks, name) || slices.Contains(utcClocks, name):
			text = now(digits, slices.Contains(utcClocks, name))
			if slices.Contains(dateClocks, name) {
				text = "DATE(" + text + ")"
			} else if slices.Contains([]string{"curtime", "current_time", "utc_time"}, name) {
				text = "TIME(" + text + ")"
			}
		default:
			continue
		}
		edits, i = append(edits, sqltext.Edit{Start: tokens[i].Start, End: tokens[last].End(), Text: text}), last
	}
	return sqltext.Apply(sql, edits)
}
