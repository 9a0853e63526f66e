//go:build full

package capture

import (
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
)

func TestServerThatIsDownHoldsUpOnlyItsOwnRows(t *testing.T) {
	rig.InModes(t, []string{"plain", "kafka"}, func(r *rig.Rig) {
		us := r.SecondServer()
		r.Exec(createOrders + "INSERT INTO orders VALUES (1, 0), (2, 0)")
		us.Exec(createOrders + "INSERT INTO orders VALUES (1, 0), (2, 0)")
		r.ConfigureServers(us, rig.AnyPort+`indexes:
  orders: {table: orders, columns: [n], id: "{_server}:{id}"}
  local: {table: orders, columns: [n], servers: eu}`)
		d := r.Start("run")
		r.Wait()
		hasJust(r, "orders", "eu:1=0", "eu:2=0", "us:1=0", "us:2=0")

		outage := takeDown(us, mysqlproxy.Hold)
		us.Exec("UPDATE orders SET n = 1 WHERE id = 1; DELETE FROM orders WHERE id = 2")
		d.UntilMetric(`server_up{server="us"`, 0, 0)
		r.Exec("UPDATE orders SET n = 1 WHERE id = 1; DELETE FROM orders WHERE id = 2")
		r.Tidemark("wait", r.Alias("local"))
		hasJust(r, "local", "1=1")
		r.Answers(1, "MySQL server us, which is down", "wait", "--timeout", "1s")
		hasJust(r, "orders", "eu:1=1", "us:1=0", "us:2=0")
		r.Answers(0, "down since", "status")
		d.UntilMetric(`cause{code="server_down".*_orders.*server="us"`, 1, 1)
		d.UntilMetric(`server_lag_seconds{server="us"`, 1, 600)
		d.UntilMetric(`server_lag_seconds{server="eu"`, 0, 0)

		outage.Release()
		r.Wait()
		hasJust(r, "orders", "eu:1=1", "us:1=1")
		for _, job := range r.Status().Jobs {
			if job.Kind != "snapshot" {
				r.Failf("the log had every change, and yet there was a %s job", job.Kind)
			}
		}

		us.Exec("SET sql_log_bin = 0; UPDATE orders SET n = 2; SET sql_log_bin = 1")
		r.Answers(3, "us:1", "verify", r.Alias("orders"))
		r.Tidemark("replay", r.Alias("orders"), "--from", "1h")
		hasJust(r, "orders", "eu:1=1", "us:1=2")
		r.Tidemark("rebuild", r.Alias("orders"))
		hasJust(r, "orders", "eu:1=1", "us:1=2")
	})
}
