package e2e

import (
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

// stagingDatabase makes a second database with the first rows of items, and returns its URL.
func (r *rig) stagingDatabase(rows int) string {
	r.Helper()
	r.exec(fmt.Sprintf(`CREATE DATABASE %[1]s_staging; CREATE TABLE %[1]s_staging.items LIKE items;
		INSERT INTO %[1]s_staging.items (id, name) SELECT id, 'staging' FROM items WHERE id <= %[2]d`, r.id, rows))
	return r.mysqlURL + "_staging"
}

func (r *rig) configureURL(url, rest string) {
	r.Helper()
	r.configuref("mysql: {url: %q}\n%s", url, rest)
}

// forgetDatabases leaves the state as a release that kept no record of them.
func (r *rig) forgetDatabases() {
	r.Helper()
	_, stored, err := r.engine.Do(r.ctx, http.MethodGet, "/"+r.pipeline()+"/_source/state", nil)
	r.must(err)
	before, after, found := strings.Cut(string(stored), `"databases":`)
	if !found {
		r.failf("the state has no record of its databases: %s", stored)
	}
	r.engineSays("updated", http.MethodPut, "/"+r.pipeline()+"/_doc/state", before+`"unknown":`+after)
}

// refusesEveryChange requires the same refusal of each command that can change the pipeline.
func (r *rig) refusesEveryChange(refusal string) {
	r.Helper()
	items := r.alias("items")
	for _, command := range []string{
		"run", "run --once", "run --forget-position", "check", "plan", "apply", "apply --prune --force", "rebuild --force " + items, "rollback " + items,
		"drop --yes " + r.alias("names"), "destroy --yes", "replay --from 1h " + items, "verify", "verify --repair --force", "jobs cancel 1", "jobs resume 1 --force",
	} {
		r.where = command + ": "
		r.answers(2, refusal, strings.Fields(command)...)
	}
	r.where = ""
}

const (
	productionIndexes = "indexes: {items: {table: items, exclude: [updated_at]}, names: {table: items, columns: [id, name]}}\n"
	stagingIndexes    = "indexes: {items: {table: items, exclude: [updated_at]}, own: {table: items}}\n"
)

func TestAnotherDatabaseChangesNothing(t *testing.T) {
	inModes(t, []string{"plain", "kafka"}, func(r *rig) {
		r.createItems(1000)
		staging := r.stagingDatabase(3)
		r.configure(productionIndexes)
		production := r.start("run")
		r.wait()

		refusal := fmt.Sprintf(`(?s)follows database %[1]s at 127.* this is database %[1]s_staging at 127.*apply --new-source`, r.id)
		r.configureURL(staging, stagingIndexes)
		r.refusesEveryChange(refusal)
		r.answers(2, refusal, "wait")
		if r.broker != "" {
			r.answers(2, refusal, "run", "--role", "sink")
		}
		r.answers(2, "leads it.*stop every process", "apply", "--new-source")
		production.stop()
		r.refusesEveryChange(refusal)
		r.answers(2, "--new-source deletes 997 of its 1,000 documents", "plan")

		r.forgetDatabases()
		r.answers(2, "follows database "+r.id+" .*_staging", "run", "--once")
		r.engineSays("true", http.MethodDelete, "/"+r.pipeline(), "")
		r.refusesEveryChange(refusal)
		r.writtenOnce("items", 1000)
		r.equal("names", itemsOracle)

		r.answers(0, "items: applied", "apply", "--new-source")
		r.equal("items", strings.Replace(itemsOracle, "FROM ", "FROM "+r.id+"_staging.", 1))
		r.configure(productionIndexes)
		r.answers(2, "follows database "+r.id+"_staging", "run", "--once")
	})
}

func TestNewSourceInPollModeOutlivesAnInterruption(t *testing.T) {
	t.Parallel()
	r := newRig(t, setup{})
	r.createItems(500)
	const rest = itemsIndex + shortLease
	r.configure("mysql: {mode: poll}\n" + rest)
	r.tidemark("run", "--once")
	r.configuref("mysql: {mode: poll, url: %q}\n%s", r.stagingDatabase(0), rest)
	r.answers(2, "apply --new-source", "run", "--once")
	r.writtenOnce("items", 500)

	held := r.trapBulk(searchproxy.Rule{Action: searchproxy.Hold})
	apply := r.start("apply", "--new-source")
	r.must(held.Await(r.ctx, 1))
	apply.kill()
	held.Release()
	r.answers(3, "a reconcile, has not ended", "plan")
	r.exec("INSERT INTO " + r.id + "_staging.items (id, name) VALUES (7, 'new')")
	r.tidemark("apply")
	r.equal("items", `SELECT 7, JSON_OBJECT('id', 7, 'name', 'new')`)
	r.tidemark("plan")
}

func TestNewAddressAndPasswordNeedNoPerson(t *testing.T) {
	t.Parallel()
	r := newRig(t, setup{})
	r.createItems(5)
	r.configure(itemsIndex)
	leader := r.start("run")
	r.wait()
	before := len(r.status().Jobs)

	r.exec("ALTER USER " + r.id + " IDENTIFIED BY 'rotated'")
	r.configureURL(fmt.Sprintf("mysql://%[1]s:rotated@%[2]s/%[1]s", r.id, r.newSwitchboard(r.mysqlProxy.Addr()).addr()), itemsIndex)
	r.start("run").untilLogged("standing by", 1)
	r.answers(0, "up to date", "plan")
	leader.stop()
	r.renameItem(1)
	r.wait()
	r.equal("items", itemsOracle)
	if jobs := r.status().Jobs; len(jobs) != before {
		r.failf("the move cost a job: %+v", jobs)
	}
}

// socketIn makes mysql.sock in a folder lead to a server, so that one address means another server in each folder.
func (r *rig) socketIn(dir, target string) {
	listener, err := new(net.ListenConfig).Listen(r.ctx, "unix", filepath.Join(dir, "mysql.sock"))
	r.must(err)
	r.serveSwitchboard(listener, target)
}

func TestAnotherServerWithTheSameDatabaseName(t *testing.T) {
	t.Parallel()
	r := newRig(t, setup{})
	staging := r.secondServer()
	r.createItems(500)
	staging.createItems(3)
	// A first login over a socket sends the password in clear, which a server that is really reached by TCP refuses.
	for _, url := range []string{staging.mysqlURL, r.mysqlURL} {
		r.configureURL(url, itemsIndex)
		r.tidemark("check")
	}
	local := fmt.Sprintf("mysql: {url: '%[1]s@unix(mysql.sock)/%[1]s', password: '${MYSQL_PASSWORD}'}\n", r.id)
	r.socketIn(r.cli.Dir, r.mysqlProxy.Addr())
	r.configure(local + productionIndexes)
	production := r.start("run")
	r.wait()

	const refusal = `follows database .*\(server .*, and this is database .*\(server .*apply --new-source`
	r.cli.Dir, r.cli.Env = t.TempDir(), staging.cli.Env
	r.socketIn(r.cli.Dir, staging.mysqlProxy.Addr())
	r.configure(local + stagingIndexes)
	r.answers(2, refusal, "run")
	r.answers(2, refusal, "drop", "--yes", r.alias("names"))

	production.stop()
	r.configureURL(staging.mysqlURL, stagingIndexes)
	r.answers(2, refusal, "run")
	r.answers(2, refusal, "destroy", "--yes")
	r.configuref("mysql: {url: null, servers: {main: %q}}\n%s", staging.mysqlURL, stagingIndexes)
	r.answers(2, refusal, "apply", "--prune")
	r.writtenOnce("items", 500)
	r.equal("names", itemsOracle)

	// With no leader, it cannot be told from a failover. The guard against mass deletes is then the one that holds.
	r.configure(local + itemsIndex)
	r.answers(3, "deletes 497 of its 500 documents", "plan")
	r.answers(0, "applied", "apply", "--new-source")
	r.equal("items", itemsOracle+" WHERE id <= 3")
}

func TestRemovedServerNeedsPrune(t *testing.T) {
	inModes(t, []string{"plain", "kafka"}, func(r *rig) {
		us := r.secondServer()
		r.createItems(100)
		us.createItems(900)
		const index = `indexes: {items: {table: items, columns: [name], id: "{_server}:{id}"}}`
		const euOracle = "SELECT CONCAT('eu:', id), JSON_OBJECT('name', name) FROM items"
		withoutUS := fmt.Sprintf("mysql: {url: null, servers: {eu: %q}}\n%s", r.mysqlURL, index)
		r.configureServers(us, index)
		r.tidemark("run", "--once")

		r.configure(withoutUS)
		const refusal = "follows server us, database .* which this file lacks.*apply --prune"
		r.answers(2, refusal, "run")
		r.answers(2, refusal, "apply", "--force")
		r.answers(3, "--prune deletes 900 of its 1,000 documents", "plan")
		r.forgetDatabases()
		r.answers(2, refusal, "run", "--once")
		r.writtenOnce("items", 1000)

		// The leader's own file still has the server.
		r.configureServers(us, index)
		leader := r.start("run")
		r.wait()
		r.configure(withoutUS)
		r.answers(0, "applied", "apply", "--prune")
		r.equal("items", euOracle)
		r.tidemark("plan")
		leader.stop()

		r.configureServers(us, index)
		r.answers(0, "leaving out servers", "run", "--once")
		r.equal("items", euOracle)
		r.answers(3, "to be followed again: us", "plan")
		r.tidemark("apply")
		r.answers(0, "1,?000", "verify")
		r.untilDocument("items", "us:900", `{"name": "old"}`)
	})
}
