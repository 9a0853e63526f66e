package kafka

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/tidemark/tidemark/internal/model"
)

const (
	checkTimeout = 5 * time.Second

	// Less than these works, but is worth a warning.
	ampleRetention      = 24 * time.Hour
	ampleRetentionBytes = 1 << 30
	ampleMessageBytes   = 1_000_000
)

const connectionFix = "start the broker, or correct kafka.brokers; if its listener wants TLS or a login, set kafka.tls or kafka.sasl"

// Ping asks a broker for the topic, which need not exist. A refusal that
// waiting will not cure is a *model.ConfigError.
func (t *Transport) Ping(ctx context.Context) error {
	if err := t.checkOneCluster(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	_, err := t.freshLayout(ctx)
	if err = t.explain(err); err == nil || model.NeedsOperator(err) {
		return err
	}
	return fmt.Errorf("%s: %w; %s", strings.Join(t.options.Brokers, ", "), err, connectionFix)
}

// Check tests the connection and the topic's settings. It changes nothing.
func (t *Transport) Check(ctx context.Context) []model.Finding {
	if mistake, ok := errors.AsType[*model.ConfigError](t.checkOneCluster(ctx)); ok {
		return []model.Finding{mistake.Finding()}
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	client, disconnect := t.newClient()
	defer disconnect()

	connection := model.Finding{Severity: model.Problem, Subject: "kafka connection", Tolerated: true}
	brokers := strings.Join(t.options.Brokers, ", ")
	l, err := t.layoutBy(ctx, client)
	if err = t.explain(err); err != nil {
		connection.Seen = fmt.Sprintf("%s: %v", brokers, err)
		if !model.NeedsOperator(err) {
			connection.Fix = connectionFix
		}
		return []model.Finding{connection}
	}
	connection.Severity, connection.Seen = model.Passed, fmt.Sprintf("%s answers; brokers in the cluster: %d", brokers, l.brokers)
	if l.partitions == 0 {
		return []model.Finding{connection, t.checkCreation(ctx, client, l)}
	}
	findings := []model.Finding{connection, {
		Severity: model.Passed, Subject: "kafka topic",
		Seen: fmt.Sprintf("%s exists; partitions: %d, replicas: %d", t.Topic(), l.partitions, l.replicas),
	}}
	settings, err := t.topicSettings(ctx, client)
	if err != nil {
		return append(findings, model.Finding{
			Severity: model.Unchecked, Subject: "kafka topic settings", Seen: err.Error(),
			Fix: "grant DescribeConfigs on topic " + t.Topic() + ", and see that the brokers' advertised.listeners can be reached from here",
		})
	}
	return append(findings, t.judgeSettings(settings, l)...)
}

func (t *Transport) checkCreation(ctx context.Context, client *kafkago.Client, l layout) model.Finding {
	config := t.newTopic(l.brokers)
	finding := model.Finding{Subject: "kafka topic"}
	switch err := t.createTopic(ctx, client, config, true); {
	case err == nil, errors.Is(err, kafkago.TopicAlreadyExists):
		finding.Severity = model.Passed
		finding.Seen = fmt.Sprintf("%s will be created; partitions: %d, replicas: %d", t.Topic(), config.NumPartitions, config.ReplicationFactor)
	case model.NeedsOperator(err):
		finding.Severity, finding.Seen = model.Problem, err.Error()
	case errors.Is(err, kafkago.TopicAuthorizationFailed):
		// A sink's user need not be able to.
		finding.Severity, finding.Seen = model.Warning, t.Topic()+" is missing, and this user may not create it"
		finding.Fix = "create the topic, or grant Create on it to the user that captures"
	default:
		finding.Severity, finding.Seen = model.Unchecked, fmt.Sprintf("%s is missing; asking whether it can be created: %v", t.Topic(), err)
		finding.Fix, finding.Retry = "see that the brokers' advertised.listeners can be reached from here", true
	}
	return finding
}

func (t *Transport) topicSettings(ctx context.Context, client *kafkago.Client) (map[string]string, error) {
	res, err := client.DescribeConfigs(ctx, &kafkago.DescribeConfigsRequest{
		Resources: []kafkago.DescribeConfigRequestResource{{ResourceType: kafkago.ResourceTypeTopic, ResourceName: t.Topic()}},
	})
	if err != nil {
		return nil, err
	}
	settings := map[string]string{}
	for _, resource := range res.Resources {
		if resource.Error != nil {
			return nil, resource.Error
		}
		for _, entry := range resource.ConfigEntries {
			settings[entry.ConfigName] = entry.ConfigValue
		}
	}
	return settings, nil
}

func (t *Transport) judgeSettings(settings map[string]string, l layout) []model.Finding {
	// Kafka writes -1 for no limit.
	below := func(least int64) func(string) bool {
		return func(value string) bool {
			n, err := strconv.ParseInt(value, 10, 64)
			return err != nil || n >= 0 && n < least
		}
	}
	const overtaken = "sinks that fall further behind cost a full reconcile"
	rules := []struct {
		name         string
		wrong        func(value string) bool
		severity     model.Severity
		harm, better string
	}{
		{"cleanup.policy", func(v string) bool { return strings.Contains(v, "compact") },
			model.Problem, "compaction drops events, since indexes share ids", "delete"},
		{"retention.ms", below(ampleRetention.Milliseconds()), model.Warning, overtaken, "604800000"},
		{"retention.bytes", below(ampleRetentionBytes), model.Warning, overtaken, "-1"},
		{"min.insync.replicas", func(v string) bool { return l.replicas >= 3 && below(2)(v) },
			model.Warning, "one broker's failure can lose acknowledged events", "2"},
		{"unclean.leader.election.enable", func(v string) bool { return v == "true" },
			model.Warning, "a failover can lose acknowledged events", "false"},
		{"max.message.bytes", below(ampleMessageBytes), model.Warning, "batches are split, and larger documents fail", "1048588"},
	}
	var findings []model.Finding
	for _, rule := range rules {
		finding := model.Finding{Severity: model.Passed, Subject: "kafka " + rule.name}
		switch value, known := settings[rule.name]; {
		case !known:
			finding.Severity, finding.Seen = model.Unchecked, "the broker does not tell"
		case rule.wrong(value):
			finding.Severity, finding.Seen = rule.severity, value+": "+rule.harm
			finding.Fix = fmt.Sprintf("kafka-configs.sh --bootstrap-server %s --alter --topic %s --add-config %s=%s",
				t.options.Brokers[0], t.Topic(), rule.name, rule.better)
		default:
			finding.Seen = value
		}
		findings = append(findings, finding)
	}
	return findings
}
