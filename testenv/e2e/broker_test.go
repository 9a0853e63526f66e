package e2e

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"slices"
	"testing"

	"github.com/segmentio/kafka-go"

	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

// emptyTopic has retention drop all that partition 0 holds.
func (r *rig) emptyTopic() {
	r.Helper()
	client := r.kafkaClient()
	retain := func(ms string) {
		res, err := client.IncrementalAlterConfigs(r.ctx, &kafka.IncrementalAlterConfigsRequest{
			Resources: []kafka.IncrementalAlterConfigsRequestResource{{
				ResourceType: kafka.ResourceTypeTopic, ResourceName: r.pipeline(),
				Configs: []kafka.IncrementalAlterConfigsRequestConfig{{Name: "retention.ms", Value: ms, ConfigOperation: kafka.ConfigOperationSet}},
			}},
		})
		r.must(err)
		r.must(res.Resources[0].Error)
	}
	retain("1")
	r.until(func() error {
		res, err := client.ListOffsets(r.ctx, &kafka.ListOffsetsRequest{
			Topics: map[string][]kafka.OffsetRequest{r.pipeline(): {kafka.FirstOffsetOf(0), kafka.LastOffsetOf(0)}},
		})
		if err != nil {
			return err
		}
		log := res.Topics[r.pipeline()][0]
		if log.Error == nil && log.FirstOffset != log.LastOffset {
			return fmt.Errorf("the log still has offsets %d to %d", log.FirstOffset, log.LastOffset-1)
		}
		return log.Error
	})
	retain("-1")
}

func TestTopicChangesUnderARunningPipeline(t *testing.T) {
	inModes(t, []string{"kafka"}, func(r *rig) {
		r.createItems(100)
		r.configure(itemsIndex + "kafka: {partitions: 2}")
		d := r.start("run")
		r.wait()
		// stuck makes a change that is in the topic, and that no sink gets to write.
		stuck := func(n int) (release func()) {
			held := r.trapBulk(searchproxy.Rule{Action: searchproxy.Hold})
			name := fmt.Sprint("change ", n)
			r.exec(fmt.Sprintf("BEGIN; UPDATE items SET name = '%s'; DELETE FROM items WHERE id %% 10 = %d; COMMIT", name, n))
			r.must(held.Await(r.ctx, 1))
			r.untilPublished("99", name)
			return held.Release
		}
		arrived := func() {
			r.Helper()
			r.wait()
			r.equal("items", itemsOracle)
		}

		// A rebalance in mid-batch, then the same batch twice.
		release := stuck(1)
		second := r.start("run", "--role", "sink")
		r.untilPartitionsAreShared(2)
		twice := r.trapBulk(searchproxy.Rule{Action: searchproxy.CutReply, Times: 1})
		release()
		r.exec("UPDATE items SET name = 'twice' WHERE id = 2")
		r.must(twice.Await(r.ctx, 1))
		arrived()
		second.stop()

		release = stuck(2)
		client := r.kafkaClient()
		grown, err := client.CreatePartitions(r.ctx, &kafka.CreatePartitionsRequest{Topics: []kafka.TopicPartitionsConfig{{Name: r.pipeline(), Count: 3}}})
		r.must(err)
		r.must(grown.Errors[r.pipeline()])
		r.exec("DELETE FROM items WHERE id % 10 = 3")
		release()
		d.untilLogged("in_use=3", 1)
		r.exec("UPDATE items SET name = 'three partitions'")
		arrived()
		if !slices.ContainsFunc(r.readTopic(r.pipeline()), func(rec record) bool { return rec.partition == 2 && rec.key != "" }) {
			r.failf("the added partition has no events")
		}
		r.neverReconciled()

		release = stuck(4)
		r.exec("UPDATE items SET name = 'lost' WHERE id > 90")
		r.untilPublished("99", "lost")
		deleted, err := client.DeleteTopics(r.ctx, &kafka.DeleteTopicsRequest{Topics: []string{r.pipeline()}})
		r.must(err)
		r.must(deleted.Errors[r.pipeline()])
		d.untilLogged("Kafka topic created", 2)
		release()
		arrived()
	})
}

func TestKafkaIsRemovedAndAddedWithEventsOutstanding(t *testing.T) {
	inModes(t, []string{"kafka"}, func(r *rig) {
		r.createItems(20)
		r.configure(itemsIndex)
		capture := r.start("run", "--role", "capture")
		sink := r.start("run", "--role", "sink")
		r.wait()
		sink.stop()
		r.exec("DELETE FROM items WHERE id = 2; UPDATE items SET name = 'outstanding'")
		r.untilPublished("1", "outstanding")
		r.untilPublished("20", "outstanding")
		capture.stop()

		r.configure(itemsIndex + shortLease + "kafka: null")
		alone := r.start("run")
		r.wait()
		r.equal("items", itemsOracle)
		r.exec("DELETE FROM items WHERE id = 1")
		r.wait()
		// The other way round, it is the checkpoint that holds what is outstanding.
		down := r.trapBulk(searchproxy.Rule{Action: searchproxy.Hold})
		r.exec("UPDATE items SET name = 'unconfirmed'")
		r.must(down.Await(r.ctx, 1))
		alone.kill()
		down.Release()

		// The topic still holds the put of item 1, which nobody has applied.
		r.configure(itemsIndex)
		r.start("run", "--role", "capture")
		r.untilPublished("20", "unconfirmed")
		r.start("run", "--role", "sink")
		r.wait()
		r.equal("items", itemsOracle)
		r.sentInOrder("items", "1")
	})
}

func TestWhatKafkaCannotTake(t *testing.T) {
	inModes(t, []string{"kafka"}, func(r *rig) {
		r.createItems(3)
		r.configure(itemsIndex + "kafka: {sasl: {username: nobody, password: unused}}")
		r.answers(2, `kafka\.sasl`, "run", "--once")

		noise := make([]byte, 1<<20) // so that compression is no help
		rand.Read(noise)
		r.exec("ALTER TABLE items MODIFY name MEDIUMTEXT NOT NULL")
		r.exec("UPDATE items SET name = '" + base64.StdEncoding.EncodeToString(noise) + "' WHERE id = 2")
		r.configure(itemsIndex)
		r.start("run")
		r.answers(3, "", "wait")
		r.answers(0, `^\S+  \S+  2  .*too large for Kafka.*max.message.bytes.*\n$`, "failures", "list")
		r.equal("items", itemsOracle+" WHERE id <> 2")
		r.exec("DELETE FROM items WHERE id = 2")
		r.wait()
	})
}
