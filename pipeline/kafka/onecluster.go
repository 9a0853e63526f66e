package kafka

import (
	"context"
	"sync"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/tidemark/tidemark/internal/model"
)

// checkOneCluster returns a ConfigError if the listed brokers that answer are of different clusters.
// A client starts from any one of them, so the leader and a sink could each use a topic of its own.
func (t *Transport) checkOneCluster(ctx context.Context) error {
	brokers := t.options.Brokers
	if len(brokers) == 1 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	clusters := make([]string, len(brokers))
	var asking sync.WaitGroup
	for i, broker := range brokers {
		asking.Go(func() {
			client, disconnect := t.newClient()
			defer disconnect()
			res, err := client.Metadata(ctx, &kafkago.MetadataRequest{Addr: kafkago.TCP(broker), Topics: []string{t.Topic()}})
			if err != nil {
				t.options.Log.Debug("cannot ask a broker for its cluster", "broker", broker, "error", err)
				return
			}
			clusters[i] = res.ClusterID
		})
	}
	asking.Wait()
	first := -1
	for i, cluster := range clusters {
		switch {
		case cluster == "":
		case first < 0:
			first = i
		case cluster != clusters[first]:
			return model.Mistake("kafka.brokers", "%s is in cluster %s, and %s in cluster %s", brokers[first], clusters[first], brokers[i], cluster).
				Fix("list only brokers of one cluster")
		}
	}
	return nil
}
