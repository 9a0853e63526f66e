package e2e

import (
	"fmt"
	"testing"

	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

// A put is delayed until its row has another routing. No version on its shard stands in its way.
func TestLateWriteUnderAnOldRoutingIsUndone(t *testing.T) {
	t.Parallel()
	r := newRig(t, setup{})
	r.exec("CREATE TABLE orders (id INT PRIMARY KEY, customer CHAR(1)); INSERT INTO orders VALUES (1, 'a')")
	r.configure("indexes: {orders: {table: orders, routing: customer, columns: [id], settings: {number_of_shards: 2}}}\n" + shortLease)
	writer := r.start("run")
	r.wait()
	late := r.trapBulk(searchproxy.Rule{Action: searchproxy.Delay, ID: "1", Times: 1})
	defer late.Release()
	r.exec("UPDATE orders SET customer = '" + r.routingOffShardOf("orders", "a") + "'")
	r.must(late.Await(r.ctx, 1))
	killWriter(r, writer)
	r.exec("UPDATE orders SET customer = 'a'")
	r.wait()
	writes := len(r.writes("orders")["1"])
	late.Release()
	r.until(func() error {
		if len(r.writes("orders")["1"]) == writes {
			return fmt.Errorf("the put has not landed")
		}
		return nil
	})
	r.wait()
	r.equal("orders", "SELECT id, JSON_OBJECT('id', id), customer FROM orders")
	r.neverReconciled()
}

// routingOffShardOf returns a letter that leads to another shard than routing does.
func (r *rig) routingOffShardOf(index, routing string) string {
	r.Helper()
	shardOf := func(routing string) string {
		_, answer, err := r.engine.Do(r.ctx, "GET", "/"+r.alias(index)+"/_search_shards?filter_path=shards.shard&routing="+routing, nil)
		r.must(err)
		return string(answer)
	}
	for letter := 'b'; letter <= 'z'; letter++ {
		if shardOf(string(letter)) != shardOf(routing) {
			return string(letter)
		}
	}
	r.failf("every letter leads to %s", shardOf(routing))
	return ""
}
