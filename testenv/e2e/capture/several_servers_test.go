package capture

import (
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
	"github.com/tidemark/tidemark/testenv/internal/trap"
)

// takeDown cuts or holds every query.
func takeDown(r *rig.Rig, how mysqlproxy.Action) *trap.Trap {
	return r.TrapQuery(mysqlproxy.Rule{Action: how, Match: regexp.MustCompile(``)})
}

// hasJust requires just these documents, each written as its id and its n.
func hasJust(r *rig.Rig, index string, documents ...string) {
	r.Helper()
	var rows []string
	for _, document := range documents {
		id, n, _ := strings.Cut(document, "=")
		rows = append(rows, fmt.Sprintf("SELECT '%s', JSON_OBJECT('n', %s)", id, n))
	}
	r.Equal(index, strings.Join(rows, " UNION ALL "))
}

const createOrders = "CREATE TABLE orders (id INT PRIMARY KEY, n INT); "

func TestRowsMoveBetweenServersAndAnOutageIsNoDelete(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		us := r.SecondServer()
		r.Exec(createOrders + "INSERT INTO orders VALUES (1, 0), (2, 0), (3, 0)")
		us.Exec(createOrders + "INSERT INTO orders VALUES (4, 1)")
		const indexes = "indexes: {orders: {table: orders, columns: [n]}}"
		r.Configure(indexes)
		r.Tidemark("run", "--once")

		r.ConfigureServers(us, rig.AnyPort+indexes)
		d := r.Start("run")
		r.Wait()
		hasJust(r, "orders", "1=0", "2=0", "3=0", "4=1")
		if generations := r.Status().Indexes[r.Alias("orders")].Generations; len(generations) != 1 || len(r.Writes("orders")["1"]) != 1 {
			r.Failf("a second server cost a rebuild or a rewrite: %+v", generations)
		}

		// While one is down, a row that the other lacks may have moved there.
		d.MustStop()
		outage := takeDown(us, mysqlproxy.Cut)
		us.Exec("INSERT INTO orders VALUES (1, 1)")
		r.Exec("DELETE FROM orders WHERE id < 3; UPDATE orders SET n = 5")
		r.Start("run")
		r.UntilDocument("orders", "3", `{"n": 5}`)
		r.Answers(1, "not synced", "wait", "--reconcile", "--timeout", "2s")
		outage.Release()
		r.Wait()
		hasJust(r, "orders", "1=1", "3=5", "4=1")
		for id, writes := range r.Writes("orders") {
			for _, write := range writes {
				if write.Op == "delete" && id != "2" {
					r.Failf("document %s was deleted though its row existed", id)
				}
			}
		}
	})
}

// The shards are asked one after another, so a row can leave the second for the first in between.
func TestRowThatMovesPastTheSearchIsNotDeleted(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		r.Exec(createOrders + "CREATE TABLE orders_2 LIKE orders; INSERT INTO orders_2 VALUES (1, 0)")
		r.Configure("indexes: {orders: {tables: [orders, orders_2], columns: [n]}}")
		r.Start("run")
		r.Wait()
		second := r.TrapQuery(mysqlproxy.Rule{Action: mysqlproxy.Hold, Match: regexp.MustCompile(`tidemark:absent`), Skip: 1, Times: 1})
		r.Exec("UPDATE orders_2 SET n = 1")
		r.Must(second.Await(r.Ctx, 1))
		r.Exec("BEGIN; INSERT INTO orders SELECT * FROM orders_2; DELETE FROM orders_2; COMMIT")
		second.Release()
		r.Wait()
		hasJust(r, "orders", "1=1")
		for _, write := range r.Writes("orders")["1"] {
			if write.Op == "delete" {
				r.Failf("the document was deleted on the way")
			}
		}
	})
}

func TestCaptureSpreadsOverTheProcesses(t *testing.T) {
	rig.InModes(t, []string{"kafka"}, func(r *rig.Rig) {
		us := r.SecondServer()
		r.Exec(createOrders + "INSERT INTO orders VALUES (1, 0)")
		us.Exec(createOrders + "INSERT INTO orders VALUES (1, 0), (2, 0)")
		r.ConfigureServers(us, rig.AnyPort+`lease: 3s
indexes: {orders: {tables: 'orders.*', columns: [n], id: "{_server}:{id}"}}`)
		r.Start("run")
		r.Wait()
		second := r.Start("run", "--role", "capture")
		second.UntilLogged("capturing for the leader", 1)
		r.Wait()

		r.Answers(0, "us .*captured by", "status")

		// A frozen delegate holds up only its own server, until the leader takes that back.
		r.Must(second.Signal(syscall.SIGSTOP))
		us.Exec("UPDATE orders SET n = 1")
		r.Exec("UPDATE orders SET n = 1")
		r.UntilDocument("orders", "eu:1", `{"n": 1}`)
		r.Wait()
		r.Must(second.Signal(syscall.SIGCONT))
		hasJust(r, "orders", "eu:1=1", "us:1=1", "us:2=1")
		second.MustStop()

		third := r.Start("run", "--role", "capture")
		third.UntilLogged("capturing for the leader", 1)
		us.Exec("UPDATE orders SET n = 2; CREATE TABLE orders_2 LIKE orders; INSERT INTO orders_2 VALUES (3, 3)")
		r.Wait()
		hasJust(r, "orders", "eu:1=1", "us:1=2", "us:2=2", "us:3=3")
		us.Exec("TRUNCATE orders")
		r.Wait()
		hasJust(r, "orders", "eu:1=1", "us:3=3")
		r.Tidemark("rebuild", r.Alias("orders"))
		hasJust(r, "orders", "eu:1=1", "us:3=3")
		r.Answers(0, "us .*captured by", "status")
		third.MustKill()
		us.Exec("DELETE FROM orders_2")
		r.Wait()
		hasJust(r, "orders", "eu:1=1")
	})
}
