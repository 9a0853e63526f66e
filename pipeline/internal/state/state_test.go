package state

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/watermark"
)

const (
	items  = "items-000001"
	items2 = "items-000002"
	others = "others-000001"
)

func traits(kind model.JobKind) Traits {
	return map[model.JobKind]Traits{
		model.JobSnapshot:  {BlocksWait: true, FullPass: true, Fills: true},
		model.JobRebuild:   {FullPass: true, Fills: true, MovesAlias: true},
		model.JobRollback:  {MovesAlias: true, ReadOnly: true},
		model.JobReconcile: {BlocksWait: true, FullPass: true, Removes: true},
		model.JobFanOut:    {BlocksWait: true},
		model.JobCascade:   {BlocksWait: true},
		model.JobCatchUp:   {BlocksWait: true},
		model.JobVerify:    {ReadOnly: true},
	}[kind]
}

// settled has two filled indexes and no jobs. Its clock moves on a second whenever it is read.
func settled() *State {
	s := New(model.State{Checkpoint: model.Position{Server: "primary"}}, traits)
	now := time.Date(2026, time.June, 1, 0, 0, 0, 0, time.UTC)
	s.now = func() time.Time {
		now = now.Add(time.Second)
		return now
	}
	for _, alias := range []string{"items", "others"} {
		g := s.addGeneration(alias, model.Live, model.Definition{})
		s.changeGeneration(g.Index(), func(g *model.Generation) { g.Identity, g.Shape, g.Filled = "id", "shape", true })
	}
	s.NoteApplied(s.Clone(), []string{items, others})
	return s
}

// describe lists the generations that are not as settled left them, and the jobs.
func describe(s *State) string {
	var facts []string
	for _, g := range s.doc.Generations {
		marks := ""
		for _, mark := range []struct {
			name string
			set  bool
		}{
			{string(g.Role), g.Role != model.Live || g.Number > 1}, {"unfilled", !g.Filled}, {"abandoned", !g.Abandoned.IsZero()},
			{"paused", g.Paused != ""}, {"blocked", g.Block.Cause != ""}, {"skipped", g.Skipped},
		} {
			if mark.set {
				marks += " " + mark.name
			}
		}
		if marks != "" {
			facts = append(facts, g.Index()+marks)
		}
	}
	for _, index := range s.doc.Retired {
		facts = append(facts, index+" retired")
	}
	for _, j := range s.doc.Jobs {
		fact := fmt.Sprint(j.Kind, " ", j.Generation, " ", j.State)
		if j.Lookup != nil {
			fact += fmt.Sprint(" ", j.Lookup.Values)
		}
		facts = append(facts, fact)
	}
	return strings.Join(facts, "; ")
}

func lookup(step string, values ...string) model.Lookup {
	return model.Lookup{Step: step, Values: values}
}

func request(kind model.JobKind) model.Request {
	return model.Request{Kind: kind, Alias: "items", Definition: &model.Definition{}}
}

func TestTransitions(t *testing.T) {
	must := func(_ string, err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	cancel := func(s *State, id string) { must("", s.Control(model.AskCancel, id)) }
	block := func(s *State, indexes ...string) {
		blocks := map[string]model.Block{}
		for _, index := range indexes {
			blocks[index] = model.Block{Cause: "closed"}
		}
		s.NoteBlocks(blocks)
	}
	unblock := func(s *State, shape string) {
		s.StopFollowing(items)
		block(s)
		s.Follow(items, shape)
	}
	for name, c := range map[string]struct {
		do   func(*State)
		want string
	}{
		"triggers join a reconcile that has not started": {func(s *State) {
			s.RequestReconcile(items, "")
			s.RequestReconcile(items, "")
			s.RequestFanOut(items, lookup("tags", "1"))
			s.RequestCascade(items, model.KeySearch{Values: []string{"1"}})
		}, "reconcile items-000001 running"},
		"a trigger during a reconcile earns another": {func(s *State) {
			s.RequestReconcile(items, "")
			s.BeginJob("1", 0)
			s.RequestReconcile(items, "")
		}, "reconcile items-000001 running; reconcile items-000001 running"},
		"waiting fan-outs of one include merge": {func(s *State) {
			s.RequestFanOut(items, lookup("tags", "1"))
			s.BeginJob("1", 0)
			s.RequestFanOut(items, lookup("tags", "2"))
			s.RequestFanOut(items, lookup("brand", "2"))
			s.RequestFanOut(items, lookup("tags", "3", "2"))
		}, "fanout items-000001 running [1]; fanout items-000001 running [2 3]; fanout items-000001 running [2]"},
		"a new shape replaces a fan-out by a reconcile": {func(s *State) {
			s.RequestFanOut(items, lookup("tags", "1"))
			s.Follow(items, "other")
		}, "fanout items-000001 done; reconcile items-000001 running"},
		"a search that fails leaves its waits to a reconcile": {func(s *State) {
			s.RequestCascade(items, model.KeySearch{Values: []string{"1"}})
			last := s.NoteAwaited(items)
			s.ReplaceByReconcile("1", "")
			s.FinishJob("1")
			if !s.WaitIsBlocked([]string{items}, last) || !s.job("2").Awaited {
				t.Error("the wait does not wait for the reconcile, or does not hurry it")
			}
		}, "cascade items-000001 done; reconcile items-000001 running"},
		"cancelling a needed job abandons the index": {func(s *State) {
			s.RequestReconcile(items, "")
			cancel(s, "1")
		}, "items-000001 abandoned; reconcile items-000001 cancelled"},
		"a repair from before the cancelling does not complete it": {func(s *State) {
			must(s.StartOnLive(request(model.JobRepair)))
			s.RequestReconcile(items, "")
			cancel(s, "2")
			s.NoteRepaired(*s.job("1"))
		}, "items-000001 abandoned; repair items-000001 running; reconcile items-000001 cancelled"},
		"a repair fills in place of a cancelled snapshot": {func(s *State) {
			s.AddLive("new", model.Definition{}, "")
			cancel(s, "1")
			must(s.StartOnLive(model.Request{Kind: model.JobRepair, Alias: "new"}))
			s.NoteRepaired(*s.job("2"))
		}, "snapshot new-000001 cancelled; repair new-000001 running"},
		"a generation that an earlier release left unfilled is filled": {func(s *State) {
			s.generation(items).Filled = false
			s.Follow(items, "shape")
		}, ""},
		"a cancelled rebuild retires its generation": {func(s *State) {
			must(s.StartOnNew(request(model.JobRebuild)))
			cancel(s, "1")
		}, "items-000002 retired; rebuild items-000002 cancelled"},
		"a promotion keeps the previous generation for a time": {func(s *State) {
			must(s.StartOnNew(request(model.JobRebuild)))
			s.NoteFilled(items2)
			s.Promote(items2)
			s.FinishJob("1")
			s.RetireSuperseded(time.Hour)
		}, "items-000001 previous; items-000002 live; rebuild items-000002 done"},
		"and then retires it": {func(s *State) {
			s.Promote(s.addGeneration("items", model.Building, model.Definition{}).Index())
			s.RetireSuperseded(0)
		}, "items-000002 live unfilled; items-000001 retired"},
		"a deleted live index gets a successor": {func(s *State) { s.Align("items", nil) },
			"items-000002 live unfilled; items-000001 retired; snapshot items-000002 running"},
		"a restored index is reconciled": {func(s *State) {
			s.Align("items", []model.IndexInfo{{Name: items, Identity: "restored", HasAlias: true, Definition: &model.Definition{}}})
		}, "reconcile items-000001 running"},
		"a restored state index reconciles all": {func(s *State) {
			s.NoteStoreIdentity("first")
			s.NoteStoreIdentity("restored")
		}, "reconcile items-000001 running; reconcile others-000001 running"},
		"leaving a topic reconciles all": {func(s *State) {
			s.UseTopic("events")
			s.UseTopic("")
		}, "reconcile items-000001 running; reconcile others-000001 running"},
		"too many failures pause an index, and fail what was asked of it": {func(s *State) {
			must(s.StartOnLive(request(model.JobRepair)))
			s.PauseFailing(map[string]int{items: 3, others: 2}, 2, s.Clone())
			s.StopFollowing(items)
		}, "items-000001 paused; repair items-000001 failed"},
		"a blocked index is skipped, and its jobs stay": {func(s *State) {
			must(s.StartOnLive(request(model.JobRepair)))
			block(s, items)
			s.StopFollowing(items)
		}, "items-000001 blocked skipped; repair items-000001 running"},
		"none is skipped when all are blocked": {func(s *State) { block(s, items, others) }, "items-000001 blocked; others-000001 blocked"},
		"it catches up from the log": {func(s *State) {
			block(s, items)
			unblock(s, "shape")
		}, "catchup items-000001 running"},
		"one catch-up serves two blocks": {func(s *State) {
			block(s, items)
			unblock(s, "shape")
			s.BeginJob("1", 0)
			block(s, items)
			unblock(s, "shape")
		}, "catchup items-000001 running"},
		"but not after a change of shape": {func(s *State) {
			block(s, items)
			unblock(s, "other")
		}, "reconcile items-000001 running"},
		"a job whose last pages may have been dropped is opened again": {func(s *State) {
			block(s, items)
			s.RequestFanOut(items, lookup("tags", "1"))
			s.BeginJob("1", 0)
			s.FinishJob("1")
			s.NoteApplied(s.Clone(), []string{items})
			unblock(s, "shape")
		}, "fanout items-000001 running [1]; catchup items-000001 running"},
		"but not one that the index has taken": {func(s *State) {
			s.RequestFanOut(items, lookup("tags", "1"))
			s.BeginJob("1", 0)
			s.FinishJob("1")
			s.NoteApplied(s.Clone(), []string{items})
			block(s, items)
			unblock(s, "shape")
		}, "fanout items-000001 done; catchup items-000001 running"},
		"one that cannot be opened again costs a reconcile": {func(s *State) {
			must(s.StartOnLive(request(model.JobRepair)))
			s.BeginJob("1", 0)
			cancel(s, "1")
			block(s, items)
			unblock(s, "shape")
		}, "repair items-000001 cancelled; reconcile items-000001 running"},
		"so does a fill that counted as complete too soon": {func(s *State) {
			must(s.StartOnNew(request(model.JobRebuild)))
			s.Follow(items2, "shape")
			s.BeginJob("1", 0)
			s.NoteFilled(items2)
			block(s, items2)
			block(s)
			s.Follow(items2, "shape")
		}, "items-000002 building; rebuild items-000002 running; reconcile items-000002 running"},
	} {
		t.Run(name, func(t *testing.T) {
			s := settled()
			before := s.Clone()
			c.do(s)
			if describe(s) != c.want {
				t.Errorf("got  %s\nwant %s", describe(s), c.want)
			}
			if changed := describe(before); changed != "" {
				t.Errorf("a copy changed too: %s", changed)
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	start := func(_ string, err error) error { return err }
	for want, refused := range map[string]func(*State) error{
		"no previous generation": func(s *State) error { return start(s.StartOnPrevious(request(model.JobRollback))) },
		"no live generation":     func(s *State) error { return start(s.StartOnLive(model.Request{Alias: "new"})) },
		"there is no job":        func(s *State) error { return s.Control(model.AskPause, "1") },
		"is already running": func(s *State) error {
			s.addJob(*s.generation(items), model.Job{Kind: model.JobRollback})
			return start(s.StartOnNew(request(model.JobRebuild)))
		},
		"too late to cancel": func(s *State) error {
			s.BeginSwap(s.addJob(*s.generation(items), model.Job{Kind: model.JobRollback}))
			return s.Control(model.AskCancel, "1")
		},
		"is suspended": func(s *State) error {
			s.NoteMisfit(items, "a column is missing")
			return start(s.StartOnLive(request(model.JobRepair)))
		},
	} {
		if err := refused(settled()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAdmitJobs(t *testing.T) {
	s := settled()
	s.addJob(*s.generation(items), model.Job{Kind: model.JobSnapshot, Started: true})
	s.RequestReconcile(items, "")
	s.RequestFanOut(others, lookup("tags", "1"))
	s.RequestFanOut(others, lookup("brand", "1"))
	admit := func(running ...string) (ids string) {
		for _, job := range s.AdmitJobs(running, func(string) Intake { return Following }) {
			ids += job.ID
		}
		return ids
	}
	if got := admit(); got != "13" || s.job("2").Waiting != "behind job 1" || s.job("4").Waiting != "behind job 3" {
		t.Errorf("admitted %s of %+v", got, s.doc.Jobs)
	}
	s.NoteProgress("1", model.JobProgress{Cursor: watermark.Cursor{Phase: watermark.Finished}})
	if got := admit("1", "3"); got != "2" {
		t.Errorf("admitted %s once the scan had ended, want the reconcile", got)
	}
}

func TestStateStaysSmall(t *testing.T) {
	s := settled()
	for i := range 200 {
		s.RequestFanOut(items, lookup(strconv.Itoa(i), "1"))
		s.FinishJob(s.addJob(*s.generation(others), model.Job{Kind: model.JobVerify}))
	}
	if got, limit := len(s.doc.Jobs), maxQueuedFanOuts+1+endedJobsKept+1; got > limit || !s.fullPassAhead(items) {
		t.Errorf("%d jobs, want at most %d with a reconcile among them", got, limit)
	}
}

func TestLateWritesEndAndStayBounded(t *testing.T) {
	s, now := settled(), time.Now()
	s.AddLateWrites(model.LateWrites{Index: items, IDs: []string{"a"}, Until: now})
	checked := s.LateWrites()
	s.AddLateWrites(model.LateWrites{Index: items, IDs: []string{"b", "a"}, Until: now})
	s.PruneLateWrites(checked, now.Add(time.Hour))
	if len(s.LateWrites()) != 1 || len(s.LateWrites()[0].IDs) != 2 {
		t.Fatalf("an id that nobody checked must stay: %+v", s.LateWrites())
	}
	s.generation(items).Gaps.Down = []string{"eu"}
	s.PruneLateWrites(s.LateWrites(), now.Add(time.Hour))
	if len(s.LateWrites()) != 1 {
		t.Fatal("a report has ended while a server was down")
	}
	s.generation(items).Gaps.Down = nil
	s.PruneLateWrites(s.LateWrites(), now.Add(time.Hour))
	if len(s.LateWrites()) != 0 || describe(s) != "" {
		t.Fatalf("a report that has ended left %+v and %s", s.LateWrites(), describe(s))
	}
	s.AddLateWrites(model.LateWrites{Index: items, IDs: []string{strings.Repeat("x", maxLateWriteBytes)}, Until: now})
	s.PruneLateWrites(s.LateWrites(), now)
	if len(s.LateWrites()) != 1 || s.LateWrites()[0].IDs != nil || describe(s) != "" {
		t.Fatalf("want one report without ids and no job, got %d and %s", len(s.LateWrites()), describe(s))
	}
	s.PruneLateWrites(s.LateWrites(), now.Add(time.Hour))
	if len(s.LateWrites()) != 0 || describe(s) != "reconcile items-000001 running" {
		t.Fatalf("want a reconcile in place of the report, got %+v and %s", s.LateWrites(), describe(s))
	}
}

func TestReconcilesRestAndBoundTheLag(t *testing.T) {
	s := settled()
	s.NoteSynced([]string{items}, s.now())
	s.RequestReconcile(items, "")
	for pass := 1; pass <= 20; pass++ {
		job, _ := s.BeginJob(strconv.Itoa(pass), 0)
		s.RequestReconcile(items, "")
		s.NoteRepaired(job)
		s.FinishJob(job.ID)
		s.NoteApplied(s.Clone(), []string{items})
	}
	if lag := s.LagOf(*s.generation(items), 0); lag > 10*time.Second {
		t.Errorf("the lag is %s, though the index is one pass behind", lag)
	}
	if rest := s.RestBefore(*s.job("21")); rest == 0 {
		t.Error("the next pass does not rest")
	}
	s.NoteAwaited(items)
	if s.RestBefore(*s.job("21")) != 0 {
		t.Error("a pass that someone waits for rests")
	}
}

func TestARestOutlastsTheListOfEndedJobs(t *testing.T) {
	s, now := settled(), time.Now()
	s.now = func() time.Time { return now }
	s.RequestReconcile(items, "")
	s.BeginJob("1", 0)
	s.RequestReconcile(items, "")
	now = now.Add(time.Minute)
	s.FinishJob("1")
	for range 2 * endedJobsKept {
		s.RequestOnce(others, model.JobCascade, "")
		s.FinishJob(strconv.Itoa(s.LastJob()))
	}
	if rest := s.RestBefore(*s.job("2")); rest != restPerWork*time.Minute {
		t.Errorf("the next pass rests for %s", rest)
	}
}
