package limits

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"syscall"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
)

const (
	taggedIndex = `indexes:
  p:
    table: p
    columns: [id]
    include:
      tags: {table: tag, columns: [name], through: {table: pt, join: {p_id: id}}, join: {id: tag_id}, many: true}
`
)

func createTagged(r *rig.Rig) {
	r.Exec(`CREATE TABLE p (id INT PRIMARY KEY); CREATE TABLE tag (id INT PRIMARY KEY, name VARCHAR(9));
		CREATE TABLE pt (p_id INT, tag_id INT, PRIMARY KEY (p_id, tag_id), KEY (tag_id));
		INSERT INTO p VALUES (1), (2); INSERT INTO tag VALUES (1, 'a'), (2, 'b'); INSERT INTO pt VALUES (1, 1)`)
}

func execOn(r *rig.Rig, session *sql.Conn, statements string) {
	r.Helper()
	_, err := session.ExecContext(r.Ctx, statements)
	r.Must(err)
}

// untilProduct waits until one of the product's threads meets the condition.
func untilProduct(r *rig.Rig, condition string) {
	r.Helper()
	r.Until(func() error {
		return r.Holds("no thread has "+condition,
			fmt.Sprintf("SELECT COUNT(*) > 0 FROM information_schema.PROCESSLIST WHERE USER = '%s' AND %s", r.ID, condition))
	})
}

// alters fails if the application's DDL cannot have the table within five seconds.
func alters(r *rig.Rig, table string) {
	r.Helper()
	execOn(r, r.Session(), "SET lock_wait_timeout = 5; ALTER TABLE "+table+" ADD unused INT")
}

func TestLockedTableHoldsUpNoOther(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		createTagged(r)
		r.Configure(taggedIndex)
		d := r.Start("run")
		r.Wait()

		locker := r.Session()
		r.AtEnd(func(ctx context.Context) error {
			_, err := locker.ExecContext(ctx, "UNLOCK TABLES")
			return err
		})
		execOn(r, locker, "LOCK TABLES tag WRITE")
		r.Exec("INSERT INTO pt VALUES (2, 2)")
		untilProduct(r, "STATE = 'Waiting for table metadata lock'")
		alters(r, "p")

		// From now on the product waits for tag alone, also when it plans for the new column.
		untilProduct(r, "INFO LIKE '%tidemark:open%'")
		reads := len(r.MySQLProxy.Queries(rig.ReadQuery))
		d.UntilLogged("an index takes no writes", 1)
		r.Answers(1, "not synced.*waiting for table [^ ]+.tag", "wait", "--timeout", "2s")
		if again := r.MySQLProxy.Queries(rig.ReadQuery)[reads:]; len(again) > 0 {
			r.Failf("read while a table was known to be locked: %s", again[0])
		}
		execOn(r, locker, "UNLOCK TABLES")
		r.Wait()
		r.UntilDocument("p", "2", `{"id": 2, "tags": [{"name": "b"}]}`)
	})
}

func TestFrozenProcessLetsGoOfItsTables(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		createTagged(r)
		r.Configure(taggedIndex)
		d := r.Start("run")
		r.Wait()

		secondRead := r.TrapQuery(mysqlproxy.Rule{Action: mysqlproxy.HoldReply, Match: regexp.MustCompile("tidemark:read.*`tag`"), Times: 1})
		r.Exec("INSERT INTO pt VALUES (2, 2)")
		r.Must(secondRead.Await(r.Ctx, 1))
		r.Must(d.Signal(syscall.SIGSTOP))
		secondRead.Release()
		alters(r, "p")
		r.Must(d.Signal(syscall.SIGCONT))
		r.Wait()
		r.UntilDocument("p", "2", `{"id": 2, "tags": [{"name": "b"}]}`)
	})
}

func TestAbandonedQueryIsEnded(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{Direct: true})
	r.CreateItems(5000)
	r.Exec("CREATE TABLE p (id INT PRIMARY KEY); INSERT INTO p VALUES (1); ALTER TABLE items ADD p_id INT DEFAULT 1, ADD KEY (p_id)")
	// The query runs for minutes, and sends nothing meanwhile.
	r.Configure(`indexes: {p: {table: p, include: {items: {table: items, join: {p_id: id}, many: true, where: "SHA2(REPEAT(name, 3000000), 512) = ''"}}}}`)
	d := r.Launch("preview", r.Alias("p"), "1")
	untilProduct(r, "INFO LIKE '%tidemark:read%items%'")
	d.Terminate()
	<-d.Exited()
	defer killProduct(r)
	alters(r, "items")
}

// killProduct ends whatever the product has left running.
func killProduct(r *rig.Rig) {
	var kills sql.NullString
	r.Must(r.DB.QueryRowContext(r.Ctx, "SELECT GROUP_CONCAT('KILL ', ID SEPARATOR ';') FROM information_schema.PROCESSLIST "+
		"WHERE INFO IS NOT NULL AND USER = ?", r.ID).Scan(&kills))
	if kills.Valid {
		r.Exec(kills.String)
	}
}
