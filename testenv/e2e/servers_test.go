package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
	"github.com/tidemark/tidemark/testenv/internal/trap"
)

// secondServer returns a rig for a database of the same name on the GTID server. It serves only for SQL and traps.
func (r *rig) secondServer() *rig {
	us := &rig{T: r.T, id: r.id, ctx: r.ctx}
	us.useMySQL(setup{gtid: true})
	us.mysqlURL = strings.Replace(us.mysqlURL, "${MYSQL_PASSWORD}", us.password, 1)
	return us
}

func (r *rig) configureServers(us *rig, rest string) {
	r.configuref("mysql: {url: null, servers: {eu: %q, us: %q}}\n%s", r.mysqlURL, us.mysqlURL, rest)
}

// takeDown cuts or holds every query.
func (r *rig) takeDown(how mysqlproxy.Action) *trap.Trap {
	return r.trapQuery(mysqlproxy.Rule{Action: how, Match: regexp.MustCompile(``)})
}

// hasJust requires just these documents, each written as its id and its n.
func (r *rig) hasJust(index string, documents ...string) {
	r.Helper()
	var rows []string
	for _, document := range documents {
		id, n, _ := strings.Cut(document, "=")
		rows = append(rows, fmt.Sprintf("SELECT '%s', JSON_OBJECT('n', %s)", id, n))
	}
	r.equal(index, strings.Join(rows, " UNION ALL "))
}

const createOrders = "CREATE TABLE orders (id INT PRIMARY KEY, n INT); "

func TestServerThatIsDownHoldsUpOnlyItsOwnRows(t *testing.T) {
	inModes(t, []string{"plain", "kafka"}, func(r *rig) {
		us := r.secondServer()
		r.exec(createOrders + "INSERT INTO orders VALUES (1, 0), (2, 0)")
		us.exec(createOrders + "INSERT INTO orders VALUES (1, 0), (2, 0)")
		r.configureServers(us, anyPort+`indexes:
  orders: {table: orders, columns: [n], id: "{_server}:{id}"}
  local: {table: orders, columns: [n], servers: eu}`)
		d := r.start("run")
		r.wait()
		r.hasJust("orders", "eu:1=0", "eu:2=0", "us:1=0", "us:2=0")

		outage := us.takeDown(mysqlproxy.Hold)
		us.exec("UPDATE orders SET n = 1 WHERE id = 1; DELETE FROM orders WHERE id = 2")
		d.untilMetric(`server_up{server="us"`, 0, 0)
		r.exec("UPDATE orders SET n = 1 WHERE id = 1; DELETE FROM orders WHERE id = 2")
		r.tidemark("wait", r.alias("local"))
		r.hasJust("local", "1=1")
		r.answers(1, "MySQL server us, which is down", "wait", "--timeout", "1s")
		r.hasJust("orders", "eu:1=1", "us:1=0", "us:2=0")
		r.answers(0, "down since", "status")
		d.untilMetric(`cause{code="server_down".*_orders.*server="us"`, 1, 1)
		d.untilMetric(`server_lag_seconds{server="us"`, 1, 600)
		d.untilMetric(`server_lag_seconds{server="eu"`, 0, 0)

		outage.Release()
		r.wait()
		r.hasJust("orders", "eu:1=1", "us:1=1")
		for _, job := range r.status().Jobs {
			if job.Kind != "snapshot" {
				r.failf("the log had every change, and yet there was a %s job", job.Kind)
			}
		}

		us.exec("SET sql_log_bin = 0; UPDATE orders SET n = 2; SET sql_log_bin = 1")
		r.answers(3, "us:1", "verify", r.alias("orders"))
		r.tidemark("replay", r.alias("orders"), "--from", "1h")
		r.hasJust("orders", "eu:1=1", "us:1=2")
		r.tidemark("rebuild", r.alias("orders"))
		r.hasJust("orders", "eu:1=1", "us:1=2")
	})
}

func TestRowsMoveBetweenServersAndAnOutageIsNoDelete(t *testing.T) {
	inModes(t, []string{"plain"}, func(r *rig) {
		us := r.secondServer()
		r.exec(createOrders + "INSERT INTO orders VALUES (1, 0), (2, 0), (3, 0)")
		us.exec(createOrders + "INSERT INTO orders VALUES (4, 1)")
		const indexes = "indexes: {orders: {table: orders, columns: [n]}}"
		r.configure(indexes)
		r.tidemark("run", "--once")

		r.configureServers(us, anyPort+indexes)
		d := r.start("run")
		r.wait()
		r.hasJust("orders", "1=0", "2=0", "3=0", "4=1")
		if generations := r.status().Indexes[r.alias("orders")].Generations; len(generations) != 1 || len(r.writes("orders")["1"]) != 1 {
			r.failf("a second server cost a rebuild or a rewrite: %+v", generations)
		}

		// While one is down, a row that the other lacks may have moved there.
		d.stop()
		outage := us.takeDown(mysqlproxy.Cut)
		us.exec("INSERT INTO orders VALUES (1, 1)")
		r.exec("DELETE FROM orders WHERE id < 3; UPDATE orders SET n = 5")
		r.start("run")
		r.untilDocument("orders", "3", `{"n": 5}`)
		r.answers(1, "not synced", "wait", "--reconcile", "--timeout", "2s")
		outage.Release()
		r.wait()
		r.hasJust("orders", "1=1", "3=5", "4=1")
		for id, writes := range r.writes("orders") {
			for _, write := range writes {
				if write.Op == "delete" && id != "2" {
					r.failf("document %s was deleted though its row existed", id)
				}
			}
		}
	})
}

// The shards are asked one after another, so a row can leave the second for the first in between.
func TestRowThatMovesPastTheSearchIsNotDeleted(t *testing.T) {
	inModes(t, []string{"plain"}, func(r *rig) {
		r.exec(createOrders + "CREATE TABLE orders_2 LIKE orders; INSERT INTO orders_2 VALUES (1, 0)")
		r.configure("indexes: {orders: {tables: [orders, orders_2], columns: [n]}}")
		r.start("run")
		r.wait()
		second := r.trapQuery(mysqlproxy.Rule{Action: mysqlproxy.Hold, Match: regexp.MustCompile(`tidemark:absent`), Skip: 1, Times: 1})
		r.exec("UPDATE orders_2 SET n = 1")
		r.must(second.Await(r.ctx, 1))
		r.exec("BEGIN; INSERT INTO orders SELECT * FROM orders_2; DELETE FROM orders_2; COMMIT")
		second.Release()
		r.wait()
		r.hasJust("orders", "1=1")
		for _, write := range r.writes("orders")["1"] {
			if write.Op == "delete" {
				r.failf("the document was deleted on the way")
			}
		}
	})
}

func TestCaptureSpreadsOverTheProcesses(t *testing.T) {
	inModes(t, []string{"kafka"}, func(r *rig) {
		us := r.secondServer()
		r.exec(createOrders + "INSERT INTO orders VALUES (1, 0)")
		us.exec(createOrders + "INSERT INTO orders VALUES (1, 0), (2, 0)")
		r.configureServers(us, anyPort+`lease: 3s
indexes: {orders: {tables: 'orders.*', columns: [n], id: "{_server}:{id}"}}`)
		r.start("run")
		r.wait()
		second := r.start("run", "--role", "capture")
		second.untilLogged("capturing for the leader", 1)
		r.wait()

		r.answers(0, "us .*captured by", "status")

		// A frozen delegate holds up only its own server, until the leader takes that back.
		r.must(second.Signal(syscall.SIGSTOP))
		us.exec("UPDATE orders SET n = 1")
		r.exec("UPDATE orders SET n = 1")
		r.untilDocument("orders", "eu:1", `{"n": 1}`)
		r.wait()
		r.must(second.Signal(syscall.SIGCONT))
		r.hasJust("orders", "eu:1=1", "us:1=1", "us:2=1")
		second.stop()

		third := r.start("run", "--role", "capture")
		third.untilLogged("capturing for the leader", 1)
		us.exec("UPDATE orders SET n = 2; CREATE TABLE orders_2 LIKE orders; INSERT INTO orders_2 VALUES (3, 3)")
		r.wait()
		r.hasJust("orders", "eu:1=1", "us:1=2", "us:2=2", "us:3=3")
		us.exec("TRUNCATE orders")
		r.wait()
		r.hasJust("orders", "eu:1=1", "us:3=3")
		r.tidemark("rebuild", r.alias("orders"))
		r.hasJust("orders", "eu:1=1", "us:3=3")
		r.answers(0, "us .*captured by", "status")
		third.kill()
		us.exec("DELETE FROM orders_2")
		r.wait()
		r.hasJust("orders", "eu:1=1")
	})
}
