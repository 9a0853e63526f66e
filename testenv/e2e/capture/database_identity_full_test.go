//go:build full

package capture

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

func TestMoveToAReplicaNeedsNoPerson(t *testing.T) {
	t.Parallel()
	r := newReplicated(t)
	replicaURL := r.MySQLURL
	_, after, _ := strings.Cut(replicaURL, "@")
	address, _, _ := strings.Cut(after, "/")
	primaryURL := strings.Replace(replicaURL, address, r.primary.Addr(), 1)
	for _, mode := range []string{"binlog", "poll"} {
		r.Where = mode + ": "
		r.onReplica("STOP REPLICA")
		r.RenameItem(1)
		r.Configuref("mysql: {mode: %s, url: %q}\n%s", mode, primaryURL, rig.ItemsIndex)
		leader := r.Start("run")
		r.Wait()

		r.Configuref("mysql: {mode: %s, url: %q}\n%s", mode, replicaURL, rig.ItemsIndex)
		successor := r.Start("run")
		successor.UntilLogged("which is behind it", 1)
		leader.MustStop()
		successor.UntilLogged("not leading just now", 1)
		r.Equal("items", rig.ItemsOracle)
		r.RenameItem(2)
		r.onReplica("START REPLICA")
		untilReplicated(r.Rig, r.replica)
		r.Tidemark("wait", "--reconcile")
		r.Equal("items", rig.ItemsOracle)
		successor.MustStop()
	}
}

func TestAnotherServerWithTheSameDatabaseName(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{})
	staging := r.SecondServer()
	r.CreateItems(500)
	staging.CreateItems(3)
	// A first login over a socket sends the password in clear, which a server that is really reached by TCP refuses.
	for _, url := range []string{staging.MySQLURL, r.MySQLURL} {
		configureURL(r, url, rig.ItemsIndex)
		r.Tidemark("check")
	}
	local := fmt.Sprintf("mysql: {url: '%[1]s@unix(mysql.sock)/%[1]s', password: '${MYSQL_PASSWORD}'}\n", r.ID)
	socketIn(r, r.CLI.Dir, r.MySQLProxy.Addr())
	r.Configure(local + productionIndexes)
	production := r.Start("run")
	r.Wait()

	const refusal = `follows database .*\(server .*, and this is database .*\(server .*apply --new-source`
	r.CLI.Dir, r.CLI.Env = t.TempDir(), staging.CLI.Env
	socketIn(r, r.CLI.Dir, staging.MySQLProxy.Addr())
	r.Configure(local + stagingIndexes)
	r.Answers(2, refusal, "run")
	r.Answers(2, refusal, "drop", "--yes", r.Alias("names"))

	production.MustStop()
	configureURL(r, staging.MySQLURL, stagingIndexes)
	r.Answers(2, refusal, "run")
	r.Answers(2, refusal, "destroy", "--yes")
	r.Configuref("mysql: {url: null, servers: {main: %q}}\n%s", staging.MySQLURL, stagingIndexes)
	r.Answers(2, refusal, "apply", "--prune")
	r.WrittenOnce("items", 500)
	r.Equal("names", rig.ItemsOracle)

	// With no leader, it cannot be told from a failover. The guard against mass deletes is then the one that holds.
	r.Configure(local + rig.ItemsIndex)
	r.Answers(3, "deletes 497 of its 500 documents", "plan")
	r.Answers(0, "applied", "apply", "--new-source")
	r.Equal("items", rig.ItemsOracle+" WHERE id <= 3")
}
