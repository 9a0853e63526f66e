package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/segmentio/kafka-go"

	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
)

func TestInterruptedApplyGoesOn(t *testing.T) {
	inModes(t, []string{"plain"}, func(r *rig) {
		const plain = "indexes: {items: {table: items, exclude: [updated_at]}}"
		const filtered = "indexes: {items: {table: items, exclude: [updated_at], where: id > 1}}"
		interrupt := func(config string) {
			r.configure(config)
			scan := r.trapQuery(mysqlproxy.Rule{Action: "hold", Match: scanQuery})
			applying := r.launch("apply")
			r.must(scan.Await(r.ctx, 1))
			applying.terminate()
			applying.endsWith(1, "interrupted.*`tidemark apply` goes on")
			scan.Release()
		}
		r.createItems(20)
		interrupt(plain)
		r.answers(3, "finish.*\n.*a snapshot, has not ended", "plan")
		r.tidemark("apply")
		r.equal("items", itemsOracle)

		// Left open, this rebuild would put a definition live that the file no longer has.
		interrupt(filtered)
		r.configure(plain)
		r.answers(0, "is to be cancelled", "apply")
		r.answers(0, `rebuild +\S+-000002 +cancelled`, "jobs", "list")

		interrupt(filtered)
		r.configure("indexes: {items: {table: items, exclude: [updated_at], where: id > 1, settings: {refresh_interval: 7s}}}")
		r.tidemark("apply")
		r.equal("items", itemsOracle+" WHERE id > 1")
		_, settings, err := r.engine.Do(r.ctx, http.MethodGet, "/"+r.alias("items")+"/_settings", nil)
		if err != nil || !strings.Contains(string(settings), "-000003") || !strings.Contains(string(settings), `"7s"`) {
			r.failf("want the third generation, with the new interval: %v, %s", err, settings)
		}
	})
}

func TestDestroyDeletesOnlyItsOwnTopic(t *testing.T) {
	inModes(t, []string{"kafka"}, func(r *rig) {
		topicIs := func(wanted bool) {
			r.until(func() error {
				res, err := r.kafkaClient().Metadata(r.ctx, &kafka.MetadataRequest{})
				if err == nil && slices.ContainsFunc(res.Topics, func(t kafka.Topic) bool { return t.Name == r.pipeline() }) != wanted {
					return fmt.Errorf("want the topic to exist: %t", wanted)
				}
				return err
			})
		}
		r.createItems(3)
		r.configure("indexes: {items: {table: items, exclude: [updated_at]}}")
		sink := r.start("run", "--role", "sink")
		r.tidemark("run", "--once")
		r.tidemark("run", "--once") // a second process remembers who made the topic
		r.answers(2, "has 1 members", "destroy", "--yes")
		sink.stop()
		r.answers(0, "to delete: Kafka group .*\nto delete: Kafka topic", "destroy", "--yes")
		topicIs(false)

		r.until(func() error {
			res, err := r.kafkaClient().CreateTopics(r.ctx, &kafka.CreateTopicsRequest{Topics: []kafka.TopicConfig{{Topic: r.pipeline(), NumPartitions: 1, ReplicationFactor: 1}}})
			if err != nil {
				return err
			}
			return res.Errors[r.pipeline()]
		})
		topicIs(true)
		r.tidemark("apply")
		r.answers(0, "to keep: Kafka group .*\nto keep: Kafka topic", "destroy", "--yes")
		topicIs(true)
	})
}

func TestDocsCIRecipe(t *testing.T) {
	inModes(t, []string{"plain"}, func(r *rig) {
		var scripts []string
		for _, p := range manual(r.T) {
			for _, b := range p.blocks {
				if filepath.Base(p.path) == "deploying.md" && b.language == "sh" {
					scripts = append(scripts, b.text)
				}
			}
		}
		if len(scripts) != 2 {
			r.failf("found %d scripts, want one for a pull request and one for a merge", len(scripts))
		}
		bin := r.TempDir()
		r.must(os.Symlink(string(r.cli.Binary), filepath.Join(bin, "tidemark")))
		step := func(script string, succeeds bool, shows string) {
			shell := exec.CommandContext(r.ctx, "sh", "-c", script)
			shell.Dir, shell.Env = r.cli.Dir, append(slices.Clone(r.cli.Env), "PATH="+bin+":"+os.Getenv("PATH"))
			if output, err := shell.CombinedOutput(); (err == nil) != succeeds || !strings.Contains(string(output), shows) {
				r.failf("%s\ngave %v, want success %t and %q in:\n%s", script, err, succeeds, shows, output)
			}
		}
		review, merge := scripts[0], scripts[1]
		r.createItems(3)
		r.configure("indexes: {items: {table: items, where: no_such_column}}")
		step(review, false, "no_such_column")
		step(merge, false, "no_such_column")
		r.configure("indexes: {items: {table: items, exclude: [updated_at]}}")
		step(review, true, "create")
		step(merge, true, "up to date")
		r.equal("items", itemsOracle)
	})
}
