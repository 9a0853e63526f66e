package simulation

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/model"
)

// twoServers split the rows by the last character of their ids, so each server can be delegated.
var twoServers = []string{"eu", "us"}

func (t *table) several() bool { return len(t.servers) > 1 }

func (t *table) serverOf(id string) string { return t.servers[int(id[len(id)-1])%len(t.servers)] }

func (t *table) serversOf(ids []string) (servers []string) {
	for _, id := range ids {
		servers = append(servers, t.serverOf(id))
	}
	return servers
}

func identityOf(server string) string { return cmp.Or(server, "primary") }

type database struct{ *process }

func (d database) Connect(ctx context.Context, _ model.Position) (model.Source, error) {
	return d.pin(ctx, d.table.servers)
}

func (d database) ConnectTo(ctx context.Context, server, _ string, _ model.Position) (model.Source, error) {
	return d.pin(ctx, []string{server})
}

func (d database) pin(ctx context.Context, servers []string) (model.Source, error) {
	s := &source{process: d.process}
	return s, d.call(ctx, mysql, "Connect", func() error {
		s.shape, s.shardShapes, s.layout = d.table.shape, maps.Clone(d.table.shardShapes), d.table.layout
		for _, server := range servers {
			if d.table.away[server] {
				s.down = append(s.down, server)
			} else {
				s.up = append(s.up, server)
			}
		}
		if len(s.up) == 0 {
			return errNetwork
		}
		return nil
	})
}

func (d database) Configured() (all []model.DatabaseID) {
	for _, server := range d.table.servers {
		all = append(all, model.DatabaseID{Name: server, Address: identityOf(server) + ":3306", Database: "shop", Server: identityOf(server)})
	}
	return all
}

func (database) LeaveOut([]string) {}

func (d database) Identify(context.Context) (all []model.Identification) {
	for _, id := range d.Configured() {
		all = append(all, model.Identification{DatabaseID: id})
	}
	return all
}

func (s *source) Identify(ctx context.Context) ([]model.Identification, error) {
	return database{s.process}.Identify(ctx), nil
}

func (*source) LastReads() map[string]model.LastRead { return nil }

func (*source) ReadGTIDs(context.Context) {}

func (s *source) Separable([]model.Plan) map[string]string {
	identities := map[string]string{}
	for _, server := range s.up {
		identities[server] = identityOf(server)
	}
	return identities
}

func (s *source) Servers() (all []model.ServerHealth) {
	if !s.table.several() {
		return nil
	}
	for _, server := range s.up {
		all = append(all, model.ServerHealth{Name: server})
	}
	return all
}

func (s *source) isDown(id string) bool { return slices.Contains(s.down, s.table.serverOf(id)) }

func (p *plan) scans(id string) bool {
	return slices.Contains(p.scanned, p.table.serverOf(id)) && !p.isDown(id)
}

// passOver reports whether work on the servers would need one that is down, and tells the pipeline if so.
func (p *plan) passOver(servers []string) bool {
	missed := slices.ContainsFunc(servers, func(server string) bool { return slices.Contains(p.down, server) })
	if missed {
		p.onMiss()
	}
	return missed
}

func (p *plan) shardOn(server string) model.Shard {
	if server == "" {
		return model.Shard{Shape: p.Shape()}
	}
	return model.Shard{Server: server, Database: "shop", Shape: fmt.Sprint(p.Shape(), ".", p.shardShapes[server])}
}

func (p *plan) Roster() model.Roster {
	roster := slices.Clone(p.kept)
	for _, server := range p.up {
		roster = append(roster, p.shardOn(server))
	}
	slices.SortFunc(roster, func(a, b model.Shard) int { return cmp.Compare(a.Name(), b.Name()) })
	return roster
}

func (p *plan) Recall(_ context.Context, last model.Roster) error {
	p.kept = slices.DeleteFunc(slices.Clone(last), func(s model.Shard) bool { return !slices.Contains(p.down, s.Server) })
	return nil
}

func (p *plan) Only(shards []model.Shard) model.Plan {
	var only plan
	p.locked(func() { only = *p })
	only.scanned = nil
	for _, shard := range shards {
		only.scanned = append(only.scanned, shard.Server)
	}
	return &only
}

func (p *plan) ServerOf(id string) string {
	if p.isDown(id) {
		return ""
	}
	return p.table.serverOf(id)
}

func (p *plan) MayBeDown(id string) bool { return p.isDown(id) }

func (p *plan) Gaps() model.Gaps { return model.Gaps{Down: p.down} }
func (p *plan) OnMiss(do func()) { p.onMiss = do }

// No shard is dropped, and no two share an id.
func (*plan) WatchForDrops([]model.Shard) {}
func (*plan) Departed() []model.Shard     { return nil }
func (*plan) SharesIDs() bool             { return false }
func (*plan) ScansIDsOnce() bool          { return true }

func (*plan) Duplicates(context.Context, int, func(int) error, func([]string) error) error {
	return nil
}

// takeDown makes one of several servers unreachable for a time. The application still writes to it.
func (w *world) takeDown(server string, d time.Duration) {
	w.table.away[server] = true
	w.table.layout++
	w.after(d, func() {
		delete(w.table.away, server)
		w.table.layout++
	})
}

func (s *scenario) someServer() string { return s.table.servers[s.dice.IntN(len(s.table.servers))] }

// serverFaults need several servers.
var serverFaults = []action{
	{"a server is down", func(s *scenario) { s.upset = true; s.takeDown(s.someServer(), s.within(2*lease)) }},
	{"alter a shard", (*scenario).alterShard},
}

// alterShard changes rows of one shard without naming them in the log.
func (s *scenario) alterShard() {
	server := s.someServer()
	for _, id := range s.table.ids() {
		if s.table.serverOf(id) == server && s.dice.IntN(4) == 0 {
			s.table.set(id, s.newRow())
		}
	}
	s.commit(commit{}, 0)
	s.table.visible = len(s.table.log)
	s.table.shardShapes[server]++
	s.table.layout++
}

// hasDelegate reports whether the stored state shows a server that another process captures.
func (w *world) hasDelegate() bool {
	servers := w.store.state.Health.Servers
	return servers != nil && slices.ContainsFunc(*servers, func(h model.ServerHealth) bool { return h.Delegate != "" })
}

// delegate starts a leader for two servers, and returns a second process once that captures "us", which holds "a".
func (s *story) delegate() (second *process) {
	s.useKafka, s.table.servers = true, twoServers
	s.client = s.connect("client")
	s.lead()
	s.locked(func() { second = s.start() })
	s.must(s.until(s.ctx, s.hasDelegate))
	s.must(s.wait(s.ctx, s.client))
	return second
}

func TestDelegateEndsWithAChangeInHand(t *testing.T) {
	endings := map[string]func(*process){
		"killed":     (*process).kill,
		"terminated": (*process).terminate,
		"frozen":     func(p *process) { p.freeze(2 * lease) },
	}
	for name, end := range endings {
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				second := s.delegate()
				s.before("Publish", func() {
					s.locked(func() { end(second) })
					s.set("a", row{exists: true, Brand: 3})
					time.Sleep(2 * lease) // the older read is published in a later epoch
				})
				s.set("a", row{exists: true, Brand: 2})
				s.must(s.wait(s.ctx, s.client))
				time.Sleep(3 * lease)
				s.must(s.wait(s.ctx, s.client))
			})
		})
	}
}

func TestCatchUpPassesOverAServerThatIsDown(t *testing.T) {
	tell(t, func(s *story) {
		s.definitions[secondAlias] = definition()
		s.delegate()
		s.locked(func() { s.stalledUntil[stall{"Read", 0}] = time.Now().Add(20 * time.Second) })
		s.set("a", row{exists: true, Brand: 2})
		s.must(s.waitFor(s.ctx, s.client, secondAlias))
		s.must(s.until(s.ctx, s.hasCatchUp))
		s.locked(func() { s.takeDown("us", 80*time.Second) }) // longer than the job waits
		s.must(s.wait(s.ctx, s.client))
	})
}

func TestWatchingForLateWritesPassesOverNoServer(t *testing.T) {
	tell(t, func(s *story) {
		s.table.servers = twoServers
		s.client = s.connect("client")
		s.lead()
		s.stopLeader()
		s.store.state.LateWrites = []model.LateWrites{{Index: s.cluster.aliased[alias], IDs: []string{"a"}, Until: time.Now().Add(time.Hour)}}
		s.lead()
		s.locked(func() { s.takeDown("us", 20*time.Second) })
		time.Sleep(30 * time.Second)
		s.sync()
		s.locked(func() {
			for _, job := range s.store.state.Jobs {
				if job.Kind != model.JobSnapshot {
					s.violate("the log had every change, and yet there was a %s job: %s", job.Kind, job.Cause)
				}
			}
		})
	})
}

func TestWaitCoversWhatADelegateHasPublished(t *testing.T) {
	tell(t, func(s *story) {
		s.delegate()
		s.before("Write", func() { time.Sleep(lease) })
		s.set("a", row{exists: true, Brand: 2})
		s.must(s.wait(s.ctx, s.client))
	})
}
