package capture

import (
	"database/sql"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

// One address leads first to a primary, then to its replica, and then back.
func TestFailover(t *testing.T) {
	t.Parallel()
	primary := rig.PrivateMySQL(t, testenv.MySQLOptions{GTID: true, Args: []string{"--log-slave-updates=OFF"}})
	replica := rig.PrivateMySQL(t, testenv.MySQLOptions{GTID: true, ServerID: 2, Args: []string{"--log-slave-updates=ON"}})
	r := rig.New(t, rig.Setup{Server: primary, Direct: true, Limit: 5 * time.Minute})
	second := r.Open(replica.DSN(""))
	onReplica := func(statements string) {
		_, err := second.ExecContext(r.Ctx, statements)
		r.Must(err)
	}
	onReplica("FLUSH LOCAL BINARY LOGS; " + replicate(r, primary))
	address := r.NewSwitchboard(primary.Addr())
	r.CreateItems(10)
	r.Configuref("mysql: {url: '%s'}\nindexes: {items: {table: items, columns: [id, name]}}", strings.Replace(r.MySQLURL, primary.Addr(), address.Addr(), 1))
	d := r.Start("run")
	r.Wait()

	oddGTIDs := func(number int) {
		session := fmt.Sprintf("SET gtid_next = 'aaaaaaaa-0000-0000-0000-000000000001:%d'", number)
		if r.ServerIs("mariadb") {
			session = fmt.Sprintf("SET gtid_domain_id = 7, gtid_seq_no = %d", number)
		}
		r.Must(execAlone(r, primary, session+"; UPDATE items SET name = LEFT(SHA2(name, 256), 32) WHERE id = 1"))
		if r.ServerIs("mysql8.4") {
			r.Must(execAlone(r, primary, "SET gtid_next = 'AUTOMATIC:batch'; UPDATE items SET name = LEFT(SHA2(name, 256), 32) WHERE id = 2"))
		}
		r.Exec("FLUSH BINARY LOGS")
	}
	survives(r, "tagged GTIDs, and gaps", noFullPass, func() {
		oddGTIDs(5)
		oddGTIDs(9)
		r.Exec("ALTER TABLE items ADD unused INT FIRST; ALTER TABLE items ALTER unused SET DEFAULT 1")
	})
	survives(r, "a silent connection", noFullPass, func() {
		address.Silence()
		r.RenameItem(3)
	})
	afterFailover := noFullPass
	if r.ServerIs("mariadb") { // the end of its log comes without GTIDs, so what the reads saw is not known
		afterFailover = aReconcile
	}
	survives(r, "failover to a replica that is behind", afterFailover, func() {
		untilReplicated(r, second)
		onReplica("STOP REPLICA")
		r.RenameItem(4)
		r.Wait()
		shown := itemDocument(r, 4)
		address.LeadTo(replica.Addr())
		r.Until(func() error {
			if !strings.Contains(d.Log(), "is behind the last one") {
				return errors.New("the log does not say that the server is behind")
			}
			return nil
		})
		r.UntilDocument("items", "4", shown)
		oddGTIDs(20)
		r.Exec("DELETE FROM items WHERE id = 5")
		onReplica("START REPLICA")
		untilReplicated(r, second)
	})
	survives(r, "a replica as the source", noFullPass, func() {
		d.MustStop()
		r.Exec("ALTER TABLE items DROP unused; UPDATE items SET id = 60 WHERE id = 6")
		untilReplicated(r, second)
		d = r.Start("run")
	})
	survives(r, "failover while nothing runs", afterFailover, func() {
		d.MustStop()
		address.LeadTo(primary.Addr())
		d = r.Start("run")
		r.Wait()
		address.LeadTo(replica.Addr())
	})
	// The prepared transaction holds the checkpoint before the change, and the process dies, so only the relay log tells of that.
	if r.ServerIs("mysql") {
		survives(r, "failover to a replica that is behind, with a new process", aReconcile, func() {
			address.LeadTo(primary.Addr())
			r.RenameItem(8)
			r.Wait()
			r.Must(execAlone(r, primary, "XA START 'held'; UPDATE items SET name = 'held' WHERE id = 9; XA END 'held'; XA PREPARE 'held'"))
			untilReplicated(r, second)
			onReplica("STOP REPLICA SQL_THREAD")
			r.RenameItem(8)
			shown := itemDocument(r, 8)
			r.UntilDocument("items", "8", shown)
			untilReceived(r, second)
			d.MustKill()
			address.LeadTo(replica.Addr())
			d = r.Start("run")
			d.UntilLogged("is behind the last one", 1)
			r.UntilDocument("items", "8", shown)
			r.Exec("XA COMMIT 'held'")
			onReplica("START REPLICA")
			untilReplicated(r, second)
		})
	}
	onReplica("STOP REPLICA")
	// MariaDB always has GTIDs.
	if r.ServerIs("mysql") {
		survives(r, "failover without GTIDs", aReconcile, func() {
			r.Exec("SET GLOBAL gtid_mode = ON_PERMISSIVE; SET GLOBAL gtid_mode = OFF_PERMISSIVE; SET GLOBAL gtid_mode = OFF")
			r.Exec("DELETE FROM items WHERE id = 7")
			address.LeadTo(primary.Addr())
		})
		r.Exec("SET GLOBAL gtid_mode = OFF_PERMISSIVE; SET GLOBAL gtid_mode = ON_PERMISSIVE; SET GLOBAL gtid_mode = ON")
	}

	r.Where = "a replica that does not log what it replicates: "
	d.MustStop()
	address.LeadTo(primary.Addr())
	if r.ServerIs("mariadb") {
		r.Exec("SET GLOBAL gtid_slave_pos = @@gtid_binlog_pos")
	}
	r.Exec(replicate(r, replica))
	r.Answers(2, "does not log what it replicates.*--log-replica-updates", "run", "--once")
}

// replicate returns the statements that make a server follow source by GTID.
func replicate(r *rig.Rig, source *testenv.MySQL) string {
	host, port, err := net.SplitHostPort(source.Addr())
	r.Must(err)
	format := "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '%s', SOURCE_PORT = %s, SOURCE_USER = 'root', SOURCE_AUTO_POSITION = 1"
	if r.ServerIs("mariadb") {
		format = "CHANGE MASTER TO MASTER_HOST = '%s', MASTER_PORT = %s, MASTER_USER = 'root', MASTER_USE_GTID = slave_pos"
	}
	return fmt.Sprintf(format, host, port) + "; START REPLICA"
}

func untilReplicated(r *rig.Rig, replica *sql.DB) {
	r.Helper()
	position, await := "SELECT @@global.gtid_executed", "DO WAIT_FOR_EXECUTED_GTID_SET(?)"
	if r.ServerIs("mariadb") {
		position, await = "SELECT @@global.gtid_binlog_pos", "DO MASTER_GTID_WAIT(?)"
	}
	var gtids string
	r.Must(r.DB.QueryRowContext(r.Ctx, position).Scan(&gtids))
	_, err := replica.ExecContext(r.Ctx, await, gtids)
	r.Must(err)
}

// untilReceived waits until the replica's relay log has all that the rig's server has.
func untilReceived(r *rig.Rig, replica *sql.DB) {
	r.Helper()
	var gtids string
	r.Must(r.DB.QueryRowContext(r.Ctx, "SELECT @@global.gtid_executed").Scan(&gtids))
	r.Until(func() error {
		var one int
		return replica.QueryRowContext(r.Ctx, `SELECT 1 FROM performance_schema.replication_connection_status
			WHERE GTID_SUBSET(GTID_SUBTRACT(?, @@global.gtid_executed), received_transaction_set)`, gtids).Scan(&one)
	})
}

func itemDocument(r *rig.Rig, id int) (body string) {
	r.Must(r.DB.QueryRowContext(r.Ctx, rig.ItemsOracle+" WHERE id = ?", id).Scan(&id, &body))
	return body
}
