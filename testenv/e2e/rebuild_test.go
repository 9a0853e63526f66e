package e2e

import "testing"

func TestRebuildRollBackRefuseAndRetire(t *testing.T) {
	const (
		loud       = "indexes: {items: {table: items, columns: [id], computed: {loud: UPPER(name)}%s}}\n"
		loudOracle = "SELECT id, JSON_OBJECT('id', id, 'loud', UPPER(name)) FROM items"
		few        = ", where: id <= 10"
	)
	inModes(t, []string{"kafka"}, func(r *rig) {
		items := r.alias("items")
		r.createItems(100)
		r.configure(itemsIndex)
		r.tidemark("run", "--once")

		r.configuref(loud, "")
		leader := r.start("run")
		r.exec("UPDATE items SET name = 'before' WHERE id = 1")
		r.wait()
		r.equal("items", itemsOracle)
		r.answers(0, `"rebuild_due": true`, "status", "--json")
		r.answers(2, "no previous generation", "rollback", items)
		r.answers(2, `there is no index "nope"`, "rebuild", "nope")
		r.answers(2, `there is no index "nope"`, "rollback", "nope")

		r.answers(0, "done: 10[01] rows", "rebuild", items)
		r.servedBy("items", 2)
		r.equal("items", loudOracle)
		r.answers(0, `"rebuild_due": false`, "status", "--json")
		r.exec("UPDATE items SET name = 'after' WHERE id = 2; DELETE FROM items WHERE id = 3")
		r.tidemark("rollback", items)
		r.servedBy("items", 1)
		r.equal("items", itemsOracle)

		// The leader takes each definition from the command, without a restart.
		r.configuref(loud, ", where: no_such_column = 1")
		r.answers(2, "no_such_column", "rebuild", items)
		r.configuref(loud, ", mappings: {properties: {loud: {type: no_such_type}}}")
		r.answers(1, "no_such_type", "rebuild", items)
		r.configuref(loud, ", mappings: {properties: {loud: {type: integer}}}")
		r.answers(1, `more failures \(99\) than .* \(0\)`, "rebuild", items)
		r.configuref(loud, few)
		r.answers(1, `far fewer documents \(9\) than .* \(99\).*--force`, "rebuild", items)
		r.servedBy("items", 1)
		r.exec("DELETE FROM items WHERE id = 4")
		r.answers(0, "an earlier rebuild had filled it", "rebuild", items, "--force")
		r.servedBy("items", 4)
		r.equal("items", loudOracle+" WHERE id <= 10")
		leader.terminate()
		leader.endsWith(0, "a rebuild is due")

		r.configuref(loud+"rebuild: {keep_previous: 1s}", few)
		r.start("run")
		for _, retired := range []string{"items-000001", "items-000002", "items-000003"} {
			r.untilDeleted(retired)
		}
		r.answers(2, "no previous generation", "rollback", items)
		r.exec("UPDATE items SET name = 'last'")
		r.wait()
		r.equal("items", loudOracle+" WHERE id <= 10")
		// No late write has brought one back.
		r.engineSays(`^\S+-000004\n$`, "GET", "/_cat/indices/"+items+"*?h=index", "")
	})
}
