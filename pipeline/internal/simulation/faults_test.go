package simulation

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/watermark"
)

var faults = []action{
	{"kill", (*scenario).crash},
	{"late write", (*scenario).outliveAWrite},
	{"terminate", func(s *scenario) { s.replace((*process).terminate) }},
	{"freeze", func(s *scenario) { s.victim().freeze(s.within(2 * lease)) }},
	{"outage", func(s *scenario) {
		s.upset, s.downUntil[s.dice.IntN(int(serverCount))] = true, time.Now().Add(s.within(2*lease))
	}},
	{"alter table", (*scenario).alterTable},
	{"purge the binlog", func(s *scenario) { s.table.purged = s.table.visible }},
	{"rebalance", func(s *scenario) { s.rebalance() }},
	{"retention", func(s *scenario) {
		for i := range s.topic.partitions {
			s.topic.partitions[i].start = len(s.topic.partitions[i].records)
		}
	}},
	{"recreate the topic", func(s *scenario) {
		s.topic.incarnation++
		clear(s.topic.partitions)
		s.rebalance()
	}},
	{"add or remove Kafka", (*scenario).switchTransport},
	{"delete the state", func(s *scenario) {
		s.damage++
		s.store.restore(store{failures: map[documentKey]model.Failure{}})
	}},
	{"back up the state", func(s *scenario) {
		backup := s.store.backUp()
		s.restoreLater("the state", func() { s.store.restore(backup) })
	}},
	{"delete an index", func(s *scenario) { s.damage++; s.cluster.drop(s.someIndex()) }},
	{"back up an index", (*scenario).backUpIndex},
	{"block an index", (*scenario).blockIndex},
	{"stall", (*scenario).stall},
	{"raise a version", (*scenario).raiseVersion},
	{"rebuild", (*scenario).rebuild},
	{"rebuild", (*scenario).rebuild},
	{"rollback", func(s *scenario) { s.askJob(model.Request{Kind: model.JobRollback}) }},
	{"replay", func(s *scenario) {
		s.askJob(model.Request{Kind: model.JobReplay, Span: &model.Span{From: time.Now().Add(-s.within(5 * time.Second)), To: time.Now()}})
	}},
	{"repair", func(s *scenario) { s.askJob(model.Request{Kind: model.JobRepair}) }},
	{"retry", func(s *scenario) { s.askJob(model.Request{Kind: model.JobRetry}) }},
	{"verify", (*scenario).verify},
	{"pause", func(s *scenario) { s.control(model.AskPause) }},
	{"resume", func(s *scenario) { s.control(model.AskResume) }},
	{"cancel", func(s *scenario) { s.abandoned = true; s.control(model.AskCancel) }},
}

func (s *scenario) alterTable() {
	s.scramble()
	s.commit(commit{}, 0)
	s.table.visible = len(s.table.log)
	s.table.shape++
}

func (s *scenario) alive() []*process {
	return slices.DeleteFunc(slices.Clone(s.processes), func(p *process) bool { return p.stopping })
}

func (s *scenario) victim() *process {
	s.upset = true
	alive := s.alive()
	return alive[s.dice.IntN(len(alive))]
}

func (s *scenario) replace(end func(*process)) {
	victim := s.victim()
	s.note("%s ends", victim.name)
	end(victim)
	s.start()
}

func (s *scenario) crash() { s.replace((*process).kill) }

func (s *scenario) switchTransport() {
	s.upset, s.useKafka = true, !s.useKafka
	for _, p := range s.alive() {
		p.kill()
		s.start()
	}
}

func (s *scenario) someIndex() string {
	names, roll := slices.Sorted(maps.Keys(s.cluster.indexes)), s.dice.Int()
	if len(names) == 0 {
		return ""
	}
	return names[roll%len(names)]
}

func (s *scenario) restoreLater(what string, restore func()) {
	s.after(lease+s.within(lease), func() {
		s.note("%s is restored", what)
		s.damage++
		restore()
	})
}

func (s *scenario) backUpIndex() {
	name := s.someIndex()
	if s.cluster.indexes[name] == nil {
		return
	}
	backup := *s.cluster.indexes[name]
	backup.documents, backup.blocked = maps.Clone(backup.documents), false
	s.restoreLater(name, func() {
		s.cluster.identity++
		backup.identity = s.cluster.identity
		s.cluster.indexes[name] = &backup
	})
}

// blockIndex also starts a rebuild, so that there is another generation to go on.
func (s *scenario) blockIndex() {
	if len(s.cluster.indexes) < 2 {
		s.rebuild()
	} else if in := s.cluster.indexes[s.someIndex()]; !in.blocked {
		in.blocked, s.upset = true, true
		s.after(s.within(2*lease), func() { in.blocked = false })
	}
}

// raiseVersion is another tool writing a document with a version of its own.
func (s *scenario) raiseVersion() {
	id := s.someID()
	if in := s.cluster.indexes[s.someIndex()]; in != nil && in.documents[id].body != nil {
		d := in.documents[id]
		d.version = max(d.version, watermark.NextEpoch(0, time.Now().Add(time.Hour)).First()+1)
		in.documents[id] = d
	}
}

func (s *scenario) rebuild() {
	alias := s.someAlias()
	s.askJob(model.Request{Kind: model.JobRebuild, Alias: alias, Definition: new(s.definitions[alias]), Force: s.dice.IntN(2) == 0})
}

func (s *scenario) askJob(request model.Request) {
	request.Action, request.Alias = model.AskJob, cmp.Or(request.Alias, s.someAlias())
	s.askers.Go(func() {
		id, err := s.client.node.Ask(s.ctx, request)
		s.locked(func() { s.note("%s is job %q: %v", request.Kind, id, err) })
	})
}

func (s *scenario) control(action model.Action) {
	id := strconv.Itoa(s.store.state.LastJob + 1 - s.dice.IntN(3))
	s.askers.Go(func() {
		err := s.client.node.Control(s.ctx, action, id)
		s.locked(func() { s.note("%s job %s: %v", action, id, err) })
	})
}

// verify promises no false alarm only while a leader serves a complete index.
func (s *scenario) verify() {
	led, alias := s.store.state.Lease.Owner != "", s.someAlias()
	s.askers.Go(func() {
		report, err := s.client.node.Verify(s.ctx, alias, func(model.Job) {})
		s.locked(func() {
			s.note("verify finds %d differences: %v", report.Differences(), err)
			if err == nil && led && !s.upset && !s.abandoned && s.damage == 0 && s.tuning.MaxFailures > rowCount {
				s.checkNoAlarm(report)
			}
		})
	})
}
