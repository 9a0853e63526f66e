package state

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/model"
)

const (
	// Past so many shards in a job's scope, a reconcile is cheaper to store.
	maxScope = 256
	// serverPatience outlasts a restart or a failover. Passing over a server costs a comparison of its shards, which can take hours.
	serverPatience = time.Minute
)

// FollowShards records a generation's shards and gaps, and adds the job for those that have come, gone or changed since last.
func (s *State) FollowShards(index string, last, now model.Roster, gaps model.Gaps) {
	s.changeGeneration(index, func(g *model.Generation) {
		switch {
		case now.Digest() == "": // Follow has compared the one table's shape
		case g.Roster != last.Digest():
			s.RequestReconcile(index, "it is not known which shards the index had")
		default:
			s.compareRosters(index, last, now)
		}
		for _, server := range g.Gaps.Down {
			if g.Missed && !slices.Contains(gaps.Down, server) {
				s.RequestShards(index, model.Scope{Shards: []model.Shard{{Server: server}}, Deletes: true}, "work passed over server "+server+" while it was down")
			}
		}
		g.Roster, g.Gaps, g.Missed = now.Digest(), gaps, g.Missed && len(gaps.Down) > 0
	})
}

func (s *State) compareRosters(index string, last, now model.Roster) {
	before := map[string]model.Shard{}
	for _, shard := range last {
		before[shard.Name()] = shard
	}
	var scope model.Scope
	var cause string
	note := func(shard model.Shard, deletes bool, what string) {
		scope.Shards, scope.Deletes, cause = append(scope.Shards, shard), scope.Deletes || deletes, cmp.Or(cause, shard.Name()+what)
	}
	for _, shard := range now {
		was, known := before[shard.Name()]
		delete(before, shard.Name())
		switch {
		case shard.Shape == "" || was.Shape == shard.Shape:
		case !known:
			note(shard, false, " is new")
		case was.Shape == "":
			note(shard, true, " can be read again")
		default:
			note(shard, true, " has changed")
		}
	}
	for _, shard := range last {
		if _, gone := before[shard.Name()]; gone {
			note(shard, true, " has gone")
		}
	}
	if cause != "" {
		s.RequestShards(index, scope, cause)
	}
}

// needsServers reports whether a job waits for the servers that are down. Passing over them costs a
// comparison of their shards, and gains nothing if no other is read, or if the job cannot end without them.
func needsServers(j model.Job, gaps model.Gaps) bool {
	return gaps.AllDown || j.Request != "" && len(gaps.Down) > 0 && gaps.Unreadable == ""
}

// WaitForServers returns how much longer a job should wait for the servers that are down, before it passes over them.
func (s *State) WaitForServers(job model.Job) (left time.Duration, why string) {
	g := s.generation(job.Generation)
	if g == nil || g.Missed || !s.wouldPassOver(job, g.Gaps.Down) {
		return 0, ""
	}
	now := s.now()
	since := now
	if known := s.doc.Health.Servers; known != nil {
		for _, h := range *known {
			if h.Down != "" && slices.Contains(g.Gaps.Down, h.Name) {
				since = earliest(since, h.Since)
			}
		}
	}
	return max(0, serverPatience-now.Sub(since)), forServers(g.Gaps)
}

// wouldPassOver leaves out a fill that has not begun, since nothing is served until it does.
func (s *State) wouldPassOver(job model.Job, down []string) bool {
	switch {
	case job.Lookup != nil, job.KeySearch != nil, job.Kind == model.JobExpire, s.traits(job.Kind).Fills && !job.Started:
		return false
	case job.Scope != nil:
		return slices.ContainsFunc(job.Scope.Shards, func(shard model.Shard) bool { return slices.Contains(down, shard.Server) })
	}
	return len(down) > 0
}

func forServers(gaps model.Gaps) string {
	return "for MySQL server " + strings.Join(gaps.Down, ", ") + ", which is down"
}

// NoteMissed records that work on a generation has passed over a server that is down.
func (s *State) NoteMissed(index string) {
	s.changeGeneration(index, func(g *model.Generation) { g.Missed = true })
}

// RequestShards has some shards compared, or with none the whole index. It reports whether that took a new job.
func (s *State) RequestShards(index string, scope model.Scope, cause string) bool {
	g := s.generation(index)
	if g == nil || s.fullPassAhead(index) {
		return false
	}
	var earlier model.Scope
	queued := s.openJob(index, func(j model.Job) bool { return !j.Started && j.Scope != nil })
	if queued != nil {
		earlier = *queued.Scope
	}
	merged := model.Scope{Shards: JoinShards(earlier.Shards, scope.Shards), Deletes: scope.Deletes || earlier.Deletes}
	switch {
	case merged.Shards == nil:
		return s.RequestReconcile(index, cause)
	case queued != nil:
		queued.Scope = &merged
		return false
	}
	s.addJob(*g, model.Job{Kind: model.JobShards, Cause: cause, Scope: &merged})
	return true
}

// JoinShards returns a new list of both. It is nil if the whole index must be compared: more names none, or they are too many.
func JoinShards(known, more []model.Shard) []model.Shard {
	if len(more) == 0 {
		return nil
	}
	joined := slices.Clone(known)
	for _, shard := range more {
		shard.Shape = ""
		if !slices.ContainsFunc(joined, func(other model.Shard) bool { return other.Covers(shard) }) {
			joined = append(joined, shard)
		}
		if len(joined) > maxScope {
			return nil
		}
	}
	return joined
}

// AwaitsServer reports whether a generation is whole but for servers that are down. It catches up by itself once they answer.
func AwaitsServer(g model.Generation) bool {
	down := g.Gaps.Down
	g.Gaps.Down = nil
	return len(down) > 0 && Incomplete(g) == nil
}

// NoteServers records each server's health. What earlier terms knew stays until there is news.
func (s *State) NoteServers(now model.ServersHealth) {
	if len(now) == 0 {
		s.doc.Health.Servers = nil
		return
	}
	for i := range now {
		h := &now[i]
		if known := s.doc.Health.Servers; known != nil {
			was, _ := copyOf(first(*known, func(other model.ServerHealth) bool { return other.Name == h.Name }))
			h.ReadTo = cmp.Or(h.ReadTo, was.ReadTo)
			if h.Down != "" {
				h.Since = earliest(h.Since, was.Since)
			}
		}
	}
	s.doc.Health.Servers = &now
}
