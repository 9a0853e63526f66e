package documents

import (
	"fmt"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

// A put is delayed until its row has another routing. No version on its shard stands in its way.
func TestLateWriteUnderAnOldRoutingIsUndone(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{})
	r.Exec("CREATE TABLE orders (id INT PRIMARY KEY, customer CHAR(1)); INSERT INTO orders VALUES (1, 'a')")
	r.Configure("indexes: {orders: {table: orders, routing: customer, columns: [id], settings: {number_of_shards: 2}}}\n" + rig.ShortLease)
	writer := r.Start("run")
	r.Wait()
	late := r.TrapBulk(searchproxy.Rule{Action: searchproxy.Delay, ID: "1", Times: 1})
	defer late.Release()
	r.Exec("UPDATE orders SET customer = '" + routingOffShardOf(r, "orders", "a") + "'")
	r.Must(late.Await(r.Ctx, 1))
	rig.KillWriter(r, writer)
	r.Exec("UPDATE orders SET customer = 'a'")
	r.Wait()
	writes := len(r.Writes("orders")["1"])
	late.Release()
	r.Until(func() error {
		if len(r.Writes("orders")["1"]) == writes {
			return fmt.Errorf("the put has not landed")
		}
		return nil
	})
	r.Wait()
	r.Equal("orders", "SELECT id, JSON_OBJECT('id', id), customer FROM orders")
	r.NeverReconciled()
}

// routingOffShardOf returns a letter that leads to another shard than routing does.
func routingOffShardOf(r *rig.Rig, index, routing string) string {
	r.Helper()
	shardOf := func(routing string) string {
		_, answer, err := r.Engine.Do(r.Ctx, "GET", "/"+r.Alias(index)+"/_search_shards?filter_path=shards.shard&routing="+routing, nil)
		r.Must(err)
		return string(answer)
	}
	for letter := 'b'; letter <= 'z'; letter++ {
		if shardOf(string(letter)) != shardOf(routing) {
			return string(letter)
		}
	}
	r.Failf("every letter leads to %s", shardOf(routing))
	return ""
}
