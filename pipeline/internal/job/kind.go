// Package job runs stored long work. Each kind of job is a type in a file of its
// own, and an entry in kinds.
package job

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/apply"
	"github.com/tidemark/tidemark/pipeline/internal/flow"
	"github.com/tidemark/tidemark/pipeline/internal/lease"
	"github.com/tidemark/tidemark/pipeline/internal/state"
	"github.com/tidemark/tidemark/pipeline/internal/target"
)

var kinds = map[model.JobKind]kind{
	model.JobSnapshot:  snapshot{},
	model.JobRebuild:   rebuild{},
	model.JobRollback:  rollback{},
	model.JobReconcile: reconcile{},
	model.JobVerify:    verify{},
	model.JobRepair:    repair{},
	model.JobFanOut:    fanOut{},
	model.JobCascade:   cascade{},
	model.JobExpire:    expire{},
	model.JobReplay:    replay{},
	model.JobCatchUp:   catchUp{},
	model.JobShards:    shards{},
	model.JobRetry:     retryFailures{},
}

type kind interface {
	traits() state.Traits
	// run goes on from the worker's progress.
	run(context.Context, *worker) error
}

// requestable is a kind that a command may ask for.
type requestable interface {
	// accept adds the job to the state and returns its id, or says why not.
	accept(context.Context, *Env, model.Request) (id string, err error)
}

// periodic is a kind that the leader starts by itself.
type periodic interface {
	// interval is how often schedule is called; zero is never.
	interval(model.Tuning) time.Duration
	// schedule adds the jobs that are due.
	schedule(context.Context, *Env) error
}

// Env is what jobs work with during one term.
type Env struct {
	Tuning   model.Tuning
	Source   model.Source
	Cluster  model.Cluster
	Store    model.Store
	Lease    *lease.Holder
	Targets  target.Set
	Lanes    *flow.Lanes
	Barrier  *flow.Barrier
	Pending  *flow.Pending
	Counters *apply.Counters
	Log      *slog.Logger
	// ShortLived is set in a process that leads only for one command.
	ShortLived bool
}

// Traits describes a kind of job. One from a later release has none.
func Traits(name model.JobKind) state.Traits {
	if k, known := kinds[name]; known {
		return k.traits()
	}
	return state.Traits{}
}

// Accept adds the job that a request asks for, and returns its id. A request makes only one.
func Accept(ctx context.Context, env *Env, request model.Request) (string, error) {
	if made, exists := env.Lease.Snapshot().JobFor(request.ID); exists {
		return made.ID, nil
	}
	k, ok := kinds[request.Kind].(requestable)
	if !ok {
		return "", fmt.Errorf("the running leader does not know jobs of kind %q; upgrade it", request.Kind)
	}
	return k.accept(ctx, env, request)
}

// EachPeriodic visits the tasks that start jobs, each with its interval.
func EachPeriodic(env *Env, visit func(interval time.Duration, what string, task func(context.Context) error)) {
	for name, k := range kinds {
		if k, ok := k.(periodic); ok && k.interval(env.Tuning) > 0 {
			visit(k.interval(env.Tuning), "schedule "+string(name)+" jobs", func(ctx context.Context) error { return k.schedule(ctx, env) })
		}
	}
}

// start makes one of the state's transitions that add a requested job.
func (env *Env) start(transition func(*state.State, model.Request) (string, error), request model.Request) (id string, err error) {
	env.Lease.With(func(s *state.State) { id, err = transition(s, request) })
	return id, err
}
