package plan

import (
	"context"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // zones work on hosts that have no database of them

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
)

// Zone is the time zone of DATETIME columns.
type Zone struct {
	name string
	// location is nil for the zone of the server's host, which only MySQL knows.
	location *time.Location
	// lastYear is the last for which MySQL converts times in the host's zone.
	lastYear int
}

var utc = Zone{name: "UTC", location: time.UTC}

// LoadZone returns the configured zone, or the server's.
func LoadZone(ctx context.Context, server *conn.Server, name string) (Zone, error) {
	if name == "" {
		row, err := server.Row(ctx, "SELECT @@global.time_zone")
		if err != nil {
			return Zone{}, err
		}
		name = row[0]
	}
	switch name {
	case "SYSTEM":
		return loadSystemZone(ctx, server)
	case "UTC", "+00:00":
		return utc, nil
	}
	if offset, err := time.Parse("-07:00", name); err == nil {
		_, seconds := offset.Zone()
		return Zone{name: name, location: time.FixedZone(name, seconds)}, nil
	}
	location, err := time.LoadLocation(name)
	if err != nil {
		return Zone{}, model.Mistake("mysql.time_zone", "%q is not a known zone", name).
			Fix("give a name such as Europe/Berlin, or an offset such as +08:00")
	}
	return Zone{name: name, location: location}, nil
}

// loadSystemZone goes by the host's offsets, since a zone that is called UTC
// today may have another offset in summer, or all year.
func loadSystemZone(ctx context.Context, server *conn.Server) (Zone, error) {
	var unshifted []string
	for at := time.Date(firstYear, time.January, 15, 0, 0, 0, 0, time.UTC); at.Year() <= lastYearOf32Bits; at = at.AddDate(0, 6, 0) {
		unshifted = append(unshifted, "CONVERT_TZ("+timeLiteral(at)+", '+00:00', 'SYSTEM') = "+timeLiteral(at))
	}
	row, err := server.Row(ctx, "SELECT @@system_time_zone, "+strings.Join(unshifted, " AND ")+
		", HOUR(CONVERT_TZ('3000-12-31', '+00:00', '+01:00'))")
	if err != nil {
		return Zone{}, err
	}
	abbreviation, isUTC, has64Bits := row[0], row[1] == "1", row[2] == "1"
	switch {
	case isUTC && abbreviation == "UTC":
		return utc, nil
	case isUTC:
		return Zone{name: "SYSTEM", location: time.UTC}, nil
	case has64Bits:
		return Zone{name: "SYSTEM", lastYear: lastYearOf64Bits}, nil
	default:
		return Zone{name: "SYSTEM", lastYear: lastYearOf32Bits}, nil
	}
}

// wall returns what the zone's clocks show at an instant, labelled UTC.
func (z Zone) wall(ctx context.Context, server *conn.Server, instant time.Time) (time.Time, error) {
	if z.location != nil {
		_, offset := instant.In(z.location).Zone()
		return instant.UTC().Add(time.Duration(offset) * time.Second), nil
	}
	row, err := server.Row(ctx, "SELECT "+z.offsetOfInstant("TIMESTAMP"+timeLiteral(inCalendar(instant))))
	if err != nil {
		return time.Time{}, err
	}
	offset, err := strconv.Atoi(row[0])
	return instant.UTC().Add(time.Duration(offset) * time.Second), err
}

// inCalendar returns the nearest instant that MySQL can spell.
func inCalendar(instant time.Time) time.Time {
	switch {
	case instant.Before(time.Time{}):
		return time.Time{}
	case instant.After(lastInstant):
		return lastInstant
	default:
		return instant
	}
}

func timeLiteral(t time.Time) string { return "'" + t.UTC().Format(conn.TimeLayout) + "'" }
