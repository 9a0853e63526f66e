//go:build full

package e2e

import (
	"testing"

	"github.com/tidemark/tidemark/testenv"
)

// A GTID that is misread is never executed, so the fence would wait for ever.
func TestTaggedGTIDs(t *testing.T) {
	t.Parallel()
	server := privateMySQL(t, testenv.MySQLOptions{GTID: true})
	r := newRig(t, setup{server: server})
	r.createItems(3)
	r.configure(itemsIndex)
	for _, gtid := range []string{
		"ffffffff-0000-0000-0000-000000000001:admin:1",
		"00000000-0000-0000-0000-000000000001:admin:7",
		"00000000-0000-0000-0000-000000000001:other:2",
		"00000000-0000-0000-0000-000000000001:3",
		"ffffffff-ffff-ffff-ffff-ffffffffffff:a_tag_of_thirty_two_characters_x:9223372036854775806",
	} {
		r.where = gtid + ": "
		change := "UPDATE items SET name = LEFT(SHA2(name, 256), 32) WHERE id = 1"
		if r.serverIs("mysql8.4") {
			change = "SET gtid_next = '" + gtid + "'; " + change
		}
		r.must(r.execAlone(server, change))
		r.exec("FLUSH BINARY LOGS")
		r.renameItem(2)
		r.tidemark("run", "--once")
		r.equal("items", itemsOracle)
	}
	r.onlySnapshotRan()
}
