package plan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/source/internal/conn"
)

const timesOfDaySchema = `SET time_zone = '+00:00';
	CREATE TABLE t (id INT PRIMARY KEY, one INT, at TIME, ends TIME, d DATE, dt DATETIME, ts TIMESTAMP NULL, later TIMESTAMP(3) NULL, n INT, s VARCHAR(20), zero VARCHAR(20));
	INSERT INTO t VALUES (1, 1, '10:00', '12:30', '2026-06-25', '2026-06-25 04:00', '2026-06-24 20:00', '2026-06-24 21:00:00.5', 1782331200, '2026-02-30', '0000-00-00');
	INSERT INTO t (id, one) VALUES (2, 1);
	CREATE VIEW shifts AS SELECT id, COALESCE(at, ends) AS starts FROM t`

// The server says which expressions read the clock: each is worked out on two days.
func TestATimeThatTakesTodaysDateIsRefused(t *testing.T) {
	setting := newSetting(t, timesOfDaySchema)
	stable := []string{
		"at < ends", "at < '11:00'", "at + INTERVAL 1 HOUR", "TIMESTAMP(d, at)", "ADDTIME(dt, at)", "DATE_FORMAT(at, '%H:%i')", "TIME_FORMAT(at, '%H')",
		"TIMESTAMPDIFF(MINUTE, at, ends)", "TIMEDIFF(ends, at)", "EXTRACT(HOUR FROM at)", "TIME(dt) > at", "CONCAT(d, ' ', at)", "COALESCE(at, ends)", "at + 0",
	}
	suspects := []string{
		"CAST(at AS DATETIME)", "CAST(at AS DATE)", "CONVERT(at, DATETIME)", "at < dt", "ts > at", "at BETWEEN d AND dt", "dt IN (at, ends)", "(id, at) < (1, dt)",
		"COALESCE(at, dt)", "IF(id, at, d)", "CASE WHEN id THEN at ELSE ts END", "CASE dt WHEN at THEN 1 END", "GREATEST(at, dt)", "NULLIF(dt, at)",
		"DATE_FORMAT(at, '%Y')", "EXTRACT(DAY FROM at)", "at + INTERVAL 1 MONTH", "ADDDATE(at, 1)", "TIMESTAMPADD(DAY, 1, at)", "TIMESTAMPDIFF(DAY, at, dt)",
		"DATEDIFF(dt, at)", "CONVERT_TZ(at, '+00:00', '+01:00')", "DATE(TIME(dt))", "DATE(SEC_TO_TIME(id))", "DATE(TIME'10:00')", "DATE(at + INTERVAL 1 HOUR)",
		"DATE(STR_TO_DATE('10:00', '%H:%i'))", "DATE(CAST(dt AS TIME))", "DATE((SELECT MAX(at) FROM t))", "(SELECT DATE(starts) FROM shifts WHERE id = 1)",
		"dt > ALL (SELECT at FROM t WHERE id = 1)", "(SELECT MAX(v) FROM (SELECT at AS v FROM t UNION SELECT dt FROM t) AS u)",
		"(SELECT COUNT(*) FROM (SELECT at AS dt FROM t) AS x JOIN t AS y USING (dt))", "at < NOW()",
	}
	for _, sql := range stable {
		wantAsInClient(t, setting, "timestamp = 1000000000", sql)
	}
	for _, sql := range suspects {
		wantRefused(t, setting, sql, "gets today's")
	}
	clocks := 0
	for name := range strings.FieldsSeq(`DATE TIME TIMESTAMP YEAR QUARTER MONTH MONTHNAME WEEK WEEKDAY WEEKOFYEAR YEARWEEK DAY DAYNAME DAYOFMONTH DAYOFWEEK DAYOFYEAR
		HOUR MINUTE SECOND MICROSECOND LAST_DAY TO_DAYS TO_SECONDS FROM_DAYS TIME_TO_SEC SEC_TO_TIME UNIX_TIMESTAMP FROM_UNIXTIME JSON_ARRAY HEX ROUND`) {
		sql := name + "(at)"
		if inClient(t, setting, "timestamp = 1000000000", sql) != inClient(t, setting, "timestamp = 1900000000", sql) {
			clocks++
			wantRefused(t, setting, sql, "gets today's")
		}
	}
	if clocks == 0 {
		t.Error("no function of a TIME depends on the day")
	}
}

func TestAVirtualColumnThatReadsTheClockIsRefused(t *testing.T) {
	generated := []string{"CAST(at AS DATETIME)", "at"}
	if newSetting(t, "DO 0").Server.MariaDB {
		generated = append(generated, "NOW()")
	}
	for _, expression := range generated {
		setting := newSetting(t, "CREATE TABLE t (id INT PRIMARY KEY, d DATE, at TIME, fine DATETIME AS (TIMESTAMP(d, at)), v DATETIME AS ("+expression+"))")
		for _, keys := range []string{"table: t", "table: t, columns: [id], where: v > d", selecting("SELECT v FROM t")} {
			if _, err := planOf(t, setting, keys); err == nil || !strings.Contains(err.Error(), ".t is VIRTUAL and depends on the clock") {
				t.Errorf("%s, %s: got %v, want a refusal", expression, keys, err)
			}
		}
		_, err := planOf(t, setting, "table: t, exclude: [v]")
		must(t, err)
	}
}

func TestATimestampIsSeenInTheApplicationsZone(t *testing.T) {
	setting := inZone(t, newSetting(t, timesOfDaySchema), "+08:00")
	// Today it has the same offset. The server lacks it, so a statement is converted.
	shanghai := inZone(t, setting, "Asia/Shanghai")
	for _, sql := range []string{
		"ts", "later", "DATE(ts)", "HOUR((t.ts))", "ts >= '2026-06-25'", "ts = dt", "ts < later", "ts IN (dt, later)", "(id, ts) = (1, dt)", "ts BETWEEN d AND later",
		"COALESCE(ts, later)", "GREATEST(ts, dt)", "CASE WHEN id THEN ts END", "NULLIF(ts, dt)", "ts + INTERVAL 1 DAY", "TIMESTAMPDIFF(HOUR, ts, dt)", "ts IS NULL",
		"UNIX_TIMESTAMP(ts)", "UNIX_TIMESTAMP(dt)", "UNIX_TIMESTAMP(d)", "UNIX_TIMESTAMP(DATE(ts))", "UNIX_TIMESTAMP(ts + INTERVAL 1 DAY)", "FROM_UNIXTIME(n)",
		"FROM_UNIXTIME(n, '%d %H')", "FROM_UNIXTIME(n) = dt", "FROM_UNIXTIME(n) = ts", "JSON_OBJECT('a', ts, 'b', ts = dt)",
		"(SELECT MAX(ts) FROM t AS o WHERE o.one = t.one)", "(SELECT COUNT(*) FROM t AS o WHERE o.ts = t.dt)", "ts IN (SELECT dt FROM t)", "ts IN (SELECT ts FROM t)",
		"(SELECT GROUP_CONCAT(ts ORDER BY ts) FROM t)", "(SELECT DATE(x.ts) FROM (SELECT * FROM t) AS x WHERE x.id = t.id)", "dt BETWEEN ts AND NOW() + INTERVAL 50 YEAR",
	} {
		wantAsInClient(t, setting, "time_zone = '+08:00'", sql)
		keys := selecting("SELECT " + sql + " AS v FROM t")
		wantDocuments(t, documentsOf(t, shanghai, keys, "1"), documentsOf(t, setting, keys, "1")...)
	}
	for sql, want := range map[string]string{
		"ts": "2026-06-24T20:00:00Z", "FROM_UNIXTIME(n)": "2026-06-24T20:00:00Z", "IF(dt > d, ts, NULL)": "2026-06-24T20:00:00Z", "COALESCE(ts, dt)": "2026-06-24T20:00:00Z",
		"ts + INTERVAL 1 HOUR": "2026-06-24T21:00:00Z", "DATE(ts)": "2026-06-25", "TIMESTAMP(DATE(ts))": "2026-06-24T16:00:00Z", "(SELECT MAX(ts) FROM t WHERE dt > d)": "2026-06-24T20:00:00Z",
	} {
		p, err := planOf(t, setting, fmt.Sprintf("table: t, no_columns: true, computed: {v: {sql: %q}}", sql))
		must(t, err)
		documents, err := p.Read(t.Context(), []string{"1"})
		must(t, err)
		wantDocuments(t, []string{string(documents[0].Body)}, `{"v":"`+want+`"}`)
	}
	for _, where := range []string{"dt IN (SELECT ts FROM t)", "ts BETWEEN d AND NOW()", "dt IN (SELECT dt FROM t UNION SELECT ts FROM t)"} {
		if _, err := planOf(t, setting, "table: t, where: "+where); err == nil || !strings.Contains(err.Error(), "depends on the time zone") {
			t.Errorf("%s: got %v, want a refusal", where, err)
		}
	}
}

func TestTextIsADateOnlyIfItIsOneInTheClient(t *testing.T) {
	setting := newSetting(t, timesOfDaySchema+`; SET sql_mode = 'ALLOW_INVALID_DATES';
		CREATE TABLE odd (d DATE PRIMARY KEY, s VARCHAR(20)); INSERT INTO odd VALUES (0, '2026-02-30'), ('2026-02-30', '2026-02-03')`)
	for _, sql := range []string{"CAST(s AS DATE)", "DATE(zero)", "STR_TO_DATE(s, '%Y-%m-%d')", "YEAR(s)", "DATEDIFF(d, s)", "s + INTERVAL 1 DAY", "s < d"} {
		wantAsInClient(t, setting, "time_zone = '+00:00'", sql)
	}
	const byDate = "table: odd, no_columns: true, computed: {valid: {sql: CAST(s AS DATE) IS NOT NULL}}"
	if _, err := planOf(t, setting, byDate); err == nil || !strings.Contains(err.Error(), "could hide rows") {
		t.Errorf("a key with a date gave %v, want a refusal", err)
	}
	p, err := planOf(t, withVariables(t, setting, map[string]string{"sql_mode": "ALLOW_INVALID_DATES"}), byDate)
	must(t, err)
	documents, err := p.Read(t.Context(), []string{"0000-00-00", "2026-02-30"})
	must(t, err)
	wantDocuments(t, []string{string(documents[0].Body), string(documents[1].Body)}, `{"valid":1}`, `{"valid":1}`)
	mode, err := conn.Rows(t.Context(), setting.Server, "SELECT @@sql_mode")
	must(t, err)
	if mode[0][0] != "ALLOW_INVALID_DATES" {
		t.Errorf("the session was left in %s", mode[0][0])
	}
	const zeroDate = `table: t, where: "d <> '0000-00-00' AND d > s"`
	strict := withVariables(t, setting, map[string]string{"sql_mode": "NO_ZERO_DATE"})
	if _, err := planOf(t, strict, zeroDate); !setting.Server.MariaDB && !setting.Server.MySQL57 && (err == nil || !strings.Contains(err.Error(), "Incorrect DATE value")) {
		t.Errorf("got %v, want the refusal that the client gets", err)
	}
}

func TestAPaddedCharIsRefused(t *testing.T) {
	const flag = "PAD_CHAR_TO_FULL_LENGTH"
	setting := withVariables(t, newSetting(t, clientSchema), map[string]string{"sql_mode": flag})
	for _, sql := range []string{"LENGTH(code)", "code LIKE 'x'", "(SELECT code FROM t WHERE id = 1)"} {
		wantRefused(t, setting, sql, "sql_mode has "+flag)
	}
	for _, sql := range []string{"LENGTH(RTRIM(code))", "code IS NULL", "LENGTH(a)"} {
		wantAsInClient(t, setting, "sql_mode = "+flag, sql)
	}
}

func TestAnInstantStaysExactInAnHourThatRepeats(t *testing.T) {
	setting := inZone(t, newSetting(t, `SET time_zone = '+00:00'; CREATE TABLE t (id INT PRIMARY KEY, early TIMESTAMP NULL, late TIMESTAMP NULL, utc DATETIME);
		INSERT INTO t VALUES (1, '2026-10-25 00:45', '2026-10-25 01:15', '2026-10-25 01:15')`), "Europe/Berlin")
	p, err := planOf(t, setting, `table: t, no_columns: true, fields: {utc: {time_zone: UTC}},
		computed: {a: {sql: "GREATEST(early, late)"}, b: {sql: HOUR(early)}, c: {sql: HOUR(late)}, d: {sql: early < late}, e: {sql: late = utc}}`)
	must(t, err)
	documents, err := p.Read(t.Context(), []string{"1"})
	must(t, err)
	wantDocuments(t, []string{string(documents[0].Body)}, `{"a":"2026-10-25T01:15:00Z","b":2,"c":2,"d":1,"e":1}`)
}

// The server has no zone tables. Shanghai kept summer time from 1986 to 1991, and Berlin began to in 1980.
func TestAStatementsTimesTakeTheOffsetOfTheirDay(t *testing.T) {
	base := newSetting(t, `SET time_zone = '+00:00';
		CREATE TABLE t (id INT PRIMARY KEY, ts TIMESTAMP NULL, n INT, dt DATETIME, day DATE AS (DATE(ts)));
		CREATE TABLE c (id INT PRIMARY KEY, t INT, ts TIMESTAMP NULL, KEY (t));
		INSERT INTO t (id, ts, n, dt) VALUES (1, '1988-07-01 15:30', 583774200, '1988-07-02 00:30'), (2, '1975-07-01 15:30', 0, '1975-07-01 23:30');
		INSERT INTO c SELECT id, id, ts FROM t;
		CREATE VIEW days AS SELECT t, MAX(DATE(ts)) AS last FROM c GROUP BY t`)
	setting := inZone(t, base, "Asia/Shanghai")
	for _, c := range []struct{ keys, first, second string }{
		{selecting("SELECT DATE(ts), ts = dt AS same, UNIX_TIMESTAMP(dt) AS n FROM t ORDER BY dt < ts"),
			`{"DATE(ts)":"1988-07-02","same":1,"n":583774200}`, `{"DATE(ts)":"1975-07-01","same":1,"n":173460600}`},
		{selecting("SELECT ts, ts + INTERVAL 1 HOUR AS later FROM t WHERE ts < CURDATE()"),
			`{"ts":"1988-07-01T15:30:00Z","later":"1988-07-01T16:30:00Z"}`, `{"ts":"1975-07-01T15:30:00Z","later":"1975-07-01T16:30:00Z"}`},
		{selecting("SELECT * FROM (SELECT id, FROM_UNIXTIME(n) AS at FROM t) AS x") + ", computed: {hour: {sql: HOUR(at)}}",
			`{"id":1,"at":"1988-07-01T15:30:00Z","hour":0}`, `{"id":2,"at":"1970-01-01T00:00:00Z","hour":8}`},
		{selecting("SELECT ts, n FROM t") + ", exclude: [ts, n], computed: {hour: {sql: HOUR(ts)}, at: {sql: FROM_UNIXTIME(n)}}",
			`{"at":"1988-07-01T15:30:00Z","hour":0}`, `{"at":"1970-01-01T00:00:00Z","hour":23}`},
		{selecting("SELECT last FROM t JOIN days ON days.t = t.id"), `{"last":"1988-07-02"}`, `{"last":"1975-07-01"}`},
		{selecting("SELECT JSON_ARRAYAGG(HOUR(c.ts)) AS hours, GROUP_CONCAT(c.ts) AS times FROM t JOIN c ON c.t = t.id GROUP BY t.id HAVING MAX(c.ts) = MAX(dt)"),
			`{"hours":[0],"times":"1988-07-02 00:30:00"}`, `{"hours":[23],"times":"1975-07-01 23:30:00"}`},
	} {
		wantDocuments(t, documentsOf(t, setting, c.keys, "1", "2"), c.first, c.second)
	}
	hour := selecting("SELECT HOUR(ts) AS hour FROM t")
	wantDocuments(t, documentsOf(t, inZone(t, base, "Europe/Berlin"), hour, "1", "2"), `{"hour":17}`, `{"hour":16}`)

	virtual := selecting("SELECT day FROM t")
	wantDocuments(t, documentsOf(t, inZone(t, base, "Asia/Tokyo"), virtual, "1", "2"), `{"day":"1988-07-02"}`, `{"day":"1975-07-02"}`)
	if _, err := planOf(t, setting, virtual); err == nil || !strings.Contains(err.Error(), "which MySQL does not know") {
		t.Errorf("a VIRTUAL column gave %v, want a refusal", err)
	}
}
