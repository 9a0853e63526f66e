package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/tidemark/tidemark/internal/model"
)

// Usage is what the brokers have of the topic and the group.
type Usage struct {
	TopicExists, GroupExists bool
	// Sinks counts the group's members.
	Sinks int
	// GroupIsShared is set if the group has offsets in another topic.
	GroupIsShared bool
}

// Usage asks about the topic and the group, and creates neither.
func (t *Transport) Usage(ctx context.Context) (usage Usage, _ error) {
	group := t.options.Group
	err := t.retry(ctx, "ask about the Kafka topic and group", func() error {
		l, err := t.freshLayout(ctx)
		if err != nil {
			return err
		}
		usage = Usage{TopicExists: l.partitions > 0}
		described, err := t.client.DescribeGroups(ctx, &kafkago.DescribeGroupsRequest{GroupIDs: []string{group}})
		if err != nil {
			return err
		}
		for _, g := range described.Groups {
			if g.Error != nil && !errors.Is(g.Error, kafkago.GroupIdNotFound) {
				return g.Error
			}
			usage.GroupExists, usage.Sinks = g.Error == nil && g.GroupState != "Dead", len(g.Members)
		}
		if !usage.GroupExists {
			return nil
		}
		offsets, err := t.client.OffsetFetch(ctx, &kafkago.OffsetFetchRequest{GroupID: group})
		if err != nil {
			return err
		}
		for topic := range offsets.Topics {
			usage.GroupIsShared = usage.GroupIsShared || topic != t.Topic()
		}
		return offsets.Error
	})
	return usage, err
}

// InUse reports whether a leader has published to the topic, and the group has members.
func (t *Transport) InUse(ctx context.Context) (bool, error) {
	l, err := t.freshLayout(ctx)
	if err != nil || l.partitions == 0 {
		return false, err
	}
	usage, err := t.Usage(ctx)
	if err != nil || usage.Sinks == 0 {
		return false, err
	}
	ends, err := t.logOffsets(ctx, kafkago.LastOffset, firstPartitions(l.partitions))
	return slices.ContainsFunc(ends, func(end int64) bool { return end > 0 }), err
}

// DeleteGroup deletes the sinks' group. The broker refuses while it has a member.
func (t *Transport) DeleteGroup(ctx context.Context) error {
	res, err := t.client.DeleteGroups(ctx, &kafkago.DeleteGroupsRequest{GroupIDs: []string{t.options.Group}})
	if err == nil {
		err = res.Errors[t.options.Group]
	}
	return explainDeletion(err, "group "+t.options.Group)
}

// DeleteTopic deletes the topic.
func (t *Transport) DeleteTopic(ctx context.Context) error {
	res, err := t.client.DeleteTopics(ctx, &kafkago.DeleteTopicsRequest{Topics: []string{t.Topic()}})
	if err == nil {
		err = res.Errors[t.Topic()]
	}
	return explainDeletion(err, "topic "+t.Topic())
}

func explainDeletion(err error, what string) error {
	switch {
	case err == nil, isAny(err, kafkago.GroupIdNotFound, kafkago.UnknownTopicOrPartition):
		return nil
	case isAny(err, kafkago.TopicAuthorizationFailed, kafkago.GroupAuthorizationFailed, kafkago.TopicDeletionDisabled):
		return model.Mistake("kafka", "the broker refuses to delete %s (%v)", what, err).Fix("grant Delete on it or delete it yourself, then run the command again")
	}
	return fmt.Errorf("delete Kafka %s: %w", what, err)
}
