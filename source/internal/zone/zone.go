// Package zone converts between instants and the wall clocks of DATETIME columns, in Go and in SQL.
package zone

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // zones work on hosts that have no database of them

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
)

// Zone is the time zone of DATETIME columns.
type Zone struct {
	Name string
	// Location is nil for the zone of the server's host, which only MySQL knows.
	Location *time.Location
	// lastYear is the last for which MySQL converts times in the host's zone.
	lastYear int
}

// LastInstant is the last second that MySQL can represent.
var LastInstant = time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC)

// UTC is the zone of our sessions.
var UTC = Zone{Name: "UTC", Location: time.UTC}

// Load returns the configured zone, or that of a client's session.
func Load(ctx context.Context, server *conn.Server, name string) (Zone, error) {
	name = cmp.Or(name, server.Client.TimeZone)
	switch name {
	case "SYSTEM":
		return loadSystemZone(ctx, server)
	case "UTC", "+00:00":
		return UTC, nil
	}
	if offset, err := time.Parse("-07:00", name); err == nil {
		_, seconds := offset.Zone()
		return Zone{Name: name, Location: time.FixedZone(name, seconds)}, nil
	}
	location, err := time.LoadLocation(name)
	if err != nil {
		return Zone{}, model.Mistake("mysql.time_zone", "%q is not a known zone", name).
			Fix("give a name such as Europe/Berlin, or an offset such as +08:00")
	}
	return Zone{Name: name, Location: location}, nil
}

// loadSystemZone goes by the host's offsets, since a zone that is called UTC
// today may have another offset in summer, or all year.
func loadSystemZone(ctx context.Context, server *conn.Server) (Zone, error) {
	var unshifted []string
	for at := time.Date(firstYear, time.January, 15, 0, 0, 0, 0, time.UTC); at.Year() <= lastYearOf32Bits; at = at.AddDate(0, 6, 0) {
		unshifted = append(unshifted, "CONVERT_TZ("+Literal(at)+", '+00:00', 'SYSTEM') = "+Literal(at))
	}
	row, err := server.Row(ctx, "SELECT @@system_time_zone, "+strings.Join(unshifted, " AND ")+
		", HOUR(CONVERT_TZ('3000-12-31', '+00:00', '+01:00'))")
	if err != nil {
		return Zone{}, err
	}
	abbreviation, isUTC, has64Bits := row[0], row[1] == "1", row[2] == "1"
	switch {
	case isUTC && abbreviation == "UTC":
		return UTC, nil
	case isUTC:
		return Zone{Name: "SYSTEM", Location: time.UTC}, nil
	}
	return System(has64Bits), nil
}

// System returns the zone of the server's host. A server with 64-bit times converts them past 2037.
func System(has64Bits bool) Zone {
	if has64Bits {
		return Zone{Name: "SYSTEM", lastYear: lastYearOf64Bits}
	}
	return Zone{Name: "SYSTEM", lastYear: lastYearOf32Bits}
}

// Wall returns what the zone's clocks show at an instant, labelled UTC.
func (z Zone) Wall(ctx context.Context, server *conn.Server, instant time.Time) (time.Time, error) {
	if z.Location != nil {
		_, offset := instant.In(z.Location).Zone()
		return instant.UTC().Add(time.Duration(offset) * time.Second), nil
	}
	row, err := server.Row(ctx, "SELECT "+z.offsetOfInstant("TIMESTAMP"+Literal(inCalendar(instant))))
	if err != nil {
		return time.Time{}, err
	}
	offset, err := strconv.Atoi(row[0])
	return instant.UTC().Add(time.Duration(offset) * time.Second), err
}

// WallLiteral is SQL for what the zone's clocks show at an instant, with so many digits of a second.
func (z Zone) WallLiteral(instant time.Time, digits int) string {
	layout := strings.TrimSuffix(time.DateTime+"."+strings.Repeat("0", digits), ".")
	if z.Location == nil {
		return converter{z}.Wall("TIMESTAMP'" + instant.UTC().Format(layout) + "'")
	}
	return "TIMESTAMP'" + instant.In(z.Location).Format(layout) + "'"
}

// OffsetsAround returns, as SQL, the seconds east of UTC that the zone has in the year around an instant.
func (z Zone) OffsetsAround(instant time.Time) (offsets []string) {
	for _, months := range []int{-6, -3, 0, 3, 6} {
		at := instant.AddDate(0, months, 0)
		offset := z.offsetOfInstant("TIMESTAMP" + Literal(at))
		if z.Location != nil {
			_, seconds := at.In(z.Location).Zone()
			offset = strconv.Itoa(seconds)
		}
		if !slices.Contains(offsets, offset) {
			offsets = append(offsets, offset)
		}
	}
	return offsets
}

// Shifts reports whether the zone's clocks may be put forward or back in the year around an instant.
func (z Zone) Shifts(instant time.Time) bool { return len(z.OffsetsAround(instant)) > 1 }

// inCalendar returns the nearest instant that MySQL can represent.
func inCalendar(instant time.Time) time.Time {
	switch {
	case instant.Before(time.Time{}):
		return time.Time{}
	case instant.After(LastInstant):
		return LastInstant
	default:
		return instant
	}
}

// Literal writes a time in UTC as SQL.
func Literal(t time.Time) string { return "'" + t.UTC().Format(conn.TimeLayout) + "'" }
