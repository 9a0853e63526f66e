//go:build browser && full

package commands

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
)

func TestPageSaysWhenSearchesAreWrongThoughChangesFlow(t *testing.T) {
	rig.InModes(t, []string{"plain", "kafka"}, func(r *rig.Rig) {
		items, other := r.Alias("items"), r.Alias("other")
		r.Exec("CREATE TABLE items (id INT PRIMARY KEY, v INT); INSERT INTO items VALUES (1, 1)")
		r.Configure(rig.AnyPort + "indexes: {items: {table: items}}")
		d := r.Start("run")
		r.Wait()
		b := browse(r, d.Site())

		r.FillAsAnotherTool("other")
		r.EngineSays("true", "POST", "/_aliases",
			fmt.Sprintf(`{"actions": [{"remove": {"index": "%s-000001", "alias": %[1]q}}, {"add": {"index": %q, "alias": %[1]q}}]}`, items, other))
		b.sees("verdict", "^Another index has taken the alias$")
		b.sees("causes", "go to "+other)
		b.photograph("alias-taken")
		b.advice("alias_taken", "take the name off that index")
		r.EngineSays("true", "DELETE", "/"+other+"/_alias/"+items, "")
		b.turnsGreen()
		r.ServedBy("items", 1)

		scan := r.TrapQuery(mysqlproxy.Rule{Match: rig.ScanQuery, Action: mysqlproxy.Hold})
		r.Exec("ALTER TABLE items MODIFY v DECIMAL(6,2)")
		r.Tidemark("jobs", "cancel", b.advice("mapping_outgrown", `let job (\d+), the rebuild`)[0])
		scan.Release()
		rebuild := b.advice("mapping_outgrown", `run tidemark (rebuild \S+)`)[0]
		b.sees("verdict", "^A mapping cannot hold its values$")
		b.photograph("outgrown")
		r.Tidemark(strings.Fields(rebuild)...)
		b.turnsGreen()
	})
}

func TestPageNamesTheLoadThatAJobWaitsOut(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{})
	r.CreateItems(20)
	// The sleeper and the query that counts it are two threads.
	stopLoad := keepWriting(r, "DO SLEEP(60)")
	r.Configure(rig.AnyPort + rig.ItemsIndex + "stall_after: 2s\nscan: {max_threads_running: 1}")
	d := r.Start("run")
	b := browse(r, d.Site())
	b.sees("causes", "the snapshot of .* cannot advance: MySQL is busy")
	b.advice("job_stalled", ".*raise scan.max_threads_running and restart")
	b.advice("first_load", ".*raise scan.max_threads_running and restart")
	b.photograph("busy")
	stopLoad()
	d.MustStop()
	r.Configure(rig.AnyPort + rig.ItemsIndex + "scan: {max_threads_running: 1000}")
	browse(r, r.Start("run").Site()).turnsGreen()
}

func TestPageNamesAShardThatIsTruncatedAgainAndAgain(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{})
	r.Exec("CREATE TABLE items_1 (id INT PRIMARY KEY); CREATE TABLE items_2 LIKE items_1; INSERT INTO items_1 VALUES (1)")
	r.Configure(rig.AnyPort + "stall_after: 3s\nindexes: {items: {tables: '" + r.ID + `\.items_(?<n>\d)', id: "{n}:{id}"}}`)
	d := r.Start("run")
	r.Wait()
	b := browse(r, d.Site())
	stop := keepWriting(r, "TRUNCATE items_2")
	costlySince(r, r.ID+".items_1") // shards count as their first
	b.sees("causes", `items_2 may have been changed by a statement \(TRUNCATE`)
	b.advice("costly_changes", "change its rows with INSERT, UPDATE and DELETE")
	stop()
	keepWriting(r, "REPLACE INTO items_2 VALUES (1); DELETE FROM items_2")
	b.turnsGreen()
}
