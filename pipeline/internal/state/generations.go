package state

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/changes"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/watermark"
)

// Halted returns why a generation gets no changes, or "".
func Halted(g model.Generation) string {
	switch {
	case g.Unlisted:
		return "it is not in the configuration"
	case g.Suspended != "":
		return g.Suspended
	case g.Paused != "":
		return g.Paused + "; " + pausedFix
	case g.Skipped:
		return g.Block.Cause
	}
	return ""
}

// OnlyBlocked reports whether a generation is halted, and will go on by itself once its index takes writes.
func OnlyBlocked(g model.Generation) bool {
	return g.Skipped && !g.Unlisted && g.Suspended == "" && g.Paused == ""
}

// SameDefinition compares definitions as they are stored.
func SameDefinition(a, b model.Definition) bool {
	a.Unverified, b.Unverified = nil, nil // it changes no document
	a.KeptColumns, b.KeptColumns = nil, nil
	a.Bookkeeping, b.Bookkeeping = "", ""
	x, errX := json.Marshal(a)
	y, errY := json.Marshal(b)
	return errX == nil && errY == nil && bytes.Equal(x, y)
}

// Unverified returns the fields that comparisons of a generation leave alone. The configured list
// applies without a rebuild. A generation of another definition keeps its own list too.
func Unverified(built, configured model.Definition) []string {
	if !changes.NeedRebuild(built, configured) {
		return configured.Unverified
	}
	return slices.Concat(built.Unverified, configured.Unverified)
}

// Generations returns every generation, in the order of creation.
func (s *State) Generations() []model.Generation { return slices.Clone(s.doc.Generations) }

// GenerationsOf returns those of one alias.
func (s *State) GenerationsOf(alias string) (own []model.Generation) {
	for i := range s.doc.Generations {
		if s.doc.Generations[i].Alias == alias {
			own = append(own, s.doc.Generations[i])
		}
	}
	return own
}

// Generation finds a generation by the name of its index.
func (s *State) Generation(index string) (model.Generation, bool) { return copyOf(s.generation(index)) }

// Live finds the generation that serves an alias.
func (s *State) Live(alias string) (model.Generation, bool) {
	return copyOf(s.withRole(alias, model.Live))
}

// Retired returns the indexes that wait to be deleted.
func (s *State) Retired() []string { return slices.Clone(s.doc.Retired) }

// Recoveries counts the times that a generation stopped being abandoned, or held before a mass
// delete. A barrier that began before one did not cover the pass that completes the index.
func (s *State) Recoveries() int { return s.recoveries }

func copyOf[T any](found *T) (value T, ok bool) {
	if found != nil {
		value = *found
	}
	return value, found != nil
}

func first[T any](all []T, match func(T) bool) *T {
	if i := slices.IndexFunc(all, match); i >= 0 {
		return &all[i]
	}
	return nil
}

// generation is called in loops over hundreds of indexes, so it formats a name only where the alias fits.
func (s *State) generation(index string) *model.Generation {
	alias := index[:max(0, strings.LastIndex(index, "-"))]
	for i := range s.doc.Generations {
		if g := &s.doc.Generations[i]; g.Alias == alias && g.Index() == index {
			return g
		}
	}
	return nil
}

func (s *State) withRole(alias string, role model.Role) *model.Generation {
	return first(s.doc.Generations, func(g model.Generation) bool { return g.Alias == alias && g.Role == role })
}

// changeGeneration does nothing if the generation was retired meanwhile.
func (s *State) changeGeneration(index string, change func(*model.Generation)) {
	if g := s.generation(index); g != nil {
		change(g)
	}
}

func (s *State) addGeneration(alias string, role model.Role, definition model.Definition) model.Generation {
	s.noteNumber(alias, s.doc.LastNumbers[alias]+1)
	g := model.Generation{Alias: alias, Number: s.doc.LastNumbers[alias], Role: role, Definition: definition}
	s.doc.Generations = append(s.doc.Generations, g)
	return g
}

func (s *State) noteNumber(alias string, number int) {
	if s.doc.LastNumbers == nil {
		s.doc.LastNumbers = map[string]int{}
	}
	s.doc.LastNumbers[alias] = max(s.doc.LastNumbers[alias], number)
}

// AddLive gives an alias an empty live generation, and the snapshot that fills it.
func (s *State) AddLive(alias string, definition model.Definition, cause string) {
	s.addJob(s.addGeneration(alias, model.Live, definition), model.Job{Kind: model.JobSnapshot, Cause: cause})
}

// NoteListed marks the generations whose alias the leader's configuration lacks.
func (s *State) NoteListed(aliases []string) {
	for i := range s.doc.Generations {
		g := &s.doc.Generations[i]
		g.Unlisted = !slices.Contains(aliases, g.Alias)
	}
}

// NoteCreated records the identity of a generation's new index.
func (s *State) NoteCreated(index, identity string) {
	s.changeGeneration(index, func(g *model.Generation) { g.Identity = identity })
}

// NoteUncreatable forgets a generation whose index cannot be created, and frees its number.
func (s *State) NoteUncreatable(g model.Generation, cause string) {
	s.retire(g.Index(), cause)
	s.NoteDeleted(g.Index())
	if s.doc.LastNumbers[g.Alias] == g.Number {
		s.doc.LastNumbers[g.Alias]--
	}
}

// NoteMisfit records why the definition does not fit the schema, or with "" that it fits.
func (s *State) NoteMisfit(index, cause string) {
	s.changeGeneration(index, func(g *model.Generation) { g.Suspended = cause })
}

// NoteRebuildReason records why the mapping does not fit the schema, or with "" that it fits.
func (s *State) NoteRebuildReason(index, reason string) {
	s.changeGeneration(index, func(g *model.Generation) { g.RebuildReason = reason })
}

// StopFollowing records that a halted generation misses changes from now on. Jobs
// that someone asked for fail, unless the halt ends by itself.
func (s *State) StopFollowing(index string) {
	s.changeGeneration(index, func(g *model.Generation) {
		g.Shape = ""
		if OnlyBlocked(*g) {
			return
		}
		g.Resume = nil
		for job := range s.openJobs(index) {
			if !s.traits(job.Kind).BlocksWait {
				s.end(job, model.JobFailed, index+" is suspended: "+Halted(*g))
			}
		}
		if g.Role == model.Building && g.Superseded.IsZero() {
			g.Superseded = s.now()
		}
	})
}

// Follow records that a generation gets changes as documents of a shape, and adds
// the job that brings what it has missed, if anything.
func (s *State) Follow(index, shape string) {
	s.Unqueue(index) // a queue lasts for one term
	s.changeGeneration(index, func(g *model.Generation) {
		g.Wait = model.Wait{}
		if g.Shape == "" { // the last comparison's writes may have been dropped
			g.ReconciledTo = time.Time{}
		}
		switch cause := s.whyNoCatchUp(*g, shape); {
		case g.Shape == shape:
		case cause == "":
			s.rewindJobs(g)
			s.requestCatchUp(*g)
		default:
			s.startOver(index, cause)
		}
		g.Shape, g.Resume = shape, nil
		// No fill will set this now, and without it the generation is never audited.
		if _, filling := s.OpenFill(index); g.Role == model.Live && !filling && g.Abandoned.IsZero() {
			g.Filled = true
		}
	})
}

// startOver follows a change in how documents are built, or a time without
// changes. Cursors may no longer fit, and one reconcile covers all that they had left.
func (s *State) startOver(index, cause string) {
	evidence := model.NoEvidence
	change, changing := s.OpenSourceChange(index)
	for job := range s.openJobs(index) {
		switch traits := s.traits(job.Kind); {
		case traits.Fills && job.Started:
			s.restart(job, model.JobProgress{Rows: job.Rows, Cursor: watermark.Cursor{Phase: watermark.Finished}})
		case traits.Fills:
		case traits.BlocksWait:
			evidence = max(evidence, job.Evidence)
			s.end(job, model.JobDone, "a reconcile took its place")
		default:
			s.restart(job, model.JobProgress{})
		}
	}
	for i := range s.doc.Jobs {
		if job := &s.doc.Jobs[i]; job.Unapplied && job.Generation == index {
			evidence = max(evidence, job.Evidence)
			forgetWork(job)
		}
	}
	s.RequestReconcile(index, cause)
	s.NoteEvidence(index, evidence)
	if changing {
		s.approveSourceChange(index, change.Approved)
	}
}

// NoteFilled records the end of a generation's first load.
func (s *State) NoteFilled(index string) {
	s.changeGeneration(index, func(g *model.Generation) { g.Filled, g.Compared = true, s.now() })
}

// NoteRepaired records that a job has rewritten every difference. That completes a
// generation whose jobs were cancelled before this one was made.
func (s *State) NoteRepaired(job model.Job) {
	s.changeGeneration(job.Generation, func(g *model.Generation) {
		s.noteVerified(g, job)
		g.ReconciledTo, g.Drift.Remaining = job.Began, 0
		if job.Scheduled() { // a command has shown these to its user
			g.Drift.Remaining = job.Report.Unrepairable
		}
		if !g.Abandoned.IsZero() && job.Created.After(g.Abandoned) {
			_, filling := s.OpenFill(job.Generation)
			g.Abandoned, g.Filled = time.Time{}, g.Filled || !filling
			s.recoveries++
		}
	})
}

// Promote makes index the live generation of its alias.
func (s *State) Promote(index string) {
	g, ok := s.Generation(index)
	if !ok {
		return
	}
	if older := s.withRole(g.Alias, model.Previous); older != nil && older.Index() != index {
		s.retire(older.Index(), "its generation was retired")
	}
	if live := s.withRole(g.Alias, model.Live); live != nil {
		live.Role, live.Superseded = model.Previous, s.now()
		s.EndAudits(func(j model.Job) bool { return j.Generation == live.Index() }, "its generation lost the alias")
	}
	promoted := s.generation(index)
	promoted.Role, promoted.Superseded = model.Live, time.Time{}
}

// RetireSuperseded retires the generations that lost their alias longer ago than keep.
func (s *State) RetireSuperseded(keep time.Duration) {
	for _, g := range s.Generations() {
		wanted := s.openJob(g.Index(), func(j model.Job) bool { return s.traits(j.Kind).MovesAlias }) != nil
		if g.Role != model.Live && !wanted && !g.Superseded.IsZero() && s.now().Sub(g.Superseded) > keep {
			s.retire(g.Index(), "its generation was retired")
		}
	}
}

// retire stops following an index and lists it for deletion.
func (s *State) retire(index, reason string) {
	s.doc.Generations = slices.DeleteFunc(s.doc.Generations, func(g model.Generation) bool { return g.Index() == index })
	s.doc.Retired = append(s.doc.Retired, index)
	for job := range s.openJobs(index) {
		s.end(job, model.JobFailed, reason)
	}
}

// NoteDeleted takes an index off the list of those to delete.
func (s *State) NoteDeleted(index string) {
	s.doc.Retired = slices.DeleteFunc(s.doc.Retired, func(name string) bool { return name == index })
}

// PauseFailing pauses the generations that have more than limit failures, and
// returns them. before is the state from when the failures were counted.
func (s *State) PauseFailing(counts map[string]int, limit int, before *State) (paused []model.Generation) {
	for i := range s.doc.Generations {
		g, allowed := &s.doc.Generations[i], limit
		g.FailingSince = earliest(g.FailingSince, s.now())
		if counts[g.Index()] == 0 {
			g.FailingSince = time.Time{}
		}
		retrying := before.AnyOpenJob(func(j model.Job) bool { return j.Kind == model.JobRetry && j.Alias == g.Alias })
		// A retry may start from a full list, but must not double it.
		if retrying || s.doc.LastJob != before.doc.LastJob {
			allowed = max(limit, 2*g.FailuresAtPause)
		}
		if count := counts[g.Index()]; count > allowed && Halted(*g) == "" {
			g.Paused = fmt.Sprintf("%d documents have failed, more than max_failures (%d)", count, limit)
			g.FailuresAtPause = count
			paused = append(paused, *g)
		}
	}
	return paused
}

// Unpause lets an alias's paused generations take writes again. They are reconciled.
func (s *State) Unpause(alias string) {
	for i := range s.doc.Generations {
		if g := &s.doc.Generations[i]; g.Alias == alias && g.Paused != "" {
			g.Paused, g.Shape = "", ""
		}
	}
}
