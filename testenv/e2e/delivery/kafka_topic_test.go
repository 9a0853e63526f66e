package delivery

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"slices"
	"testing"

	"github.com/segmentio/kafka-go"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

// emptyTopic has retention drop all that partition 0 holds.
func emptyTopic(r *rig.Rig) {
	r.Helper()
	client := r.KafkaClient()
	retain := func(ms string) {
		res, err := client.IncrementalAlterConfigs(r.Ctx, &kafka.IncrementalAlterConfigsRequest{
			Resources: []kafka.IncrementalAlterConfigsRequestResource{{
				ResourceType: kafka.ResourceTypeTopic, ResourceName: r.Pipeline(),
				Configs: []kafka.IncrementalAlterConfigsRequestConfig{{Name: "retention.ms", Value: ms, ConfigOperation: kafka.ConfigOperationSet}},
			}},
		})
		r.Must(err)
		r.Must(res.Resources[0].Error)
	}
	retain("1")
	r.Until(func() error {
		res, err := client.ListOffsets(r.Ctx, &kafka.ListOffsetsRequest{
			Topics: map[string][]kafka.OffsetRequest{r.Pipeline(): {kafka.FirstOffsetOf(0), kafka.LastOffsetOf(0)}},
		})
		if err != nil {
			return err
		}
		log := res.Topics[r.Pipeline()][0]
		if log.Error == nil && log.FirstOffset != log.LastOffset {
			return fmt.Errorf("the log still has offsets %d to %d", log.FirstOffset, log.LastOffset-1)
		}
		return log.Error
	})
	retain("-1")
}

func TestTopicChangesUnderARunningPipeline(t *testing.T) {
	rig.InModes(t, []string{"kafka"}, func(r *rig.Rig) {
		r.CreateItems(100)
		r.Configure(rig.ItemsIndex + "kafka: {partitions: 2}")
		d := r.Start("run")
		r.Wait()
		// stuck makes a change that is in the topic, and that no sink gets to write.
		stuck := func(n int) (release func()) {
			held := r.TrapBulk(searchproxy.Rule{Action: searchproxy.Hold})
			name := fmt.Sprint("change ", n)
			r.Exec(fmt.Sprintf("BEGIN; UPDATE items SET name = '%s'; DELETE FROM items WHERE id %% 10 = %d; COMMIT", name, n))
			r.Must(held.Await(r.Ctx, 1))
			untilPublished(r, "99", name)
			return held.Release
		}
		arrived := func() {
			r.Helper()
			r.Wait()
			r.Equal("items", rig.ItemsOracle)
		}

		// A rebalance in mid-batch, then the same batch twice.
		release := stuck(1)
		second := r.Start("run", "--role", "sink")
		untilPartitionsAreShared(r, 2)
		twice := r.TrapBulk(searchproxy.Rule{Action: searchproxy.CutReply, Times: 1})
		release()
		r.Exec("UPDATE items SET name = 'twice' WHERE id = 2")
		r.Must(twice.Await(r.Ctx, 1))
		arrived()
		second.MustStop()

		release = stuck(2)
		client := r.KafkaClient()
		grown, err := client.CreatePartitions(r.Ctx, &kafka.CreatePartitionsRequest{Topics: []kafka.TopicPartitionsConfig{{Name: r.Pipeline(), Count: 3}}})
		r.Must(err)
		r.Must(grown.Errors[r.Pipeline()])
		r.Exec("DELETE FROM items WHERE id % 10 = 3")
		release()
		d.UntilLogged("in_use=3", 1)
		r.Exec("UPDATE items SET name = 'three partitions'")
		arrived()
		if !slices.ContainsFunc(r.ReadTopic(r.Pipeline()), func(rec rig.Record) bool { return rec.Partition == 2 && rec.Key != "" }) {
			r.Failf("the added partition has no events")
		}
		r.NeverReconciled()

		release = stuck(4)
		r.Exec("UPDATE items SET name = 'lost' WHERE id > 90")
		untilPublished(r, "99", "lost")
		deleted, err := client.DeleteTopics(r.Ctx, &kafka.DeleteTopicsRequest{Topics: []string{r.Pipeline()}})
		r.Must(err)
		r.Must(deleted.Errors[r.Pipeline()])
		d.UntilLogged("Kafka topic created", 2)
		release()
		arrived()
	})
}

func TestWhatKafkaCannotTake(t *testing.T) {
	rig.InModes(t, []string{"kafka"}, func(r *rig.Rig) {
		r.CreateItems(3)
		r.Configure(rig.ItemsIndex + "kafka: {sasl: {username: nobody, password: unused}}")
		r.Answers(2, `kafka\.sasl`, "run", "--once")

		noise := make([]byte, 1<<20) // so that compression is no help
		rand.Read(noise)
		r.Exec("ALTER TABLE items MODIFY name MEDIUMTEXT NOT NULL")
		r.Exec("UPDATE items SET name = '" + base64.StdEncoding.EncodeToString(noise) + "' WHERE id = 2")
		r.Configure(rig.ItemsIndex)
		r.Start("run")
		r.Answers(3, "", "wait")
		r.Answers(0, `^\S+  \S+  2  .*too large for Kafka.*max.message.bytes.*\n$`, "failures", "list")
		r.Equal("items", rig.ItemsOracle+" WHERE id <> 2")
		r.Exec("DELETE FROM items WHERE id = 2")
		r.Wait()
	})
}
