package chaos

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/segmentio/kafka-go"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/internal/poll"
)

const (
	brokerCount = 3
	// offsetsTopic has one partition, whose leader coordinates the sinks' group.
	offsetsTopic = "__consumer_offsets"
)

// brokers is the shared Kafka broker, or a cluster of three.
type brokers struct {
	// addrs are what the processes are given.
	addrs []string
	nodes []*testenv.Kafka // none of the shared broker
	// links has one for each node. A broker advertises one address, so every process takes it.
	links links

	// busy is held by the fault that has a broker down or moves leaders, and linksBusy by one that has the links.
	busy, linksBusy sync.Mutex
}

func (b *brokers) share(ctx context.Context) error {
	shared, err := testenv.SharedKafka(ctx)
	if err == nil {
		b.addrs = []string{shared.Addr()}
	}
	return err
}

func (b *brokers) start(ctx context.Context) (err error) {
	var each []testenv.KafkaOptions
	for range brokerCount {
		// Clients go where the broker tells them to, so the link must exist first.
		l, err := openLink("")
		if err != nil {
			return err
		}
		b.links = append(b.links, l)
		each = append(each, testenv.KafkaOptions{Advertised: l.addr, Properties: map[string]string{
			"min.insync.replicas":          "2",
			"group.min.session.timeout.ms": "1000",
			// A dead broker's partitions get new leaders before it is back.
			"broker.session.timeout.ms":    "3000",
			"broker.heartbeat.interval.ms": "500",
		}})
	}
	if b.nodes, err = testenv.StartKafkaCluster(ctx, each...); err != nil {
		return err
	}
	b.addrs = b.links.addrs()
	for i, l := range b.links {
		err = errors.Join(err, l.leadTo(b.nodes[i].Addr()))
	}
	return err
}

func (b *brokers) Close() (err error) {
	for _, l := range b.links {
		err = errors.Join(err, l.Close())
	}
	for _, n := range b.nodes {
		err = errors.Join(err, n.Close())
	}
	return err
}

// administer lends a client that goes round the links, and knows nothing from before.
func (b *brokers) administer(work func(*kafka.Client) error) error {
	transport := &kafka.Transport{Dial: func(ctx context.Context, network, addr string) (net.Conn, error) {
		if at := slices.Index(b.links.addrs(), addr); at >= 0 {
			addr = b.nodes[at].Addr()
		}
		return new(net.Dialer).DialContext(ctx, network, addr)
	}}
	defer transport.CloseIdleConnections()
	return work(&kafka.Client{Addr: kafka.TCP(b.addrs...), Transport: transport, Timeout: 10 * time.Second})
}

func (b *brokers) deleteTopic(topic string) error {
	return b.administer(func(client *kafka.Client) error {
		res, err := client.DeleteTopics(context.Background(), &kafka.DeleteTopicsRequest{Topics: []string{topic}})
		if err == nil && !errors.Is(res.Errors[topic], kafka.UnknownTopicOrPartition) {
			err = res.Errors[topic]
		}
		return err
	})
}

// inSync waits until every broker has all of the topic and of the offsets, and returns their partitions.
func (b *brokers) inSync(ctx context.Context, topic string) (partitions []kafka.Partition, err error) {
	look := func(client *kafka.Client) error {
		res, err := client.Metadata(ctx, &kafka.MetadataRequest{Topics: []string{topic, offsetsTopic}})
		if err != nil {
			return err
		}
		partitions = nil
		for _, t := range res.Topics {
			err, partitions = errors.Join(err, t.Error), append(partitions, t.Partitions...)
		}
		for _, p := range partitions {
			if len(p.Isr) != brokerCount {
				return fmt.Errorf("%s/%d has %d replicas in sync", p.Topic, p.ID, len(p.Isr))
			}
		}
		return err
	}
	err = poll.Until(ctx, func() error { return b.administer(look) })
	return partitions, err
}

// restartKafka ends the leader of a partition, and returns once it has caught up again.
func restartKafka(end func(server) error) injector {
	return func(w *world, ctx context.Context, d dice) error {
		b := w.brokers
		b.busy.Lock()
		defer b.busy.Unlock()
		partitions, err := b.inSync(ctx, w.topic())
		if err != nil {
			return err
		}
		p := partitions[d.IntN(len(partitions))]
		w.note("victim: broker %d, which leads %s/%d", p.Leader.ID, p.Topic, p.ID)
		victim := b.nodes[p.Leader.ID-1]
		if err := end(victim); err != nil {
			return err
		}
		if err := victim.Start(ctx); err != nil {
			return err
		}
		_, err = b.inSync(ctx, w.topic())
		return err
	}
}

// moveLeaders gives each partition another leader, and so the group another coordinator.
func (w *world) moveLeaders(ctx context.Context, d dice) error {
	b := w.brokers
	b.busy.Lock()
	defer b.busy.Unlock()
	partitions, err := b.inSync(ctx, w.topic())
	if err != nil {
		return err
	}
	for _, p := range partitions {
		next := p.Leader.ID + d.IntN(brokerCount-1) // counted from 0, so it is never the leader
		order := []int{next%brokerCount + 1, (next+1)%brokerCount + 1, (next+2)%brokerCount + 1}
		err := poll.Until(ctx, func() error {
			return b.administer(func(client *kafka.Client) error { return elect(ctx, client, p, order) })
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// elect makes the first of the brokers the partition's leader.
func elect(ctx context.Context, client *kafka.Client, p kafka.Partition, order []int) error {
	assigned, err := client.AlterPartitionReassignments(ctx, &kafka.AlterPartitionReassignmentsRequest{
		Topic: p.Topic, Timeout: client.Timeout,
		Assignments: []kafka.AlterPartitionReassignmentsRequestAssignment{{PartitionID: p.ID, BrokerIDs: order}},
	})
	if err != nil {
		return err
	}
	err = assigned.Error
	for _, result := range assigned.PartitionResults {
		err = errors.Join(err, result.Error)
	}
	if err != nil {
		return err
	}
	elected, err := client.ElectLeaders(ctx, &kafka.ElectLeadersRequest{Topic: p.Topic, Partitions: []int{p.ID}, Timeout: client.Timeout})
	if err != nil {
		return err
	}
	err = elected.Error
	for _, result := range elected.PartitionResults {
		if !errors.Is(result.Error, kafka.ElectionNotNeeded) { // an earlier try got through
			err = errors.Join(err, result.Error)
		}
	}
	return err
}
