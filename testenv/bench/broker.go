//go:build bench && linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"

	"github.com/tidemark/tidemark/testenv/internal/poll"
)

// broker is Kafka's address.
type broker string

type kafkaClient struct{ *kafka.Client }

// client has connections of its own, so it holds no stale list of topics.
func (b broker) client(in *scope) kafkaClient {
	transport := &kafka.Transport{MetadataTTL: time.Second}
	in.atEnd(func(context.Context) error { transport.CloseIdleConnections(); return nil })
	return kafkaClient{&kafka.Client{Addr: kafka.TCP(string(b)), Transport: transport}}
}

// dropAtEnd deletes a topic at the scope's end, if it exists then.
func (b broker) dropAtEnd(in *scope, topic string) {
	client := b.client(in)
	in.atEnd(func(ctx context.Context) error {
		reply, err := client.DeleteTopics(ctx, &kafka.DeleteTopicsRequest{Topics: []string{topic}})
		if err == nil && !errors.Is(reply.Errors[topic], kafka.UnknownTopicOrPartition) {
			err = reply.Errors[topic]
		}
		return err
	})
}

func (c kafkaClient) create(ctx context.Context, topic string, partitions int) error {
	reply, err := c.CreateTopics(ctx, &kafka.CreateTopicsRequest{
		Topics: []kafka.TopicConfig{{Topic: topic, NumPartitions: partitions, ReplicationFactor: 1}},
	})
	if err == nil {
		err = reply.Errors[topic]
	}
	if err != nil {
		return fmt.Errorf("create the topic %s: %w", topic, err)
	}
	return poll.Until(ctx, func() error { _, err := c.ends(ctx, topic); return err })
}

// ends returns the next offset of each partition.
func (c kafkaClient) ends(ctx context.Context, topic string) ([]int64, error) {
	metadata, err := c.Metadata(ctx, &kafka.MetadataRequest{Topics: []string{topic}})
	if err == nil {
		err = metadata.Topics[0].Error
	}
	if err != nil {
		return nil, fmt.Errorf("look up the topic %s: %w", topic, err)
	}
	var requests []kafka.OffsetRequest
	for _, partition := range metadata.Topics[0].Partitions {
		requests = append(requests, kafka.LastOffsetOf(partition.ID))
	}
	reply, err := c.ListOffsets(ctx, &kafka.ListOffsetsRequest{Topics: map[string][]kafka.OffsetRequest{topic: requests}})
	if err != nil {
		return nil, err
	}
	ends := make([]int64, len(requests))
	for _, partition := range reply.Topics[topic] {
		ends[partition.Partition], err = partition.LastOffset, errors.Join(err, partition.Error)
	}
	return ends, err
}

type record struct {
	offset     int64
	key, value []byte
}

// fetch returns records from offset on as soon as there are any, or none after a short wait.
func (c kafkaClient) fetch(ctx context.Context, topic string, partition int, offset, maxBytes int64) ([]record, error) {
	reply, err := c.Fetch(ctx, &kafka.FetchRequest{
		Topic: topic, Partition: partition, Offset: offset, MinBytes: 1, MaxBytes: maxBytes, MaxWait: 500 * time.Millisecond,
	})
	if err == nil {
		err = reply.Error
	}
	if err != nil {
		return nil, fmt.Errorf("read the topic %s: %w", topic, err)
	}
	var records []record
	for {
		next, err := reply.Records.ReadRecord()
		if errors.Is(err, io.EOF) {
			return records, nil
		} else if err != nil {
			return nil, err
		}
		key, keyErr := drain(next.Key)
		value, valueErr := drain(next.Value)
		if err := errors.Join(keyErr, valueErr); err != nil {
			return nil, err
		}
		if next.Offset >= offset { // a batch comes whole
			records = append(records, record{next.Offset, key, value})
		}
	}
}

func drain(data protocol.Bytes) ([]byte, error) {
	if data == nil {
		return nil, nil
	}
	defer data.Close()
	return protocol.ReadAll(data)
}
