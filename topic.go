package tidemark

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/pipeline"
)

const (
	topicCheckLimit     = 5 * time.Second
	firstLeaderInterval = 250 * time.Millisecond
)

func (p *Pipeline) checkKafka(ctx context.Context) []model.Finding {
	findings := p.transport.Check(ctx)
	if slices.ContainsFunc(findings, func(f model.Finding) bool { return f.Severity == model.Problem }) {
		return findings
	}
	if mistake, shared := errors.AsType[*model.ConfigError](p.refuseSharedTopic(ctx)); shared {
		return append(findings, mistake.Finding())
	}
	return findings
}

// refuseSharedTopic keeps a new pipeline off a topic that another is using, as when a file is copied and only
// its cluster is changed. The two would share out the partitions, and each cluster would lack the other's share.
func (p *Pipeline) refuseSharedTopic(ctx context.Context) error {
	if p.transport == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, topicCheckLimit)
	defer cancel()
	shared, err := p.topicIsAnothers(ctx)
	if err != nil { // whatever uses the servers next says what is wrong with them
		p.options.Log.Debug("cannot tell whether another pipeline uses the Kafka topic", "error", err)
	}
	if !shared {
		return nil
	}
	return model.Mistake("kafka.topic", "sinks are applying %s in the group %s, but this cluster has nothing of the pipeline %s, so they are another pipeline's",
		p.config.Kafka.Topic, p.config.Kafka.Group, p.config.Name).
		Fix("give this one its own name, kafka.topic and kafka.group; if it replaces the other, stop those sinks first")
}

// awaitTopic returns once a run may use the topic. The checks at its start cannot tell that while the cluster is down.
func (p *Pipeline) awaitTopic(ctx context.Context, duties pipeline.Duties) error {
	if p.transport == nil {
		return nil
	}
	led, err := p.hasHadLeader(ctx)
	if err != nil || led {
		return err
	}
	if err := p.refuseSharedTopic(ctx); err != nil || duties.Capture {
		return err
	}
	// A sink could write nothing yet, and on a topic with earlier events the first leader would take it for another pipeline's.
	p.options.Log.Info("waiting for a leader to start the pipeline")
	for err == nil && !led {
		if err := async.Sleep(ctx, firstLeaderInterval); err != nil {
			return err
		}
		led, err = p.hasHadLeader(ctx)
	}
	return err
}

// hasHadLeader waits for a cluster that is down.
func (p *Pipeline) hasHadLeader(ctx context.Context) (bool, error) {
	return retry.Value(ctx, p.options.Log, "read the pipeline's state", func() (bool, error) {
		doc, _, err := p.cluster.Store.State().Load(ctx)
		return doc.Epoch != 0, err
	})
}

func (p *Pipeline) topicIsAnothers(ctx context.Context) (isNew bool, err error) {
	// An error leaves the question open: a state index that another process has just created cannot be read for a moment.
	if isNew, err := p.isNew(ctx); err == nil && !isNew {
		return false, nil
	}
	if inUse, err := p.transport.InUse(ctx); err != nil || !inUse {
		return false, err
	}
	// One of this pipeline's own processes may have begun meanwhile. It stores its epoch before it publishes.
	err = insist(ctx, func(ctx context.Context) (err error) {
		isNew, err = p.isNew(ctx)
		return err
	})
	return isNew, err
}

// isNew reports whether the cluster has no trace of a leader. A pipeline that has only lost its state still has its generations.
func (p *Pipeline) isNew(ctx context.Context) (bool, error) {
	doc, _, err := p.cluster.Store.State().Load(ctx)
	if err != nil || doc.Epoch != 0 {
		return false, err
	}
	described, err := p.cluster.Cluster.DescribeAll(ctx, p.node.Aliases())
	for _, indexes := range described {
		if slices.ContainsFunc(indexes, func(index model.IndexInfo) bool { return index.Definition != nil }) {
			return false, nil
		}
	}
	return err == nil, err
}
