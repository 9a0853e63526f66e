package pipeline

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/tidemark/tidemark/watermark"
)

// prepareGenerations makes the state, the cluster and the schema agree, and
// fills t.targets.
func (t *term) prepareGenerations(ctx context.Context) error {
	t.keeper.with(func(s *State) {
		for i := range s.Generations {
			g := &s.Generations[i]
			_, listed := t.Indexes[g.Alias]
			g.Unlisted = !listed
		}
	})
	for _, alias := range slices.Sorted(maps.Keys(t.Indexes)) {
		indexes, err := t.Cluster.Describe(ctx, alias)
		if err != nil {
			return err
		}
		t.keeper.with(func(s *State) { t.align(s, alias, indexes) })
		if err := t.ensureGeneration(ctx, alias, indexes); err != nil {
			return err
		}
	}
	// Names are stored before their indexes exist, so none is ever forgotten.
	if err := t.keeper.save(ctx); err != nil {
		return err
	}
	for _, g := range t.keeper.snapshot().Generations {
		if err := t.prepareGeneration(ctx, g); err != nil {
			return err
		}
	}
	return nil
}

// align corrects the state where the cluster says otherwise. What exists comes
// first: an old state may miss a live index that has been succeeded since.
func (t *term) align(s *State, alias string, indexes []IndexInfo) {
	for _, index := range indexes {
		number, numbered := generationNumber(alias, index.Name)
		if !numbered {
			continue
		}
		s.noteNumber(alias, number)
		if index.Definition == nil || slices.Contains(s.Retired, index.Name) {
			continue
		}
		switch known := s.generation(index.Name); {
		case known == nil && index.HasAlias:
			// With no shape it is reconciled.
			t.Log.Warn("the stored state does not know the live index; taking it over and reconciling", "index", index.Name)
			s.Generations = append(s.Generations, Generation{Alias: alias, Number: number, Definition: *index.Definition, Identity: index.Identity, Filled: true})
			s.promote(index.Name)
		case known == nil:
			t.node.noticeOnce(index.Name+" is not in the stored state and gets no changes; delete it when you no longer need it", alias)
		case index.HasAlias && known.Role != Live && !aliased(s.withRole(alias, Live), indexes):
			s.promote(index.Name)
		}
	}
	for _, g := range slices.Clone(s.Generations) {
		if g.Alias != alias {
			continue
		}
		switch found := findIndex(indexes, g.Index()); {
		case g.Identity == "" && (found == nil || found.Definition != nil): // yet to be created
		case found == nil || found.Definition == nil:
			t.Log.Error("an index was deleted or replaced", "index", g.Index(), "was", g.Role)
			s.retire(g.Index(), "its index was deleted or replaced")
			if g.Identity == "" {
				s.spare(g.Index()) // it may never have been ours
			}
			if g.Role == Live && g.Suspended == "" {
				s.addJob(s.addGeneration(alias, Live, g.Definition), Job{Kind: JobSnapshot, Cause: g.Index() + " was deleted"})
			}
		case found.Identity != g.Identity:
			t.Log.Warn("an index was restored from a backup; reconciling", "index", g.Index())
			s.generation(g.Index()).Identity = found.Identity
			s.doubt(g.Index(), "the index was restored from a backup")
		}
	}
}

func findIndex(indexes []IndexInfo, name string) *IndexInfo {
	if i := slices.IndexFunc(indexes, func(index IndexInfo) bool { return index.Name == name }); i >= 0 {
		return &indexes[i]
	}
	return nil
}

func aliased(g *Generation, indexes []IndexInfo) bool {
	if g == nil {
		return false
	}
	index := findIndex(indexes, g.Index())
	return index != nil && index.HasAlias
}

// foreignHolder returns an index that answers to the alias and is not ours.
func foreignHolder(s *State, alias string, indexes []IndexInfo) string {
	for _, index := range indexes {
		if (index.Name == alias || index.HasAlias) && s.generation(index.Name) == nil && !slices.Contains(s.Retired, index.Name) {
			return index.Name
		}
	}
	return ""
}

func notOurs(alias, holder string) error {
	return Misconfigured("indexes."+alias, "the name is taken by index %q, which this Tidemark pipeline did not create and will not touch; "+
		"choose another name, or take it over with `tidemark rebuild %s --adopt`", holder, alias)
}

// ensureGeneration gives a new alias its first generation.
func (t *term) ensureGeneration(ctx context.Context, alias string, indexes []IndexInfo) error {
	state := t.keeper.snapshot()
	if state.withRole(alias, Live) != nil {
		return nil
	}
	if holder := foreignHolder(&state, alias, indexes); holder != "" {
		inbox, _, err := t.Store.LoadInbox(ctx)
		if err != nil {
			return err
		}
		asked := slices.ContainsFunc(inbox.Requests, func(r Request) bool { return r.Adopt && r.Alias == alias })
		adopting := state.findJob(func(j *Job) bool { return j.Adopt && j.Alias == alias && !j.ended() }) != nil
		if asked || adopting {
			return nil
		}
		if len(t.Indexes) > 1 {
			return fmt.Errorf("%w; if several names are taken, add them to the configuration and adopt them one at a time", notOurs(alias, holder))
		}
		return notOurs(alias, holder)
	}
	if _, err := t.source.Plan(ctx, alias, t.Indexes[alias]); err != nil {
		return err
	}
	t.keeper.with(func(s *State) {
		s.addJob(s.addGeneration(alias, Live, t.Indexes[alias]), Job{Kind: JobSnapshot, Cause: "the index is new"})
	})
	return nil
}

func (t *term) prepareGeneration(ctx context.Context, g Generation) error {
	var plan Plan
	var err error
	if !g.Unlisted {
		plan, err = t.source.Plan(ctx, g.Alias, g.Definition)
		if err == nil && g.Identity == "" {
			g.Identity, err = t.createIndex(ctx, g, plan)
		}
		if err == nil && g.Paused == "" && g.Shape != plan.Shape() {
			err = t.Cluster.AddFields(ctx, g, plan.Fields())
		}
	}
	switch misfit := is[*ConfigError](err); {
	case misfit && g.Identity == "":
		return t.dropUnborn(g, err)
	case misfit:
		g.Suspended = err.Error()
	case err != nil:
		return err
	default:
		g.Suspended = ""
	}
	if g.halted() != "" {
		t.halt(g)
		return nil
	}
	if g.Role == Live {
		if err := t.ensureAlias(ctx, g); err != nil {
			return err
		}
		if !g.Definition.equal(t.Indexes[g.Alias]) {
			t.node.noticeOnce("the configured definition differs from the one being served; a rebuild is due: run `tidemark rebuild "+g.Alias+"`", g.Alias)
		}
	}
	if err := t.maintain(ctx, &g, plan); err != nil {
		return err
	}
	for _, notice := range plan.Notices() {
		t.node.Announce(ctx, slog.LevelWarn, notice)
	}
	t.follow(g, plan)
	return nil
}

func (t *term) createIndex(ctx context.Context, g Generation, plan Plan) (identity string, err error) {
	for created := false; ; created = true {
		indexes, err := t.Cluster.Describe(ctx, g.Alias)
		if err != nil {
			return "", err
		}
		if index := findIndex(indexes, g.Index()); index != nil && index.Definition != nil {
			return index.Identity, nil
		}
		if created {
			return "", fmt.Errorf("index %s vanished as soon as it was created", g.Index())
		}
		if err := t.Cluster.Create(ctx, g, plan.Fields()); err != nil {
			return "", err
		}
	}
}

// dropUnborn forgets a generation whose index could not be created. That fails
// a rebuild, but stops the process if the alias would have no index at all.
func (t *term) dropUnborn(g Generation, cause error) error {
	t.keeper.with(func(s *State) {
		s.retire(g.Index(), cause.Error())
		s.spare(g.Index())
		if s.LastNumbers[g.Alias] == g.Number {
			s.LastNumbers[g.Alias]--
		}
	})
	if g.Role == Live {
		return cause
	}
	return nil
}

func (t *term) halt(g Generation) {
	t.node.noticeOnce(g.Index()+" is suspended and gets no changes: "+g.halted(), g.Alias)
	g.Shape = ""
	t.keeper.with(func(s *State) {
		// Whoever asked for a job is told; what the index is owed stays owed.
		for i := range s.Jobs {
			if job := &s.Jobs[i]; job.Generation == g.Index() && !job.ended() && !job.owed() {
				job.end(JobFailed, g.Index()+" is suspended: "+g.halted())
			}
		}
		if g.Role == Building && g.Superseded.IsZero() {
			g.Superseded = time.Now()
		}
		*s.generation(g.Index()) = g
	})
}

func (t *term) ensureAlias(ctx context.Context, g Generation) error {
	indexes, err := t.Cluster.Describe(ctx, g.Alias)
	if err != nil || aliased(&g, indexes) {
		return err
	}
	state := t.keeper.snapshot()
	if holder := foreignHolder(&state, g.Alias, indexes); holder != "" {
		t.node.noticeOnce(notOurs(g.Alias, holder).Error(), g.Alias)
		return nil
	}
	return t.Cluster.PointAlias(ctx, g, false)
}

func (t *term) follow(g Generation, plan Plan) {
	target := newTarget(g, plan)
	t.keeper.with(func(s *State) {
		if g.Shape != plan.Shape() {
			g.Shape = plan.Shape()
			s.reshape(g.Index())
		}
		*s.generation(g.Index()) = g
		fill := s.openJob(g.Index(), (*Job).fills)
		target.following.Store(fill == nil || fill.Started)
		plan.SetScanning(fill != nil)
	})
	t.targets = append(t.targets, target)
}

// reshape follows a change in how documents are built, or a time without
// changes. Cursors may no longer fit, and one reconcile covers what they owed.
func (s *State) reshape(index string) {
	for i := range s.Jobs {
		switch job := &s.Jobs[i]; {
		case job.Generation != index || job.ended():
		case job.fills():
			if job.Started {
				job.Cursor = watermark.Cursor{Phase: watermark.Finished}
			}
		case job.owed():
			job.end(JobDone, "a reconcile took its place")
		default:
			job.JobProgress = JobProgress{}
		}
	}
	s.doubt(index, "the schema changed, or changes were not being followed")
}

var errAliasTaken = errors.New("the alias does not lead to the index that Tidemark writes")

// checkIndexes returns ErrReplan if an index or its alias is not as it was.
func (t *term) checkIndexes(ctx context.Context, alias string) error {
	before := t.keeper.snapshot()
	indexes, err := t.Cluster.Describe(ctx, alias)
	if err != nil {
		return err
	}
	for _, g := range before.Generations {
		if g.Alias != alias || g.Identity == "" {
			continue
		}
		if found := findIndex(indexes, g.Index()); found == nil || found.Identity != g.Identity {
			return replan("index %s was deleted or replaced", g.Index())
		}
	}
	live := before.withRole(alias, Live)
	swapping := before.findJob(func(j *Job) bool {
		return j.Alias == alias && !j.ended() && (j.Kind == JobRebuild || j.Kind == JobRollback) &&
			aliased(before.generation(j.Generation), indexes)
	})
	if live == nil || live.halted() != "" || aliased(live, indexes) || swapping != nil {
		return nil
	}
	if holder := foreignHolder(&before, alias, indexes); holder != "" {
		return &FatalError{fmt.Errorf("%w: %s", errAliasTaken, notOurs(alias, holder).Error())}
	}
	return replan("alias %s was moved or removed", alias)
}
