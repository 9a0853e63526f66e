//go:build upgrade

package upgrade

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/product"
)

// releaseEnv names a folder with a release's source. `make upgrade` sets it.
const releaseEnv = "TIDEMARK_TEST_RELEASE"

const (
	// Brand 1 has enough items for its change to become a job. Items 1 to 9 have brand 2.
	upgradeTables = `
		CREATE TABLE brands (id INT PRIMARY KEY, name VARCHAR(20));
		INSERT INTO brands VALUES (1, 'before'), (2, 'other');
		ALTER TABLE items ADD brand_id INT NOT NULL DEFAULT 1, ADD size VARCHAR(10) NOT NULL DEFAULT '1',
			ADD price DECIMAL(6, 2) NOT NULL DEFAULT 2.75, ADD KEY (brand_id);
		UPDATE items SET brand_id = 2, updated_at = updated_at WHERE id < 10;
		CREATE TABLE tags (id INT PRIMARY KEY);
		INSERT INTO tags VALUES (1), (2), (3), (4);
		CREATE TABLE item_tags (item_id INT, tag_id INT, PRIMARY KEY (item_id, tag_id),
			FOREIGN KEY (tag_id) REFERENCES tags (id) ON DELETE CASCADE);
		INSERT INTO item_tags VALUES (1, 1), (1, 4), (2, 2);
		CREATE TABLE offers (id INT PRIMARY KEY, name VARCHAR(40), note TEXT, ends DATETIME, changed TIMESTAMP NULL, KEY (changed));
		INSERT INTO offers SELECT id, name, 'private', NULL, updated_at FROM items WHERE id <= 600`
	upgradeConfig = rig.AnyPort + `limits: {max_array_length: 2}
indexes:
  items:
    table: items
    where: name <> 'hidden'
    columns: [name, size, price]
    computed: {next: {sql: id + 1, type: long}}
    mappings: {_meta: {owner: shop}, properties: {size: {type: integer}}}
    include:
      brand: {table: brands, join: {id: brand_id}, columns: [name]}
      tags: {table: tags, through: {table: item_tags, join: {item_id: id}}, join: {id: tag_id}, many: true, order_by: id}
  offers: {table: offers, exclude: [note, changed], updated_at: changed, expires_at: ends, settings: {refresh_interval: 2s}}
`
	// At this pace a job stays open for half a minute or more.
	slowJobs = "scan: {page_size: 10, max_rows_per_second: 10}\n"

	upgradeItems = `SELECT i.id, JSON_OBJECT('name', i.name, 'size', size, 'price', price, 'next', i.id + 1,
			'brand', JSON_OBJECT('name', b.name),
			'tags', JSON_EXTRACT(CONCAT('[', COALESCE((SELECT GROUP_CONCAT(JSON_OBJECT('id', tag_id) ORDER BY tag_id)
				FROM item_tags WHERE item_id = i.id), ''), ']'), '$'))
		FROM items i JOIN brands b ON b.id = brand_id WHERE i.name <> 'hidden'`
	upgradeOffers = "SELECT id, JSON_OBJECT('id', id, 'name', name, 'ends', NULL) FROM offers WHERE ends IS NULL"
)

// A release leaves work of every kind half done, and today's build finishes it.
func TestUpgrade(t *testing.T) {
	release := buildRelease(t)
	for name, s := range map[string]rig.Setup{"kafka": {Kafka: true}, "gtid": {GTID: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s.Limit = 5 * time.Minute
			r := rig.New(t, s)
			r.RunsRelease = true
			r.CreateItems(2100)
			r.Exec(upgradeTables)

			today := r.CLI.Binary
			r.CLI.Binary = release
			runEveryJob(r)
			offered := leaveWorkOpen(r)
			capture(r, name)

			r.CLI.Binary = today
			finishOpenWork(r, offered)
		})
	}
	t.Run("poll", func(t *testing.T) {
		t.Parallel()
		r := rig.New(t, rig.Setup{})
		r.CreateItems(20)
		r.Configure(rig.ItemsIndex + "mysql: {mode: poll}\nscan: {poll_interval: 1s, safety_margin: 1s}")
		today := r.CLI.Binary
		r.CLI.Binary = release
		leader := startLeader(r, "run")
		r.Wait()
		leader.MustStop()
		capture(r, "poll")

		r.CLI.Binary = today
		before := r.Status()
		r.Exec("UPDATE items SET name = 'new' WHERE id = 1")
		startLeader(r, "run")
		r.Wait()
		r.Equal("items", rig.ItemsOracle)
		r.ServedBy("items", 1)
		jobsSince(r, before)
	})
	if releaseHasServers(t) {
		t.Run("servers", func(t *testing.T) {
			t.Parallel()
			upgradeServers(t, release)
		})
	}
	t.Run("old standby", func(t *testing.T) {
		t.Parallel()
		r := rig.New(t, rig.Setup{})
		r.RunsRelease = true
		r.CreateItems(3)
		r.Configure(rig.ItemsIndex)
		r.Tidemark("run", "--once")

		// The release must not take over, even once the state is lost.
		r.CLI.Binary = release
		const refusal = ` has format 3, and this release reads up to \d; upgrade`
		r.Answers(1, r.Pipeline()+refusal, "run", "--once")
		r.EngineSays("true", "DELETE", "/"+r.Pipeline(), "")
		r.Answers(1, "-000001"+refusal, "run", "--once")
	})
}

func buildRelease(t *testing.T) product.Binary {
	source := os.Getenv(releaseEnv)
	if source == "" {
		t.Fatalf("%s is not set; run `make upgrade`", releaseEnv)
	}
	path := filepath.Join(t.TempDir(), "tidemark")
	build := exec.CommandContext(t.Context(), "go", "build", "-C", source, "-buildvcs=false", "-o", path, "./cmd/tidemark")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build the release: %v\n%s", err, out)
	}
	return product.Binary(path)
}

// startLeader returns once the process leads, so that no command takes the lease first.
func startLeader(r *rig.Rig, args ...string) *rig.Daemon {
	r.Helper()
	leader := r.Start(args...)
	leader.UntilLogged("msg=leading", 1)
	return leader
}

// runEveryJob leaves ended jobs, a previous generation of items, and two failed documents.
func runEveryJob(r *rig.Rig) {
	items := r.Alias("items")
	r.Configure(upgradeConfig + "expiry: {interval: 1s}")
	leader := startLeader(r, "run")
	r.Wait()
	r.Exec("UPDATE offers SET ends = UTC_TIMESTAMP() + INTERVAL 3 SECOND WHERE id = 600; DELETE FROM tags WHERE id = 4")
	r.Tidemark("rebuild", items)
	r.Tidemark("rollback", items)
	r.Tidemark("rollback", items)
	r.Tidemark("wait", "--reconcile")
	r.EngineSays("deleted", "DELETE", "/"+items+"/_doc/20?refresh=true", "")
	r.Tidemark("verify", items, "--repair")
	r.UntilJob("expire", func(job rig.ListedJob) bool { return job.State == "done" })

	// The engine refuses item 8. Item 9 has too many tags to be built.
	r.Exec("UPDATE items SET size = 'large' WHERE id = 8; INSERT INTO item_tags VALUES (9, 1), (9, 2), (9, 3)")
	r.Answers(3, "failed", "wait")
	r.Answers(3, "failed", "failures", "retry", items)
	leader.MustStop()
}

// leaveWorkOpen leaves a paused rebuild, a running fan-out, unanswered requests, a dead
// leader's lease and, with Kafka, unapplied events. It returns the interface that it saw.
func leaveWorkOpen(r *rig.Rig) []string {
	r.Configure(upgradeConfig + slowJobs)
	leader := startLeader(r, "run")
	watcher := r.Launch("rebuild", r.Alias("offers"))
	rebuild := r.UntilJob("rebuild", func(job rig.ListedJob) bool { return job.State == "running" && job.Rows > 0 })
	watcher.MustKill()
	r.Tidemark("jobs", "pause", rebuild.ID)
	r.Configure(upgradeConfig) // verify keeps the file's pace
	offered := describeInterface(r, leader)

	if r.Broker != "" {
		leader.MustStop()
		r.Configure(upgradeConfig + slowJobs)
		leader = startLeader(r, "run", "--role", "capture")
	}
	// No later job reads these rows again, so only their events can bring them.
	r.Exec("UPDATE items SET name = '灯 \"new\"' WHERE id = 3; DELETE FROM items WHERE id = 4; UPDATE items SET name = 'again' WHERE id = 9")
	if r.Broker != "" {
		r.Answers(3, "failed", "run", "--once", "--role", "capture")
		r.EngineSays(`"name":"old"`, "GET", "/"+r.Alias("items")+"/_source/3", "")
	}
	r.Exec("UPDATE brands SET name = 'after' WHERE id = 1")
	r.UntilJob("fanout", func(job rig.ListedJob) bool { return job.State == "running" && job.Rows > 0 })

	// A frozen leader answers nothing, and its lease keeps the commands from leading.
	r.Must(leader.Signal(syscall.SIGSTOP))
	askers := []*rig.Daemon{r.Launch("wait"), r.Launch("replay", r.Alias("offers"), "--from", "1s")}
	r.Until(func() error {
		inbox := string(engineGet(r, "/"+r.Pipeline()+"/_source/inbox"))
		if !strings.Contains(inbox, `"action":"wait"`) || !strings.Contains(inbox, `"kind":"replay"`) {
			return fmt.Errorf("the inbox is %s", inbox)
		}
		return nil
	})
	for _, process := range append(askers, leader) {
		process.MustKill()
	}
	return offered
}

func finishOpenWork(r *rig.Rig, offered []string) {
	items := r.Alias("items")
	before := r.Status()
	r.Exec("UPDATE items SET name = 'between' WHERE id = 5; DELETE FROM items WHERE id = 6")
	r.Configure(upgradeConfig)
	leader := startLeader(r, "run")
	r.Answers(3, "failed", "wait")
	r.Answers(0, `(?s)\b8 .*size`, "failures", "list")
	r.Answers(0, `(?s)\b9 .*max_array_length`, "failures", "list")
	r.UntilJob("fanout", func(job rig.ListedJob) bool { return job.State == "done" })
	r.UntilJob("replay", func(job rig.ListedJob) bool { return job.State == "done" })
	noRebuildIsDue(r)
	stillOffers(r, offered, leader)

	paused := r.UntilJob("rebuild", func(job rig.ListedJob) bool { return job.State == "paused" })
	r.Tidemark("jobs", "resume", paused.ID, "--wait")
	r.EngineSays(`"refresh_interval":"2s"`, "GET", "/"+r.Alias("offers")+"-000002/_settings", "")
	r.EngineSays(`^\{"`+r.Alias("offers")+`-000002"`, "GET", "/_alias/"+r.Alias("offers"), "")
	r.Equal("offers", upgradeOffers)

	r.Exec("UPDATE items SET size = '2' WHERE id = 8; DELETE FROM item_tags WHERE item_id = 9 AND tag_id = 3")
	r.Wait()
	r.Answers(0, "^no failed documents", "failures", "list")
	r.ServedBy("items", 2)
	r.Equal("items", upgradeItems)

	r.Tidemark("rollback", items)
	r.ServedBy("items", 1)
	r.Equal("items", upgradeItems)
	jobsSince(r, before, "replay", "rollback")
}

func noRebuildIsDue(r *rig.Rig) {
	r.Helper()
	if status := r.Tidemark("status", "--json").Stdout; strings.Contains(strings.ReplaceAll(status, " ", ""), `"rebuild_due":true`) {
		r.Failf("a rebuild is due: %s", status)
	}
}

// jobsSince requires that the jobs made after a status are of just these kinds,
// in order. Two kinds start by the clock, and do not count: expiry, and the catch-up of an index that is briefly slow.
func jobsSince(r *rig.Rig, before product.Status, want ...string) {
	r.Helper()
	number := func(job product.Job) int {
		n, err := strconv.Atoi(job.ID)
		r.Must(err)
		return n
	}
	last := 0
	for _, job := range before.Jobs {
		last = max(last, number(job))
	}
	var kinds []string
	for _, job := range r.Status().Jobs {
		if number(job) > last && job.Kind != "expire" && job.Kind != "catchup" {
			kinds = append(kinds, job.Kind)
		}
	}
	if !slices.Equal(kinds, want) {
		r.Failf("the jobs since the upgrade are %v, want %v:\n%s", kinds, want, r.Tidemark("jobs", "list", "--json").Stdout)
	}
}
