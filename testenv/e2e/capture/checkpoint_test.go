package capture

import (
	"fmt"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

func TestCheckpointHoldsGTIDsWhereTheServerHasThem(t *testing.T) {
	rig.InModes(t, []string{"gtid"}, func(r *rig.Rig) {
		r.CreateItems(3)
		r.Configure(rig.ItemsIndex)
		d := r.Start("run")
		r.Wait()
		r.Exec("DELETE FROM items WHERE id = 1")
		var executed string
		ask, covers := "SELECT @@gtid_executed", "SELECT GTID_SUBSET('%s', '%s')"
		if r.ServerIs("mariadb") {
			ask, covers = "SELECT @@gtid_binlog_pos", "SELECT SUBSTRING_INDEX('%s', '-', -1) + 0 <= SUBSTRING_INDEX('%s', '-', -1) + 0"
		}
		r.Must(r.DB.QueryRowContext(r.Ctx, ask).Scan(&executed))
		r.Wait()
		d.MustStop()
		saved := r.Status().Checkpoint.GTIDSet
		r.Must(r.Holds(fmt.Sprintf("the checkpoint %q does not cover %q", saved, executed), fmt.Sprintf(covers, executed, saved)))
	})
}
