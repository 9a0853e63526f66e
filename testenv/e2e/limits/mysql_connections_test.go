package limits

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

// peak is the most connections that the server has listed for the product at once.
type peak struct{ connections, dumps int }

func watchConnections(r *rig.Rig) (stop func() peak) {
	ctx, cancel := context.WithCancel(r.Ctx)
	done := make(chan error, 1)
	var most peak
	go func() {
		var err error
		for ; err == nil && ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			var now peak
			err = r.DB.QueryRowContext(r.Ctx, "SELECT COUNT(*), COALESCE(SUM(COMMAND LIKE 'Binlog Dump%'), 0) "+
				"FROM information_schema.PROCESSLIST WHERE USER = ?", r.ID).Scan(&now.connections, &now.dumps)
			most = peak{max(most.connections, now.connections), max(most.dumps, now.dumps)}
		}
		done <- err
	}()
	r.Cleanup(cancel)
	return func() peak {
		cancel()
		r.Must(<-done)
		return most
	}
}

func TestConnectionsAreCapped(t *testing.T) {
	t.Parallel()
	for most, setting := range map[int]string{16: "lanes: 20\n", 4: "lanes: 6\nmysql: {max_connections: 4}\n"} {
		t.Run(fmt.Sprint(most), func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, rig.Setup{Direct: true, Limit: 5 * time.Minute})
			r.CreateItems(20)
			var indexes []string
			for i := range 10 {
				indexes = append(indexes, fmt.Sprintf("items%d: {table: items, exclude: [updated_at]}", i))
			}
			r.Configure(rig.AnyPort + setting + "indexes: {" + strings.Join(indexes, ", ") + "}")
			stop := watchConnections(r)
			d := r.Start("run")
			r.Wait()
			r.Exec("UPDATE items SET name = 'new' WHERE id <= 3")
			d.UntilAnswers("/v1/document?id=1&index="+r.Alias("items0"), 200, "new")
			replayAtOnce(r, "items0", "items1", "items2")
			r.Wait()
			if got := stop(); got.connections > most || got.dumps > 2 || got.dumps == 0 {
				r.Failf("up to %d connections and %d dumps, want at most %d and 2", got.connections, got.dumps, most)
			}
			for i := range indexes {
				r.Equal(fmt.Sprintf("items%d", i), rig.ItemsOracle)
			}
		})
	}
}

// replayAtOnce has the leader replay several indexes. The commands connect as
// root, so that their own connections are not counted.
func replayAtOnce(r *rig.Rig, indexes ...string) {
	config, err := os.ReadFile(filepath.Join(r.CLI.Dir, "tidemark.yaml"))
	r.Must(err)
	r.SaveConfig(strings.Replace(string(config), r.ID+":${MYSQL_PASSWORD}", "root", 1))
	var replays []*rig.Daemon
	for _, index := range indexes {
		replays = append(replays, r.Launch("replay", r.Alias(index), "--from", "2s"))
	}
	for _, replay := range replays {
		replay.Exits(0)
	}
}
