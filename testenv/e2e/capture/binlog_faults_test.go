package capture

import (
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

// What a fault may cost.
const (
	noFullPass = false
	aReconcile = true
)

// survives requires that the items are right after a fault, and at that cost.
func survives(r *rig.Rig, name string, reconciles bool, fault func()) {
	r.Helper()
	r.Where = name + ": "
	before := r.FullPasses()
	fault()
	r.Wait()
	r.Equal("items", rig.ItemsOracle)
	added := slices.DeleteFunc(r.FullPasses(), func(job string) bool { return slices.Contains(before, job) })
	if len(added) > 0 != reconciles {
		r.Failf("the new full passes are %q, and wanting one is %t", added, reconciles)
	}
}

// execAlone runs statements on a connection that nothing uses afterwards.
func execAlone(r *rig.Rig, server *testenv.MySQL, statements string) error {
	db := r.Open(server.DSN(r.ID))
	_, err := db.ExecContext(r.Ctx, statements)
	r.Must(db.Close())
	return err
}

func resetBinlog(r *rig.Rig, options string) {
	r.Helper()
	// Files of one name are told apart by the second in which they were begun.
	r.Exec("DO SLEEP(1.01 - MICROSECOND(NOW(6)) / 1000000)")
	if r.ServerIs("mysql8.4") {
		r.Exec("RESET BINARY LOGS AND GTIDS " + options)
	} else {
		r.Exec("RESET MASTER " + options)
	}
}

func binlogFiles(r *rig.Rig) (count int) {
	rows, err := r.DB.QueryContext(r.Ctx, "SHOW BINARY LOGS")
	r.Must(err)
	defer rows.Close()
	for rows.Next() {
		count++
	}
	r.Must(rows.Err())
	return count
}

func TestBinlogWithoutTheRows(t *testing.T) {
	t.Parallel()
	server := rig.PrivateMySQL(t, testenv.MySQLOptions{Args: []string{
		"--binlog-ignore-db=unlogged", "--local-infile", "--loose-binlog-order-commits=OFF", "--loose-log-bin-compress", "--loose-log-bin-compress-min-len=10",
		"--binlog-stmt-cache-size=4096", "--max-binlog-stmt-cache-size=4096",
	}})
	r := rig.New(t, rig.Setup{Server: server, Limit: 5 * time.Minute})
	r.CreateItems(5)
	r.Exec(`CREATE TABLE tags (id INT PRIMARY KEY); INSERT INTO tags VALUES (7);
		CREATE TABLE links (item_id INT, tag_id INT, KEY (item_id), KEY (tag_id)); INSERT INTO links VALUES (1, 7);
		CREATE TABLE journal (line TEXT) ENGINE=MyISAM;
		CREATE DATABASE unlogged; CREATE TABLE unlogged.items LIKE items; GRANT SELECT ON unlogged.* TO ` + r.ID)
	r.Configure(`indexes:
  items: {table: items, exclude: [updated_at]}
  tagged:
    table: items
    columns: [id]
    include: {tags: {table: tags, through: {table: links, join: {item_id: id}}, join: {id: tag_id}, many: true}}`)
	d := r.Start("run")
	r.Wait()

	survives(r, "commits out of order", noFullPass, func() {
		d.MustStop()
		r.Exec("UPDATE links SET item_id = NULL")
		for id := 1; id <= 3; id++ {
			r.RenameItem(id)
		}
		d = r.Start("run")
	})
	r.Equal("tagged", "SELECT id, JSON_OBJECT('id', id, 'tags', JSON_ARRAY()) FROM items")

	survives(r, "a savepoint that leaves undone rows in the log", noFullPass, func() {
		r.Exec(`BEGIN; UPDATE items SET name = 'kept' WHERE id = 4; SAVEPOINT s; DELETE FROM items WHERE id = 5;
			INSERT INTO journal VALUES ('x'); ROLLBACK TO s; COMMIT`)
	})
	survives(r, "LOAD DATA as a statement", aReconcile, func() {
		mysql.RegisterReaderHandler(r.ID, func() io.Reader { return strings.NewReader("6\tloaded\n") })
		defer mysql.DeregisterReaderHandler(r.ID)
		r.Must(execAlone(r, server, "SET binlog_format = STATEMENT; LOAD DATA LOCAL INFILE 'Reader::"+r.ID+"' INTO TABLE items (id, name)"))
	})
	survives(r, "incident", aReconcile, func() {
		r.Must(execAlone(r, server, "SET sql_log_bin = 0; DELETE FROM items WHERE id = 1"))
		// MyISAM cannot take back a write that was too large to log.
		err := execAlone(r, server, "INSERT INTO journal SELECT TO_BASE64(RANDOM_BYTES(1000)) FROM items a, items b, items c")
		if err == nil {
			r.Failf("the write fitted the cache")
		}
	})

	r.Where = "a database that is not logged: "
	d.MustStop()
	r.Configure("indexes: {unlogged: {table: unlogged.items}}")
	r.Answers(2, "does not log changes to database unlogged.*--binlog-ignore-db", "run", "--once")
}
