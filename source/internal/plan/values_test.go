package plan

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/join"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/zone"
	"github.com/tidemark/tidemark/testenv"
)

// inZone returns the setting with an empty catalog and the named zone.
func inZone(t *testing.T, setting Setting, name string) Setting {
	t.Helper()
	var err error
	setting.Zone, err = zone.Load(t.Context(), setting.Server, name)
	must(t, err)
	setting.Catalog = schema.NewCatalog(setting.Server)
	setting.Catalog.Zone = setting.Zone.Converter()
	return setting
}

// documentsOf returns each id's document, or its failure.
func documentsOf(t *testing.T, setting Setting, keys string, ids ...string) (documents []string) {
	t.Helper()
	p, err := planOf(t, setting, keys)
	must(t, err)
	for _, id := range ids {
		read, err := p.Read(t.Context(), []string{id})
		if _, failure := errors.AsType[*model.RowError](err); failure {
			documents = append(documents, err.Error())
			continue
		}
		must(t, err)
		documents = append(documents, string(read[0].Body)+read[0].Failure)
	}
	return documents
}

func wantDocuments(t *testing.T, got []string, want ...string) {
	t.Helper()
	for i := range want {
		if got[i] != want[i] {
			t.Errorf("\n got %s\nwant %s", got[i], want[i])
		}
	}
}

// A copy of the table, made in the application's zone, says what each VIRTUAL column must be.
func TestVirtualColumnsAreWhatTheApplicationSees(t *testing.T) {
	columns := []string{
		"DATE AS (ts)", "DATE AS (DATE(ts))", "DATETIME(3) AS (ts + INTERVAL 1 DAY)", "DATETIME(6) AS (ts)", "TIME(3) AS (TIME(ts))",
		"TIMESTAMP(3) AS (dt)", "TIMESTAMP(3) AS (DATE(ts))", "TIMESTAMP(3) AS (COALESCE(ts, ts))", "INT AS (HOUR(ts) / 2)",
		"BIGINT UNSIGNED AS (YEAR(ts))", "YEAR AS (YEAR(ts))", "BIT(5) AS (HOUR(ts))", "TINYINT(1) AS (ts > '2024-03-01')",
		"DECIMAL(6,2) AS (HOUR(ts) / 3)", "DOUBLE AS (HOUR(ts) / 4e0)", "FLOAT AS (HOUR(ts) / 3e0)", "DOUBLE(5,1) AS (HOUR(ts) / 3e0)",
		"VARCHAR(60) AS (CONCAT(ts, ' `ts` é表 \\\\ '' ) \\n'))", "CHAR(9) CHARSET latin1 AS (CONCAT(HOUR(ts), '  '))", "TEXT AS (ts)",
		"BINARY(4) AS (HOUR(ts))", "VARBINARY(4) AS (HOUR(ts))", "JSON AS (JSON_OBJECT('h', HOUR(ts)))",
		"ENUM('am','pm') AS (IF(HOUR(ts) < 12, 'am', 'pm'))", "ENUM('am','pm') AS (1 + HOUR(ts) DIV 12)",
		"DATETIME AS (FROM_UNIXTIME(n))", "VARCHAR(20) AS (FROM_UNIXTIME(n + (0), '%d %H'))", "INT AS (DAY(c0) + HOUR(c5) + HOUR(c7))",
		"VARCHAR(9) AS (CONCAT(HOUR(ts), '🍎'))", "VARCHAR(9) AS (CONCAT(HOUR(ts), _latin1 X'E9'))", "VARCHAR(9) AS (CONCAT(HOUR(ts), _gbk X'D6D0'))",
	}
	if newSetting(t, "DO 0").Server.MariaDB {
		columns = append(columns, "BIGINT AS (UNIX_TIMESTAMP(ts))", "BIGINT AS (UNIX_TIMESTAMP(dt))")
	}
	statements := "SET time_zone = '+08:00'; CREATE TABLE computed (id INT PRIMARY KEY, ts TIMESTAMP(3) NULL, dt DATETIME, n BIGINT"
	for i, c := range columns {
		statements += fmt.Sprintf(", c%d %s VIRTUAL", i, c)
	}
	statements += `) CHARSET utf8mb4; INSERT INTO computed (id, ts, dt, n) VALUES
		(1, '2024-03-01 07:30:00.25', '2024-03-01 07:30', 1709249400), (2, '2025-01-01 00:00', '1971-01-01', 0), (3, NULL, NULL, NULL);
		CREATE TABLE kept AS SELECT * FROM computed; ALTER TABLE kept ADD PRIMARY KEY (id), MODIFY c22 JSON`
	setting := inZone(t, newSetting(t, statements), "+08:00")
	expressions := []string{"-c8 - - c8", "CONCAT('c8 表', /* c8 */ (C8), `c8`)", "c0 + INTERVAL c8 DAY", "CASE c8 WHEN c8 THEN c9 END", "c8 BETWEEN c8 AND c8", "HOUR(ts) + c8"}
	if !setting.Server.MariaDB {
		expressions = append(expressions, "c22->'$.h'", `c22 ->> "$.h"`)
	}
	keys := ", computed: {"
	for i, sql := range expressions {
		keys += fmt.Sprintf("e%d: {sql: %q}, ", i, sql)
	}
	wantDocuments(t, documentsOf(t, setting, "table: computed"+keys+"}", "1", "2", "3"), documentsOf(t, setting, "table: kept"+keys+"}", "1", "2", "3")...)
}

const clocksSchema = `SET time_zone = '+00:00';
	CREATE TABLE clocks (id INT PRIMARY KEY, ts TIMESTAMP NULL, wall CHAR(19) AS (ts) VIRTUAL, same TIMESTAMP AS (COALESCE(ts, ts)) VIRTUAL,
		midnight TIMESTAMP AS (DATE(ts)) VIRTUAL);
	INSERT INTO clocks (id, ts) VALUES (1, '2024-10-27 00:30'), (2, '2024-10-27 01:30')`

func TestVirtualColumnsInARepeatedHour(t *testing.T) {
	setting := inZone(t, newSetting(t, clocksSchema), "Europe/Berlin")
	wantDocuments(t, documentsOf(t, setting, "table: clocks, exclude: [id]", "1", "2"),
		`{"ts":"2024-10-27T00:30:00Z","wall":"2024-10-27 02:30:00","same":"2024-10-27T00:30:00Z","midnight":"2024-10-26T22:00:00Z"}`,
		`{"ts":"2024-10-27T01:30:00Z","wall":"2024-10-27 02:30:00","same":"2024-10-27T01:30:00Z","midnight":"2024-10-26T22:00:00Z"}`)
}

func TestAZonedColumnIsWatchedByItsSources(t *testing.T) {
	setting := inZone(t, newSetting(t, "CREATE TABLE t (id INT PRIMARY KEY, `时间` TIMESTAMP NULL, v DATE AS (DATE(`时间`)) VIRTUAL)"), "+08:00")
	p, err := planOf(t, setting, "table: t, columns: [v]")
	must(t, err)
	if got := p.Watches()[0].Updates.Names(); !slices.Contains(got, "时间") {
		t.Errorf("only %q are watched", got)
	}
}

func TestNamedZonesInSQLAgreeWithGo(t *testing.T) {
	setting := newSetting(t, "DO 0")
	for _, name := range []string{"Europe/Berlin", "America/Sao_Paulo", "Australia/Lord_Howe", "Asia/Shanghai"} {
		z := inZone(t, setting, name).Zone
		var instants, want []string
		for _, year := range []int{1970, 1988, 2018, 2037, 2040, 2500} {
			at := time.Date(year, time.January, 5, 0, 0, 0, 0, z.Location)
			for range 2 {
				if _, end := at.ZoneBounds(); !end.IsZero() {
					at = end
				}
				for _, instant := range []time.Time{at.Add(-time.Second), at} {
					instants = append(instants, "SELECT TIMESTAMP"+zone.Literal(instant)+" AS at")
					want = append(want, instant.Format(time.DateTime))
				}
			}
		}
		rows, err := conn.Rows(t.Context(), setting.Server, "SELECT "+z.Converter().Wall("at")+" FROM ("+strings.Join(instants, " UNION ALL ")+") AS t")
		must(t, err)
		for i := range want {
			if rows[i][0] != want[i] {
				t.Errorf("%s, %s: got %s, want %s", name, instants[i], rows[i][0], want[i])
			}
		}
	}
}

func TestSystemZone(t *testing.T) {
	// It is called UTC all year, and is at +08:00 in winter and +09:00 in summer.
	t.Setenv("TZ", "UTC-8UTC,M3.5.0,M10.5.0/3")
	private, err := testenv.StartMySQL(context.Background(), testenv.MySQLOptions{})
	must(t, err)
	t.Cleanup(func() { must(t, private.Close()) })
	times := [][2]string{
		{"2024-03-01 07:30:00.25", "2024-02-29T23:30:00.25Z"}, {"2024-07-01 09:00", "2024-07-01T00:00:00.00Z"},
		{"1965-03-01 08:00", "1965-03-01T00:00:00.00Z"}, {"1970-01-01 07:00", "1969-12-31T23:00:00.00Z"},
		{"1000-01-01 08:00", "1000-01-01T00:00:00.00Z"}, {"1964-02-29 08:00", "1964-02-29T00:00:00.00Z"},
		{"2040-07-01 09:00", "2040-07-01T00:00:00.00Z"}, {"9999-12-31 23:59:59", "9999-12-31T15:59:59.00Z"},
		// The last Sunday of March 4000 is the 26th.
		{"4000-03-25 12:00", "4000-03-25T04:00:00.00Z"}, {"4000-03-26 12:00", "4000-03-26T03:00:00.00Z"},
	}
	statements := clocksSchema + "; SET sql_mode = 'ALLOW_INVALID_DATES'; CREATE TABLE times (id INT PRIMARY KEY, updated_at DATETIME(2), KEY (updated_at));" +
		"INSERT INTO times VALUES (-1, '0000-00-00'), (-2, '2026-02-30')"
	ids, want := []string{"-1", "-2"}, []string{`{"updated_at":null}`, `{"updated_at":null}`}
	for id, pair := range times {
		statements += fmt.Sprintf(", (%d, '%s')", id, pair[0])
		ids, want = append(ids, fmt.Sprint(id)), append(want, `{"updated_at":"`+pair[1]+`"}`)
	}
	setting := inZone(t, settingOn(t, private, statements), "")
	wantDocuments(t, documentsOf(t, setting, "table: times, exclude: [id]", ids...), want...)
	wantDocuments(t, documentsOf(t, setting, "table: clocks, columns: [wall, midnight]", "1"), `{"wall":"2024-10-27 08:30:00","midnight":"2024-10-26T15:00:00Z"}`)
	// An expired row has no document.
	wantDocuments(t, documentsOf(t, setting, "table: times, exclude: [id], expires_at: updated_at", "2", "7"), "", want[9])

	p, err := planOf(t, setting, "table: times")
	must(t, err)
	at := time.Date(1965, time.March, 1, 0, 0, 0, 0, time.UTC)
	window, err := p.Window(t.Context(), model.Span{From: at, To: at})
	must(t, err)
	if rows, err := p.Scan(t.Context(), window, 10); err != nil || len(rows) != 1 || rows[0].Key != "2" {
		t.Errorf("a scan of %v finds %v, %v", at, rows, err)
	}
}

func TestGeometryIsConvertedOrFails(t *testing.T) {
	statements := "CREATE TABLE places (id INT PRIMARY KEY, p POINT, g GEOMETRY); INSERT INTO places (id, p) VALUES (0, POINT(500, 40))"
	for id, point := range []string{"(40 40)', 4490", "(50 40)', 3857", "(50 40)', 4807", "(1e30 1e30)', 32633", "(0 1e30)', 3857", "(40 40)', 4269"} {
		statements += fmt.Sprintf(", (%d, ST_GeomFromText('POINT%s))", id+1, point)
	}
	setting := newSetting(t, statements+"; UPDATE places SET g = p")
	// Each is what a point and what GeoJSON must match.
	want := [][2]string{
		{`"lat":40,"lon":500}`, `\[500(.0)?,40(.0)?\]`}, {`"lat":40,"lon":40}`, `\[40(.0)?,40(.0)?\]`},
		{`"lat":0.000359\d+,"lon":0.000449\d+`, `\[0.000449\d+,0.000359\d+\]`}, {`SRID 4807`, `SRID 4807`}, {`SRID 32633|no place on Earth`, `SRID 32633`},
		{`no place on Earth`, `,90\.0`}, {`"lat":39.9999\d+,"lon":40.0000\d+`, `\[40.0000\d+,39.9999\d+\]`},
	}
	if setting.Server.MariaDB {
		want[2], want[5], want[6] = [2]string{"SRID 3857", "SRID 3857"}, [2]string{"SRID 3857", "SRID 3857"}, [2]string{"SRID 4269", "SRID 4269"}
	}
	for keys, form := range map[string]int{
		"columns: [p]": 0, "columns: [g]": 1, "columns: [id], computed: {c: {sql: 'COALESCE(g, p)'}}": 1,
		"columns: [id], include: {self: {table: places, join: {id: id}, columns: [p]}}": 0,
	} {
		for id, got := range documentsOf(t, setting, "table: places, "+keys, "0", "1", "2", "3", "4", "5", "6") {
			if !regexp.MustCompile(want[id][form]).MatchString(got) {
				t.Errorf("%s, row %d: got %s, want %s", keys, id, got, want[id][form])
			}
		}
	}
}

func TestValuesThatCannotBeWrittenAreRefused(t *testing.T) {
	setting := inZone(t, newSetting(t, `CREATE TABLE t (id INT PRIMARY KEY, ts TIMESTAMP NULL, p POINT /*!80003 SRID 4807 */,
		e ENUM('am', 'pm') AS (1 + HOUR(ts) DIV 12) VIRTUAL, s SET('a', 'b') AS (HOUR(ts) DIV 12) VIRTUAL)`), "+08:00")
	refusals := map[string]string{
		"columns: [s]": `s of .*VIRTUAL.*make .s. a STORED column`, "columns: [id], where: e = 1": `where: e of .*only be a field`,
		"columns: [ts], mappings: {properties: {ts: {format: date}}}":                                                                  `mappings: ts holds a time to the second.*"date".*yyyy-MM-dd HH:mm:ss"`,
		"columns: [id], computed: {c: {sql: ts + INTERVAL 1 MICROSECOND}}, mappings: {properties: {c: {format: date_time_no_millis}}}": `ss.SSSSSS"`,
		"columns: [id], include: {o: {table: t, join: {id: id}, columns: [ts]}}, mappings: {properties: {o.ts: {format: yy}}}":         `mappings: o.ts holds`,
	}
	if !setting.Server.MariaDB {
		refusals["columns: [p]"] = `columns: p has SRID 4807.*store it in SRID 4326`
	}
	for keys, want := range refusals {
		_, err := planOf(t, setting, "table: t, "+keys)
		if _, mistake := errors.AsType[*model.ConfigError](err); !mistake || !regexp.MustCompile(want).MatchString(err.Error()) {
			t.Errorf("%s\n got %v\nwant %s", keys, err, want)
		}
	}
}

// A shape changes by its fields' conversions and its zoned columns, and only where the first release wrote wrong values.
func TestOnlyCorrectedValuesChangeAShape(t *testing.T) {
	base := newSetting(t, `CREATE TABLE t (id INT PRIMARY KEY, ts TIMESTAMP NULL, dt DATETIME, p POINT, earth POINT /*!80003 SRID 4326 */,
		web POINT /*!80003 SRID 3857 */, v DATE AS (DATE(ts)) VIRTUAL, s DATE AS (DATE(ts)) STORED, d DATE AS (DATE(dt)) VIRTUAL,
		live INT AS (IF(ts IS NULL, 1, NULL)) VIRTUAL, same TIMESTAMP AS (COALESCE(ts, ts)) VIRTUAL)`)
	east, system := inZone(t, base, "+08:00"), inZone(t, base, "+08:00")
	system.Zone = zone.System(false)
	for _, c := range []struct {
		setting Setting
		keys    string
		changed bool
	}{
		{east, "columns: [ts, dt, s, d, live, same]", false},
		{east, "columns: [v]", true},
		{east, "columns: [id], where: v > 0", true},
		{inZone(t, base, "Etc/UTC"), "columns: [v, dt]", false},
		{system, "columns: [dt]", true},
		{system, "columns: [ts], where: dt > 0", false},
		{east, "columns: [earth]", base.Server.MariaDB},
		{east, "columns: [web]", true},
		{east, "columns: [p]", true},
		{east, "columns: [ts], mappings: {properties: {ts: {format: epoch_second}}}", true},
		{east, "columns: [ts], mappings: {properties: {ts: {format: epoch_second||date_optional_time}}}", false},
	} {
		p, err := planOf(t, c.setting, "table: t, "+c.keys)
		must(t, err)
		if changed := p.Shape() != releasedShape(p, c.setting.Zone); changed != c.changed {
			t.Errorf("%s in %s: the shape changed: %t, want %t", c.keys, c.setting.Zone.Name, changed, c.changed)
		}
	}
}

// releasedShape is the shape that the first release stored.
func releasedShape(p *Plan, z zone.Zone) string {
	var text []byte
	for _, s := range p.Uses {
		var columns []string
		for _, c := range s.Used {
			zone := map[schema.Kind]string{schema.Datetime: z.Name}[c.Kind]
			columns = append(columns, fmt.Sprintf("%q %q %q %q %q", c.Name, c.Type, c.Collation, c.Generation, zone))
		}
		p.reader.Root.Each(func(step *join.Step) {
			for _, f := range step.Node.Fields {
				if step.Node.Path == s.Path {
					columns = append(columns, fmt.Sprintf("%q", f.Name))
				}
			}
		})
		slices.Sort(columns)
		text = fmt.Appendf(text, "%q %q %q\n%v\n", s.Path, s.Table.Name, s.Table.Key.Names(), columns)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:12])
}
