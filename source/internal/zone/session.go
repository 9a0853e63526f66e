package zone

import (
	"context"
	"strings"
	"time"

	"github.com/tidemark/tidemark/source/internal/conn"
)

// SessionName returns what to set time_zone to for a session in the zone, or "" if the server has no such zone.
// A stock server has no names of zones, but its host's zone or an offset will do if their clocks agree from 1970 on.
func (z Zone) SessionName(ctx context.Context, server *conn.Server) (string, error) {
	if z.Location == nil {
		return z.Name, nil
	}
	var agreements []string
	for _, at := range z.samples() {
		agreements = append(agreements, "CONVERT_TZ("+Literal(at)+", '+00:00', zone) = "+z.WallLiteral(at, 0))
	}
	for _, name := range []string{z.Name, "SYSTEM", time.Now().In(z.Location).Format("-07:00")} {
		row, err := server.Row(ctx, "SELECT "+strings.Join(agreements, " AND ")+" FROM (SELECT "+conn.Text(name)+" AS zone) AS given")
		if err != nil || row[0] == "1" {
			return name, err
		}
	}
	return "", nil
}

// samples are instants on both sides of each change of the zone's offset, and at intervals, to meet another zone's changes.
func (z Zone) samples() (instants []time.Time) {
	for at := time.Date(firstYear, time.January, 3, 0, 0, 0, 0, time.UTC); at.Year() <= lastYearOf32Bits; at = at.AddDate(0, 0, 45) {
		instants = append(instants, at)
	}
	for _, change := range z.offsets().changes {
		instants = append(instants, time.Unix(change-1, 0), time.Unix(change, 0))
	}
	return instants
}
