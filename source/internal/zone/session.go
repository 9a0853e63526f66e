package zone

import (
	"context"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
)

// A zone that MySQL knows may stand in for another if their clocks agree in these years.
const firstComparedYear, lastComparedYear = 2010, 2037

// SessionName returns what to set time_zone to for a session in the zone. A stock server has no
// names of zones, so it may be the host's zone or an offset.
func (z Zone) SessionName(ctx context.Context, server *conn.Server) (string, error) {
	if z.Location == nil {
		return z.Name, nil
	}
	for _, name := range []string{z.Name, "SYSTEM", time.Now().In(z.Location).Format("-07:00")} {
		var agreements []string
		for at := time.Date(firstComparedYear, time.January, 1, 0, 0, 0, 0, time.UTC); at.Year() <= lastComparedYear; at = at.AddDate(0, 0, 45) {
			agreements = append(agreements, "CONVERT_TZ("+Literal(at)+", '+00:00', zone) = "+z.WallLiteral(at, 0))
		}
		row, err := server.Row(ctx, "SELECT "+strings.Join(agreements, " AND ")+" FROM (SELECT "+conn.Text(name)+" AS zone) AS given")
		if err != nil || row[0] == "1" {
			return name, err
		}
	}
	return "", model.Mistake("mysql.time_zone", "a statement must run in the zone %s, which MySQL does not know", z.Name).
		Fix("load its zone tables with mysql_tzinfo_to_sql, or give an offset such as +01:00")
}
