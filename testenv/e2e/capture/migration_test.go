package capture

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
)

const shardedOrders = `indexes: {orders: {tables: 'orders_\d+', id: "{_table}:{id}", exclude: [id], computed: {twice: {sql: total + total}}}}`

// createShards makes orders_0 and so on, each with one row, and returns their oracle.
func createShards(r *rig.Rig, count int) (oracle string) {
	var selects []string
	for i := range count {
		r.Exec(fmt.Sprintf("CREATE TABLE orders_%[1]d (id INT PRIMARY KEY, total INT); INSERT INTO orders_%[1]d VALUES (1, 0)", i))
		selects = append(selects, fmt.Sprintf("SELECT CONCAT('orders_%[1]d:', id), JSON_OBJECT('total', total, 'twice', total + total) FROM orders_%[1]d", i))
	}
	return strings.Join(selects, " UNION ALL ")
}

func TestAnAlterPlansOnlyItsOwnShardAgain(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		const shards = 8
		oracle := createShards(r, shards)
		r.Configure(shardedOrders)
		d := r.Start("run")
		r.Wait()
		// Planning tries the computed field's SQL.
		planning := func(shard int) int {
			return len(r.MySQLProxy.Queries(regexp.MustCompile(fmt.Sprintf("(?s)total \\+ total.*`orders_%d`", shard))))
		}
		// The first term's plans were made before the index had its list of columns.
		r.Exec("ALTER TABLE orders_0 ADD note INT")
		r.Wait()
		var before []int
		for shard := range shards {
			before = append(before, planning(shard))
		}

		r.Exec("ALTER TABLE orders_1 MODIFY total BIGINT; UPDATE orders_1 SET total = 1 << 40")
		r.Wait()
		for shard, was := range before {
			if more := planning(shard) - was; (more > 0) != (shard == 1) {
				r.Failf("orders_%d had %d more queries after orders_1 was altered:\n%s", shard, more, d.Log())
			}
		}
		r.Exec("UPDATE orders_5 SET total = 5")
		r.Wait()
		r.Equal("orders", oracle)
	})
}

func TestAnAlterDuringPlanningIsMetInTheLog(t *testing.T) {
	rig.InModes(t, []string{"plain", "gtid"}, func(r *rig.Rig) {
		oracle := createShards(r, 3)
		r.Configure(strings.Replace(shardedOrders, "exclude: [id]", "columns: [total]", 1))
		d := r.Start("run")
		r.Wait()
		passes := len(r.FullPasses())

		// The next term is held at its last shard, when it has planned the others.
		planning := r.TrapQuery(mysqlproxy.Rule{Action: mysqlproxy.Hold, Match: regexp.MustCompile("SHOW CREATE TABLE .*`orders_2`"), Times: 1})
		r.Exec("ALTER TABLE orders_1 COMMENT 'ends the term'")
		r.Must(planning.Await(r.Ctx, 1))
		r.Exec("UPDATE orders_0 SET total = 1; ALTER TABLE orders_0 ADD note INT FIRST; INSERT INTO orders_0 VALUES (7, 2, 3)")
		planning.Release()
		r.Wait()
		r.Equal("orders", oracle)
		if log := d.Log(); !strings.Contains(log, "orders_0 was altered") || strings.Contains(log, "has changed") {
			r.Failf("the term did not get as far as the ALTER:\n%s", log)
		}
		if after := r.FullPasses(); len(after) != passes {
			r.Failf("a column that no document uses cost a full pass: %q", after)
		}
	})
}
