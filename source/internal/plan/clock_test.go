package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/source/internal/conn"
)

// atInstant is a server whose clock stands at a time.
type atInstant struct {
	*conn.Server
	now time.Time
}

func (s atInstant) Query(ctx context.Context, query string, visit func(conn.Row) error) error {
	return s.Consistent(ctx, func(view conn.Querier) error { return view.Query(ctx, query, visit) })
}

func (s atInstant) Consistent(ctx context.Context, read func(conn.Querier) error) error {
	return s.Server.Consistent(ctx, func(view conn.Querier) error {
		set := func(to string) error {
			return view.Query(ctx, "SET timestamp = "+to, func(conn.Row) error { return nil })
		}
		return errors.Join(set(fmt.Sprint(s.now.Unix())), read(view), set("DEFAULT"))
	})
}

// The rows are half an hour apart, over a month's end and a change to summer time.
const timesSchema = `SET time_zone = '+00:00'; CREATE TABLE t (id INT PRIMARY KEY, dt DATETIME, ts TIMESTAMP NULL, d DATE, n BIGINT, at TIME, later DATETIME, sometimes TIMESTAMP NULL);
	INSERT INTO t WITH RECURSIVE digits (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM digits WHERE n < 19),
		times (id, at) AS (SELECT 400 * m.n + 20 * a.n + b.n, TIMESTAMP'2026-02-25 00:00:00' + INTERVAL m.n MONTH + INTERVAL 30 * (20 * a.n + b.n) MINUTE
			FROM digits m, digits a, digits b WHERE m.n < 2)
	SELECT id, at, at, DATE(at), UNIX_TIMESTAMP(at), TIME(at), at + INTERVAL 20 HOUR, IF(id % 3, at + INTERVAL 9 HOUR, NULL) FROM times`

// Each row whose presence changes between two reads must be among those that the ticks around them name.
func TestTicksNameEveryRowThatTheClockChanges(t *testing.T) {
	base, ids := newSetting(t, timesSchema), make([]string, 800)
	for i := range ids {
		ids[i] = strconv.Itoa(i)
	}
	start := time.Date(2026, time.March, 28, 21, 59, 59, 0, time.UTC)
	for _, zone := range []string{"+08:00", "Europe/Berlin"} {
		for _, where := range []string{
			"dt <= NOW()", "ts < NOW()", "NOW() BETWEEN ts AND later", "d = CURDATE()", "ts >= CURRENT_DATE", "n <= UNIX_TIMESTAMP() - 3600",
			"n < UNIX_TIMESTAMP(CURDATE())", "dt > NOW() - INTERVAL 1 MONTH", "ts > NOW() - INTERVAL 1 MONTH", "at <= CURTIME()", "UTC_TIMESTAMP() > (dt)",
			"dt > TIMESTAMPADD(DAY, -30, NOW())", "ts > TIMESTAMPADD(MONTH, -1, NOW())", "dt < SUBTIME(NOW(), '01:07:00')", "at <= TIME(NOW() - INTERVAL 7 MINUTE)",
			"d >= CURDATE() - INTERVAL WEEKDAY(NOW()) DAY", "dt >= CURDATE() + INTERVAL HOUR(NOW()) HOUR",
			"NOW() BETWEEN dt AND dt + INTERVAL 5 HOUR", "NOW() > SUBDATE(ts, 1)", "NOW() BETWEEN dt AND IFNULL(sometimes, NOW())",
			"NOW() < COALESCE(sometimes, '2026-03-29 18:00:00')", "NOW() BETWEEN '2026-03-29 18:00:00' AND ts",
		} {
			p, err := planOf(t, inZone(t, base, zone), "table: t, where: "+strconv.Quote(where))
			must(t, err)
			absentAt := func(now time.Time) []string {
				p.reader.Server = atInstant{base.Server, now}
				absent, err := p.Absent(t.Context(), ids)
				must(t, err)
				return absent
			}
			changed := 0
			// A read may lie anywhere between two ticks.
			for _, hours := range [][3]int{{0, 0, 0}, {1, 1, 1}, {3, 3, 3}, {18, 18, 18}, {24, 24, 24}, {2, 3, 4}, {0, 24, 26}, {17, 41, 66}} {
				at := func(i int) time.Time { return start.Add(time.Duration(hours[i]) * time.Hour) }
				from, read, to := at(0), at(1), at(2).Add(2*time.Second)
				var named []string
				for _, lookup := range p.Crossed(from, to) {
					found, err := p.Resolve(t.Context(), lookup, nil, 2*len(ids))
					must(t, err)
					named = append(named, found...)
				}
				before, after := absentAt(read), absentAt(to)
				for _, id := range ids {
					if slices.Contains(before, id) == slices.Contains(after, id) {
						continue
					}
					changed++
					if !slices.Contains(named, id) {
						t.Fatalf("%s in %s: row %s changes from %v to %v, and the ticks name only %v", where, zone, id, read, to, named)
					}
				}
			}
			if changed == 0 {
				t.Errorf("%s in %s: no row changed", where, zone)
			}
		}
	}
}

func TestAShortStopNamesOnlyTheRowsThatItPassed(t *testing.T) {
	base := newSetting(t, timesSchema)
	// The stop passes a full hour, and so one row at most.
	from := time.Date(2026, time.March, 27, 9, 59, 50, 0, time.UTC)
	for _, zone := range []string{"+08:00", "Europe/Berlin"} {
		for _, where := range []string{
			"dt <= NOW()", "dt > TIMESTAMPADD(DAY, -30, NOW())", "dt > TIMESTAMPADD(MONTH, -1, NOW())", "dt > NOW() - INTERVAL 1 MONTH",
			"dt < ADDTIME(NOW(), '01:00:00')", "dt > NOW() - INTERVAL 90 MINUTE", "dt >= DATE_FORMAT(NOW(), '%Y-%m-01')",
			"dt >= DATE_FORMAT(NOW(), '%Y-%m-%d %H:%i:00')", "dt >= CURDATE() - INTERVAL WEEKDAY(NOW()) DAY", "dt >= MAKEDATE(YEAR(NOW()), 1)",
			"dt >= CONCAT(DATE(NOW() - INTERVAL 1 DAY), ' 06:00')", "dt > CONVERT_TZ(UTC_TIMESTAMP(), '+00:00', '+02:00')", "id = DAYOFYEAR(NOW())",
			"id < TIME_TO_SEC(CURTIME()) DIV 3600",
		} {
			p, err := planOf(t, inZone(t, base, zone), "table: t, where: "+strconv.Quote(where))
			must(t, err)
			for _, lookup := range p.Crossed(from, from.Add(12*time.Second)) {
				named, err := p.Resolve(t.Context(), lookup, nil, 1000)
				must(t, err)
				if len(named) > 1 {
					t.Errorf("%s in %s: 12 s name %d rows", where, zone, len(named))
				}
			}
		}
	}
}

func TestTheClockIsComparedInTheColumnsZone(t *testing.T) {
	setting := inZone(t, newSetting(t, `SET time_zone = '+00:00'; CREATE TABLE t (id INT PRIMARY KEY, dt DATETIME, utc DATETIME, ts TIMESTAMP NULL, d DATE);
		INSERT INTO t VALUES (1, '2026-06-25 04:00', '2026-06-24 20:00', '2026-06-24 20:00', '2026-06-25')`), "+08:00")
	var computed []string
	for i, sql := range []string{"dt = NOW()", "utc = NOW()", "ts = NOW()", "d = CURDATE()", "ts = CURDATE() + INTERVAL 4 HOUR", "utc = UTC_TIMESTAMP()", "dt = FROM_UNIXTIME(UNIX_TIMESTAMP())"} {
		computed = append(computed, fmt.Sprintf("c%d: {sql: '%s'}", i, sql))
	}
	p, err := planOf(t, setting, "table: t, no_columns: true, fields: {utc: {time_zone: UTC}}, computed: {"+strings.Join(computed, ", ")+"}")
	must(t, err)
	p.reader.Server = atInstant{setting.Server, time.Date(2026, time.June, 24, 20, 0, 0, 0, time.UTC)}
	documents, err := p.Read(t.Context(), []string{"1"})
	must(t, err)
	wantDocuments(t, []string{string(documents[0].Body)}, `{"c0":1,"c1":1,"c2":1,"c3":1,"c4":1,"c5":1,"c6":1}`)
}

func TestBetweenRefusesTwoZones(t *testing.T) {
	setting := inZone(t, newSetting(t, "CREATE TABLE t (id INT PRIMARY KEY, dt DATETIME, ts TIMESTAMP NULL, later TIMESTAMP NULL)"), "+08:00")
	for _, where := range []string{"ts BETWEEN CURDATE() AND later", "UTC_TIMESTAMP() BETWEEN ts AND dt"} {
		if _, err := planOf(t, setting, "table: t, where: "+where); err == nil || !strings.Contains(err.Error(), "two comparisons in place of BETWEEN") {
			t.Errorf("%s: got %v, want a refusal", where, err)
		}
	}
}

func TestAZoneBelongsToOneTablesColumn(t *testing.T) {
	setting := newSetting(t, "CREATE TABLE t (id INT PRIMARY KEY, at DATETIME); INSERT INTO t VALUES (1, '2026-06-24 10:00')")
	const keys = "table: t, %s, include: {other: {table: t, join: {id: id}, flatten: true, %s}}, fields: {%s: {time_zone: '+08:00'}}"
	const own, renamed = "columns: [at]", "no_columns: true, computed: {copy: {sql: at}}"
	for field, want := range map[string]string{
		"at":       `{"at":"2026-06-24T02:00:00Z","copy":"2026-06-24T10:00:00Z"}`,
		"other.at": `{"at":"2026-06-24T10:00:00Z","copy":"2026-06-24T02:00:00Z"}`,
	} {
		p, err := planOf(t, setting, fmt.Sprintf(keys, own, renamed, field))
		must(t, err)
		documents, err := p.Read(t.Context(), []string{"1"})
		must(t, err)
		wantDocuments(t, []string{string(documents[0].Body)}, want)
	}
	if _, err := planOf(t, setting, fmt.Sprintf(keys, renamed, own, "at")); err == nil || !strings.Contains(err.Error(), "another name") {
		t.Errorf("an entry that names two columns gave %v, want a refusal", err)
	}
}
