package generation

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/tidemark/tidemark/internal/changes"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/state"
	"github.com/tidemark/tidemark/pipeline/internal/target"
)

// Prepare makes the state, the cluster and the schema agree, and returns the generations to follow.
func (m *Manager) Prepare(ctx context.Context) (target.Set, error) {
	m.began, m.columns = m.Lease.Snapshot(), map[string]model.ColumnSets{}
	m.locked = storedLocks(m.began)
	m.listed = m.began.Listed(m.Indexes, m.Started)
	aliases := m.Aliases()
	m.Lease.With(func(s *state.State) { s.NoteListed(aliases) })
	for _, alias := range aliases {
		indexes, err := m.Cluster.Describe(ctx, alias)
		if err != nil {
			return nil, err
		}
		m.align(alias, indexes)
		if err := m.ensureLive(ctx, alias, indexes); err != nil {
			return nil, err
		}
	}
	m.forgetEndedLocks(ctx)
	if err := m.findBlocks(ctx); err != nil {
		return nil, err
	}
	// Names are stored before their indexes exist, so none is ever forgotten.
	if err := m.Lease.Save(ctx); err != nil {
		return nil, err
	}
	generations := m.Lease.Snapshot().Generations()
	for _, g := range generations {
		m.rosters = append(m.rosters, g.Roster)
	}
	for _, g := range generations {
		if err := m.prepare(ctx, g); err != nil {
			return nil, err
		}
	}
	if err := m.maintainAliases(ctx); err != nil {
		return nil, err
	}
	return m.targets, nil
}

// Aliases returns the term's indexes in order.
func (m *Manager) Aliases() []string { return slices.Sorted(maps.Keys(m.listed)) }

func (m *Manager) align(alias string, indexes []model.IndexInfo) {
	var found state.Surprises
	m.Lease.With(func(s *state.State) { found = s.Align(alias, indexes) })
	for _, index := range found.TakenOver {
		m.Log.Warn("the stored state does not know the live index; taking it over and reconciling", "index", index)
	}
	for _, index := range found.Unknown {
		m.Notices.warn(index+" is not in the stored state and gets no changes; delete it when you no longer need it", alias)
	}
	for _, index := range found.Deleted {
		m.Log.Error("an index was deleted or replaced", "index", index)
	}
	for _, index := range found.Restored {
		m.Log.Warn("an index was restored from a backup; reconciling", "index", index)
	}
}

// ensureLive gives a new alias its first generation.
func (m *Manager) ensureLive(ctx context.Context, alias string, indexes []model.IndexInfo) error {
	s := m.Lease.Snapshot()
	if _, exists := s.Live(alias); exists {
		return nil
	}
	if _, configured := m.Indexes[alias]; !configured { // only `apply` knows how it is to be built
		delete(m.listed, alias)
		return nil
	}
	if taken := s.CheckNameIsOurs(alias, indexes); taken != nil {
		requests, err := m.Inbox.Requests(ctx)
		if err != nil {
			return err
		}
		asked := slices.ContainsFunc(requests, func(r model.Request) bool { return r.Adopt && r.Alias == alias })
		if m.Adopting || asked || s.AnyOpenJob(func(j model.Job) bool { return j.Adopt && j.Alias == alias }) {
			return nil
		}
		return taken
	}
	if _, err := m.Source.Plan(ctx, alias, m.listed[alias]); err != nil && !errors.Is(err, model.ErrLocked) {
		return err
	}
	m.Lease.With(func(s *state.State) { s.AddLive(alias, m.listed[alias], "the index is new") })
	return nil
}

func (m *Manager) prepare(ctx context.Context, g model.Generation) error {
	plan, last, err := m.bind(ctx, &g)
	switch misfit := model.IsError[*model.ConfigError](err); {
	case misfit && g.Identity == "":
		// That fails a rebuild or an apply, but stops the process if an alias of its own would have no index at all.
		m.Lease.With(func(s *state.State) { s.NoteUncreatable(g, err.Error()) })
		if g.Role != model.Live {
			return nil
		}
		if _, configured := m.Indexes[g.Alias]; configured {
			return err
		}
		delete(m.listed, g.Alias)
		return nil
	case misfit:
		g.Suspended = err.Error()
	case errors.Is(err, model.ErrLocked):
		return m.skipLocked(ctx, g, err)
	case err != nil:
		return err
	default:
		g.Suspended = ""
	}
	m.Lease.With(func(s *state.State) { s.NoteMisfit(g.Index(), g.Suspended) })
	if cause := state.Halted(g); cause != "" {
		if !state.OnlyBlocked(g) {
			m.Notices.warn(g.Index()+" is suspended and gets no changes: "+cause, g.Alias)
		}
		m.Lease.With(func(s *state.State) { s.StopFollowing(g.Index()) })
		return nil
	}
	if g.Role == model.Live {
		if err := m.ensureAlias(ctx, g); err != nil {
			return err
		}
		switch listed := m.listed[g.Alias]; {
		case state.Outdates(g, listed, m.Started):
			m.Notices.warn("this process has an older file than the one that the index was rebuilt with; restart it with the current file", g.Alias)
		case changes.NeedRebuild(g.Definition, listed):
			m.Notices.warn("the configured definition differs from the one being served; a rebuild is due: run `tidemark apply`, or `tidemark rebuild "+g.Alias+"`", g.Alias)
		case !state.SameDefinition(g.Definition, listed):
			m.Notices.warn("the configured settings, aliases or columns differ from those being served; run `tidemark apply`", g.Alias)
		}
	}
	if err := m.maintain(ctx, g, plan); err != nil {
		return err
	}
	for _, notice := range plan.Notices() {
		level := slog.LevelWarn
		if notice.Severity == model.Passed {
			level = slog.LevelInfo
		}
		m.Notices.Announce(ctx, level, notice)
	}
	m.follow(g, plan)
	m.followShards(g, plan, last)
	return nil
}

// bind plans a generation, and gives it an index that maps the plan's fields. It also returns the shards that it last had.
func (m *Manager) bind(ctx context.Context, g *model.Generation) (plan model.Plan, last model.Roster, err error) {
	if g.Unlisted {
		return nil, nil, nil
	}
	m.columns[g.Index()] = g.Definition.KeptColumns
	if plan, err = m.plan(ctx, g); err != nil {
		return nil, nil, err
	}
	m.keepColumns(g, plan)
	if g.Identity == "" {
		if g.Identity, err = m.createIndex(ctx, *g, plan); err != nil {
			return nil, nil, err
		}
		m.Lease.With(func(s *state.State) { s.NoteCreated(g.Index(), g.Identity) })
	}
	last, err = m.recall(ctx, *g, plan)
	if err != nil {
		return nil, nil, err
	}
	changed := g.Shape != plan.Shape() || g.Roster != plan.Roster().Digest()
	if g.Paused == "" && !g.Skipped && changed {
		err = m.Cluster.AddFields(ctx, *g, plan.Fields())
	}
	return plan, last, err
}

func (m *Manager) createIndex(ctx context.Context, g model.Generation, plan model.Plan) (identity string, err error) {
	for created := false; ; created = true {
		indexes, err := m.Cluster.Describe(ctx, g.Alias)
		if err != nil {
			return "", err
		}
		if index, _ := state.FindIndex(indexes, g.Index()); index.Definition != nil {
			return index.Identity, nil
		}
		if created {
			return "", fmt.Errorf("index %s vanished as soon as it was created", g.Index())
		}
		if err := m.Cluster.Create(ctx, g, plan.Fields()); err != nil {
			return "", err
		}
	}
}

func (m *Manager) ensureAlias(ctx context.Context, g model.Generation) error {
	indexes, err := m.Cluster.Describe(ctx, g.Alias)
	if err != nil || state.HasAlias(indexes, g.Index()) {
		return err
	}
	if taken := m.Lease.Snapshot().CheckNameIsOurs(g.Alias, indexes); taken != nil {
		m.Notices.warn(taken.Error(), g.Alias)
		return nil
	}
	return m.Cluster.PointAlias(ctx, g, false)
}

func (m *Manager) follow(g model.Generation, plan model.Plan) {
	var fill model.Job
	var filling bool
	m.Lease.With(func(s *state.State) {
		s.Follow(g.Index(), plan.Shape())
		s.NoteTables(g.Index(), plan.Dependencies())
		fill, filling = s.OpenFill(g.Index())
	})
	g.Definition.Unverified = state.Unverified(g.Definition, m.listed[g.Alias])
	t := target.New(g, plan, m.Cluster, m.PageSize, m.Log)
	t.Following.Store(!filling || fill.Started)
	plan.SetScanning(filling)
	m.targets = append(m.targets, t)
}
