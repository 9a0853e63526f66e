package shard

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/docid"
)

// owners finds the shards that could hold an id, by the text at its two ends.
type owners struct {
	groups map[ends]*group
	// lengths are those of each pair of ends.
	lengths [][2]int
}

type ends struct{ prefix, suffix string }

// group is the shards whose ids have the same ends.
type group struct {
	readable, gaps []*shard
	// lastHit is the shard that last held an id. Listed neighbours often share one.
	lastHit atomic.Int64
}

func newOwners(all []*shard) *owners {
	o := &owners{groups: map[ends]*group{}}
	for _, s := range all {
		key := ends{s.outline.Prefix, s.outline.Suffix}
		if o.groups[key] == nil {
			o.groups[key] = &group{}
		}
		if g := o.groups[key]; s.plan != nil {
			g.readable = append(g.readable, s)
		} else {
			g.gaps = append(g.gaps, s)
		}
		if lengths := [2]int{len(key.prefix), len(key.suffix)}; !slices.Contains(o.lengths, lengths) {
			o.lengths = append(o.lengths, lengths)
		}
	}
	return o
}

func (o *owners) of(id string) iter.Seq[*group] {
	return func(yield func(*group) bool) {
		for _, length := range o.lengths {
			if max(length[0], length[1]) > len(id) {
				continue
			}
			if g := o.groups[ends{id[:length[0]], id[len(id)-length[1]:]}]; g != nil && !yield(g) {
				return
			}
		}
	}
}

// gapFor returns a shard without a plan that could hold the id, or nil. One on a server that is down comes first.
func (o *owners) gapFor(id string) (found *shard) {
	for g := range o.of(id) {
		for _, s := range g.gaps {
			if (found == nil || s.down) && s.idPattern.MatchString(id) {
				found = s
			}
		}
	}
	return found
}

// eachOverlap visits at least one pair for each readable shard that could have an id in common with another.
func (o *owners) eachOverlap(visit func(a, b *shard)) {
	// Shards of one source and outline behave alike, so the first stands for all.
	type kind struct {
		docid.Outline
		source int
	}
	first := map[kind]*shard{}
	var distinct []*shard
	for _, g := range o.groups {
		for _, s := range g.readable {
			if twin := first[kind{s.outline, s.Source}]; twin != nil {
				visit(twin, s)
			} else {
				first[kind{s.outline, s.Source}], distinct = s, append(distinct, s)
			}
		}
	}
	slices.SortFunc(distinct, func(a, b *shard) int { return strings.Compare(a.name, b.name) })
	for i, a := range distinct {
		for _, b := range distinct[i+1:] {
			if a.outline.Overlaps(b.outline) {
				visit(a, b)
			}
		}
	}
}

func (o *owners) markShared() { o.eachOverlap(func(a, b *shard) { a.shared, b.shared = true, true }) }

// refuseCollisions keeps rows of different kinds from sharing an id. Unlike shards of one kind, they do not move.
func (p *shards) refuseCollisions() (err error) {
	p.owners.eachOverlap(func(a, b *shard) {
		if a.Source == b.Source || err != nil {
			return
		}
		err = model.Mistake("indexes."+p.sources[max(a.Source, b.Source)-1].alias+".id", "its ids could equal those of sources[%d]", min(a.Source, b.Source)-1).
			Fix(`start or end each source's id with text of its own, such as "post-{id}" and "page-{id}"`)
	})
	return err
}

// SharesIDs implements model.Plan.
func (p *Plan) SharesIDs() bool {
	return slices.ContainsFunc(p.scanned, func(s *shard) bool { return s.shared })
}

// ServerOf implements model.Plan.
func (p *Plan) ServerOf(id string) string {
	for g := range p.owners.of(id) {
		for _, s := range g.readable {
			if s.outline.Allows(id) {
				return s.Server
			}
		}
	}
	return ""
}

// ServersWithSharedIDs returns the servers that could hold an id which another could too, and those with
// gaps, which only this plan may know of.
func (p *Plan) ServersWithSharedIDs() (servers []string) {
	type kind struct {
		docid.Outline
		server string
	}
	kinds, sharing := map[kind]bool{}, map[string]bool{}
	for _, s := range slices.Concat(p.readable, p.gaps) {
		kinds[kind{s.outline, s.Server}] = true
	}
	for _, s := range p.gaps {
		sharing[s.Server] = true
	}
	distinct := slices.Collect(maps.Keys(kinds))
	for i, a := range distinct {
		for _, b := range distinct[i+1:] {
			if a.server != b.server && a.Overlaps(b.Outline) {
				sharing[a.server], sharing[b.server] = true, true
			}
		}
	}
	return slices.Collect(maps.Keys(sharing))
}
