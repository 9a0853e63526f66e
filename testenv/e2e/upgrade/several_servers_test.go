//go:build upgrade

package upgrade

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/product"
)

const (
	// Both servers start with these rows.
	upgradeShards = `
		CREATE TABLE customers (id INT PRIMARY KEY, name VARCHAR(20));
		INSERT INTO customers VALUES (1, 'Ada'), (2, 'Bo'), (3, 'Cy');
		CREATE TABLE orders_1 (id INT PRIMARY KEY, customer INT, total INT, KEY (customer));
		CREATE TABLE orders_2 LIKE orders_1;
		INSERT INTO orders_1 VALUES (1, 1, 10), (2, 2, 20), (3, 1, 30), (4, 3, 40);
		INSERT INTO orders_2 VALUES (1, 2, 50), (2, 3, 60)`
	upgradeServersConfig = rig.AnyPort + `lease: 3s
indexes:
  orders: {tables: 'orders_(?<n>\d+)', id: "{_server}:{n}:{id}", columns: [total], routing: customer, settings: {number_of_shards: 3}}
  spending:
    servers: [eu]
    select: SELECT c.id, c.name, COUNT(o.id) AS orders FROM customers c LEFT JOIN orders_1 o ON o.customer = c.id GROUP BY c.id
`
	upgradeSpending = `SELECT id, JSON_OBJECT('id', id, 'name', name, 'orders', (SELECT COUNT(*) FROM orders_1 WHERE customer = c.id)) FROM customers c`
)

// releaseHasServers is false for the first release, which had no statements, shards or routing either.
func releaseHasServers(t *testing.T) bool {
	schema, err := os.ReadFile(filepath.Join(os.Getenv(releaseEnv), "docs", "tidemark.schema.json"))
	if err != nil {
		t.Fatal(err)
	}
	return strings.Contains(string(schema), `"servers":`)
}

// upgradeServers has the release store a statement, routed shards, two servers'
// checkpoints, a delegate's work, a failure, and routed events that no sink has applied.
func upgradeServers(t *testing.T, release product.Binary) {
	r := rig.New(t, rig.Setup{Kafka: true})
	us := r.SecondServer()
	r.Exec(upgradeShards)
	us.Exec(upgradeShards)
	r.ConfigureServers(us, upgradeServersConfig)

	today := r.CLI.Binary
	r.CLI.Binary = release
	leader := startLeader(r, "run")
	r.Wait()
	delegate := r.Start("run", "--role", "capture")
	delegate.UntilLogged("capturing for the leader", 1)
	us.Exec("UPDATE orders_2 SET customer = NULL WHERE id = 2")
	r.Answers(3, "failed", "wait")
	delegate.MustStop()
	leader.MustStop()
	r.Exec("UPDATE orders_1 SET customer = 2 WHERE id = 1; DELETE FROM orders_1 WHERE id = 4")
	us.Exec("UPDATE orders_1 SET customer = 3, total = 21 WHERE id = 2")
	r.Answers(3, "failed", "run", "--once", "--role", "capture")
	r.EngineSays(`"total":20`, "GET", "/"+r.Alias("orders")+"/_source/us:1:2?routing=2", "")
	capture(r, "servers")

	r.CLI.Binary = today
	before := r.Status()
	r.Exec("UPDATE customers SET name = 'between' WHERE id = 1")
	us.Exec("DELETE FROM orders_1 WHERE id = 3")
	startLeader(r, "run")
	r.Answers(3, "failed", "wait")
	r.Answers(0, `us:2:2 .*routing`, "failures", "list")
	us.Exec("UPDATE orders_2 SET customer = 1 WHERE id = 2")
	r.Wait()
	r.Equal("spending", upgradeSpending)
	r.Equal("orders", `SELECT id, JSON_OBJECT('total', total), customer FROM (
		SELECT CONCAT('eu:1:', id) AS id, total, customer FROM orders_1 UNION ALL SELECT CONCAT('eu:2:', id), total, customer FROM orders_2
		UNION ALL SELECT 'us:1:1', 10, 1 UNION ALL SELECT 'us:1:2', 21, 3 UNION ALL SELECT 'us:1:4', 40, 3
		UNION ALL SELECT 'us:2:1', 50, 2 UNION ALL SELECT 'us:2:2', 60, 1) AS everywhere`)
	r.ServedBy("orders", 1)
	r.ServedBy("spending", 1)
	noRebuildIsDue(r)
	jobsSince(r, before)
}
