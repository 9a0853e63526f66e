package tidemark

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/plural"
)

// Removal is what Destroy deletes and leaves, each in words.
type Removal struct{ Deleted, Kept []string }

// deletion is one of the things that Destroy deletes.
type deletion struct {
	what string
	do   func(context.Context) error
}

// Destroy deletes all that the pipeline created, unless one of its processes runs. It needs MySQL only if its address is new.
// It first gives confirm the list, and stops at its error. If it is interrupted, it can be repeated.
func (p *Pipeline) Destroy(ctx context.Context, confirm func(Removal) error) error {
	if err := p.Reach(ctx, Elasticsearch, Kafka); err != nil {
		return err
	}
	deletions, removal, err := p.planRemoval(ctx)
	if err != nil {
		return err
	}
	if err := confirm(removal); err != nil {
		return err
	}
	// A process may have started while someone was thinking.
	if _, now, err := p.planRemoval(ctx); err != nil {
		return err
	} else if !slices.Equal(now.Deleted, removal.Deleted) {
		return errors.New("the pipeline has changed meanwhile, so nothing was deleted; run the command again")
	}
	for _, d := range deletions {
		if err := d.do(ctx); err != nil {
			return err
		}
	}
	return nil
}

// planRemoval puts the state index last, since it tells a second attempt what is left.
func (p *Pipeline) planRemoval(ctx context.Context) (deletions []deletion, removal Removal, _ error) {
	if err := p.node.Admit(ctx); err != nil {
		return nil, removal, err
	}
	status, err := p.node.Status(ctx)
	if err != nil {
		return nil, removal, err
	}
	if leader := status.Leader; leader != nil && leader.Alive {
		return nil, removal, model.Mistake("", "%s leads the pipeline", leader.ID).Fix("stop every process first; the lease of one that was killed runs out by itself")
	}
	if deletions, removal.Kept, err = p.planKafkaRemoval(ctx); err != nil {
		return nil, removal, err
	}
	owned, copies, err := p.node.Owned(ctx)
	if err != nil {
		return nil, removal, err
	}
	for _, index := range copies {
		removal.Kept = append(removal.Kept, "index "+index+", which this pipeline is not known to have created")
	}
	indexes := slices.Concat(slices.Collect(maps.Values(owned))...)
	slices.Sort(indexes)
	if stateIndex, err := p.cluster.Store.ExistingIndex(ctx); err != nil {
		return nil, removal, err
	} else if stateIndex != "" {
		indexes = append(indexes, stateIndex)
	}
	for _, index := range indexes {
		deletions = append(deletions, deletion{"index " + index, func(ctx context.Context) error { return p.cluster.Cluster.DeleteIndex(ctx, index) }})
	}
	for _, d := range deletions {
		removal.Deleted = append(removal.Deleted, d.what)
	}
	return deletions, removal, nil
}

func (p *Pipeline) planKafkaRemoval(ctx context.Context) (deletions []deletion, kept []string, _ error) {
	doc, _, err := p.cluster.Store.State().Load(ctx)
	if err != nil {
		return nil, nil, err
	}
	last := doc.Transport
	if last.Topic != "" && (p.transport == nil || last.Topic != p.transport.Topic()) {
		kept, last.Created = append(kept, "Kafka topic "+last.Topic+", which the configuration no longer has"), false
	}
	if p.transport == nil {
		return nil, kept, nil
	}
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	usage, err := p.transport.Usage(limited)
	if err != nil {
		return nil, nil, fmt.Errorf("ask Kafka whether sinks are running: %w", err)
	}
	topic, group := "Kafka topic "+p.config.Kafka.Topic, "Kafka group "+p.config.Kafka.Group
	switch {
	case usage.Sinks > 0:
		return nil, nil, model.Mistake("", "%s has %s", group, plural.Of(usage.Sinks, "member")).Fix("stop every sink first; the session of one that was killed runs out by itself")
	case usage.GroupIsShared:
		kept = append(kept, group+", which also reads another topic")
	case usage.GroupExists && last.Created:
		deletions = append(deletions, deletion{group, p.transport.DeleteGroup})
	case usage.GroupExists:
		kept = append(kept, group+", which goes with the topic")
	}
	if usage.TopicExists && last.Created {
		deletions = append(deletions, deletion{topic, p.transport.DeleteTopic})
	} else if usage.TopicExists {
		kept = append(kept, topic+", which this pipeline is not known to have created")
	}
	return deletions, kept, nil
}
