package capture

import (
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

// stagingDatabase makes a second database with the first rows of items, and returns its URL.
func stagingDatabase(r *rig.Rig, rows int) string {
	r.Helper()
	r.Exec(fmt.Sprintf(`CREATE DATABASE %[1]s_staging; CREATE TABLE %[1]s_staging.items LIKE items;
		INSERT INTO %[1]s_staging.items (id, name) SELECT id, 'staging' FROM items WHERE id <= %[2]d`, r.ID, rows))
	return r.MySQLURL + "_staging"
}

func configureURL(r *rig.Rig, url, rest string) {
	r.Helper()
	r.Configuref("mysql: {url: %q}\n%s", url, rest)
}

// forgetDatabases leaves the state as a release that kept no record of them.
func forgetDatabases(r *rig.Rig) {
	r.Helper()
	_, stored, err := r.Engine.Do(r.Ctx, http.MethodGet, "/"+r.Pipeline()+"/_source/state", nil)
	r.Must(err)
	before, after, found := strings.Cut(string(stored), `"databases":`)
	if !found {
		r.Failf("the state has no record of its databases: %s", stored)
	}
	r.EngineSays("updated", http.MethodPut, "/"+r.Pipeline()+"/_doc/state", before+`"unknown":`+after)
}

// refusesEveryChange requires the same refusal of each command that can change the pipeline.
func refusesEveryChange(r *rig.Rig, refusal string) {
	r.Helper()
	items := r.Alias("items")
	for _, command := range []string{
		"run", "run --once", "run --forget-position", "check", "plan", "apply", "apply --prune --force", "rebuild --force " + items, "rollback " + items,
		"drop --yes " + r.Alias("names"), "destroy --yes", "replay --from 1h " + items, "verify", "verify --repair --force", "jobs cancel 1", "jobs resume 1 --force",
	} {
		r.Where = command + ": "
		r.Answers(2, refusal, strings.Fields(command)...)
	}
	r.Where = ""
}

const (
	productionIndexes = "indexes: {items: {table: items, exclude: [updated_at]}, names: {table: items, columns: [id, name]}}\n"
	stagingIndexes    = "indexes: {items: {table: items, exclude: [updated_at]}, own: {table: items}}\n"
)

func TestAnotherDatabaseChangesNothing(t *testing.T) {
	rig.InModes(t, []string{"plain", "kafka"}, func(r *rig.Rig) {
		r.CreateItems(1000)
		staging := stagingDatabase(r, 3)
		r.Configure(productionIndexes)
		production := r.Start("run")
		r.Wait()

		refusal := fmt.Sprintf(`(?s)follows database %[1]s at 127.* this is database %[1]s_staging at 127.*apply --new-source`, r.ID)
		configureURL(r, staging, stagingIndexes)
		refusesEveryChange(r, refusal)
		r.Answers(2, refusal, "wait")
		if r.Broker != "" {
			r.Answers(2, refusal, "run", "--role", "sink")
		}
		r.Answers(2, "leads it.*stop every process", "apply", "--new-source")
		production.MustStop()
		refusesEveryChange(r, refusal)
		r.Answers(2, "--new-source deletes 997 of its 1,000 documents", "plan")

		forgetDatabases(r)
		r.Answers(2, "follows database "+r.ID+" .*_staging", "run", "--once")
		r.EngineSays("true", http.MethodDelete, "/"+r.Pipeline(), "")
		refusesEveryChange(r, refusal)
		r.WrittenOnce("items", 1000)
		r.Equal("names", rig.ItemsOracle)

		r.Answers(0, "items: applied", "apply", "--new-source")
		r.Equal("items", strings.Replace(rig.ItemsOracle, "FROM ", "FROM "+r.ID+"_staging.", 1))
		r.Configure(productionIndexes)
		r.Answers(2, "follows database "+r.ID+"_staging", "run", "--once")
	})
}

func TestNewSourceInPollModeOutlivesAnInterruption(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{})
	r.CreateItems(500)
	const rest = rig.ItemsIndex + rig.ShortLease
	r.Configure("mysql: {mode: poll}\n" + rest)
	r.Tidemark("run", "--once")
	r.Configuref("mysql: {mode: poll, url: %q}\n%s", stagingDatabase(r, 0), rest)
	r.Answers(2, "apply --new-source", "run", "--once")
	r.WrittenOnce("items", 500)

	held := r.TrapBulk(searchproxy.Rule{Action: searchproxy.Hold})
	apply := r.Start("apply", "--new-source")
	r.Must(held.Await(r.Ctx, 1))
	apply.MustKill()
	held.Release()
	r.Answers(3, "a reconcile, has not ended", "plan")
	r.Exec("INSERT INTO " + r.ID + "_staging.items (id, name) VALUES (7, 'new')")
	r.Tidemark("apply")
	r.Equal("items", `SELECT 7, JSON_OBJECT('id', 7, 'name', 'new')`)
	r.Tidemark("plan")
}

func TestNewAddressAndPasswordNeedNoPerson(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{})
	r.CreateItems(5)
	r.Configure(rig.ItemsIndex)
	leader := r.Start("run")
	r.Wait()
	before := len(r.Status().Jobs)

	r.Exec("ALTER USER " + r.ID + " IDENTIFIED BY 'rotated'")
	configureURL(r, fmt.Sprintf("mysql://%[1]s:rotated@%[2]s/%[1]s", r.ID, r.NewSwitchboard(r.MySQLProxy.Addr()).Addr()), rig.ItemsIndex)
	r.Start("run").UntilLogged("standing by", 1)
	r.Answers(0, "up to date", "plan")
	leader.MustStop()
	r.RenameItem(1)
	r.Wait()
	r.Equal("items", rig.ItemsOracle)
	if jobs := r.Status().Jobs; len(jobs) != before {
		r.Failf("the move cost a job: %+v", jobs)
	}
}

// socketIn makes mysql.sock in a folder lead to a server, so that one address means another server in each folder.
func socketIn(r *rig.Rig, dir, target string) {
	listener, err := new(net.ListenConfig).Listen(r.Ctx, "unix", filepath.Join(dir, "mysql.sock"))
	r.Must(err)
	r.ServeSwitchboard(listener, target)
}

func TestRemovedServerNeedsPrune(t *testing.T) {
	rig.InModes(t, []string{"plain", "kafka"}, func(r *rig.Rig) {
		us := r.SecondServer()
		r.CreateItems(100)
		us.CreateItems(900)
		const index = `indexes: {items: {table: items, columns: [name], id: "{_server}:{id}"}}`
		const euOracle = "SELECT CONCAT('eu:', id), JSON_OBJECT('name', name) FROM items"
		withoutUS := fmt.Sprintf("mysql: {url: null, servers: {eu: %q}}\n%s", r.MySQLURL, index)
		r.ConfigureServers(us, index)
		r.Tidemark("run", "--once")

		r.Configure(withoutUS)
		const refusal = "follows server us, database .* which this file lacks.*apply --prune"
		r.Answers(2, refusal, "run")
		r.Answers(2, refusal, "apply", "--force")
		r.Answers(3, "--prune deletes 900 of its 1,000 documents", "plan")
		forgetDatabases(r)
		r.Answers(2, refusal, "run", "--once")
		r.WrittenOnce("items", 1000)

		// The leader's own file still has the server.
		r.ConfigureServers(us, index)
		leader := r.Start("run")
		r.Wait()
		r.Configure(withoutUS)
		r.Answers(0, "applied", "apply", "--prune")
		r.Equal("items", euOracle)
		r.Tidemark("plan")
		leader.MustStop()

		r.ConfigureServers(us, index)
		r.Answers(0, "leaving out servers", "run", "--once")
		r.Equal("items", euOracle)
		r.Answers(3, "to be followed again: us", "plan")
		r.Tidemark("apply")
		r.Answers(0, "1,?000", "verify")
		r.UntilDocument("items", "us:900", `{"name": "old"}`)
	})
}
