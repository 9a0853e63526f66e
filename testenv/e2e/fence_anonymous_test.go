package e2e

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/tidemark/tidemark/testenv"
)

// The link table has no key, so nothing could find one of its rows cheaply.
const (
	linkedTables = `CREATE TABLE p (id INT PRIMARY KEY); INSERT INTO p VALUES (1), (2);
		CREATE TABLE tag (id INT PRIMARY KEY);
		INSERT INTO tag SELECT 100 * a.n + 10 * b.n + c.n FROM ` + digits + ` a, ` + digits + ` b, ` + digits + ` c
			WHERE 100 * a.n + 10 * b.n + c.n <= 200;
		CREATE TABLE pt (p_id INT, tag_id INT %s); INSERT INTO pt VALUES (1, 0)`
	linkedIndex = `indexes:
  p:
    table: p
    include: {tags: {table: tag, through: {table: pt, join: {p_id: id}}, join: {id: tag_id}, many: true}}
`
	// Each parent has one link at most.
	linkedOracle = `SELECT id, JSON_OBJECT('id', id, 'tags', IF(tag_id IS NULL, JSON_ARRAY(), JSON_ARRAY(JSON_OBJECT('id', tag_id))))
		FROM p LEFT JOIN pt ON p_id = id`
)

// A fence that waited for a row lock would deadlock with these transactions.
func TestFenceFailsNoTransaction(t *testing.T) {
	t.Parallel()
	for name, indexes := range map[string]string{"no index": "", "both columns indexed": ", KEY (p_id), KEY (tag_id)"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, setup{})
			r.exec(fmt.Sprintf(linkedTables, indexes))
			r.configure(linkedIndex)
			r.start("run")
			r.wait()
			for n := 1; n <= 200; n++ {
				r.where = fmt.Sprintf("transaction %d: ", n)
				r.exec(fmt.Sprintf("BEGIN; INSERT INTO pt VALUES (1, %d); DO SLEEP(0.01); DELETE FROM pt WHERE p_id = 1 AND tag_id = %d; COMMIT", n, n-1))
			}
			r.wait()
			r.equal("p", linkedOracle)
		})
	}
}

// heldAnonymousCommits is the part of TestCommitHeldBySemiSync that only a server without GTIDs has.
func heldAnonymousCommits(t *testing.T, server *testenv.MySQL) {
	prepare := func(t *testing.T) *rig {
		r := newRig(t, setup{server: server})
		r.exec(fmt.Sprintf(linkedTables, "") + `; CREATE TABLE other (id INT PRIMARY KEY, n INT); INSERT INTO other VALUES (1, 0), (2, 0);
			CREATE TABLE journal (n INT) ENGINE=MyISAM; INSERT INTO journal VALUES (0)`)
		r.configure(linkedIndex)
		return r
	}
	const asStatement = "SET binlog_format = STATEMENT; %s; SET binlog_format = ROW"

	t.Run("start-up/statement", func(t *testing.T) {
		r := prepare(t)
		release := r.holdCommit(fmt.Sprintf(asStatement, "UPDATE pt SET tag_id = 1"))
		r.start("run")
		r.untilFencedOr(r.snapshotDone)
		release()
		r.wait()
		r.equal("p", linkedOracle)
	})
	t.Run("start-up/beside an open transaction", func(t *testing.T) {
		r := prepare(t)
		r.exec(fmt.Sprintf(asStatement, "UPDATE pt SET tag_id = 1"))
		_, err := r.session().ExecContext(r.ctx, "BEGIN; INSERT INTO pt VALUES (2, 2)")
		r.must(err)
		r.tidemark("run", "--once")
		r.equal("p", linkedOracle)
	})
	t.Run("tail/no key", func(t *testing.T) {
		r := prepare(t)
		r.start("run")
		r.wait()
		for _, change := range []string{"UPDATE pt SET tag_id = 1", "DELETE FROM pt", "INSERT INTO pt VALUES (1, 2)"} {
			r.where = change + ": "
			r.survivesHeldCommit(change)
		}
	})
	t.Run("tail/later commits queue behind", func(t *testing.T) {
		r := prepare(t)
		r.start("run")
		r.wait()
		var later []string
		if r.serverIs("mysql") { // MariaDB holds its log's lock instead of sending them
			// The second is logged as two transactions, though the server counts it once.
			later = []string{"UPDATE other SET n = 1 WHERE id = 1", "UPDATE other, journal SET other.n = 1, journal.n = 1 WHERE id = 2"}
		}
		r.survivesHeldCommit("UPDATE pt SET tag_id = 1", later...)
	})
	t.Run("tail/the server is never idle", func(t *testing.T) {
		r := prepare(t)
		r.start("run")
		r.wait()
		if r.serverIs("mysql") {
			// This session counts as a commit under way for as long as it lasts.
			busy := r.session()
			_, err := busy.ExecContext(r.ctx, "SET gtid_next = 'ANONYMOUS'")
			r.must(err)
			r.atEnd(func(ctx context.Context) error {
				_, err := busy.ExecContext(ctx, "ROLLBACK; SET gtid_next = 'AUTOMATIC'")
				return err
			})
		}
		r.exec("UPDATE pt SET tag_id = 1; UPDATE other SET n = 1")
		r.wait()
		r.equal("p", linkedOracle)
		if r.serverIs("mysql") {
			r.where = "a later commit proves nothing while commits are not ordered: "
			r.exec("SET GLOBAL binlog_order_commits = OFF; UPDATE pt SET tag_id = 2; UPDATE other SET n = 2")
			r.answers(1, "", "wait", "--timeout", "2s")
			r.exec("SET GLOBAL binlog_order_commits = ON")
			r.wait()
			r.equal("p", linkedOracle)
		}
	})
	t.Run("while GTIDs are being switched on", func(t *testing.T) {
		r := prepare(t)
		first := r.start("run")
		r.wait()
		if r.serverIs("mysql") {
			r.exec("SET GLOBAL enforce_gtid_consistency = ON; SET GLOBAL gtid_mode = OFF_PERMISSIVE; SET GLOBAL gtid_mode = ON_PERMISSIVE")
		}
		r.survivesHeldCommit("UPDATE pt SET tag_id = 1")
		first.stop()
		release := r.holdCommit("UPDATE pt SET tag_id = 2")
		r.start("run", "--forget-position")
		r.untilFencedOr(func() error { return r.jobIsDone("reconcile") })
		release()
		r.wait()
		r.equal("p", linkedOracle)
	})
}

// survivesHeldCommit holds a change to document 1 of p, with later commits logged behind it.
func (r *rig) survivesHeldCommit(change string, later ...string) {
	r.Helper()
	readEarly := r.writtenAgain("p", "1")
	release := r.holdCommit(change)
	// One read goes ahead of a slow fence. A second would mean that the fence had passed.
	r.until(readEarly)
	readAgain := r.writtenAgain("p", "1")
	committed := make(chan error, len(later))
	for _, statement := range later {
		before := r.binlogSize()
		go func() {
			_, err := r.db.ExecContext(r.ctx, statement)
			committed <- err
		}()
		r.until(func() error {
			if r.binlogSize() == before {
				return errors.New("the later commit is not logged")
			}
			return nil
		})
	}
	r.untilFencedOr(readAgain)
	release()
	for range later {
		r.must(<-committed)
	}
	r.wait()
	r.equal("p", linkedOracle)
}

// binlogSize is the end of the newest file.
func (r *rig) binlogSize() (size int64) {
	r.Helper()
	rows, err := r.db.QueryContext(r.ctx, "SHOW BINARY LOGS")
	r.must(err)
	defer rows.Close()
	columns, err := rows.Columns()
	r.must(err)
	for rows.Next() {
		r.must(rows.Scan([]any{new(string), &size, new(string)}[:len(columns)]...)) // MySQL 5.7 has no third
	}
	r.must(rows.Err())
	return size
}

func (r *rig) jobIsDone(kind string) error {
	status, err := r.cli.Status(r.ctx)
	if err != nil {
		return err
	}
	job, err := status.OnlyJob(kind)
	if err == nil && job.State != "done" {
		err = fmt.Errorf("the %s is %s", kind, job.State)
	}
	return err
}
