package zone

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark/tidemark/source/internal/schema"
)

// CONVERT_TZ returns a time outside these years unchanged.
const (
	firstYear        = 1970
	lastYearOf32Bits = 2037
	lastYearOf64Bits = 3000
)

// Converter returns the zone's conversions as SQL, or nil if it is UTC. They
// need no time zone tables on the server.
func (z Zone) Converter() schema.Converter {
	if z.Location == time.UTC || z.Location != nil && z.offsets().isUTC() {
		return nil
	}
	return converter{z}
}

type converter struct{ Zone }

// Wall implements schema.Converter.
func (c converter) Wall(instant string) string {
	return shifted(instant, "+", c.offsetOfInstant(instant))
}

// UTC implements schema.Converter.
func (c converter) UTC(wall string) string {
	if c.Location == nil {
		return shifted(wall, "-", c.SystemOffsetOfWall(wall))
	}
	return shifted(wall, "-", c.offsets().sql(wall, true))
}

// shifted leaves a zero date as it is, as a session's zone does.
func shifted(value, sign, seconds string) string {
	return "IFNULL(" + value + " " + sign + " INTERVAL " + seconds + " SECOND, " + value + ")"
}

// offsetOfInstant is SQL for the zone's seconds east of UTC at a time given in UTC.
func (z Zone) offsetOfInstant(instant string) string {
	if z.Location != nil {
		return z.offsets().sql(instant, false)
	}
	known := standIn(instant, z.lastYear)
	return "TIMESTAMPDIFF(SECOND, " + known + ", CONVERT_TZ(" + known + ", '+00:00', 'SYSTEM'))"
}

// SystemOffsetOfWall is SQL for the host's seconds east of UTC when its clocks show wall.
func (z Zone) SystemOffsetOfWall(wall string) string {
	known := standIn(wall, z.lastYear)
	return "TIMESTAMPDIFF(SECOND, CONVERT_TZ(" + known + ", 'SYSTEM', '+00:00'), " + known + ")"
}

// standIn is SQL for a time between 1970 and lastYear that has the value's
// offset. An earlier time takes the same day of 1970. A later one takes a year
// whose days from March on have the same weekdays, which daylight saving goes by.
func standIn(value string, lastYear int) string {
	var years [7]string
	for year := lastYear - 11; year <= lastYear; year++ {
		sinceMonday := (time.Date(year, time.March, 1, 0, 0, 0, 0, time.UTC).Weekday() + 6) % 7
		years[sinceMonday] = strconv.Itoa(year)
	}
	return fmt.Sprintf("CASE WHEN YEAR(%[1]s) > %[2]d "+
		"THEN %[1]s - INTERVAL (YEAR(%[1]s) - CAST(ELT(1 + WEEKDAY(MAKEDATE(YEAR(%[1]s), 1) + INTERVAL 2 MONTH), %[3]s) AS SIGNED)) YEAR "+
		"WHEN %[1]s >= %[4]s THEN %[1]s ELSE GREATEST(%[1]s + INTERVAL (%[5]d - CAST(YEAR(%[1]s) AS SIGNED)) YEAR, %[4]s) END",
		value, lastYear, strings.Join(years[:], ", "), "TIMESTAMP'1970-01-03 00:00:00'", firstYear)
}

// offsets are a zone's seconds east of UTC from 1970 to 2037. Each change lies
// between two of them.
type offsets struct {
	seconds []int
	changes []int64
}

func (z Zone) offsets() (o offsets) {
	for at := time.Unix(0, 0).In(z.Location); ; {
		_, seconds := at.Zone()
		if len(o.seconds) == 0 {
			o.seconds = append(o.seconds, seconds)
		} else if seconds != o.seconds[len(o.seconds)-1] {
			o.seconds, o.changes = append(o.seconds, seconds), append(o.changes, at.Unix())
		}
		_, end := at.ZoneBounds()
		if end.IsZero() || end.Year() > lastYearOf32Bits {
			return o
		}
		// On the last day of a leap year, ZoneBounds may report an end that has passed.
		if !end.After(at) {
			end = at.Add(24 * time.Hour)
		}
		at = end
	}
}

func (o offsets) isUTC() bool { return len(o.changes) == 0 && o.seconds[0] == 0 }

// sql looks up the offset of a time in UTC, or on the zone's own clocks. Like
// MySQL, it takes a time that those show twice to be the earlier one.
func (o offsets) sql(value string, wall bool) string {
	if len(o.changes) == 0 {
		return "(" + strconv.Itoa(o.seconds[0]) + ")"
	}
	changes, seconds := "", strconv.Itoa(o.seconds[0])
	for i, change := range o.changes {
		if wall {
			change += int64(max(o.seconds[i], o.seconds[i+1]))
		}
		changes += "," + strconv.FormatInt(change, 10)
		seconds += "," + strconv.Itoa(o.seconds[i+1])
	}
	sinceEpoch := "TIMESTAMPDIFF(SECOND, '1970-01-01', " + standIn(value, lastYearOf32Bits) + ")"
	return "CAST(ELT(1 + INTERVAL(" + sinceEpoch + changes + "), " + seconds + ") AS SIGNED)"
}
