package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"

	"github.com/tidemark/tidemark/testenv"
)

func (r *rig) useKafka(s setup) {
	if s.ownBroker != nil {
		r.broker = s.ownBroker.Addr() // its topics go with it
		return
	}
	broker, err := testenv.SharedKafka(r.Context())
	r.must(err)
	r.broker = broker.Addr()
	client := r.kafkaClient()
	r.atEnd(func(ctx context.Context) error {
		res, err := client.DeleteTopics(ctx, &kafka.DeleteTopicsRequest{Topics: []string{r.pipeline()}})
		if err != nil {
			return err
		}
		for _, err := range res.Errors {
			if err != nil && !errors.Is(err, kafka.UnknownTopicOrPartition) {
				return fmt.Errorf("delete the topic: %w", err)
			}
		}
		return nil
	})
}

// kafkaClient has connections of its own, so it holds no stale list of topics.
func (r *rig) kafkaClient() *kafka.Client {
	transport := &kafka.Transport{}
	r.Cleanup(transport.CloseIdleConnections)
	return &kafka.Client{Addr: kafka.TCP(r.broker), Transport: transport}
}

// record is one Kafka record as the broker stores it.
type record struct {
	partition  int
	key, value string
	// header and routing are the values of the headers named tidemark and tidemark-routing.
	header, routing string
	compressed      bool
}

// readTopic returns all of a topic, each partition in order.
func (r *rig) readTopic(topic string) []record {
	r.Helper()
	client := r.kafkaClient()
	metadata, err := client.Metadata(r.ctx, &kafka.MetadataRequest{Topics: []string{topic}})
	r.must(err)
	r.must(metadata.Topics[0].Error)
	var records []record
	for _, partition := range metadata.Topics[0].Partitions {
		for offset, end := int64(0), int64(1); offset < end; {
			res, err := client.Fetch(r.ctx, &kafka.FetchRequest{
				Topic: topic, Partition: partition.ID, Offset: offset, MaxBytes: 16 << 20, MaxWait: 100 * time.Millisecond,
			})
			r.must(err)
			r.must(res.Error)
			fetched := r.unpack(partition.ID, res.Records)
			records = append(records, fetched...)
			offset, end = offset+int64(len(fetched)), res.HighWatermark
		}
	}
	return records
}

// unpack goes batch by batch, since only a batch knows how it was compressed.
func (r *rig) unpack(partition int, fetched kafka.RecordReader) []record {
	r.Helper()
	batches := []kafka.RecordReader{fetched}
	if stream, ok := fetched.(*protocol.RecordStream); ok {
		batches = stream.Records
	}
	var records []record
	for _, reader := range batches {
		batch, isBatch := reader.(*protocol.RecordBatch)
		for {
			next, err := reader.ReadRecord()
			if errors.Is(err, io.EOF) {
				break
			}
			r.must(err)
			key, keyErr := protocol.ReadAll(next.Key)
			value, valueErr := protocol.ReadAll(next.Value)
			r.must(errors.Join(keyErr, valueErr))
			rec := record{partition: partition, key: string(key), value: string(value), compressed: isBatch && batch.Attributes.Compression() != 0}
			for _, header := range next.Headers {
				switch header.Key {
				case "tidemark":
					rec.header = string(header.Value)
				case "tidemark-routing":
					rec.routing = string(header.Value)
				}
			}
			records = append(records, rec)
		}
	}
	return records
}
