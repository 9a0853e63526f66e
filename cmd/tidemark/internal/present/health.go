package present

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/internal/cause"
	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/plural"
	"github.com/tidemark/tidemark/pipeline"
)

// Node is the part of a pipeline.Node that health is judged by.
type Node interface {
	Status(context.Context) (pipeline.Status, error)
}

// Leads reports whether a live process holds the lease.
func Leads(status pipeline.Status) bool { return status.Leader != nil && status.Leader.Alive }

// IsOpen reports whether the job has not ended.
func IsOpen(job model.JobStatus) bool {
	return job.State == model.JobRunning || job.State == model.JobPaused
}

// LiveGeneration returns the generation that the alias points to.
func LiveGeneration(index pipeline.IndexStatus) (_ pipeline.GenerationStatus, built bool) {
	return lists.Find(index.Generations, func(g pipeline.GenerationStatus) bool { return g.State == model.Live })
}

// DescribeOpenJob says how far the job has come.
func DescribeOpenJob(job model.JobStatus) string {
	return fmt.Sprintf("job %s, the %s of %s, is %s at %s", job.ID, job.Kind, job.Index, job.State, ProgressOf(job).Text)
}

// HoldUp says what a wait for an index, or with "" for all, is most likely waiting for.
func HoldUp(ctx context.Context, node Node, alias string) string {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	status, err := node.Status(ctx)
	if err != nil {
		return cause.Unreadable(Unread(err), time.Time{}).String()
	}
	asked := func(index string) bool {
		return alias == "" || index == alias || status.Indexes[index].Pattern == alias
	}
	if c, found := lists.Find(status.Causes, func(c cause.Cause) bool { return c.Delays() && (c.Index == "" || asked(c.Index)) }); found {
		return c.String()
	}
	for _, job := range status.Jobs {
		if job.BlocksWait && asked(job.Index) {
			return DescribeOpenJob(job)
		}
	}
	if name := laggard(status); name != "" {
		return fmt.Sprintf("the changes of MySQL server %s are read %.1fs late", name, status.Servers[name].LagSeconds)
	}
	return fmt.Sprintf("the lag is %.1fs, with %s in Kafka", status.LagSeconds, plural.Of(status.KafkaBacklog, "event"))
}

func delay(status pipeline.Status, alias string) (cause.Cause, bool) {
	return lists.Find(status.Causes, func(c cause.Cause) bool { return c.Delays() && c.Concerns(alias) })
}

// Unread words an error of Node.Status.
func Unread(err error) error { return fmt.Errorf("cannot read the pipeline's state: %w", err) }

// WithNextStep adds its cause's next step and code to an error from reaching the cluster. A mistake names its own fix.
func WithNextStep(err error) error {
	if model.NeedsOperator(err) || errors.Is(err, context.Canceled) {
		return err
	}
	c := cause.Unreadable(err, time.Time{})
	return fmt.Errorf("%w; %s [%s]", err, c.Next, c.Code)
}

// Headline is a pipeline's health, or a document's, in a few words.
type Headline struct {
	// Severity is "" when all is well.
	Severity cause.Severity `json:"severity"`
	Text     string         `json:"text"`
}

// HeadlineOf gives the worst cause. A notice does not keep a pipeline from being in sync.
func HeadlineOf(status pipeline.Status) Headline {
	if c, found := lists.Find(status.Causes, func(c cause.Cause) bool { return c.Severity != cause.Notice }); found {
		return Headline{c.Severity, c.Summary}
	}
	polled := !status.Checkpoint.PolledThrough.IsZero()
	for _, server := range status.Servers {
		polled = polled || !server.Checkpoint.PolledThrough.IsZero()
	}
	if polled {
		return Headline{Text: "Polling is up to date; hard deletes wait for the next reconcile"}
	}
	return Headline{Text: "In sync"}
}
