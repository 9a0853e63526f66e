package e2e

import (
	"database/sql"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv"
)

// One address leads first to a primary, then to its replica, and then back.
func TestFailover(t *testing.T) {
	t.Parallel()
	primary := privateMySQL(t, testenv.MySQLOptions{GTID: true, Args: []string{"--log-slave-updates=OFF"}})
	replica := privateMySQL(t, testenv.MySQLOptions{GTID: true, ServerID: 2, Args: []string{"--log-slave-updates=ON"}})
	r := newRig(t, setup{server: primary, direct: true, limit: 5 * time.Minute})
	second := r.open(replica.DSN(""))
	onReplica := func(statements string) {
		_, err := second.ExecContext(r.ctx, statements)
		r.must(err)
	}
	onReplica("FLUSH LOCAL BINARY LOGS; " + r.replicate(primary))
	address := r.newSwitchboard(primary.Addr())
	r.createItems(10)
	r.configuref("mysql: {url: '%s'}\nindexes: {items: {table: items, columns: [id, name]}}", strings.Replace(r.mysqlURL, primary.Addr(), address.addr(), 1))
	d := r.start("run")
	r.wait()

	oddGTIDs := func(number int) {
		session := fmt.Sprintf("SET gtid_next = 'aaaaaaaa-0000-0000-0000-000000000001:%d'", number)
		if r.serverIs("mariadb") {
			session = fmt.Sprintf("SET gtid_domain_id = 7, gtid_seq_no = %d", number)
		}
		r.must(r.execAlone(primary, session+"; UPDATE items SET name = LEFT(SHA2(name, 256), 32) WHERE id = 1"))
		if r.serverIs("mysql8.4") {
			r.must(r.execAlone(primary, "SET gtid_next = 'AUTOMATIC:batch'; UPDATE items SET name = LEFT(SHA2(name, 256), 32) WHERE id = 2"))
		}
		r.exec("FLUSH BINARY LOGS")
	}
	r.survives("tagged GTIDs, and gaps", noFullPass, func() {
		oddGTIDs(5)
		oddGTIDs(9)
		r.exec("ALTER TABLE items ADD unused INT FIRST; ALTER TABLE items ALTER unused SET DEFAULT 1")
	})
	r.survives("a silent connection", noFullPass, func() {
		address.silence()
		r.renameItem(3)
	})
	afterFailover := noFullPass
	if r.serverIs("mariadb") { // the end of its log comes without GTIDs, so what the reads saw is not known
		afterFailover = aReconcile
	}
	r.survives("failover to a replica that is behind", afterFailover, func() {
		r.untilReplicated(second)
		onReplica("STOP REPLICA")
		r.renameItem(4)
		r.wait()
		shown := r.itemDocument(4)
		address.leadTo(replica.Addr())
		r.until(func() error {
			if !strings.Contains(d.Log(), "is behind the last one") {
				return errors.New("the log does not say that the server is behind")
			}
			return nil
		})
		r.untilDocument("items", "4", shown)
		oddGTIDs(20)
		r.exec("DELETE FROM items WHERE id = 5")
		onReplica("START REPLICA")
		r.untilReplicated(second)
	})
	r.survives("a replica as the source", noFullPass, func() {
		d.stop()
		r.exec("ALTER TABLE items DROP unused; UPDATE items SET id = 60 WHERE id = 6")
		r.untilReplicated(second)
		d = r.start("run")
	})
	r.survives("failover while nothing runs", aReconcile, func() {
		d.stop()
		address.leadTo(primary.Addr())
		d = r.start("run")
		r.wait()
		address.leadTo(replica.Addr())
	})
	// The prepared transaction holds the checkpoint before the change, so only the relay log tells of that.
	if r.serverIs("mysql") {
		r.survives("failover to a replica that is behind, with a new process", aReconcile, func() {
			address.leadTo(primary.Addr())
			r.renameItem(8)
			r.wait()
			r.must(r.execAlone(primary, "XA START 'held'; UPDATE items SET name = 'held' WHERE id = 9; XA END 'held'; XA PREPARE 'held'"))
			r.untilReplicated(second)
			onReplica("STOP REPLICA SQL_THREAD")
			r.renameItem(8)
			shown := r.itemDocument(8)
			r.untilDocument("items", "8", shown)
			r.untilReceived(second)
			d.stop()
			address.leadTo(replica.Addr())
			d = r.start("run")
			d.untilLogged("is behind the last one", 1)
			r.untilDocument("items", "8", shown)
			r.exec("XA COMMIT 'held'")
			onReplica("START REPLICA")
			r.untilReplicated(second)
		})
	}
	onReplica("STOP REPLICA")
	// MariaDB always has GTIDs.
	if r.serverIs("mysql") {
		r.survives("failover without GTIDs", aReconcile, func() {
			r.exec("SET GLOBAL gtid_mode = ON_PERMISSIVE; SET GLOBAL gtid_mode = OFF_PERMISSIVE; SET GLOBAL gtid_mode = OFF")
			r.exec("DELETE FROM items WHERE id = 7")
			address.leadTo(primary.Addr())
		})
		r.exec("SET GLOBAL gtid_mode = OFF_PERMISSIVE; SET GLOBAL gtid_mode = ON_PERMISSIVE; SET GLOBAL gtid_mode = ON")
	}

	r.where = "a replica that does not log what it replicates: "
	d.stop()
	address.leadTo(primary.Addr())
	if r.serverIs("mariadb") {
		r.exec("SET GLOBAL gtid_slave_pos = @@gtid_binlog_pos")
	}
	r.exec(r.replicate(replica))
	r.answers(2, "does not log what it replicates.*--log-replica-updates", "run", "--once")
}

// replicate returns the statements that make a server follow source by GTID.
func (r *rig) replicate(source *testenv.MySQL) string {
	host, port, err := net.SplitHostPort(source.Addr())
	r.must(err)
	format := "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '%s', SOURCE_PORT = %s, SOURCE_USER = 'root', SOURCE_AUTO_POSITION = 1"
	if r.serverIs("mariadb") {
		format = "CHANGE MASTER TO MASTER_HOST = '%s', MASTER_PORT = %s, MASTER_USER = 'root', MASTER_USE_GTID = slave_pos"
	}
	return fmt.Sprintf(format, host, port) + "; START REPLICA"
}

func (r *rig) untilReplicated(replica *sql.DB) {
	r.Helper()
	position, await := "SELECT @@global.gtid_executed", "DO WAIT_FOR_EXECUTED_GTID_SET(?)"
	if r.serverIs("mariadb") {
		position, await = "SELECT @@global.gtid_binlog_pos", "DO MASTER_GTID_WAIT(?)"
	}
	var gtids string
	r.must(r.db.QueryRowContext(r.ctx, position).Scan(&gtids))
	_, err := replica.ExecContext(r.ctx, await, gtids)
	r.must(err)
}

// untilReceived waits until the replica's relay log has all that the rig's server has.
func (r *rig) untilReceived(replica *sql.DB) {
	r.Helper()
	var gtids string
	r.must(r.db.QueryRowContext(r.ctx, "SELECT @@global.gtid_executed").Scan(&gtids))
	r.until(func() error {
		var one int
		return replica.QueryRowContext(r.ctx, `SELECT 1 FROM performance_schema.replication_connection_status
			WHERE GTID_SUBSET(GTID_SUBTRACT(?, @@global.gtid_executed), received_transaction_set)`, gtids).Scan(&one)
	})
}

func (r *rig) itemDocument(id int) (body string) {
	r.must(r.db.QueryRowContext(r.ctx, itemsOracle+" WHERE id = ?", id).Scan(&id, &body))
	return body
}
