package jobs

import (
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

func TestRebuildRollBackRefuseAndRetire(t *testing.T) {
	const (
		loud       = "indexes: {items: {table: items, columns: [id], computed: {loud: UPPER(name)}%s}}\n"
		loudOracle = "SELECT id, JSON_OBJECT('id', id, 'loud', UPPER(name)) FROM items"
		few        = ", where: id <= 10"
	)
	rig.InModes(t, []string{"kafka"}, func(r *rig.Rig) {
		items := r.Alias("items")
		r.CreateItems(100)
		r.Configure(rig.ItemsIndex)
		r.Tidemark("run", "--once")

		r.Configuref(loud, "")
		leader := r.Start("run")
		r.Exec("UPDATE items SET name = 'before' WHERE id = 1")
		r.Wait()
		r.Equal("items", rig.ItemsOracle)
		r.Answers(0, `"rebuild_due": true`, "status", "--json")
		r.Answers(2, "no previous generation", "rollback", items)
		r.Answers(2, `there is no index "nope"`, "rebuild", "nope")
		r.Answers(2, `there is no index "nope"`, "rollback", "nope")

		r.Answers(0, "done: 10[01] rows", "rebuild", items)
		r.ServedBy("items", 2)
		r.Equal("items", loudOracle)
		r.Answers(0, `"rebuild_due": false`, "status", "--json")
		r.Exec("UPDATE items SET name = 'after' WHERE id = 2; DELETE FROM items WHERE id = 3")
		r.Tidemark("rollback", items)
		r.ServedBy("items", 1)
		r.Equal("items", rig.ItemsOracle)

		// The leader takes each definition from the command, without a restart.
		r.Configuref(loud, ", where: no_such_column = 1")
		r.Answers(2, "no_such_column", "rebuild", items)
		r.Configuref(loud, ", mappings: {properties: {loud: {type: no_such_type}}}")
		r.Answers(1, "no_such_type", "rebuild", items)
		r.Configuref(loud, ", mappings: {properties: {loud: {type: integer}}}")
		r.Answers(1, `more failures \(99\) than .* \(0\)`, "rebuild", items)
		r.Configuref(loud, few)
		r.Answers(1, `far fewer documents \(9\) than .* \(99\).*--force`, "rebuild", items)
		r.ServedBy("items", 1)
		r.Exec("DELETE FROM items WHERE id = 4")
		r.Answers(0, "an earlier rebuild had filled it", "rebuild", items, "--force")
		r.ServedBy("items", 4)
		r.Equal("items", loudOracle+" WHERE id <= 10")
		leader.Terminate()
		leader.EndsWith(0, "a rebuild is due")

		r.Configuref(loud+"rebuild: {keep_previous: 1s}", few)
		r.Start("run")
		for _, retired := range []string{"items-000001", "items-000002", "items-000003"} {
			r.UntilDeleted(retired)
		}
		r.Answers(2, "no previous generation", "rollback", items)
		r.Exec("UPDATE items SET name = 'last'")
		r.Wait()
		r.Equal("items", loudOracle+" WHERE id <= 10")
		// No late write has brought one back.
		r.EngineSays(`^\S+-000004\n$`, "GET", "/_cat/indices/"+items+"*?h=index", "")
	})
}
