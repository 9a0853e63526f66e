package generation

import (
	"context"
	"sync"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

// recall tells a plan the generation's last roster, and returns that. It stores the
// present one before the state can name it. A roster that is lost costs a reconcile.
func (m *Manager) recall(ctx context.Context, g model.Generation, plan model.Plan) (model.Roster, error) {
	if plan.Roster().Digest() == "" {
		return nil, nil
	}
	rosters, stamp, err := m.Store.Rosters().Load(ctx)
	if err != nil {
		return nil, err
	}
	last := rosters[g.Roster]
	if err := plan.Recall(ctx, last); err != nil {
		return nil, err
	}
	now := plan.Roster()
	digest := now.Digest()
	m.rosters = append(m.rosters, digest)
	if rosters[digest] != nil {
		return last, nil
	}
	wanted := map[string]model.Roster{digest: now}
	for _, kept := range m.rosters {
		if rosters[kept] != nil {
			wanted[kept] = rosters[kept]
		}
	}
	return last, m.Store.Rosters().Save(ctx, wanted, stamp)
}

func (m *Manager) followShards(g model.Generation, plan model.Plan, last model.Roster) {
	plan.OnMiss(sync.OnceFunc(func() { m.Lease.With(func(s *state.State) { s.NoteMissed(g.Index()) }) }))
	now, gaps := plan.Roster(), plan.Gaps()
	m.Lease.With(func(s *state.State) { s.FollowShards(g.Index(), last, now, gaps) })
	plan.WatchForDrops(m.Lease.Snapshot().ShardsToCompare(g.Index()))
	if gaps.Unreadable != "" {
		m.Notices.warn(gaps.Unreadable+"; the other shards go on", g.Alias)
	}
}
