package testenv_test

import (
	"database/sql"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv"
)

func startMySQL(t *testing.T, opts testenv.MySQLOptions) *testenv.MySQL {
	t.Helper()
	mysql, err := testenv.StartMySQL(t.Context(), opts)
	must(t, err)
	closeLater(t, mysql)
	return mysql
}

// query runs statements on one new connection and returns the value that the last one selects.
func query(t *testing.T, dsn string, statements ...string) string {
	t.Helper()
	db, err := sql.Open("mysql", dsn)
	must(t, err)
	defer db.Close()
	last := len(statements) - 1
	for _, statement := range statements[:last] {
		_, err := db.ExecContext(t.Context(), statement)
		must(t, err)
	}
	var value string
	must(t, db.QueryRowContext(t.Context(), statements[last]).Scan(&value))
	return value
}

func TestMySQLLifeCycle(t *testing.T) {
	t.Parallel()
	mysql := startMySQL(t, testenv.MySQLOptions{})
	binlog := query(t, mysql.DSN(""), "CREATE DATABASE shop", "CREATE TABLE shop.t (id INT PRIMARY KEY)",
		"INSERT INTO shop.t VALUES (7)", "SELECT CONCAT(@@log_bin + 0, ' ', @@binlog_format)")
	if binlog != "1 ROW" {
		t.Errorf("log_bin and binlog_format are %q", binlog)
	}
	checkLifeCycle(t, mysql, func() {
		if id := query(t, mysql.DSN("shop"), "SELECT id FROM t"); id != "7" {
			t.Errorf("read %s after the restart, want 7", id)
		}
	})
}

func TestMySQLOptions(t *testing.T) {
	t.Parallel()
	plain := startMySQL(t, testenv.MySQLOptions{}).DSN("")
	tuned := startMySQL(t, testenv.MySQLOptions{GTID: true, ServerID: 42, Args: []string{"--binlog-row-image=MINIMAL"}}).DSN("")
	if got := query(t, tuned, "SELECT CONCAT(@@server_id, ' ', @@binlog_row_image)"); got != "42 MINIMAL" {
		t.Errorf("server_id and binlog_row_image are %q", got)
	}

	// MariaDB has semi-sync built in, and neither gtid_mode nor server_uuid.
	semiSync := []string{"SELECT @@rpl_semi_sync_master_enabled + 0"}
	if !strings.Contains(query(t, plain, "SELECT VERSION()"), "MariaDB") {
		semiSync = []string{"INSTALL PLUGIN rpl_semi_sync_source SONAME 'semisync_source.so'", "SELECT @@rpl_semi_sync_source_enabled"}
		if off, on := query(t, plain, "SELECT @@gtid_mode"), query(t, tuned, "SELECT @@gtid_mode"); off != "OFF" || on != "ON" {
			t.Errorf("gtid_mode is %s by default and %s when asked for", off, on)
		}
		if uuid := query(t, plain, "SELECT @@server_uuid"); uuid == query(t, tuned, "SELECT @@server_uuid") {
			t.Errorf("two servers share the UUID %s, so one cannot replicate from the other", uuid)
		}
	}
	if got := query(t, plain, semiSync...); got != "0" {
		t.Errorf("semi-sync is %s, want it there and off", got)
	}
}

func TestFailedStartShowsTheLog(t *testing.T) {
	t.Parallel()
	_, err := testenv.StartMySQL(t.Context(), testenv.MySQLOptions{Args: []string{"--no-such-option=1"}})
	if err == nil || !strings.Contains(err.Error(), "unknown variable 'no-such-option=1'") {
		t.Errorf("got %v, want the server's own complaint", err)
	}
}
