package simulation

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline"
	"github.com/tidemark/tidemark/watermark"
)

// story is a world with no chance faults, for one forced order of events.
type story struct {
	*world
	ctx            context.Context
	leader, client *process
}

func tell(t *testing.T, steps func(*story)) {
	onFakeClock(t, 1, func(w *world) {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
		defer cancel()
		w.verbose = true
		s := &story{world: w, ctx: ctx, client: w.connect("client")}
		s.set("a", row{exists: true, Brand: 1})
		s.set("b", row{exists: true, Brand: popularBrand})
		steps(s)
	})
}

func (s *story) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *story) set(id string, r row) { s.locked(func() { s.put(id, r, 0) }) }

func (s *story) before(call string, hold func()) { s.locked(func() { s.holds[call] = hold }) }

func (s *story) lead() {
	s.locked(func() { s.leader = s.start() })
	s.must(s.wait(s.ctx, s.client))
}

func (s *story) stopLeader() {
	s.locked(s.leader.terminate)
	s.must(s.until(s.ctx, func() bool { return s.leader.exited }))
}

func (s *story) rebuild(definition model.Definition) {
	id, err := s.client.node.Ask(s.ctx, model.Request{Action: model.AskJob, Kind: model.JobRebuild, Alias: alias, Definition: &definition})
	s.must(err)
	job, err := s.client.node.Watch(s.ctx, id, func(model.Job) {})
	s.must(err)
	if job.State != model.JobDone {
		s.t.Fatalf("the rebuild is %s: %s", job.State, job.Outcome)
	}
}

func TestWaitBetweenASwapsBarrierAndTheSwap(t *testing.T) {
	tell(t, func(s *story) {
		s.lead()
		waited := make(chan error, 1)
		s.before("PointAlias", func() {
			s.set("a", row{exists: true, Brand: 2})
			waited <- s.wait(s.ctx, s.client)
		})
		s.rebuild(definition()) // moving the alias checks what the wait promised
		s.must(<-waited)
	})
}

func TestWaitForARenameWhoseRowALaterCommitMoves(t *testing.T) {
	tell(t, func(s *story) {
		s.lead()
		s.before("Resolve", func() {
			time.Sleep(time.Second)
			s.before("Dump", func() { time.Sleep(time.Second) })
			s.set("a", row{exists: true, Brand: 2})
		})
		s.locked(func() { s.renameBrand(1, 0) })
		s.must(s.wait(s.ctx, s.client))
	})
}

func TestWaitForAnIndexThatTheLeaderLacks(t *testing.T) {
	tell(t, func(s *story) {
		s.lead()
		newer := s.connect("newer", "offers")
		for _, only := range []string{"", "offers"} {
			_, err := newer.node.Ask(s.ctx, model.Request{Action: model.AskWait, Alias: only})
			if err == nil || !strings.Contains(err.Error(), `no index "offers"`) {
				s.t.Errorf("waiting for %q returned %v", only, err)
			}
		}
	})
}

func TestWaitWhoseAnswerIsLostInARestore(t *testing.T) {
	tell(t, func(s *story) {
		s.lead()
		for range 2 {
			s.locked(func() { s.store.inbox.Requests = []model.Request{{ID: "same", Action: model.AskWait}} })
			s.must(s.until(s.ctx, func() bool { return s.store.inbox.Requests[0].Reply != nil }))
		}
	})
}

func TestStateRestoredToBeforeTheFill(t *testing.T) {
	tell(t, func(s *story) {
		var backup store
		s.before("Follow", func() { s.locked(func() { backup = s.store.backUp() }) })
		s.lead()
		s.stopLeader()
		s.set("a", row{})
		s.store.restore(backup)
		s.lead()
	})
}

func TestStateRestoredToBeforeARebuild(t *testing.T) {
	tell(t, func(s *story) {
		s.tuning.KeepPrevious = time.Second
		s.lead()
		var backup store
		s.locked(func() { backup = s.store.backUp() })
		rebuilt := definition()
		rebuilt.Where = "published"
		s.rebuild(rebuilt)
		s.must(s.until(s.ctx, func() bool { return len(s.cluster.indexes) == 1 }))
		s.stopLeader()
		s.store.restore(backup)
		s.lead()
		s.locked(func() {
			if got := s.store.state.Generations; len(got) != 1 || got[0].Number != 2 || got[0].Definition.Where != rebuilt.Where {
				s.t.Errorf("got %+v, want the rebuilt generation with its own definition", got)
			}
		})
	})
}

func TestStateLostWhileTheSinksAreAheadOfTheClock(t *testing.T) {
	tell(t, func(s *story) {
		s.useKafka = true
		s.store.state.Floor = watermark.NextEpoch(0, time.Now().Add(time.Hour))
		s.lead()
		s.stopLeader()
		s.set("a", row{exists: true, Brand: 2})
		s.store.restore(store{})
		s.lead()
	})
}

func TestFanOutWhoseLookupFailsOnARow(t *testing.T) {
	tell(t, func(s *story) {
		s.table.lookupsFail = true
		s.lead()
		s.locked(func() { s.renameBrand(popularBrand, 0) })
		s.must(s.wait(s.ctx, s.client))
	})
}

func TestBusyFeedBehindOneUnwrittenChange(t *testing.T) {
	tell(t, func(s *story) {
		const commits, bound = 10_500, 10_100
		s.lead()
		released := make(chan struct{})
		s.before("Write", func() { <-released })
		s.set("a", row{exists: true, Brand: 2})
		for range commits {
			time.Sleep(20 * time.Millisecond)
			s.locked(func() { s.commit(commit{}, 0) })
		}
		s.locked(func() {
			s.trace = nil
			if s.table.takes > bound {
				s.t.Errorf("%d batches wait to be confirmed", s.table.takes)
			}
		})
		close(released)
		s.must(s.wait(s.ctx, s.client))
	})
}

// sinkLender hands a process's sink to the test, in place of a partition.
type sinkLender struct {
	transport
	lent chan model.Sink
}

func (l sinkLender) Consume(ctx context.Context, newSink func() model.Sink) error {
	l.lent <- newSink()
	<-ctx.Done()
	return ctx.Err()
}

func (s *story) borrowSink() model.Sink {
	lender := sinkLender{transport{s.client}, make(chan model.Sink)}
	options := s.client.options()
	options.Transport = lender
	s.tasks.Go(func() {
		if err := pipeline.NewNode(options).Run(s.ctx, pipeline.Duties{Sink: true}); err != nil {
			s.t.Error(err)
		}
	})
	return <-lender.lent
}

func TestSinkReadsTheStateBeforeTheLeaderAddsAGeneration(t *testing.T) {
	tell(t, func(s *story) {
		const epoch = watermark.Epoch(7)
		sink, owner := s.borrowSink(), func(context.Context) error { return nil }
		g := model.Generation{Alias: alias, Number: 1, Role: model.Live}
		event := model.Event{Op: model.Put, Index: g.Index(), ID: "a", Version: (epoch - 1).First(), Body: []byte(`{"Commit":1}`)}

		s.store.state = model.State{Epoch: epoch, Transport: model.TransportState{Topic: transport{}.Topic(), Since: epoch}}
		s.must(sink.Apply(s.ctx, []model.Event{event}, owner))
		s.store.state.Generations, event.Version = []model.Generation{g}, epoch.First()
		s.must(sink.Apply(s.ctx, []model.Event{event}, owner))
		if in := s.cluster.indexes[g.Index()]; in == nil || in.documents["a"].version != event.Version {
			s.t.Error("the event of the new generation was dropped")
		}
	})
}

func TestStateRestoredToBeforeASinkListedAFailure(t *testing.T) {
	tell(t, func(s *story) {
		s.useKafka = true
		s.lead()
		var backup store
		s.before("Write", func() {
			time.Sleep(2 * time.Second) // the checkpoint passes the row
			s.locked(func() { backup = s.store.backUp() })
		})
		s.set("a", row{exists: true, Flaw: refusedByIndex})
		s.must(s.wait(s.ctx, s.client))
		s.stopLeader()
		s.lead()
		s.locked(func() { s.store.restore(backup) })
		s.must(s.wait(s.ctx, s.client))
		s.locked(func() { s.checkEqual(s.cluster.aliased[alias]) })
	})
}

func TestReplayAskedForBeforeTheFillFollowsChanges(t *testing.T) {
	tell(t, func(s *story) {
		s.before("Count", func() {
			s.tasks.Go(func() {
				span := &model.Span{From: time.Now().Add(-time.Hour), To: time.Now()}
				if _, err := s.client.node.Ask(s.ctx, model.Request{Action: model.AskJob, Kind: model.JobReplay, Alias: alias, Span: span}); err != nil {
					s.t.Error(err)
				}
			})
			s.before("Write", func() {
				s.set("a", row{})
				time.Sleep(2 * time.Second) // it lands after the fill has found the index empty
			})
			time.Sleep(time.Second)
		})
		s.lead()
		s.must(s.wait(s.ctx, s.client))
	})
}

func TestCancelWhileTheAliasMoves(t *testing.T) {
	tell(t, func(s *story) {
		s.lead()
		s.before("PointAlias", func() {
			err := s.client.node.Control(s.ctx, model.AskCancel, "2")
			if err == nil || !strings.Contains(err.Error(), "too late") {
				s.t.Errorf("cancelling returned %v", err)
			}
		})
		s.rebuild(definition())
	})
}

func TestLeaseThatLandsOnAStateLostMeanwhile(t *testing.T) {
	tell(t, func(s *story) {
		var lost watermark.Epoch
		s.before("SaveState", func() {
			s.locked(func() { s.leader = s.start() })
			s.must(s.wait(s.ctx, s.client))
			s.stopLeader()
			s.locked(func() {
				lost = s.store.state.Epoch
				s.store.restore(store{failures: map[documentKey]model.Failure{}})
				s.broadcast()
			})
		})
		s.locked(func() { s.start() })
		s.must(s.until(s.ctx, func() bool { return lost != 0 }))
		s.set("a", row{exists: true, Brand: 2})
		s.must(s.wait(s.ctx, s.client))
		s.locked(func() {
			if s.store.state.Epoch <= lost {
				s.t.Errorf("epoch %d follows epoch %d", s.store.state.Epoch, lost)
			}
		})
	})
}

func TestStateLostAndThenRestoredInTheSameEpoch(t *testing.T) {
	tell(t, func(s *story) {
		s.useKafka = true
		s.lead()
		var backup store
		s.before("Write", func() {
			time.Sleep(2 * time.Second) // the checkpoint passes the row
			s.locked(func() { backup = s.store.backUp() })
		})
		s.set("a", row{exists: true, Flaw: refusedByIndex})
		s.must(s.wait(s.ctx, s.client))
		restored := make(chan struct{})
		s.before("Connect", func() {
			s.locked(func() { s.store.restore(backup) })
			close(restored)
		})
		s.locked(func() { s.store.restore(store{}) })
		<-restored
		s.must(s.wait(s.ctx, s.client))
	})
}

func TestHotRowCoalescesWhileTheSinksAreFarBehind(t *testing.T) {
	tell(t, func(s *story) {
		const commits, bound = 1000, 100
		s.useKafka = true
		s.lead()
		released := make(chan struct{})
		s.before("Write", func() { <-released })
		for i := range commits {
			time.Sleep(20 * time.Millisecond)
			s.set("a", row{exists: true, Brand: i})
		}
		s.locked(func() {
			records := 0
			for _, p := range s.topic.partitions {
				records += len(p.records)
			}
			s.trace = nil
			if records > bound {
				s.t.Errorf("%d commits to one row became %d records", commits, records)
			}
		})
		close(released)
		s.must(s.wait(s.ctx, s.client))
	})
}

func TestAssistBesideRunInOneNode(t *testing.T) {
	tell(t, func(s *story) {
		s.lead()
		var epoch watermark.Epoch
		s.locked(func() { epoch = s.store.state.Epoch })
		for range 2 {
			s.must(s.leader.node.Assist(s.ctx, pipeline.Duties{Capture: true, Sink: true}, func(ctx context.Context) error {
				_, err := s.leader.node.Ask(ctx, model.Request{Action: model.AskWait, Reconcile: true})
				return err
			}))
		}
		s.locked(func() {
			if state := s.store.state; state.Epoch != epoch || state.Lease.Owner == "" {
				s.t.Errorf("epoch %d has the lease %+v, want epoch %d to go on", state.Epoch, state.Lease, epoch)
			}
		})
	})
}
