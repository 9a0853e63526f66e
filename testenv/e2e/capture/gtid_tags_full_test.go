//go:build full

package capture

import (
	"testing"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

// A GTID that is misread is never executed, so the fence would wait for ever.
func TestTaggedGTIDs(t *testing.T) {
	t.Parallel()
	server := rig.PrivateMySQL(t, testenv.MySQLOptions{GTID: true})
	r := rig.New(t, rig.Setup{Server: server})
	r.CreateItems(3)
	r.Configure(rig.ItemsIndex)
	for _, gtid := range []string{
		"ffffffff-0000-0000-0000-000000000001:admin:1",
		"00000000-0000-0000-0000-000000000001:admin:7",
		"00000000-0000-0000-0000-000000000001:other:2",
		"00000000-0000-0000-0000-000000000001:3",
		"ffffffff-ffff-ffff-ffff-ffffffffffff:a_tag_of_thirty_two_characters_x:9223372036854775806",
	} {
		r.Where = gtid + ": "
		change := "UPDATE items SET name = LEFT(SHA2(name, 256), 32) WHERE id = 1"
		if r.ServerIs("mysql8.4") {
			change = "SET gtid_next = '" + gtid + "'; " + change
		}
		r.Must(execAlone(r, server, change))
		r.Exec("FLUSH BINARY LOGS")
		r.RenameItem(2)
		r.Tidemark("run", "--once")
		r.Equal("items", rig.ItemsOracle)
	}
	onlySnapshotRan(r)
}
