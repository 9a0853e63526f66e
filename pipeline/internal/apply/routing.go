package apply

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/tidemark/tidemark/internal/model"
)

// routedBatch writes events of which some are for routed indexes. Each shard keeps
// its own version of an id, and MySQL does not tell the routing that a row had. So:
//
//   - A delete goes to every shard, and each then refuses an older put.
//   - A put looks on every shard first, and gives way to a newer copy.
//   - Older copies are deleted after the put, so one that is refused loses nothing.
type routedBatch struct {
	cluster model.DocumentWriter
	events  []model.Event
	// first are the events' own writes. cleanup follows for the puts that succeed.
	first, cleanup []part
	rejected       map[int]model.Rejection
	// tied are the puts whose cleanup lost to their own version.
	tied []int
}

// part is one of the writes that the event at item takes.
type part struct {
	model.Event
	item int
}

// route is Cluster.Write for indexes that may be routed.
func route(ctx context.Context, cluster model.DocumentWriter, events []model.Event, routed map[string]bool, stillOwner func(context.Context) error) ([]model.Rejection, error) {
	if len(routed) == 0 || !slices.ContainsFunc(events, func(e model.Event) bool { return routed[e.Index] }) {
		return cluster.Write(ctx, events)
	}
	b := routedBatch{cluster: cluster, events: events, rejected: map[int]model.Rejection{}}
	if err := b.plan(ctx, routed); err != nil {
		return nil, err
	}
	if err := b.send(ctx, b.first, stillOwner); err != nil {
		return nil, err
	}
	b.cleanup = slices.DeleteFunc(b.cleanup, func(p part) bool {
		_, unwritten := b.rejected[p.item]
		return unwritten
	})
	if err := b.send(ctx, b.cleanup, stillOwner); err != nil {
		return nil, err
	}
	if err := b.confirmTied(ctx); err != nil {
		return nil, err
	}
	return slices.SortedFunc(maps.Values(b.rejected), func(x, y model.Rejection) int { return cmp.Compare(x.Item, y.Item) }), nil
}

// plan lets an index that cannot be asked hold up only its own events.
func (b *routedBatch) plan(ctx context.Context, routed map[string]bool) error {
	itemsOf := map[string][]int{}
	for i, e := range b.events {
		if routed[e.Index] {
			itemsOf[e.Index] = append(itemsOf[e.Index], i)
		} else {
			b.first = append(b.first, part{e, i})
		}
	}
	for index, items := range itemsOf {
		err := b.planIndex(ctx, index, items)
		if model.NeedsOperator(err) || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
		for i := 0; err != nil && i < len(items); i++ {
			b.reject(model.Rejection{Item: items[i], Verdict: model.TryAgain, Reason: err.Error()})
		}
	}
	return nil
}

func (b *routedBatch) planIndex(ctx context.Context, index string, items []int) error {
	routings, err := b.cluster.ShardRoutings(ctx, index)
	if err != nil {
		return err
	}
	var ids []string
	for _, i := range items {
		if b.events[i].Op == model.Put {
			ids = append(ids, b.events[i].ID)
		}
	}
	copies := make([][]model.Copy, len(ids))
	if len(routings) > 1 { // on a single shard, a put replaces whatever is there
		if copies, err = b.cluster.Copies(ctx, index, ids, routings, model.FetchOptions{WithoutBodies: true}); err != nil {
			return err
		}
	}
	for _, i := range items {
		e := b.events[i]
		if e.Op == model.Put {
			b.planPut(i, copies[0])
			copies = copies[1:]
			continue
		}
		for _, e.Routing = range routings {
			b.first = append(b.first, part{e, i})
		}
	}
	return nil
}

func (b *routedBatch) planPut(item int, copies []model.Copy) {
	e := b.events[item]
	for _, c := range copies {
		switch {
		// One version has one routing, so only another program's edits make these equal.
		case c.Version > e.Version, c.Version == e.Version && c.Routing != e.Routing:
			b.reject(model.Rejection{Item: item, Verdict: model.Superseded, Current: c.Version, Reason: "the index has a copy with a higher version"})
		case c.Routing != e.Routing:
			// Both routings may lead to one shard. Being below the put, the delete cannot undo it, however late it lands.
			version := max(e.Version.Previous(), min(c.Version, e.Version-1))
			b.cleanup = append(b.cleanup, part{model.Event{Op: model.Delete, Index: e.Index, ID: e.ID, Version: version, Routing: c.Via}, item})
		}
	}
	if _, superseded := b.rejected[item]; !superseded {
		b.first = append(b.first, part{e, item})
	}
}

func (b *routedBatch) send(ctx context.Context, parts []part, stillOwner func(context.Context) error) error {
	if len(parts) == 0 {
		return nil
	}
	if err := stillOwner(ctx); err != nil {
		return err
	}
	writes := make([]model.Event, len(parts))
	for i, p := range parts {
		writes[i] = p.Event
	}
	rejections, err := b.cluster.Write(ctx, writes)
	for _, r := range rejections {
		p := parts[r.Item]
		e := b.events[p.item]
		if p.Op != e.Op && r.Verdict == model.Superseded && r.Current == e.Version {
			b.tied = append(b.tied, p.item)
			continue
		}
		r.Item = p.item
		b.reject(r)
	}
	return err
}

// confirmTied looks again where a cleanup lost to its put's version. As a rule both routings
// lead to one shard. But another program may have edited the old copy up to that version.
func (b *routedBatch) confirmTied(ctx context.Context) error {
	if len(b.tied) == 0 {
		return nil
	}
	routed := map[string]bool{}
	again := routedBatch{cluster: b.cluster, rejected: map[int]model.Rejection{}}
	for _, item := range b.tied {
		again.events, routed[b.events[item].Index] = append(again.events, b.events[item]), true
	}
	err := again.plan(ctx, routed)
	for i, r := range again.rejected {
		r.Item = b.tied[i]
		b.reject(r)
	}
	return err
}

// reject keeps, of an event's rejections, the one that leaves most to do.
func (b *routedBatch) reject(r model.Rejection) {
	known, ok := b.rejected[r.Item]
	if !ok || r.Verdict == model.TryAgain || known.Verdict == model.Superseded && (r.Verdict == model.Refused || r.Current > known.Current) {
		b.rejected[r.Item] = r
	}
}
