package simulation

import (
	"bytes"
	"cmp"
	"context"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/watermark"
)

// cutWrite is a bulk request whose sender got no answer, and that has yet to land.
type cutWrite struct {
	by     clusterClient
	events []model.Event
}

func (c cutWrite) land() {
	for _, e := range c.events {
		c.by.write(e)
	}
}

// putJoined is put for a change to another table than the root.
func (w *world) putJoined(id string, r row, hiddenFor time.Duration) {
	w.table.set(id, r)
	w.graze(id, hiddenFor)
}

// graze commits a change to another table that leads to the document, whether or not that alters it.
func (w *world) graze(id string, hiddenFor time.Duration) {
	w.commit(commit{stale: model.Stale{IDs: []string{id}}, joined: true}, hiddenFor)
}

// undo gives a document the content that it had before its last change.
func (w *world) undo(id string, hiddenFor time.Duration) {
	history := w.table.history[id]
	var earlier row
	for _, r := range history {
		if r.changed < history[len(history)-1].changed {
			earlier = r
		}
	}
	earlier.changed, earlier.since = len(w.table.log)+1, len(w.table.log)+1
	w.table.history[id] = append(history, earlier)
	w.graze(id, hiddenFor)
}

// outliveAWrite ends a process whose write lands seconds later. By then the rows are as the index still has them.
func (s *scenario) outliveAWrite() {
	end := []func(*process){(*process).kill, (*process).terminate}[s.dice.IntN(2)]
	delay, armed := lease+s.within(lease-time.Second), time.Now()
	s.upset = true
	s.cutNextWrite = func(cut cutWrite) {
		if time.Since(armed) > time.Second || cut.by.stopping {
			cut.land()
			return
		}
		s.note("%s ends, and leaves a write on its way", cut.by.name)
		cut.by.cutOff = true
		end(cut.by.process)
		s.start()
		for _, e := range cut.events {
			s.undo(e.ID, 0)
		}
		s.after(delay, cut.land)
	}
	s.putJoined(s.someID(), s.newRow(), 0)
}

func (s *story) sync() { s.must(s.wait(s.ctx, s.client)) }

func (s *story) live() *index { return s.cluster.indexes[s.cluster.aliased[alias]] }

// writesDuring counts the writes that the live index takes until it has caught up with a change.
func (s *story) writesDuring(change func()) (writes int64) {
	s.locked(func() {
		writes -= s.live().sequence
		change()
	})
	s.sync()
	s.locked(func() { writes += s.live().sequence })
	return writes
}

func (s *story) wantWrites(want int64, what string, change func()) {
	s.t.Helper()
	if got := s.writesDuring(change); got != want {
		s.t.Errorf("%s: %d writes, want %d", what, got, want)
	}
}

// cutOff makes a change, and returns its write. The sender gets no other write through.
func (s *story) cutOff(change func()) cutWrite {
	cut := make(chan cutWrite, 1)
	s.locked(func() {
		s.cutNextWrite = func(c cutWrite) {
			c.by.cutOff = true
			cut <- c
		}
		change()
	})
	return <-cut
}

func inBothModes(t *testing.T, steps func(*story)) {
	for name, kafka := range map[string]bool{"in process": false, "Kafka": true} {
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				s.useKafka = kafka
				steps(s)
			})
		})
	}
}

func TestSparesWritesThatChangeNothing(t *testing.T) {
	inBothModes(t, func(s *story) {
		s.lead()
		s.stopLeader()
		s.lead()
		s.wantWrites(0, "a document of an earlier term", func() { s.graze("a", 0) })
		s.wantWrites(0, "a document that never was", func() { s.put("c", row{}, 0) })
		s.wantWrites(0, "a fan-out", func() {
			s.commit(commit{stale: model.Stale{Lookups: []model.Lookup{{Step: "brand", Values: []string{"0"}}}}}, 0)
		})
		s.wantWrites(1, "a change", func() { s.putJoined("a", row{exists: true, Brand: 2}, 0) })
		s.wantWrites(0, "the same row again", func() { s.commit(commit{stale: model.Stale{IDs: []string{"a"}}}, 0) })
		s.wantWrites(1, "a change back", func() { s.undo("a", 0) })
	})
}

func TestSparingCostsAPlainUpdateNoFetch(t *testing.T) {
	tell(t, func(s *story) {
		s.lead()
		s.before("Fetch", func() { s.t.Error("the index was read") })
		s.wantWrites(1, "a first update", func() { s.put("a", row{exists: true, Brand: 2}, 0) })
		s.wantWrites(1, "another table's change to a recent document", func() { s.putJoined("a", row{exists: true, Brand: 1}, 0) })
	})
}

func TestSparingLeavesNoLateWriteToWin(t *testing.T) {
	changes := map[string]row{"put": {exists: true, Brand: 2}, "delete": {}}
	endings := map[string]func(*story){
		"killed":  func(s *story) { s.locked(s.leader.kill) },
		"stopped": (*story).stopLeader,
		"state lost": func(s *story) {
			s.locked(func() {
				s.leader.kill()
				s.store.restore(store{failures: map[documentKey]model.Failure{}})
			})
		},
		"Kafka added or removed": func(s *story) {
			s.stopLeader()
			s.useKafka = !s.useKafka
		},
		"events lost": func(s *story) {
			s.locked(func() {
				s.leader.kill()
				for i := range s.topic.partitions {
					s.topic.partitions[i].start = len(s.topic.partitions[i].records)
				}
			})
		},
	}
	for op, change := range changes {
		for ending, end := range endings {
			t.Run(op+"/"+ending, func(t *testing.T) {
				inBothModes(t, func(s *story) {
					s.lead()
					late := s.cutOff(func() { s.putJoined("a", change, 0) })
					end(s)
					s.locked(func() { s.undo("a", 0) })
					s.lead()
					s.locked(func() { s.graze("a", 0) })
					s.sync()
					s.locked(late.land)
					s.locked(func() { s.checkEqual(s.cluster.aliased[alias]) })
				})
			})
		}
	}
}

func TestSparingByAReconcileLeavesNoLateWriteToWin(t *testing.T) {
	for op, change := range map[string]row{"put": {exists: true, Brand: 2}, "delete": {}} {
		for loss, lose := range map[string]func(*story){
			"binlog": func(s *story) { s.table.purged = s.table.visible },
			"state":  func(s *story) { s.store.restore(store{failures: map[documentKey]model.Failure{}}) },
		} {
			t.Run(op+"/"+loss, func(t *testing.T) {
				inBothModes(t, func(s *story) {
					s.lead()
					late := s.cutOff(func() { s.putJoined("a", change, 0) })
					s.locked(func() {
						s.leader.kill()
						s.undo("a", 0)
					})
					time.Sleep(time.Second) // the commit becomes visible
					s.locked(func() { lose(s) })
					s.lead()
					s.sync()
					s.locked(late.land)
					s.locked(func() { s.checkEqual(s.cluster.aliased[alias]) })
				})
			})
		}
	}
}

func TestSparingOfARowThatCameAndWentInAGapIsMadeUp(t *testing.T) {
	for name, then := range map[string]func(*story){
		"by a wait":          (*story).sync,
		"when none can land": func(*story) { time.Sleep(model.LateWriteLimit + time.Minute) },
	} {
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				s.lead()
				late := s.cutOff(func() { s.putJoined("new", row{exists: true}, 0) })
				s.locked(func() {
					s.leader.kill()
					s.undo("new", 0)
				})
				time.Sleep(time.Second) // the commit becomes visible
				s.locked(func() { s.table.purged = s.table.visible })
				s.lead()
				s.sync()
				s.locked(late.land)
				then(s)
				s.locked(func() { s.checkEqual(s.cluster.aliased[alias]) })
			})
		})
	}
}

func TestSparingResumesOnceNoWriteCanLand(t *testing.T) {
	tell(t, func(s *story) {
		s.lead()
		s.locked(s.leader.kill)
		s.lead()
		s.wantWrites(1, "just after a takeover", func() { s.graze("a", 0) })
		s.wantWrites(0, "a document that the new leader has written", func() { s.graze("a", 0) })
		s.stopLeader()
		s.lead()
		s.wantWrites(1, "after a clean restart that followed it", func() { s.graze("a", 0) })
		s.stopLeader()
		time.Sleep(model.LateWriteLimit)
		var cancel context.CancelFunc
		s.ctx, cancel = context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		s.lead()
		s.wantWrites(0, "much later", func() { s.graze("b", 0) })
	})
}

func TestSparingPassesOverAReportedWrite(t *testing.T) {
	tell(t, func(s *story) {
		s.lead()
		s.stopLeader()
		s.store.state.LateWrites = []model.LateWrites{{Index: s.cluster.aliased[alias], IDs: []string{"a"}, Until: time.Now().Add(time.Hour)}}
		s.lead()
		s.wantWrites(1, "the reported document", func() { s.graze("a", 0) })
		s.wantWrites(0, "another", func() { s.graze("b", 0) })
	})
}

func TestSparingPassesOverAnIndexWhoseEventsWereDropped(t *testing.T) {
	tell(t, func(s *story) {
		s.useKafka = true
		s.lead()
		s.rebuild(definition())
		s.wantWrites(1, "a change", func() { s.putJoined("a", row{exists: true, Brand: 2}, 0) })
		s.locked(func() {
			s.live().blocked = true
			s.putJoined("a", row{exists: true, Brand: 1}, 0)
		})
		time.Sleep(time.Minute)
		s.locked(func() {
			s.undo("a", 0)
			s.live().blocked = false
		})
		s.sync()
		s.wantWrites(1, "a document that no sink has written since", func() { s.graze("b", 0) })
	})
}

func TestSparingPassesOverAnIndexWhoseEventsWereLost(t *testing.T) {
	tell(t, func(s *story) {
		s.useKafka = true
		s.lead()
		s.locked(func() {
			s.store.inbox.Requests = []model.Request{{ID: "loss", Action: model.AskReconcile, Cause: "retention"}}
		})
		s.sync()
		s.wantWrites(1, "a document that no sink has written since", func() { s.graze("a", 0) })
	})
}

func TestSparingClearsAFailure(t *testing.T) {
	inBothModes(t, func(s *story) {
		s.lead()
		s.wantWrites(0, "a document that is refused", func() { s.putJoined("a", row{exists: true, Flaw: refusedByIndex}, 0) })
		s.wantWrites(1, "its last good content", func() { s.undo("a", 0) })
		s.locked(func() {
			if len(s.store.failures) > 0 {
				s.t.Errorf("still listed: %v", s.store.failures)
			}
		})
	})
}

func TestSparingLeavesNothingOfAnotherProgram(t *testing.T) {
	for name, meddle := range map[string]func(documents map[string]document){
		"edit": func(documents map[string]document) {
			d := documents["a"]
			d.body, d.version = bytes.Replace(d.body, []byte("Tag"), []byte("Own"), 1), d.version+1
			documents["a"] = d
		},
		"delete": func(documents map[string]document) { delete(documents, "a") },
		"second copy": func(documents map[string]document) {
			d := documents["a"]
			d.routing, d.version = "1", d.version-8
			documents["a"+onSecondShard] = d
		},
		"other routing": func(documents map[string]document) {
			d := documents["a"]
			d.routing = "0"
			documents["a"] = d
		},
	} {
		for _, restart := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				tell(t, func(s *story) {
					routed := definition()
					routed.Routing = "Brand"
					s.definitions[alias] = routed
					s.lead()
					s.writesDuring(func() { s.putJoined("a", row{exists: true, Brand: 2}, 0) })
					if restart {
						s.stopLeader()
						s.lead()
					}
					s.wantWrites(0, "before the other program", func() { s.graze("a", 0) })
					if restart {
						s.stopLeader()
						s.lead()
					}
					want := s.live().documents["a"]
					s.writesDuring(func() {
						meddle(s.live().documents)
						s.graze("a", 0)
					})
					s.locked(func() {
						if got := copiesOf(s.live().documents, "a"); len(got) != 1 || !bytes.Equal(got[0].body, want.body) || got[0].routing != want.routing {
							s.t.Errorf("got %v, want %v", got, want)
						}
					})
				})
			})
		}
	}
}

func TestSparingIsNotForAReplay(t *testing.T) {
	inBothModes(t, func(s *story) {
		s.table.byTime = false
		s.lead()
		from := time.Now()
		s.wantWrites(1, "a change", func() { s.putJoined("a", row{exists: true, Brand: 2}, 0) })
		before := s.live().sequence
		id, err := s.client.node.Ask(s.ctx, model.Request{Action: model.AskJob, Kind: model.JobReplay, Alias: alias, Span: &model.Span{From: from, To: time.Now()}})
		s.must(err)
		_, err = s.client.node.Watch(s.ctx, id, func(model.Job) {})
		s.must(err)
		if writes := s.live().sequence - before; writes != 1 {
			s.t.Errorf("the replay made %d writes, want 1", writes)
		}
	})
}

// A sink is handed events one batch at a time, as Kafka's consumer would.
func TestSparingInOneSink(t *testing.T) {
	const first, second = `{"Commit":1}`, `{"Commit":2}`
	put := func(body string) model.Event {
		return model.Event{Op: model.Put, ID: "a", Body: []byte(body), Origin: model.Origin{Sparing: model.SpareAny}}
	}
	repair, redelivered, dropped := put(first), put(first), put(second)
	repair.Origin, redelivered.Redelivered, dropped.Version = model.Origin{}, true, 8
	for name, c := range map[string]struct {
		batches [][]model.Event
		// gap is found by this sink. reported was found by an earlier one.
		gap, reported bool
		written       bool
	}{
		"repeats":                        {batches: [][]model.Event{{put(first), put(first)}}},
		"a change and its undoing":       {batches: [][]model.Event{{put(second), put(first)}}, written: true},
		"a repair and then a repeat":     {batches: [][]model.Event{{repair, put(first)}}, written: true},
		"an earlier sink's event":        {batches: [][]model.Event{{redelivered}}, written: true},
		"a repeat after a lost event":    {batches: [][]model.Event{{put(first)}}, gap: true, written: true},
		"a repeat after a reported loss": {batches: [][]model.Event{{put(first)}}, reported: true, written: true},
		"a repeat after a drop":          {batches: [][]model.Event{{dropped}, {put(first)}}, written: true},
	} {
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				const epoch = watermark.Epoch(7)
				sink, stamper := s.borrowSink(), watermark.NewStamper(epoch)
				g := model.Generation{Alias: alias, Number: 1, Role: model.Live, InDoubtUntil: time.Now().Add(time.Hour)}
				s.store.state = model.State{Epoch: epoch, Transport: model.TransportState{Topic: transport{}.Topic(), Since: epoch}, Generations: []model.Generation{g}}
				apply := func(events ...model.Event) (last watermark.Version) {
					for i := range events {
						var err error
						last, err = stamper.Next()
						s.must(err)
						events[i].Index, events[i].Version = g.Index(), cmp.Or(events[i].Version, last)
					}
					s.must(sink.Apply(s.ctx, events, func(context.Context) error { return nil }))
					return last
				}
				if c.reported {
					s.store.inbox.Requests = []model.Request{{Action: model.AskReconcile}}
				}
				last := apply(put(first))
				if c.gap {
					s.must(sink.ReportGap(s.ctx, "retention"))
				}
				for _, batch := range c.batches {
					last = apply(batch...)
				}
				if written := s.cluster.indexes[g.Index()].documents["a"].version == last; written != c.written {
					s.t.Errorf("written is %v", written)
				}
			})
		})
	}
}

func TestSparingComparesNoSourceThatTheIndexAlters(t *testing.T) {
	for name, storage := range map[string]model.Storage{"pipeline": {Pipelines: []string{"double"}}, "excludes": {Excludes: []string{"Tag"}}} {
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				s.cluster.storage = storage
				s.lead()
				s.wantWrites(1, "a document that only _source could vouch for", func() { s.graze("a", 0) })
				s.wantWrites(0, "a repeat of that write", func() { s.graze("a", 0) })
			})
		})
	}
}
