//go:build upgrade

package e2e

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
	upgradeConfig = anyPort + `limits: {max_array_length: 2}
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
	for name, s := range map[string]setup{"kafka": {kafka: true}, "gtid": {gtid: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s.limit = 5 * time.Minute
			r := newRig(t, s)
			r.runsRelease = true
			r.createItems(2100)
			r.exec(upgradeTables)

			today := r.cli.Binary
			r.cli.Binary = release
			r.runEveryJob()
			offered := r.leaveWorkOpen()
			r.capture(name)

			r.cli.Binary = today
			r.finishOpenWork(offered)
		})
	}
	t.Run("poll", func(t *testing.T) {
		t.Parallel()
		r := newRig(t, setup{})
		r.createItems(20)
		r.configure(itemsIndex + "mysql: {mode: poll}\nscan: {poll_interval: 1s, safety_margin: 1s}")
		today := r.cli.Binary
		r.cli.Binary = release
		leader := r.startLeader("run")
		r.wait()
		leader.stop()
		r.capture("poll")

		r.cli.Binary = today
		before := r.status()
		r.exec("UPDATE items SET name = 'new' WHERE id = 1")
		r.startLeader("run")
		r.wait()
		r.equal("items", itemsOracle)
		r.servedBy("items", 1)
		r.jobsSince(before)
	})
	if releaseHasServers(t) {
		t.Run("servers", func(t *testing.T) {
			t.Parallel()
			upgradeServers(t, release)
		})
	}
	t.Run("old standby", func(t *testing.T) {
		t.Parallel()
		r := newRig(t, setup{})
		r.runsRelease = true
		r.createItems(3)
		r.configure(itemsIndex)
		r.tidemark("run", "--once")

		// The release must not take over, even once the state is lost.
		r.cli.Binary = release
		const refusal = ` has format 3, and this release reads up to \d; upgrade`
		r.answers(1, r.pipeline()+refusal, "run", "--once")
		r.engineSays("true", "DELETE", "/"+r.pipeline(), "")
		r.answers(1, "-000001"+refusal, "run", "--once")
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
func (r *rig) startLeader(args ...string) *daemon {
	r.Helper()
	leader := r.start(args...)
	leader.untilLogged("msg=leading", 1)
	return leader
}

// runEveryJob leaves ended jobs, a previous generation of items, and two failed documents.
func (r *rig) runEveryJob() {
	items := r.alias("items")
	r.configure(upgradeConfig + "expiry: {interval: 1s}")
	leader := r.startLeader("run")
	r.wait()
	r.exec("UPDATE offers SET ends = UTC_TIMESTAMP() + INTERVAL 3 SECOND WHERE id = 600; DELETE FROM tags WHERE id = 4")
	r.tidemark("rebuild", items)
	r.tidemark("rollback", items)
	r.tidemark("rollback", items)
	r.tidemark("wait", "--reconcile")
	r.engineSays("deleted", "DELETE", "/"+items+"/_doc/20?refresh=true", "")
	r.tidemark("verify", items, "--repair")
	r.untilJob("expire", func(job listedJob) bool { return job.State == "done" })

	// The engine refuses item 8. Item 9 has too many tags to be built.
	r.exec("UPDATE items SET size = 'large' WHERE id = 8; INSERT INTO item_tags VALUES (9, 1), (9, 2), (9, 3)")
	r.answers(3, "failed", "wait")
	r.answers(3, "failed", "failures", "retry", items)
	leader.stop()
}

// leaveWorkOpen leaves a paused rebuild, a running fan-out, unanswered requests, a dead
// leader's lease and, with Kafka, unapplied events. It returns the interface that it saw.
func (r *rig) leaveWorkOpen() []string {
	r.configure(upgradeConfig + slowJobs)
	leader := r.startLeader("run")
	watcher := r.launch("rebuild", r.alias("offers"))
	rebuild := r.untilJob("rebuild", func(job listedJob) bool { return job.State == "running" && job.Rows > 0 })
	watcher.kill()
	r.tidemark("jobs", "pause", rebuild.ID)
	r.configure(upgradeConfig) // verify keeps the file's pace
	offered := r.describeInterface(leader)

	if r.broker != "" {
		leader.stop()
		r.configure(upgradeConfig + slowJobs)
		leader = r.startLeader("run", "--role", "capture")
	}
	// No later job reads these rows again, so only their events can bring them.
	r.exec("UPDATE items SET name = '灯 \"new\"' WHERE id = 3; DELETE FROM items WHERE id = 4; UPDATE items SET name = 'again' WHERE id = 9")
	if r.broker != "" {
		r.answers(3, "failed", "run", "--once", "--role", "capture")
		r.engineSays(`"name":"old"`, "GET", "/"+r.alias("items")+"/_source/3", "")
	}
	r.exec("UPDATE brands SET name = 'after' WHERE id = 1")
	r.untilJob("fanout", func(job listedJob) bool { return job.State == "running" && job.Rows > 0 })

	// A frozen leader answers nothing, and its lease keeps the commands from leading.
	r.must(leader.Signal(syscall.SIGSTOP))
	askers := []*daemon{r.launch("wait"), r.launch("replay", r.alias("offers"), "--from", "1s")}
	r.until(func() error {
		inbox := string(r.engineGet("/" + r.pipeline() + "/_source/inbox"))
		if !strings.Contains(inbox, `"action":"wait"`) || !strings.Contains(inbox, `"kind":"replay"`) {
			return fmt.Errorf("the inbox is %s", inbox)
		}
		return nil
	})
	for _, process := range append(askers, leader) {
		process.kill()
	}
	return offered
}

func (r *rig) finishOpenWork(offered []string) {
	items := r.alias("items")
	before := r.status()
	r.exec("UPDATE items SET name = 'between' WHERE id = 5; DELETE FROM items WHERE id = 6")
	r.configure(upgradeConfig)
	leader := r.startLeader("run")
	r.answers(3, "failed", "wait")
	r.answers(0, `(?s)\b8 .*size`, "failures", "list")
	r.answers(0, `(?s)\b9 .*max_array_length`, "failures", "list")
	r.untilJob("fanout", func(job listedJob) bool { return job.State == "done" })
	r.untilJob("replay", func(job listedJob) bool { return job.State == "done" })
	r.noRebuildIsDue()
	r.stillOffers(offered, leader)

	paused := r.untilJob("rebuild", func(job listedJob) bool { return job.State == "paused" })
	r.tidemark("jobs", "resume", paused.ID, "--wait")
	r.engineSays(`"refresh_interval":"2s"`, "GET", "/"+r.alias("offers")+"-000002/_settings", "")
	r.engineSays(`^\{"`+r.alias("offers")+`-000002"`, "GET", "/_alias/"+r.alias("offers"), "")
	r.equal("offers", upgradeOffers)

	r.exec("UPDATE items SET size = '2' WHERE id = 8; DELETE FROM item_tags WHERE item_id = 9 AND tag_id = 3")
	r.wait()
	r.answers(0, "^no failed documents", "failures", "list")
	r.servedBy("items", 2)
	r.equal("items", upgradeItems)

	r.tidemark("rollback", items)
	r.servedBy("items", 1)
	r.equal("items", upgradeItems)
	r.jobsSince(before, "replay", "rollback")
}

func (r *rig) noRebuildIsDue() {
	r.Helper()
	if status := r.tidemark("status", "--json").Stdout; strings.Contains(strings.ReplaceAll(status, " ", ""), `"rebuild_due":true`) {
		r.failf("a rebuild is due: %s", status)
	}
}

// jobsSince requires that the jobs made after a status are of just these kinds,
// in order. Expiry runs by the clock, and does not count.
func (r *rig) jobsSince(before product.Status, want ...string) {
	r.Helper()
	number := func(job product.Job) int {
		n, err := strconv.Atoi(job.ID)
		r.must(err)
		return n
	}
	last := 0
	for _, job := range before.Jobs {
		last = max(last, number(job))
	}
	var kinds []string
	for _, job := range r.status().Jobs {
		if number(job) > last && job.Kind != "expire" {
			kinds = append(kinds, job.Kind)
		}
	}
	if !slices.Equal(kinds, want) {
		r.failf("the jobs since the upgrade are %v, want %v:\n%s", kinds, want, r.tidemark("jobs", "list", "--json").Stdout)
	}
}
