package state

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/model"
)

// roster reads shards written as table=shape.
func roster(text string) (r model.Roster) {
	for shard := range strings.FieldsSeq(text) {
		table, shape, _ := strings.Cut(shard, "=")
		r = append(r, model.Shard{Server: "eu", Database: "shop", Table: table, Shape: shape})
	}
	return r
}

func scopes(s *State) string {
	var jobs []string
	for _, job := range s.doc.Jobs {
		text := string(job.Kind)
		if job.Scope != nil {
			for _, shard := range job.Scope.Shards {
				text += " " + shard.Server + ":" + shard.Table
			}
			text += fmt.Sprint(" deletes=", job.Scope.Deletes)
		}
		jobs = append(jobs, text)
	}
	return strings.Join(jobs, "; ")
}

func TestOnlyShardsThatDifferGetAJob(t *testing.T) {
	var many string
	for i := range maxScope + 1 {
		many += " t" + strconv.Itoa(i) + "=x"
	}
	for _, c := range []struct{ last, now, want string }{
		{"a=x b=x", "a=x b=x", ""},
		{"a=x", "a=x b=x", "shards eu:b deletes=false"},
		{"a=x b=x", "a=x", "shards eu:b deletes=true"},
		{"a=x b=x", "a=y b=x", "shards eu:a deletes=true"},
		{"a=x b=x", "a=x b=", ""},
		{"a=x b=", "a=x b=x", "shards eu:b deletes=true"},
		{"a=x b=", "a=x", "shards eu:b deletes=true"},
		{"a=x", "a=x" + many, "reconcile"},
	} {
		s := settled()
		s.generation(items).Roster = roster(c.last).Digest()
		s.FollowShards(items, roster(c.last), roster(c.now), model.Gaps{})
		if scopes(s) != c.want {
			t.Errorf("from %s to %.20s: got %q, want %q", c.last, c.now, scopes(s), c.want)
		}
	}
}

func TestLostRosterCostsAReconcile(t *testing.T) {
	s := settled()
	s.generation(items).Roster = roster("a=x b=x").Digest()
	s.FollowShards(items, nil, roster("a=x"), model.Gaps{})
	if scopes(s) != "reconcile" {
		t.Errorf("got %q", scopes(s))
	}
}

func TestServerIsComparedOnItsReturnOnlyIfWorkPassedOverIt(t *testing.T) {
	for missed, want := range map[bool]string{false: "", true: "shards eu: deletes=true; shards us: deletes=true"} {
		s, same := settled(), roster("a=x")
		s.generation(items).Roster = same.Digest()
		s.FollowShards(items, same, same, model.Gaps{Down: []string{"eu", "us"}})
		if g, _ := s.Generation(items); !AwaitsServer(g) || Incomplete(g) == nil {
			t.Errorf("an index passes for whole while a server is down")
		}
		if missed {
			s.NoteMissed(items)
		}
		s.FollowShards(items, same, same, model.Gaps{Down: []string{"us"}})
		s.BeginJob("1", 0)
		s.FollowShards(items, same, same, model.Gaps{})
		if scopes(s) != want {
			t.Errorf("missed=%v: got %q, want %q", missed, scopes(s), want)
		}
	}
}

func TestJobWaitsForAServerUnlessPassingOverItHelps(t *testing.T) {
	for name, c := range map[string]struct {
		gaps model.Gaps
		want []model.JobKind
	}{
		"none is down": {model.Gaps{}, []model.JobKind{model.JobFanOut, model.JobRepair}},
		"one is down":  {model.Gaps{Down: []string{"eu"}}, []model.JobKind{model.JobFanOut}},
		"all are down": {model.Gaps{Down: []string{"eu"}, AllDown: true}, nil},
	} {
		s, asked := settled(), request(model.JobRepair)
		asked.ID = "asked"
		s.RequestFanOut(items, lookup("tags", "1"))
		if _, err := s.StartOnLive(asked); err != nil {
			t.Fatal(err)
		}
		s.generation(items).Gaps = c.gaps
		var kinds []model.JobKind
		for _, job := range s.AdmitJobs(nil, func(string) Intake { return Following }) {
			kinds = append(kinds, job.Kind)
		}
		if !slices.Equal(kinds, c.want) {
			t.Errorf("%s: %v start, want %v", name, kinds, c.want)
		}
	}
}

func TestJobGivesAServerAMinuteToReturn(t *testing.T) {
	on := func(server string) *model.Scope { return &model.Scope{Shards: []model.Shard{{Server: server}}} }
	for name, c := range map[string]struct {
		job    model.Job
		down   time.Duration
		missed bool
		want   time.Duration
	}{
		"a catch-up":                     {job: model.Job{Kind: model.JobCatchUp}, down: 10 * time.Second, want: 50 * time.Second},
		"a long outage":                  {job: model.Job{Kind: model.JobCatchUp}, down: time.Hour},
		"a comparison is due anyway":     {job: model.Job{Kind: model.JobCatchUp}, missed: true},
		"the shards of that server":      {job: model.Job{Kind: model.JobShards, Scope: on("eu")}, want: time.Minute},
		"the shards of another":          {job: model.Job{Kind: model.JobShards, Scope: on("us")}},
		"a fan-out":                      {job: model.Job{Kind: model.JobFanOut, Lookup: &model.Lookup{}}},
		"a load that is under way":       {job: model.Job{Kind: model.JobSnapshot, Started: true}, want: time.Minute},
		"a load that has not even begun": {job: model.Job{Kind: model.JobSnapshot}},
	} {
		s := settled()
		now := s.now()
		s.now = func() time.Time { return now }
		s.generation(items).Gaps.Down, s.generation(items).Missed = []string{"eu"}, c.missed
		s.NoteServers(model.ServersHealth{{Name: "eu", Down: "no answer", Since: now.Add(-c.down)}, {Name: "us"}})
		c.job.Generation = items
		if left, _ := s.WaitForServers(c.job); left != c.want {
			t.Errorf("%s: it waits %s, want %s", name, left, c.want)
		}
	}
}
