package e2e

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/tidemark/tidemark/testenv"
)

// What a fault may cost.
const (
	noFullPass = false
	aReconcile = true
)

// survives requires that the items are right after a fault, and at that cost.
func (r *rig) survives(name string, reconciles bool, fault func()) {
	r.Helper()
	r.where = name + ": "
	before := r.fullPasses()
	fault()
	r.wait()
	r.equal("items", itemsOracle)
	added := slices.DeleteFunc(r.fullPasses(), func(job string) bool { return slices.Contains(before, job) })
	if len(added) > 0 != reconciles {
		r.failf("the new full passes are %q, and wanting one is %t", added, reconciles)
	}
}

func (r *rig) fullPasses() (jobs []string) {
	for _, job := range r.status().Jobs {
		if job.Kind == "reconcile" || job.Kind == "snapshot" {
			jobs = append(jobs, job.Kind+" "+job.ID)
		}
	}
	return jobs
}

// renameItem makes a change that no earlier one looks like.
func (r *rig) renameItem(id int) {
	r.Helper()
	r.exec(fmt.Sprintf("UPDATE items SET name = LEFT(SHA2(name, 256), 32) WHERE id = %d", id))
}

// execAlone runs statements on a connection that nothing uses afterwards.
func (r *rig) execAlone(server *testenv.MySQL, statements string) error {
	db := r.open(server.DSN(r.id))
	_, err := db.ExecContext(r.ctx, statements)
	r.must(db.Close())
	return err
}

func (r *rig) resetBinlog(options string) {
	r.Helper()
	// Files of one name are told apart by the second in which they were begun.
	r.exec("DO SLEEP(1.01 - MICROSECOND(NOW(6)) / 1000000)")
	if r.serverIs("mysql8.4") {
		r.exec("RESET BINARY LOGS AND GTIDS " + options)
	} else {
		r.exec("RESET MASTER " + options)
	}
}

func (r *rig) binlogFiles() (count int) {
	rows, err := r.db.QueryContext(r.ctx, "SHOW BINARY LOGS")
	r.must(err)
	defer rows.Close()
	for rows.Next() {
		count++
	}
	r.must(rows.Err())
	return count
}

func TestBinlogWithoutTheRows(t *testing.T) {
	t.Parallel()
	server := privateMySQL(t, testenv.MySQLOptions{Args: []string{
		"--binlog-ignore-db=unlogged", "--local-infile", "--loose-binlog-order-commits=OFF", "--loose-log-bin-compress", "--loose-log-bin-compress-min-len=10",
		"--binlog-stmt-cache-size=4096", "--max-binlog-stmt-cache-size=4096",
	}})
	r := newRig(t, setup{server: server, limit: 5 * time.Minute})
	r.createItems(5)
	r.exec(`CREATE TABLE tags (id INT PRIMARY KEY); INSERT INTO tags VALUES (7);
		CREATE TABLE links (item_id INT, tag_id INT, KEY (item_id), KEY (tag_id)); INSERT INTO links VALUES (1, 7);
		CREATE TABLE journal (line TEXT) ENGINE=MyISAM;
		CREATE DATABASE unlogged; CREATE TABLE unlogged.items LIKE items; GRANT SELECT ON unlogged.* TO ` + r.id)
	r.configure(`indexes:
  items: {table: items, exclude: [updated_at]}
  tagged:
    table: items
    columns: [id]
    include: {tags: {table: tags, through: {table: links, join: {item_id: id}}, join: {id: tag_id}, many: true}}`)
	d := r.start("run")
	r.wait()

	r.survives("commits out of order", noFullPass, func() {
		d.stop()
		r.exec("UPDATE links SET item_id = NULL")
		for id := 1; id <= 3; id++ {
			r.renameItem(id)
		}
		d = r.start("run")
	})
	r.equal("tagged", "SELECT id, JSON_OBJECT('id', id, 'tags', JSON_ARRAY()) FROM items")

	r.survives("a savepoint that leaves undone rows in the log", noFullPass, func() {
		r.exec(`BEGIN; UPDATE items SET name = 'kept' WHERE id = 4; SAVEPOINT s; DELETE FROM items WHERE id = 5;
			INSERT INTO journal VALUES ('x'); ROLLBACK TO s; COMMIT`)
	})
	r.survives("LOAD DATA as a statement", aReconcile, func() {
		mysql.RegisterReaderHandler(r.id, func() io.Reader { return strings.NewReader("6\tloaded\n") })
		defer mysql.DeregisterReaderHandler(r.id)
		r.must(r.execAlone(server, "SET binlog_format = STATEMENT; LOAD DATA LOCAL INFILE 'Reader::"+r.id+"' INTO TABLE items (id, name)"))
	})
	r.survives("incident", aReconcile, func() {
		r.must(r.execAlone(server, "SET sql_log_bin = 0; DELETE FROM items WHERE id = 1"))
		// MyISAM cannot take back a write that was too large to log.
		err := r.execAlone(server, "INSERT INTO journal SELECT TO_BASE64(RANDOM_BYTES(1000)) FROM items a, items b, items c")
		if err == nil {
			r.failf("the write fitted the cache")
		}
	})

	r.where = "a database that is not logged: "
	d.stop()
	r.configure("indexes: {unlogged: {table: unlogged.items}}")
	r.answers(2, "does not log changes to database unlogged.*--binlog-ignore-db", "run", "--once")
}
