package plan

import (
	"context"
	"time"
	_ "time/tzdata" // zones work on hosts that have no database of them

	"github.com/tidemark/tidemark/pipeline"
	"github.com/tidemark/tidemark/source/internal/conn"
)

// Zone is the time zone of DATETIME columns.
type Zone struct {
	name string
	// location is nil for the zone of the server's host, which only MySQL knows.
	location *time.Location
}

var utc = Zone{name: "UTC", location: time.UTC}

// LoadZone returns the configured zone, or the server's.
func LoadZone(ctx context.Context, server *conn.Server, name string) (Zone, error) {
	if name == "" {
		row, err := server.Row(ctx, "SELECT @@global.time_zone, @@system_time_zone")
		if err != nil {
			return Zone{}, err
		}
		if name = row[0]; name == "SYSTEM" && row[1] == "UTC" {
			return utc, nil
		}
	}
	switch name {
	case "SYSTEM":
		return Zone{name: name}, nil
	case "UTC", "+00:00":
		return utc, nil
	}
	if offset, err := time.Parse("-07:00", name); err == nil {
		_, seconds := offset.Zone()
		return Zone{name: name, location: time.FixedZone(name, seconds)}, nil
	}
	location, err := time.LoadLocation(name)
	if err != nil {
		return Zone{}, pipeline.Misconfigured("mysql.time_zone", "%q is not a known zone; give a name such as Europe/Berlin, or an offset such as +08:00", name)
	}
	return Zone{name: name, location: location}, nil
}

// wall returns what the zone's clocks show at an instant, labelled UTC.
func (z Zone) wall(ctx context.Context, server *conn.Server, instant time.Time) (time.Time, error) {
	if z.location != nil {
		_, offset := instant.In(z.location).Zone()
		return instant.UTC().Add(time.Duration(offset) * time.Second), nil
	}
	row, err := server.Row(ctx, "SELECT CONVERT_TZ("+timeLiteral(instant)+", '+00:00', 'SYSTEM')")
	if err != nil {
		return time.Time{}, err
	}
	return time.Parse(conn.TimeLayout, row[0])
}

func timeLiteral(t time.Time) string { return "'" + t.UTC().Format(conn.TimeLayout) + "'" }
