package commands

import (
	"fmt"
	"slices"
	"testing"

	"github.com/segmentio/kafka-go"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

func TestDestroyDeletesOnlyItsOwnTopic(t *testing.T) {
	rig.InModes(t, []string{"kafka"}, func(r *rig.Rig) {
		topicIs := func(wanted bool) {
			r.Until(func() error {
				res, err := r.KafkaClient().Metadata(r.Ctx, &kafka.MetadataRequest{})
				if err == nil && slices.ContainsFunc(res.Topics, func(t kafka.Topic) bool { return t.Name == r.Pipeline() }) != wanted {
					return fmt.Errorf("want the topic to exist: %t", wanted)
				}
				return err
			})
		}
		r.CreateItems(3)
		r.Configure("indexes: {items: {table: items, exclude: [updated_at]}}")
		sink := r.Start("run", "--role", "sink")
		r.Tidemark("run", "--once")
		r.Tidemark("run", "--once") // a second process remembers who made the topic
		r.Answers(2, "has 1 member;", "destroy", "--yes")
		sink.MustStop()
		r.Answers(0, "to delete: Kafka group .*\nto delete: Kafka topic", "destroy", "--yes")
		topicIs(false)

		r.Until(func() error {
			res, err := r.KafkaClient().CreateTopics(r.Ctx, &kafka.CreateTopicsRequest{Topics: []kafka.TopicConfig{{Topic: r.Pipeline(), NumPartitions: 1, ReplicationFactor: 1}}})
			if err != nil {
				return err
			}
			return res.Errors[r.Pipeline()]
		})
		topicIs(true)
		r.Tidemark("apply")
		r.Answers(0, "to keep: Kafka group .*\nto keep: Kafka topic", "destroy", "--yes")
		topicIs(true)
	})
}
