// Package target reads what belongs to one generation, from MySQL and from its
// index. Every read is a page of bounded size, and is retried through outages.
package target

import (
	"log/slog"
	"slices"
	"sync/atomic"

	"github.com/tidemark/tidemark/internal/model"
)

// Target is a generation with its plan.
type Target struct {
	// Generation is as it was when the target was made.
	Generation model.Generation
	Index      string
	Plan       model.Plan
	// Following is false until a new generation's fill has begun. Nothing is
	// written to it before, so whatever happened earlier cannot concern it.
	Following atomic.Bool

	// foreign is nil if Index is the generation's own.
	foreign  *Foreign
	cluster  model.DocumentReader
	pageSize int
	log      *slog.Logger
	waits    waits
	// These shrink when documents turn out to be large.
	readLimit, fetchLimit batchLimit
}

// New returns a target whose pages have pageSize ids.
func New(g model.Generation, plan model.Plan, cluster model.DocumentReader, pageSize int, log *slog.Logger) *Target {
	t := &Target{Generation: g, Index: g.Index(), Plan: plan, cluster: cluster, pageSize: pageSize, log: log.With("index", g.Index())}
	t.waits.open = map[*wait]struct{}{}
	t.readLimit.Store(MaxRead)
	t.fetchLimit.Store(MaxRead)
	return t
}

// Foreign is an index that something else filled. Pipelines are those that our own documents would pass through.
type Foreign struct {
	Index     string
	Pipelines []string
}

// PointAt makes a new target read another index in place of its generation's.
func (t *Target) PointAt(foreign Foreign) { t.Index, t.foreign = foreign.Index, &foreign }

// Set is the targets of one term, in the order of their generations.
type Set []*Target

// Find returns the target of an index, or nil.
func (ts Set) Find(index string) *Target {
	if i := slices.IndexFunc(ts, func(t *Target) bool { return t.Index == index }); i >= 0 {
		return ts[i]
	}
	return nil
}

// Indexes returns the names of the targets' indexes.
func (ts Set) Indexes() (indexes []string) {
	for _, t := range ts {
		indexes = append(indexes, t.Index)
	}
	return indexes
}

// Plans returns the targets' plans.
func (ts Set) Plans() (plans []model.Plan) {
	for _, t := range ts {
		plans = append(plans, t.Plan)
	}
	return plans
}
