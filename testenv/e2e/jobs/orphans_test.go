package jobs

import (
	"regexp"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
	"github.com/tidemark/tidemark/testenv/internal/trap"
)

// With one lane, the nth row gets the nth sequence number. So the rows 1 to 10 are counted together, 11 to 20, and so on.
const countedByTens = "lanes: 1\nscan: {page_size: 10}\n"

// absentQuery asks MySQL about the ids that the index has listed.
var absentQuery = regexp.MustCompile(`/\* tidemark:absent \*/`)

// holdFourthPage stops a comparison once it has finished with its first page.
func holdFourthPage(r *rig.Rig) *trap.Trap {
	return r.TrapQuery(mysqlproxy.Rule{Action: mysqlproxy.Hold, Match: rig.ScanQuery, Skip: 3, Times: 1})
}

// Each change would make up for the orphan in a plain count.
func TestAChangeDuringVerifyHidesNoOrphan(t *testing.T) {
	t.Parallel()
	type request struct{ method, id, body string }
	for name, c := range map[string]struct {
		tables, index, orphaning, change string
		write                            request
	}{
		"delete behind the walk": {
			index: "{table: items, columns: [name]}", orphaning: "DELETE FROM items WHERE id = 5",
			change: "DELETE FROM items WHERE id = 6", write: request{"DELETE", "6", ""},
		},
		"insert ahead of the walk": {
			index: "{table: items, columns: [name]}", orphaning: "DELETE FROM items WHERE id = 43",
			change: "INSERT INTO items (id, name) VALUES (46, 'new')", write: request{"PUT", "46", `{"name":"new"}`},
		},
		"id passes to a later row": {
			tables: "ALTER TABLE items ADD code INT NOT NULL; UPDATE items SET code = id; ALTER TABLE items ADD UNIQUE (code)",
			index:  "{table: items, id: code, columns: [name]}", orphaning: "DELETE FROM items WHERE id = 5",
			change: "UPDATE items SET id = 100 WHERE id = 6",
		},
		"row moves to a later shard": {
			tables: "CREATE TABLE items_2 LIKE items",
			index:  "{tables: 'items.*', columns: [name]}", orphaning: "DELETE FROM items WHERE id = 5",
			change: "INSERT INTO items_2 SELECT * FROM items WHERE id = 6; DELETE FROM items WHERE id = 6",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, rig.Setup{})
			r.CreateItems(45)
			if c.tables != "" {
				r.Exec(c.tables)
			}
			r.Configure(countedByTens + "indexes: {items: " + c.index + "}")
			r.Tidemark("run", "--once")
			r.Exec(c.orphaning)

			page := holdFourthPage(r)
			verify := r.Launch("verify")
			r.Must(page.Await(r.Ctx, 1))
			r.Exec(c.change)
			if c.write.method != "" {
				r.EngineSays(`"(created|deleted)"`, c.write.method, "/"+r.Alias("items")+"/_doc/"+c.write.id+"?refresh=true", c.write.body)
			}
			page.Release()
			verify.EndsWith(3, " 0 missing, 0 stale, 1 orphaned")
		})
	}
}

func TestVerifyListsOnlyWhatACountLeavesInDoubt(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{})
	r.CreateItems(45)
	r.Exec("CREATE TABLE parts (id INT PRIMARY KEY, item INT, KEY (item)); INSERT INTO parts SELECT id, id DIV 3 FROM items")
	r.Configure(countedByTens + `
indexes:
  items:
    mappings: {properties: {parts: {type: nested}}}
    sources:
      - {table: items, id: "item-{id}", routing: name, include: {parts: {table: parts, join: {item: id}, many: true}}}
      - {table: parts, id: "part-{id}", routing: item}`)
	r.Tidemark("run", "--once")
	r.Answers(0, "90 checked, 0 missing, 0 stale, 0 orphaned", "verify")
	if asked := r.MySQLProxy.Queries(absentQuery); len(asked) > 0 {
		r.Failf("an index without orphans was listed: %q", asked)
	}

	// A missing document and one that cannot be built do not make up for the orphan.
	r.Exec("DELETE FROM items WHERE id = 25; UPDATE items SET name = REPEAT('x', 40) WHERE id = 27; INSERT INTO items (id, name) VALUES (46, 'new'), (47, '')")
	r.Answers(3, " 2 missing, 1 stale, 1 orphaned", "verify")
	if asked := r.MySQLProxy.Queries(absentQuery); len(asked) != 1 {
		r.Failf("one page should have been listed: %q", asked)
	}
}

// The second leader finds rows for all that it walks, which says nothing of what the first has passed.
func TestAResumedRepairFindsAnOrphanBehindItsCursor(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{})
	r.CreateItems(45)
	r.Configure(countedByTens + rig.ItemsIndex)
	leader := r.Start("run")
	r.Wait()
	r.EngineSays(`"created"`, "PUT", "/"+r.Alias("items")+"/_doc/0", `{"id": 0}`)

	page := holdFourthPage(r)
	repair := r.Launch("verify", "--repair")
	r.Must(page.Await(r.Ctx, 1))
	r.UntilJob("repair", func(job rig.ListedJob) bool { return job.Rows > 0 })
	leader.MustStop()
	page.Release()
	r.Start("run")
	repair.EndsWith(0, "45 checked, 0 missing, 0 stale, 1 orphaned")
	r.Equal("items", rig.ItemsOracle)
}
