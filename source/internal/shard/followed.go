package shard

import (
	"sync"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/plan"
)

// Followed are the plans of the shards that one server's changes are read for.
type Followed struct {
	Plans []*plan.Plan

	server string
	// places says where each of Plans came from, and counts how many each of the given plans has.
	places []place
	counts []int

	mu sync.Mutex
	// departed are the shards whose drop the log may yet show. dropped are those whose drop it has shown.
	departed, dropped []departure
}

type place struct {
	plan  int
	shard *shard
	// names has the name under which each of the shard's tables is counted, unless that is its own.
	names tableNames
}

// On returns the parts of plans that are on a server.
func On(server string, plans []*Plan) *Followed {
	f := &Followed{server: server, counts: make([]int, len(plans))}
	for i, p := range plans {
		for _, s := range p.departed {
			if s.Server == server {
				f.departed = append(f.departed, departure{i, s})
			}
		}
		names := p.tableNames()
		for _, s := range p.readable {
			if s.Server == server {
				f.Plans, f.places = append(f.Plans, s.plan.Plan), append(f.places, place{i, s, names[s]})
				f.counts[i]++
			}
		}
	}
	return f
}

// Regroup turns changes to Plans into changes to the plans that they are parts of.
func (f *Followed) Regroup(changes model.Changes) model.Changes {
	if len(changes.Stale) == 0 {
		return changes
	}
	grouped := make([]model.Stale, len(f.counts))
	for i := range changes.Stale {
		stale, at := &changes.Stale[i], f.places[i]
		for j := range stale.Lookups {
			stale.Lookups[j].Shard = at.shard.name
		}
		if at.shard.name != "" && stale.ReconcileReason != "" {
			stale.ReconcileShards = []model.Shard{at.shard.Shard}
		}
		at.names.rename(stale)
		grouped[at.plan].Add(stale)
	}
	for i := range grouped {
		if stale := &grouped[i]; len(stale.ReconcileShards) == f.counts[i] && stale.ReconcileReason != "" && f.server != "" {
			stale.ReconcileShards = []model.Shard{{Server: f.server}}
		}
	}
	changes.Stale = grouped
	return changes
}

// Feed returns a feed of Plans as one of the plans that they are parts of.
func (f *Followed) Feed(inner model.Feed) model.Feed { return regrouped{inner, f} }

type regrouped struct {
	model.Feed
	followed *Followed
}

func (r regrouped) Take() model.Changes {
	return r.followed.addDrops(r.followed.Regroup(r.Feed.Take()))
}

// PassOver notes that some work on the plan leaves out the servers that are down.
func (p *Plan) PassOver() {
	if p.passesOver {
		p.missed()
	}
}
