package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/plural"
)

// layout is the cluster's size and the topic's. A missing topic has no partitions.
type layout struct{ brokers, partitions, replicas int }

// layoutBy answers from the client's cache, which outlives an outage.
func (t *Transport) layoutBy(ctx context.Context, client *kafkago.Client) (layout, error) {
	res, err := client.Metadata(ctx, &kafkago.MetadataRequest{Topics: []string{t.Topic()}})
	if err != nil {
		return layout{}, err
	}
	t.admitted.Store(true)
	topic := res.Topics[0]
	l := layout{brokers: len(res.Brokers), partitions: len(topic.Partitions)}
	if l.partitions > 0 {
		l.replicas = len(topic.Partitions[0].Replicas)
	}
	if errors.Is(topic.Error, kafkago.UnknownTopicOrPartition) {
		return l, nil
	}
	return l, topic.Error
}

// freshLayout asks a broker. Only a new client has no cache to answer from.
func (t *Transport) freshLayout(ctx context.Context) (layout, error) {
	client, disconnect := t.newClient()
	defer disconnect()
	return t.layoutBy(ctx, client)
}

// ensureTopic returns the number of partitions.
func (t *Transport) ensureTopic(ctx context.Context) (int, error) {
	l, err := t.freshLayout(ctx)
	if err != nil || l.partitions > 0 {
		return l.partitions, err
	}
	if l.brokers == 0 {
		return 0, kafkago.BrokerNotAvailable
	}
	config := t.newTopic(l.brokers)
	switch err := t.createTopic(ctx, t.client, config, false); {
	case errors.Is(err, kafkago.TopicAlreadyExists):
		return 0, fmt.Errorf("topic %s is being created or deleted: %w", t.Topic(), kafkago.UnknownTopicOrPartition)
	case err != nil:
		return 0, err
	}
	t.created.Store(true)
	t.options.Log.Info("Kafka topic created", "topic", t.Topic(), "partitions", config.NumPartitions, "replicas", config.ReplicationFactor)
	return config.NumPartitions, nil
}

func (t *Transport) newTopic(brokers int) kafkago.TopicConfig {
	config := kafkago.TopicConfig{
		Topic: t.Topic(), NumPartitions: t.options.Partitions, ReplicationFactor: t.options.ReplicationFactor,
		ConfigEntries: []kafkago.ConfigEntry{{ConfigName: "cleanup.policy", ConfigValue: "delete"}},
	}
	if config.ReplicationFactor == 0 {
		config.ReplicationFactor = min(3, brokers)
	}
	if config.ReplicationFactor >= 3 {
		config.ConfigEntries = append(config.ConfigEntries, kafkago.ConfigEntry{ConfigName: "min.insync.replicas", ConfigValue: "2"})
	}
	return config
}

func (t *Transport) createTopic(ctx context.Context, client *kafkago.Client, config kafkago.TopicConfig, dryRun bool) error {
	res, err := client.CreateTopics(ctx, &kafkago.CreateTopicsRequest{Topics: []kafkago.TopicConfig{config}, ValidateOnly: dryRun})
	if err != nil {
		return err
	}
	err = res.Errors[t.Topic()]
	if isAny(err, kafkago.InvalidReplicationFactor, kafkago.InvalidPartitionNumber, kafkago.InvalidTopic, kafkago.InvalidConfiguration, kafkago.PolicyViolation) {
		return model.Misconfigured("kafka", "topic %s cannot be created with %s of %s (%v); change those, or create it yourself",
			t.Topic(), plural.Of(config.NumPartitions, "partition"), plural.Of(config.ReplicationFactor, "replica"), err)
	}
	return err
}

func firstPartitions(n int) []int {
	partitions := make([]int, n)
	for i := range partitions {
		partitions[i] = i
	}
	return partitions
}

// logOffsets returns each partition's kafkago.FirstOffset or kafkago.LastOffset.
func (t *Transport) logOffsets(ctx context.Context, which int64, partitions []int) ([]int64, error) {
	requests := make([]kafkago.OffsetRequest, len(partitions))
	for i, partition := range partitions {
		requests[i] = kafkago.OffsetRequest{Partition: partition, Timestamp: which}
	}
	res, err := t.client.ListOffsets(ctx, &kafkago.ListOffsetsRequest{Topics: map[string][]kafkago.OffsetRequest{t.Topic(): requests}})
	if err != nil {
		return nil, err
	}
	answers, offsets := res.Topics[t.Topic()], make([]int64, len(partitions))
	for i, partition := range partitions {
		at := slices.IndexFunc(answers, func(a kafkago.PartitionOffsets) bool { return a.Partition == partition })
		if at < 0 {
			return nil, errNoAnswer
		}
		if err := answers[at].Error; err != nil {
			return nil, fmt.Errorf("partition %d: %w", partition, err)
		}
		// The one that was not asked for is -1.
		offsets[i] = max(answers[at].FirstOffset, answers[at].LastOffset)
	}
	return offsets, nil
}

// commits returns the group's position in each partition: zero where it has none.
func (t *Transport) commits(ctx context.Context, partitions []int) ([]position, error) {
	res, err := t.client.OffsetFetch(ctx, &kafkago.OffsetFetchRequest{GroupID: t.options.Group, Topics: map[string][]int{t.Topic(): partitions}})
	if err != nil {
		return nil, err
	}
	if res.Error != nil {
		return nil, res.Error
	}
	answers, positions := res.Topics[t.Topic()], make([]position, len(partitions))
	for i, partition := range partitions {
		at := slices.IndexFunc(answers, func(a kafkago.OffsetFetchPartition) bool { return a.Partition == partition })
		if at < 0 {
			return nil, errNoAnswer
		}
		answer := answers[at]
		if answer.Error != nil {
			return nil, fmt.Errorf("partition %d: %w", partition, answer.Error)
		}
		if positions[i], err = parsePosition(answer.CommittedOffset, answer.Metadata); err != nil {
			return nil, fmt.Errorf("the offset that group %s committed for partition %d: %w", t.options.Group, partition, err)
		}
	}
	return positions, nil
}

// fetch visits the records from offset on that one request brings, and returns
// the end of the partition. The first batch comes whole, whatever maxBytes is.
func (t *Transport) fetch(ctx context.Context, partition int, offset int64, maxBytes int, visit func(*kafkago.Record) error) (end int64, err error) {
	res, err := t.client.Fetch(ctx, &kafkago.FetchRequest{
		Topic: t.Topic(), Partition: partition, Offset: offset, MinBytes: 1, MaxBytes: int64(maxBytes), MaxWait: time.Second,
	})
	if err != nil {
		return 0, err
	}
	if res.Error != nil {
		return 0, res.Error
	}
	for {
		record, err := res.Records.ReadRecord()
		if errors.Is(err, io.EOF) {
			return res.HighWatermark, nil
		}
		if err != nil {
			return 0, err
		}
		if record.Offset >= offset {
			err = visit(record)
		}
		release(record)
		if err != nil {
			return 0, err
		}
	}
}

// eventAt returns the event at offset: zero if the record is not one, and not
// found if the partition no longer has that offset.
func (t *Transport) eventAt(ctx context.Context, partition int, offset int64) (e model.Event, found bool, err error) {
	_, err = t.fetch(ctx, partition, offset, 1, func(record *kafkago.Record) (err error) {
		if record.Offset == offset {
			found = true
			e, err = new(decoder).decode(record)
		}
		return err
	})
	if isAny(err, errForeign, kafkago.OffsetOutOfRange) {
		err = nil
	}
	return e, found, err
}
