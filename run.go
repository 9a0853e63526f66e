package tidemark

import (
	"context"
	"errors"
	"fmt"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline"
)

// Role is the part of the work that a process takes on.
type Role string

// The roles. Capture and Sink need Kafka between them.
const (
	// All does everything. The zero Role means the same.
	All Role = "all"
	// Capture reads MySQL and publishes to Kafka.
	Capture Role = "capture"
	// Sink writes Kafka's events to the indexes.
	Sink Role = "sink"
)

// RunOptions says how to run. The zero value does everything, from the stored position.
type RunOptions struct {
	Role Role
	// ForgetPosition follows MySQL from its present instead, and reconciles.
	ForgetPosition bool
}

// ErrFailedDocuments means that the work is done, except for documents that are
// listed as failures.
var ErrFailedDocuments = errors.New("failed documents remain")

// Run snapshots what is new and follows changes until ctx ends; then it drains,
// saves and returns nil. It starts with the checks of Check, waits for servers
// that are down, and returns only the faults that need an operator.
func (p *Pipeline) Run(ctx context.Context, options RunOptions) error {
	duties, err := p.duties(options)
	if err != nil {
		return err
	}
	p, err = p.awaitApplied(ctx)
	if ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	if err := p.checkAtStart(ctx, duties); err != nil || ctx.Err() != nil {
		return err
	}
	err = p.awaitTopic(ctx, duties)
	if ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	if duties.Capture && p.config.Selects() {
		defer async.Every(ctx, entriesInterval, p.CheckEntries)()
	}
	return p.node.Run(ctx, duties)
}

// RunOnce returns when all that was committed before the call is searchable,
// or with the role Capture, in Kafka. It does the work unless another process
// leads, and then goes on with a due audit for up to ten minutes. It fails if a
// server cannot be reached at its start.
func (p *Pipeline) RunOnce(ctx context.Context, options RunOptions) error {
	duties, err := p.duties(options)
	if err != nil {
		return err
	}
	if !duties.Capture {
		return model.Misconfigured("", "the role sink cannot run once, because only the leader knows where the changes end; run the sink and use `tidemark wait`")
	}
	if err := p.Reach(ctx, Elasticsearch, MySQL, Kafka); err != nil {
		return err
	}
	if p, err = p.Applied(ctx); err != nil {
		return err
	}
	if err := p.checkAtStart(ctx, duties); err != nil {
		return err
	}
	err = p.node.Assist(ctx, duties, func(ctx context.Context) error {
		wait := model.Request{Action: model.AskWait, PublishedOnly: !duties.Sink, Reconcile: p.config.MySQL.Poll}
		if _, err := p.node.Ask(ctx, wait); err != nil {
			return err
		}
		if audited, err := p.node.AdvanceAudits(ctx); err != nil || !audited {
			return err
		}
		// This covers the audit's repairs, and fails if it has stopped before a mass delete.
		_, err := p.node.Ask(ctx, wait)
		return err
	})
	if err != nil {
		return err
	}
	return p.CheckFailures(ctx, "")
}

// RunJob has the leader take up the request, leading if nobody else does, and
// reports the job's progress until it ends. The job is stored, so it outlives
// ctx. The result's ID is empty if it is not known to have started.
func (p *Pipeline) RunJob(ctx context.Context, request model.Request, progress func(model.Job)) (model.Job, error) {
	var job model.Job
	if err := p.Reach(ctx, Elasticsearch, MySQL, Kafka); err != nil {
		return job, err
	}
	p, err := p.Applied(ctx)
	if err != nil {
		return job, err
	}
	err = p.node.Assist(ctx, pipeline.Duties{Capture: true, Sink: true, Adopting: request.Adopt}, func(ctx context.Context) error {
		id, err := p.node.Ask(ctx, request)
		if err != nil {
			return err
		}
		job.ID = id
		if id == "" {
			job.ID = request.JobID
		}
		_, err = p.node.Watch(ctx, job.ID, func(seen model.Job) {
			job = seen
			if progress != nil {
				progress(seen)
			}
		})
		return err
	})
	if err != nil {
		return job, err
	}
	return job, job.Err()
}

// CheckFailures returns ErrFailedDocuments if what applications search lacks
// documents that could not be written. An empty index means every index.
func (p *Pipeline) CheckFailures(ctx context.Context, index string) error {
	p, err := p.Applied(ctx)
	if err != nil {
		return err
	}
	var status pipeline.Status
	err = insist(ctx, func(ctx context.Context) (err error) {
		status, err = p.node.Status(ctx)
		return err
	})
	if err != nil {
		return fmt.Errorf("count the failed documents: %w", err)
	}
	failed := 0
	for _, alias := range p.node.Aliases() {
		for _, g := range status.Indexes[alias].Generations {
			if g.State == model.Live && (index == "" || index == alias || index == status.Indexes[alias].Pattern) {
				failed += g.Failures
			}
		}
	}
	if failed > 0 {
		return fmt.Errorf("%w: %d; see `tidemark failures list`", ErrFailedDocuments, failed)
	}
	return nil
}

func (p *Pipeline) duties(options RunOptions) (pipeline.Duties, error) {
	duties := pipeline.Duties{Capture: options.Role != Sink, Sink: options.Role != Capture, ForgetPosition: options.ForgetPosition}
	switch role := options.Role; {
	case role == "" || role == All:
	case role != Capture && role != Sink:
		return duties, model.Misconfigured("", "there is no role %q; the roles are all, capture and sink", role)
	case p.transport == nil:
		return duties, model.Misconfigured("kafka", "the role %s needs Kafka between the processes; set kafka.brokers, or run with the role all", role)
	case role == Sink && options.ForgetPosition:
		return duties, model.Misconfigured("", "the role sink has no position to forget; do that with the role capture or all")
	}
	return duties, nil
}
