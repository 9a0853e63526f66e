package jobs

import (
	"encoding/json"
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
	"github.com/tidemark/tidemark/testenv/internal/trap"
)

// Each pass is held until the next is asked for, so the index is never without an open reconcile.
func TestReconcilesAreSharedAndPaced(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		r.Exec(`CREATE TABLE g (code INT PRIMARY KEY, t_id INT, KEY (t_id)); CREATE TABLE t (id INT PRIMARY KEY);
			INSERT INTO t VALUES (1), (2), (3), (4), (5), (6); INSERT INTO g SELECT id, id FROM t`)
		r.Configure("indexes: {t: {table: t, where: 'id > 100 OR EXISTS (SELECT 1 FROM g WHERE t_id = t.id)'}}")
		r.Start("run")
		r.Wait()
		holdPass := func() *trap.Trap {
			return r.TrapQuery(mysqlproxy.Rule{Action: mysqlproxy.Hold, Match: regexp.MustCompile("tidemark:scan"), Times: 1})
		}
		deleteUntraced := func(codes ...int) {
			for _, code := range codes {
				// A minimal image does not say whose row it was. The new row shows that the delete has been read.
				r.Exec(fmt.Sprintf("SET binlog_row_image = MINIMAL; DELETE FROM g WHERE code = %d; INSERT INTO t VALUES (10%[1]d)", code))
				r.UntilDocument("t", fmt.Sprint("10", code), fmt.Sprintf(`{"id": 10%d}`, code))
			}
		}
		untilLag := func(wanted func(lag time.Duration) bool) {
			r.Helper()
			r.Until(func() error {
				var status struct {
					Indexes map[string]struct {
						Lag float64 `json:"lag_seconds"`
					}
				}
				r.Must(json.Unmarshal([]byte(r.Tidemark("status", "--json").Stdout), &status))
				if lag := time.Duration(status.Indexes[r.Alias("t")].Lag * float64(time.Second)); !wanted(lag) {
					return fmt.Errorf("the lag is %s", lag)
				}
				return nil
			})
		}

		first := holdPass()
		deleteUntraced(1)
		r.Must(first.Await(r.Ctx, 1))
		firstHeld := time.Now()
		deleteUntraced(2, 3, 4)
		// The longer this pass takes, the longer the next can be seen to rest.
		untilLag(func(lag time.Duration) bool { return min(lag, time.Since(firstHeld)) > 2*time.Second })
		first.Release()
		if shared := r.UntilJob("reconcile", rig.WaitsFor("between passes")); shared.ID != "3" {
			r.Failf("want one more pass for three deletes, after the snapshot and the first; got %+v", shared)
		}

		second, beforeSecond := holdPass(), time.Now()
		waiting := r.Launch("wait")
		r.Must(second.Await(r.Ctx, 1))
		deleteUntraced(5)
		r.Tidemark("jobs", "pause", r.UntilJob("reconcile", rig.WaitsFor("behind job 3")).ID)
		second.Release()
		untilLag(func(lag time.Duration) bool { return lag < time.Since(beforeSecond) })

		r.Tidemark("jobs", "resume", "4")
		waiting.EndsWith(0, "")
		r.Wait()
		r.Equal("t", "SELECT id, JSON_OBJECT('id', id) FROM t WHERE id > 5")
	})
}
