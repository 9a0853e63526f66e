package rig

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

func (r *Rig) useKafka(s Setup) {
	if s.OwnBroker != nil {
		r.Broker = s.OwnBroker.Addr() // its topics go with it
		return
	}
	broker, err := testenv.SharedKafka(r.Context())
	r.Must(err)
	r.Broker = broker.Addr()
	client := r.KafkaClient()
	r.AtEnd(func(ctx context.Context) error {
		res, err := client.DeleteTopics(ctx, &kafka.DeleteTopicsRequest{Topics: []string{r.Pipeline()}})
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

// KafkaClient has connections of its own, so it holds no stale list of topics.
func (r *Rig) KafkaClient() *kafka.Client {
	transport := &kafka.Transport{}
	r.Cleanup(transport.CloseIdleConnections)
	return &kafka.Client{Addr: kafka.TCP(r.Broker), Transport: transport}
}

// Record is one Kafka record as the broker stores it.
type Record struct {
	Partition  int
	Key, Value string
	// Header and routing are the values of the headers named tidemark and tidemark-routing.
	Header, Routing string
	Compressed      bool
}

// ReadTopic returns all of a topic, each partition in order.
func (r *Rig) ReadTopic(topic string) []Record {
	r.Helper()
	client := r.KafkaClient()
	metadata, err := client.Metadata(r.Ctx, &kafka.MetadataRequest{Topics: []string{topic}})
	r.Must(err)
	r.Must(metadata.Topics[0].Error)
	var records []Record
	for _, partition := range metadata.Topics[0].Partitions {
		for offset, end := int64(0), int64(1); offset < end; {
			res, err := client.Fetch(r.Ctx, &kafka.FetchRequest{
				Topic: topic, Partition: partition.ID, Offset: offset, MaxBytes: 16 << 20, MaxWait: 100 * time.Millisecond,
			})
			r.Must(err)
			r.Must(res.Error)
			fetched := r.unpack(partition.ID, res.Records)
			records = append(records, fetched...)
			offset, end = offset+int64(len(fetched)), res.HighWatermark
		}
	}
	return records
}

// unpack goes batch by batch, since only a batch knows how it was compressed.
func (r *Rig) unpack(partition int, fetched kafka.RecordReader) []Record {
	r.Helper()
	batches := []kafka.RecordReader{fetched}
	if stream, ok := fetched.(*protocol.RecordStream); ok {
		batches = stream.Records
	}
	var records []Record
	for _, reader := range batches {
		batch, isBatch := reader.(*protocol.RecordBatch)
		for {
			next, err := reader.ReadRecord()
			if errors.Is(err, io.EOF) {
				break
			}
			r.Must(err)
			key, keyErr := protocol.ReadAll(next.Key)
			value, valueErr := protocol.ReadAll(next.Value)
			r.Must(errors.Join(keyErr, valueErr))
			rec := Record{Partition: partition, Key: string(key), Value: string(value), Compressed: isBatch && batch.Attributes.Compression() != 0}
			for _, header := range next.Headers {
				switch header.Key {
				case "tidemark":
					rec.Header = string(header.Value)
				case "tidemark-routing":
					rec.Routing = string(header.Value)
				}
			}
			records = append(records, rec)
		}
	}
	return records
}
