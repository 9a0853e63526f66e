package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
	"github.com/tidemark/tidemark/testenv/internal/trap"
)

// Each pass is held until the next is asked for, so the index is never without an open reconcile.
func TestReconcilesAreSharedAndPaced(t *testing.T) {
	inModes(t, []string{"plain"}, func(r *rig) {
		r.exec(`CREATE TABLE g (code VARCHAR(8) PRIMARY KEY);
			CREATE TABLE t (id INT PRIMARY KEY, code VARCHAR(8), FOREIGN KEY (code) REFERENCES g (code) ON DELETE CASCADE);
			INSERT INTO g VALUES ('1'), ('2'), ('3'), ('4'), ('5'), ('6'); INSERT INTO t SELECT code, code FROM g`)
		r.configure("indexes: {t: {table: t, columns: [id]}}")
		r.start("run")
		r.wait()
		holdPass := func() *trap.Trap {
			return r.trapQuery(mysqlproxy.Rule{Action: mysqlproxy.Hold, Match: regexp.MustCompile("tidemark:scan"), Times: 1})
		}
		cascade := func(codes ...int) {
			for _, code := range codes {
				// The new row shows that the delete has been read.
				r.exec(fmt.Sprintf("DELETE FROM g WHERE code = '%d'; INSERT INTO t VALUES (10%[1]d, NULL)", code))
				r.untilDocument("t", fmt.Sprint("10", code), fmt.Sprintf(`{"id": 10%d}`, code))
			}
		}
		untilLag := func(wanted func(lag time.Duration) bool) {
			r.Helper()
			r.until(func() error {
				var status struct {
					Indexes map[string]struct {
						Lag float64 `json:"lag_seconds"`
					}
				}
				r.must(json.Unmarshal([]byte(r.tidemark("status", "--json").Stdout), &status))
				if lag := time.Duration(status.Indexes[r.alias("t")].Lag * float64(time.Second)); !wanted(lag) {
					return fmt.Errorf("the lag is %s", lag)
				}
				return nil
			})
		}

		first := holdPass()
		cascade(1)
		r.must(first.Await(r.ctx, 1))
		firstHeld := time.Now()
		cascade(2, 3, 4)
		// The longer this pass takes, the longer the next can be seen to rest.
		untilLag(func(lag time.Duration) bool { return min(lag, time.Since(firstHeld)) > 2*time.Second })
		first.Release()
		if shared := r.untilJob("reconcile", waitsFor("between passes")); shared.ID != "3" {
			r.failf("want one more pass for three deletes, after the snapshot and the first; got %+v", shared)
		}

		second, beforeSecond := holdPass(), time.Now()
		waiting := r.launch("wait")
		r.must(second.Await(r.ctx, 1))
		cascade(5)
		r.tidemark("jobs", "pause", r.untilJob("reconcile", waitsFor("behind job 3")).ID)
		second.Release()
		untilLag(func(lag time.Duration) bool { return lag < time.Since(beforeSecond) })

		r.tidemark("jobs", "resume", "4")
		waiting.endsWith(0, "")
		r.wait()
		r.equal("t", "SELECT id, JSON_OBJECT('id', id) FROM t")
	})
}
