package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/plural"
	"github.com/tidemark/tidemark/pipeline/internal/identity"
	"github.com/tidemark/tidemark/pipeline/internal/job"
	"github.com/tidemark/tidemark/pipeline/internal/state"
	"github.com/tidemark/tidemark/pipeline/internal/target"
)

const (
	// stateLimit keeps a silent cluster from holding up a check a second time.
	stateLimit = 3 * time.Second
	// admitLimit outlasts the wait of Admit for a replica or a leader.
	admitLimit = 30 * time.Second
)

// Admit fails unless the node's databases are those that the pipeline follows. Run, Assist, Ask and Control do that themselves.
func (n *Node) Admit(ctx context.Context) error { return n.guard.AdmitCommand(ctx) }

// sourceChange is how the configured databases differ from the pipeline's.
type sourceChange struct {
	identity.Comparison
	// requires is the flag without which the change meets with refusal, if there is one.
	requires string
	refusal  error
}

func (n *Node) sourceChange(ctx context.Context) (change sourceChange, err error) {
	err = n.Admit(ctx)
	mismatch, refused := errors.AsType[*identity.MismatchError](err)
	switch {
	case refused && mismatch.OtherDatabase:
		change.requires = model.NewSourceFlag
	case refused:
		change.requires = model.PruneFlag
	case err != nil:
		return change, err
	}
	change.refusal = err
	change.Comparison, err = n.guard.Compare(ctx)
	return change, err
}

// replacesServer reports whether the saved position may mean nothing to a configured server.
func (c sourceChange) replacesServer() bool {
	return c.requires == model.NewSourceFlag || c.Worst.Verdict == identity.Failover
}

// planDeletes adds the documents that an index would lose with another database, fewer servers or other rows.
func (n *Node) planDeletes(ctx context.Context, plan model.IndexPlan, s *state.State, change sourceChange, source model.Source, bound model.Plan) (model.IndexPlan, error) {
	changes := func(keys ...string) bool {
		return slices.ContainsFunc(plan.Changes, func(c model.KeyChange) bool { return slices.Contains(keys, c.Key) })
	}
	var reasons []string
	if change.replacesServer() {
		reasons = append(reasons, change.Worst.Now.Key()+": "+change.Worst.Difference())
	}
	for _, missing := range change.Missing {
		reasons = append(reasons, identity.Removal(missing))
	}
	otherTables := changes("table", "tables", "servers", "sources")
	if len(reasons) > 0 || otherTables || changes("select", "where") {
		var err error
		if plan, err = n.countDeletes(ctx, plan, s, source, bound); err != nil {
			return plan, err
		}
	}
	plan.Requires = change.requires
	if plan.Requires == "" && otherTables && plan.Deletes > 0 {
		plan.Requires = model.PruneFlag
	}
	if len(reasons) > 0 && (plan.Requires != "" || plan.Deletes > 0) {
		plan.Reasons = append(reasons, plan.Reasons...)
		if plan.Action == model.PlanNothing || plan.Action == model.PlanUpdate {
			plan.Action, plan.Rows = model.PlanReconcile, bound.Estimate()
		}
	}
	if len(change.Returning) > 0 {
		plan.Reasons = append(plan.Reasons, "servers that were removed are to be followed again: "+strings.Join(change.Returning, ", "))
		if plan.Action == model.PlanNothing {
			plan.Action = model.PlanUpdate
		}
	}
	return plan, nil
}

// countDeletes counts the served documents that bound has no row for.
func (n *Node) countDeletes(ctx context.Context, plan model.IndexPlan, s *state.State, source model.Source, bound model.Plan) (model.IndexPlan, error) {
	o := n.options
	indexes, err := o.Cluster.Describe(ctx, plan.Index)
	live, exists := liveAmong(s, plan.Index, indexes)
	if err != nil || !exists {
		return plan, err
	}
	// A rebuild is a way out for an index that is closed or red, so that must not fail its plan.
	if unreadable := o.Cluster.Refresh(ctx, []string{live.Index()}); unreadable != nil {
		plan.Reasons = append(plan.Reasons, fmt.Sprintf("the documents that it would lose cannot be counted: %v", unreadable))
		return plan, ctx.Err()
	}
	if plan.Documents, err = o.Cluster.Count(ctx, live.Index()); err != nil {
		return plan, err
	}
	t := target.New(live, bound, o.Cluster, o.PageSize, o.Log)
	pace := n.comparison(source, t, &model.Job{}, func(model.Job) {}).Pace
	err = t.EachListed(ctx, model.Filter{}, &model.ListCursor{}, func(ids []string) error {
		absent, err := bound.Absent(ctx, ids)
		plan.Deletes += int64(len(absent))
		if model.IsError[*model.RowError](err) {
			plan.Reasons = slices.Compact(append(plan.Reasons, "some rows cannot be read, so it may lose more documents than are counted"))
		} else if err != nil {
			return err
		}
		return pace(ctx, len(ids))
	})
	return plan, err
}

// Consent is what a person has allowed an apply to do.
type Consent struct{ NewSource, Prune, Force bool }

// ApplyDatabases makes the configured databases the pipeline's, as far as consent allows, and approves the deletes that
// plans show. It returns the plans for what is then left. Without the consent that a plan requires, it changes nothing.
func (n *Node) ApplyDatabases(ctx context.Context, plans []model.IndexPlan, consent Consent) ([]model.IndexPlan, error) {
	change, err := n.sourceChange(ctx)
	if err != nil {
		return nil, err
	}
	if !consent.NewSource && (change.requires == model.NewSourceFlag || change.requires == model.PruneFlag && !consent.Prune) {
		return nil, change.refusal
	}
	for _, plan := range plans {
		if plan.Requires != "" && !consent.Prune && !consent.NewSource {
			return nil, model.Mistake("indexes."+plan.Index, "its new tables lack %d of the %d %s, so nothing was changed", plan.Deletes, plan.Documents, plural.Noun(plan.Documents, "document")).
				Fix("correct the definition, or delete them with `tidemark apply --prune`")
		}
	}
	replaces := consent.NewSource && change.replacesServer()
	if !replaces && len(change.Missing)+len(change.Returning) == 0 {
		return plans, nil
	}
	for err = model.ErrConflict; errors.Is(err, model.ErrConflict); {
		err = n.storeDatabases(ctx, change, plans, replaces)
	}
	if err != nil {
		return nil, err
	}
	return n.Plan(ctx)
}

// storeDatabases edits the state itself, since a leader would refuse the new databases, or not know them.
func (n *Node) storeDatabases(ctx context.Context, change sourceChange, plans []model.IndexPlan, replaces bool) error {
	doc, stamp, err := n.options.Store.State().Load(ctx)
	if err != nil {
		return err
	}
	if replaces && state.Alive(doc.Lease) {
		return model.Mistake(change.Worst.Now.Key(), "%s, and %s leads it, so nothing was changed", change.Worst.Difference(), doc.Lease.Owner).
			Fix("stop every process first; the lease of one that was killed runs out by itself")
	}
	s := state.New(doc, job.Traits)
	record := change.Next
	record.Removed = slices.DeleteFunc(slices.Clone(record.Removed), func(name string) bool { return slices.Contains(change.Returning, name) })
	for _, missing := range change.Missing {
		record.Removed = append(record.Removed, missing.Name)
	}
	s.NoteDatabases(record)
	if replaces {
		s.ForgetPosition()
	}
	for _, plan := range plans {
		if !replaces && len(change.Returning) == 0 && plan.Deletes == 0 {
			continue
		}
		indexes, err := n.options.Cluster.Describe(ctx, plan.Index)
		if err != nil {
			return err
		}
		s.Align(plan.Index, indexes) // the state may have been lost
		s.RequestSourceChange(plan.Index, plan.Deletes)
	}
	s.EndTerm()
	return n.options.Store.State().Save(ctx, s.Document(), stamp)
}

// CheckDatabases finds a mismatch that Admit would refuse. A server that cannot be used is for its own checks to report.
func (n *Node) CheckDatabases(ctx context.Context) []Finding {
	loading, stop := context.WithTimeout(ctx, stateLimit)
	defer stop()
	if _, _, err := n.options.Store.State().Load(loading); err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, admitLimit)
	defer cancel()
	mismatch, refused := errors.AsType[*identity.MismatchError](n.Admit(ctx))
	if !refused {
		return nil
	}
	return []Finding{mismatch.Finding()}
}
