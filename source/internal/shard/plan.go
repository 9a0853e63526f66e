// Package shard makes an index's plan from a plan for each of its shards: each table that a pattern
// matches, of each source, on each server. Most indexes have one shard. See single.go for that.
package shard

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/variables"
	"github.com/tidemark/tidemark/source/internal/adapt"
	"github.com/tidemark/tidemark/source/internal/docid"
	"github.com/tidemark/tidemark/source/internal/plan"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// maxShards bounds the memory of one index's plans, and the time that each term takes to make them.
const maxShards = 4096

// plansPerCollection keeps the plans close together in the heap. Scattered among the garbage
// of planning, they pin several times their size, which counts against the soft limit on memory.
const plansPerCollection = 128

// Server is a server on which to look for shards.
type Server struct {
	// Name is empty unless there are several.
	Name string
	// Setting and Cache are unset if the server is Down.
	plan.Setting
	Cache *Cache
	Down  bool
	// Alone is set if there are other servers, which another process reads.
	Alone bool
}

// Plan implements model.Plan.
type Plan struct {
	*shards
	// scanned are the shards that Scan covers, in order.
	scanned []*shard
	// concerned, if set, narrows Absent to the ids that it could hold.
	concerned *owners
	// passesOver is set if the plan would scan a server that is down.
	passesOver bool
}

// shards is what a plan shares with those that Only makes of it.
type shards struct {
	alias   string
	hider   variables.Hider
	servers []Server
	sources []source
	// readable have plans. The gaps may hold ids too, but cannot be asked.
	readable, gaps []*shard
	byName         map[string]*shard
	owners         *owners
	// elsewhere are the shards that a server had before it went down.
	elsewhere model.Roster
	// departed are shards that have gone, and whose documents a job has yet to remove.
	departed  []model.Shard
	unmatched []model.Finding
	missed    func()
}

// shard is one table with its plan, or what is known of a gap.
type shard struct {
	model.Shard
	name string
	plan *adapt.Plan
	// problem is why there is no plan, unless that is because the server is down.
	problem error
	down    bool

	outline docid.Outline
	// idPattern matches at least the shard's ids. It stands in for a plan.
	idPattern *regexp.Regexp
	// shared is set if another readable shard could hold one of its ids.
	shared bool
	// recounted is a later estimate of its rows than the plan has, or nil.
	recounted atomic.Pointer[int64]
}

// New plans every shard. One that does not fit is a gap, and only if none fits is that a ConfigError.
// One of the servers must be up.
func New(ctx context.Context, servers []Server, alias string, written model.Definition) (*Plan, error) {
	values := servers[slices.IndexFunc(servers, func(s Server) bool { return !s.Down })].Server.Values
	definition, err := values.Expand(alias, written)
	if err != nil {
		return nil, err
	}
	p := &Plan{shards: &shards{alias: alias, hider: values.HiderFor(written), servers: servers, byName: map[string]*shard{}, missed: func() {}}}
	for i, d := range definition.EachSource() {
		s := source{Definition: d, alias: alias}
		if len(definition.Sources) > 0 {
			s.number, s.alias = i+1, fmt.Sprintf("%s.sources[%d]", alias, i)
		}
		if err := s.compile(); err != nil {
			return nil, err
		}
		p.sources = append(p.sources, s)
	}
	found, err := p.find(ctx)
	if err != nil {
		return nil, err
	}
	if len(found) > maxShards {
		return nil, model.Mistake("indexes."+alias, "it has %d shards, and the limit is %d", len(found), maxShards).
			Fix("narrow its tables, and give the rest to other indexes or pipelines")
	}
	if err := p.preload(ctx, found); err != nil {
		return nil, err
	}
	for i, one := range found {
		if i%plansPerCollection == plansPerCollection-1 {
			runtime.GC()
		}
		if err := p.add(ctx, one, written); err != nil {
			return nil, err
		}
	}
	if len(p.readable) == 0 && len(p.Gaps().Down) == 0 {
		if len(p.gaps) > 0 {
			return nil, p.gaps[0].problem
		}
		if len(p.unmatched) == 0 {
			return nil, model.Mistake("indexes."+alias+".servers", "it reads no shard here").Fix("name a server")
		}
		return nil, model.Mistake(p.unmatched[0].Subject, "%s", p.unmatched[0].Seen).Fix("%s", p.unmatched[0].Fix)
	}
	p.arrange()
	return p, p.refuseCollisions()
}

// preload loads the tables that patterns have matched.
func (p *Plan) preload(ctx context.Context, found []model.Shard) error {
	for _, server := range p.servers {
		matched := lists.Filter(found, func(s model.Shard) bool { return s.Server == server.Name && s.Table != "" })
		if len(matched) == 0 {
			continue
		}
		tables := lists.Map(matched, func(s model.Shard) schema.Name { return schema.Name{Database: s.Database, Table: s.Table} })
		if err := server.Catalog.Preload(ctx, tables); err != nil {
			return err
		}
	}
	return nil
}

func (p *Plan) add(ctx context.Context, found model.Shard, written model.Definition) error {
	s := &shard{Shard: found, name: found.Name()}
	server, source := p.server(found.Server), p.source(found)
	names, _ := source.variables(found, server)
	setting := server.Setting
	setting.Hider, setting.Shard = p.hider, plan.Shard{Variables: names}
	if found.Table != "" {
		setting.Shard.Database, setting.Shard.Family = found.Database, source.family()
	}
	own, err := server.Cache.plan(ctx, cacheKey{p.alias, s.name}, written, server.Catalog, func(catalog *schema.Catalog) (*plan.Plan, error) {
		setting.Catalog = catalog
		return plan.New(ctx, setting, source.alias, source.definitionOf(found, substitution{names, setting.Server.Client.Mode}))
	})
	switch {
	case model.IsError[*model.ConfigError](err):
		s = p.placeholderShard(found)
		s.problem, p.gaps = err, append(p.gaps, s)
	case err != nil:
		return err
	default:
		s.plan, s.Shape, s.outline = adapt.New(own), own.Shape(), own.IDs.Outline()
		p.readable = append(p.readable, s)
	}
	p.byName[s.name] = s
	return nil
}

func (p *Plan) arrange() {
	slices.SortFunc(p.readable, func(a, b *shard) int { return strings.Compare(a.name, b.name) })
	p.owners = newOwners(slices.Concat(p.readable, p.gaps))
	p.owners.markShared()
	p.scanned, p.passesOver = p.readable, len(p.Gaps().Down) > 0
}

// server returns the zero Server for a name that is no longer configured.
func (p *shards) server(name string) Server {
	return lists.First(p.servers, func(s Server) bool { return s.Name == name })
}

func (p *shards) source(of model.Shard) source { return p.sources[max(of.Source-1, 0)] }

// Recall implements model.Plan.
func (p *Plan) Recall(ctx context.Context, last model.Roster) error {
	for _, was := range last {
		server := p.server(was.Server)
		if server.Down {
			p.elsewhere = append(p.elsewhere, was)
			continue
		}
		if server.Catalog == nil || p.byName[was.Name()] != nil {
			continue
		}
		if _, matches := p.source(was).variables(was, server); !matches || was.Table == "" {
			continue
		}
		t, err := server.Catalog.Table(ctx, schema.Name{Database: was.Database, Table: was.Table})
		if err != nil {
			return err
		}
		if t.Missing != nil && t.Missing.Denied {
			s := p.placeholderShard(was)
			s.problem = model.Mistake("indexes."+p.source(was).alias+".tables", "the user can no longer see it").
				Fix("GRANT SELECT ON %s, or if its documents are to go, run `tidemark rebuild %s`", t.Name.SQL(), p.alias)
			p.gaps, p.byName[s.name] = append(p.gaps, s), s
		}
	}
	p.arrange()
	return nil
}

// Roster implements model.Plan.
func (p *Plan) Roster() model.Roster {
	roster := slices.Clone(p.elsewhere)
	for _, s := range p.byName {
		roster = append(roster, s.Shard)
	}
	slices.SortFunc(roster, func(a, b model.Shard) int { return strings.Compare(a.Name(), b.Name()) })
	return roster
}

// Gaps implements model.Plan.
func (p *Plan) Gaps() (gaps model.Gaps) {
	var unreadable []*shard
	for _, s := range p.gaps {
		if !s.down {
			unreadable = append(unreadable, s)
		} else if !slices.Contains(gaps.Down, s.Server) {
			gaps.Down = append(gaps.Down, s.Server)
		}
	}
	gaps.AllDown = len(gaps.Down) > 0 && len(p.readable)+len(unreadable) == 0
	if len(unreadable) > 0 {
		gaps.Unreadable = fmt.Sprintf("%s cannot be read: %v", names(unreadable), unreadable[0].problem)
	}
	return gaps
}

// names lists a few shards, and counts the rest.
func names(of []*shard) string {
	const shown = 3
	listed := lists.Map(of[:min(len(of), shown)], func(s *shard) string { return s.name })
	if len(of) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(listed, ", "), len(of)-shown)
	}
	return strings.Join(listed, ", ")
}

// OnMiss implements model.Plan.
func (p *Plan) OnMiss(missed func()) { p.missed = missed }

// Only implements model.Plan.
func (p *Plan) Only(wanted []model.Shard) model.Plan {
	only := &Plan{shards: p.shards}
	only.scanned = lists.Filter(p.readable, func(s *shard) bool {
		return slices.ContainsFunc(wanted, func(w model.Shard) bool { return w.Covers(s.Shard) })
	})
	var placeholders []*shard
	for _, w := range wanted {
		only.passesOver = only.passesOver || p.server(w.Server).Down
		for _, source := range p.sources {
			if w.Database == "" || w.Source == source.number {
				placeholders = append(placeholders, p.placeholderShard(model.Shard{Server: w.Server, Database: w.Database, Table: w.Table, Source: source.number}))
			}
		}
	}
	only.concerned = newOwners(placeholders)
	return only
}

// OpenTables fails if one of the tables that documents are read from is locked.
func (p *Plan) OpenTables(ctx context.Context) error {
	for _, s := range p.readable {
		if err := s.plan.OpenTables(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Estimate implements model.Plan.
func (p *Plan) Estimate() (rows int64) {
	for _, s := range p.scanned {
		rows += *cmp.Or(s.recounted.Load(), new(s.plan.Estimate()))
	}
	return rows
}

// Depth implements model.Plan.
func (p *Plan) Depth() (most int) {
	for _, s := range p.readable {
		most = max(most, s.plan.Depth())
	}
	return most
}
