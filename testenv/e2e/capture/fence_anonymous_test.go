package capture

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

// The link table has no key, so nothing could find one of its rows cheaply.
const (
	linkedTables = `CREATE TABLE p (id INT PRIMARY KEY); INSERT INTO p VALUES (1), (2);
		CREATE TABLE tag (id INT PRIMARY KEY);
		INSERT INTO tag SELECT 100 * a.n + 10 * b.n + c.n FROM ` + rig.Digits + ` a, ` + rig.Digits + ` b, ` + rig.Digits + ` c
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
			r := rig.New(t, rig.Setup{})
			r.Exec(fmt.Sprintf(linkedTables, indexes))
			r.Configure(linkedIndex)
			r.Start("run")
			r.Wait()
			for n := 1; n <= 200; n++ {
				r.Where = fmt.Sprintf("transaction %d: ", n)
				r.Exec(fmt.Sprintf("BEGIN; INSERT INTO pt VALUES (1, %d); DO SLEEP(0.01); DELETE FROM pt WHERE p_id = 1 AND tag_id = %d; COMMIT", n, n-1))
			}
			r.Wait()
			r.Equal("p", linkedOracle)
		})
	}
}

// heldAnonymousCommits is the part of TestCommitHeldBySemiSync that only a server without GTIDs has.
func heldAnonymousCommits(t *testing.T, server *testenv.MySQL) {
	prepare := func(t *testing.T) *rig.Rig {
		r := rig.New(t, rig.Setup{Server: server})
		r.Exec(fmt.Sprintf(linkedTables, "") + `; CREATE TABLE other (id INT PRIMARY KEY, n INT); INSERT INTO other VALUES (1, 0), (2, 0);
			CREATE TABLE journal (n INT) ENGINE=MyISAM; INSERT INTO journal VALUES (0)`)
		r.Configure(linkedIndex)
		return r
	}
	const asStatement = "SET binlog_format = STATEMENT; %s; SET binlog_format = ROW"

	t.Run("start-up/statement", func(t *testing.T) {
		r := prepare(t)
		release := holdCommit(r, fmt.Sprintf(asStatement, "UPDATE pt SET tag_id = 1"))
		r.Start("run")
		untilFencedOr(r, snapshotDone(r))
		release()
		r.Wait()
		r.Equal("p", linkedOracle)
	})
	t.Run("start-up/beside an open transaction", func(t *testing.T) {
		r := prepare(t)
		r.Exec(fmt.Sprintf(asStatement, "UPDATE pt SET tag_id = 1"))
		_, err := r.Session().ExecContext(r.Ctx, "BEGIN; INSERT INTO pt VALUES (2, 2)")
		r.Must(err)
		r.Tidemark("run", "--once")
		r.Equal("p", linkedOracle)
	})
	t.Run("tail/no key", func(t *testing.T) {
		r := prepare(t)
		r.Start("run")
		r.Wait()
		for _, change := range []string{"UPDATE pt SET tag_id = 1", "DELETE FROM pt", "INSERT INTO pt VALUES (1, 2)"} {
			r.Where = change + ": "
			survivesHeldCommit(r, change)
		}
	})
	t.Run("tail/later commits queue behind", func(t *testing.T) {
		r := prepare(t)
		r.Start("run")
		r.Wait()
		var later []string
		if r.ServerIs("mysql") { // MariaDB holds its log's lock instead of sending them
			// The second is logged as two transactions, though the server counts it once.
			later = []string{"UPDATE other SET n = 1 WHERE id = 1", "UPDATE other, journal SET other.n = 1, journal.n = 1 WHERE id = 2"}
		}
		survivesHeldCommit(r, "UPDATE pt SET tag_id = 1", later...)
	})
	t.Run("tail/the server is never idle", func(t *testing.T) {
		r := prepare(t)
		r.Start("run")
		r.Wait()
		if r.ServerIs("mysql") {
			// This session counts as a commit under way for as long as it lasts.
			busy := r.Session()
			_, err := busy.ExecContext(r.Ctx, "SET gtid_next = 'ANONYMOUS'")
			r.Must(err)
			r.AtEnd(func(ctx context.Context) error {
				_, err := busy.ExecContext(ctx, "ROLLBACK; SET gtid_next = 'AUTOMATIC'")
				return err
			})
		}
		// A fence covers all that was read before it began, so the later commit must come after that.
		changeAndFollow := func(value int) {
			before := len(r.MySQLProxy.Queries(rig.FenceQuery))
			r.Exec(fmt.Sprintf("UPDATE pt SET tag_id = %d", value))
			r.Until(func() error {
				if len(r.MySQLProxy.Queries(rig.FenceQuery)) == before {
					return errors.New("no fence has begun")
				}
				return nil
			})
			r.Exec(fmt.Sprintf("UPDATE other SET n = %d", value))
		}
		changeAndFollow(1)
		r.Wait()
		r.Equal("p", linkedOracle)
		if r.ServerIs("mysql") {
			r.Where = "a later commit proves nothing while commits are not ordered: "
			r.Exec("SET GLOBAL binlog_order_commits = OFF")
			changeAndFollow(2)
			r.Answers(1, "", "wait", "--timeout", "2s")
			r.Exec("SET GLOBAL binlog_order_commits = ON")
			r.Wait()
			r.Equal("p", linkedOracle)
		}
	})
	t.Run("while GTIDs are being switched on", func(t *testing.T) {
		r := prepare(t)
		first := r.Start("run")
		r.Wait()
		if r.ServerIs("mysql") {
			r.Exec("SET GLOBAL enforce_gtid_consistency = ON; SET GLOBAL gtid_mode = OFF_PERMISSIVE; SET GLOBAL gtid_mode = ON_PERMISSIVE")
		}
		survivesHeldCommit(r, "UPDATE pt SET tag_id = 1")
		first.MustStop()
		release := holdCommit(r, "UPDATE pt SET tag_id = 2")
		r.Start("run", "--forget-position")
		untilFencedOr(r, func() error { return jobIsDone(r, "reconcile") })
		release()
		r.Wait()
		r.Equal("p", linkedOracle)
	})
}

// survivesHeldCommit holds a change to document 1 of p, with later commits logged behind it.
func survivesHeldCommit(r *rig.Rig, change string, later ...string) {
	r.Helper()
	readEarly := writtenAgain(r, "p", "1")
	release := holdCommit(r, change)
	// One read goes ahead of a slow fence. A second would mean that the fence had passed.
	r.Until(readEarly)
	readAgain := writtenAgain(r, "p", "1")
	committed := make(chan error, len(later))
	for _, statement := range later {
		before := binlogSize(r)
		go func() {
			_, err := r.DB.ExecContext(r.Ctx, statement)
			committed <- err
		}()
		r.Until(func() error {
			if binlogSize(r) == before {
				return errors.New("the later commit is not logged")
			}
			return nil
		})
	}
	untilFencedOr(r, readAgain)
	release()
	for range later {
		r.Must(<-committed)
	}
	r.Wait()
	r.Equal("p", linkedOracle)
}

// binlogSize is the end of the newest file.
func binlogSize(r *rig.Rig) (size int64) {
	r.Helper()
	rows, err := r.DB.QueryContext(r.Ctx, "SHOW BINARY LOGS")
	r.Must(err)
	defer rows.Close()
	columns, err := rows.Columns()
	r.Must(err)
	for rows.Next() {
		r.Must(rows.Scan([]any{new(string), &size, new(string)}[:len(columns)]...)) // MySQL 5.7 has no third
	}
	r.Must(rows.Err())
	return size
}

func jobIsDone(r *rig.Rig, kind string) error {
	status, err := r.CLI.Status(r.Ctx)
	if err != nil {
		return err
	}
	job, err := status.OnlyJob(kind)
	if err == nil && job.State != "done" {
		err = fmt.Errorf("the %s is %s", kind, job.State)
	}
	return err
}
