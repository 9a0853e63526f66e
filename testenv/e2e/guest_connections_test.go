package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// peak is the most connections that the server has listed for the product at once.
type peak struct{ connections, dumps int }

func (r *rig) watchConnections() (stop func() peak) {
	ctx, cancel := context.WithCancel(r.ctx)
	done := make(chan error, 1)
	var most peak
	go func() {
		var err error
		for ; err == nil && ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			var now peak
			err = r.db.QueryRowContext(r.ctx, "SELECT COUNT(*), COALESCE(SUM(COMMAND LIKE 'Binlog Dump%'), 0) "+
				"FROM information_schema.PROCESSLIST WHERE USER = ?", r.id).Scan(&now.connections, &now.dumps)
			most = peak{max(most.connections, now.connections), max(most.dumps, now.dumps)}
		}
		done <- err
	}()
	r.Cleanup(cancel)
	return func() peak {
		cancel()
		r.must(<-done)
		return most
	}
}

func TestConnectionsAreCapped(t *testing.T) {
	t.Parallel()
	for most, setting := range map[int]string{16: "lanes: 20\n", 4: "lanes: 6\nmysql: {max_connections: 4}\n"} {
		t.Run(fmt.Sprint(most), func(t *testing.T) {
			t.Parallel()
			r := newRig(t, setup{direct: true, limit: 5 * time.Minute})
			r.createItems(20)
			var indexes []string
			for i := range 10 {
				indexes = append(indexes, fmt.Sprintf("items%d: {table: items, exclude: [updated_at]}", i))
			}
			r.configure(anyPort + setting + "indexes: {" + strings.Join(indexes, ", ") + "}")
			stop := r.watchConnections()
			d := r.start("run")
			r.wait()
			r.exec("UPDATE items SET name = 'new' WHERE id <= 3")
			d.untilAnswers("/v1/document?id=1&index="+r.alias("items0"), 200, "new")
			r.replayAtOnce("items0", "items1", "items2")
			r.wait()
			if got := stop(); got.connections > most || got.dumps > 2 || got.dumps == 0 {
				r.failf("up to %d connections and %d dumps, want at most %d and 2", got.connections, got.dumps, most)
			}
			for i := range indexes {
				r.equal(fmt.Sprintf("items%d", i), itemsOracle)
			}
		})
	}
}

// replayAtOnce has the leader replay several indexes. The commands connect as
// root, so that their own connections are not counted.
func (r *rig) replayAtOnce(indexes ...string) {
	config, err := os.ReadFile(filepath.Join(r.cli.Dir, "tidemark.yaml"))
	r.must(err)
	r.saveConfig(strings.Replace(string(config), r.id+":${MYSQL_PASSWORD}", "root", 1))
	var replays []*daemon
	for _, index := range indexes {
		replays = append(replays, r.launch("replay", r.alias(index), "--from", "2s"))
	}
	for _, replay := range replays {
		replay.exits(0)
	}
}
