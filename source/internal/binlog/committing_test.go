package binlog

import (
	"context"
	"database/sql"
	"errors"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/testenv"
)

// The XA fence passes once an id is not listed, so another format would make it pass at once.
func TestPreparedXAIsSpelledAsInTheLog(t *testing.T) {
	ctx := t.Context()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	// A server of its own, because an XA commit can make other tests' pipelines reconcile.
	mysql, err := testenv.StartMySQL(ctx, testenv.MySQLOptions{})
	must(err)
	defer mysql.Close()
	db, err := sql.Open("mysql", mysql.DSN("")+"?multiStatements=true")
	must(err)
	defer db.Close()
	db.SetMaxOpenConns(1)
	server, err := conn.Open(ctx, conn.Config{Network: "tcp", Address: mysql.Addr(), User: "root"})
	must(err)
	defer server.Close()
	log, err := OpenLog(ctx, server)
	must(err)
	start, _, err := log.Head(ctx)
	must(err)

	const xid = "X'00FF27', 'B', 7"
	_, err = db.ExecContext(ctx, "CREATE DATABASE d; CREATE TABLE d.t (id INT); "+
		"XA START "+xid+"; INSERT INTO d.t VALUES (1); XA END "+xid+"; XA PREPARE "+xid)
	must(err)
	prepared, err := log.PreparedXA(ctx)
	must(err)
	_, err = db.ExecContext(ctx, "XA COMMIT "+xid)
	must(err)

	var logged string
	err = Stream(ctx, server, Start{Coordinates: start}, func(e *Event) error {
		if e.Kind != XACommit {
			return nil
		}
		logged = e.Text
		return context.Canceled
	})
	if !errors.Is(err, context.Canceled) || !prepared[logged] {
		t.Errorf("the log has %q and the list has %v (error: %v)", logged, prepared, err)
	}
	if prepared, err = log.PreparedXA(ctx); err != nil || len(prepared) > 0 {
		t.Errorf("after the commit the list has %v (error: %v)", prepared, err)
	}

	if server.MariaDB || server.MySQL57 { // any user may list them there
		return
	}
	_, err = db.ExecContext(ctx, "CREATE USER plain")
	must(err)
	plain, err := conn.Open(ctx, conn.Config{Network: "tcp", Address: mysql.Addr(), User: "plain"})
	must(err)
	defer plain.Close()
	for version, refused := range map[string]bool{"8.0.29": true, "8.0.28-log": true, "8.0.30": false, "8.4.2": false} {
		plain.Version = version
		_, err := (&Log{server: plain}).PreparedXA(ctx)
		if model.IsError[*model.ConfigError](err) != refused || errors.Is(err, ErrXANeedless) == refused {
			t.Errorf("without XA_RECOVER_ADMIN on %s: %v", version, err)
		}
	}
}
