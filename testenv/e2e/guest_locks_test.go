package e2e

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"syscall"
	"testing"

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

func (r *rig) createTagged() {
	r.exec(`CREATE TABLE p (id INT PRIMARY KEY); CREATE TABLE tag (id INT PRIMARY KEY, name VARCHAR(9));
		CREATE TABLE pt (p_id INT, tag_id INT, PRIMARY KEY (p_id, tag_id), KEY (tag_id));
		INSERT INTO p VALUES (1), (2); INSERT INTO tag VALUES (1, 'a'), (2, 'b'); INSERT INTO pt VALUES (1, 1)`)
}

func (r *rig) execOn(session *sql.Conn, statements string) {
	r.Helper()
	_, err := session.ExecContext(r.ctx, statements)
	r.must(err)
}

// untilProduct waits until one of the product's threads meets the condition.
func (r *rig) untilProduct(condition string) {
	r.Helper()
	r.until(func() error {
		return r.holds("no thread has "+condition,
			fmt.Sprintf("SELECT COUNT(*) > 0 FROM information_schema.PROCESSLIST WHERE USER = '%s' AND %s", r.id, condition))
	})
}

// alters fails if the application's DDL cannot have the table within five seconds.
func (r *rig) alters(table string) {
	r.Helper()
	r.execOn(r.session(), "SET lock_wait_timeout = 5; ALTER TABLE "+table+" ADD unused INT")
}

func TestLockedTableHoldsUpNoOther(t *testing.T) {
	inModes(t, []string{"plain"}, func(r *rig) {
		r.createTagged()
		r.configure(taggedIndex)
		r.start("run")
		r.wait()

		locker := r.session()
		r.atEnd(func(ctx context.Context) error {
			_, err := locker.ExecContext(ctx, "UNLOCK TABLES")
			return err
		})
		r.execOn(locker, "LOCK TABLES tag WRITE")
		r.exec("INSERT INTO pt VALUES (2, 2)")
		r.untilProduct("STATE = 'Waiting for table metadata lock'")
		r.alters("p")

		// From now on the product waits for tag alone.
		r.untilProduct("INFO LIKE '%tidemark:open%'")
		reads := len(r.mysqlProxy.Queries(readQuery))
		r.answers(1, "not synced", "wait", "--timeout", "2s")
		if again := r.mysqlProxy.Queries(readQuery)[reads:]; len(again) > 0 {
			r.failf("read while a table was known to be locked: %s", again[0])
		}
		r.execOn(locker, "UNLOCK TABLES")
		r.wait()
		r.untilDocument("p", "2", `{"id": 2, "tags": [{"name": "b"}]}`)
	})
}

func TestFrozenProcessLetsGoOfItsTables(t *testing.T) {
	inModes(t, []string{"plain"}, func(r *rig) {
		r.createTagged()
		r.configure(taggedIndex)
		d := r.start("run")
		r.wait()

		secondRead := r.trapQuery(mysqlproxy.Rule{Action: mysqlproxy.HoldReply, Match: regexp.MustCompile("tidemark:read.*`tag`"), Times: 1})
		r.exec("INSERT INTO pt VALUES (2, 2)")
		r.must(secondRead.Await(r.ctx, 1))
		r.must(d.Signal(syscall.SIGSTOP))
		secondRead.Release()
		r.alters("p")
		r.must(d.Signal(syscall.SIGCONT))
		r.wait()
		r.untilDocument("p", "2", `{"id": 2, "tags": [{"name": "b"}]}`)
	})
}

func TestAbandonedQueryIsEnded(t *testing.T) {
	t.Parallel()
	r := newRig(t, setup{direct: true})
	r.createItems(5000)
	r.exec("CREATE TABLE p (id INT PRIMARY KEY); INSERT INTO p VALUES (1); ALTER TABLE items ADD p_id INT DEFAULT 1, ADD KEY (p_id)")
	// The query runs for minutes, and sends nothing meanwhile.
	r.configure(`indexes: {p: {table: p, include: {items: {table: items, join: {p_id: id}, many: true, where: "SHA2(REPEAT(name, 3000000), 512) = ''"}}}}`)
	d := r.launch("preview", r.alias("p"), "1")
	r.untilProduct("INFO LIKE '%tidemark:read%items%'")
	d.terminate()
	<-d.Exited()
	defer r.killProduct()
	r.alters("items")
}

// killProduct ends whatever the product has left running.
func (r *rig) killProduct() {
	var kills sql.NullString
	r.must(r.db.QueryRowContext(r.ctx, "SELECT GROUP_CONCAT('KILL ', ID SEPARATOR ';') FROM information_schema.PROCESSLIST "+
		"WHERE INFO IS NOT NULL AND USER = ?", r.id).Scan(&kills))
	if kills.Valid {
		r.exec(kills.String)
	}
}
