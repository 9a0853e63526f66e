package shard

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/watermark"
)

// Scan implements model.Plan. It goes through the shards by name, and through each in its own order.
func (p *Plan) Scan(ctx context.Context, cursor watermark.Cursor, limit int) ([]watermark.Row, error) {
	p.PassOver()
	rows, first := make([]watermark.Row, 0, limit), 0
	if after := cursor.After; after != nil {
		first, _ = slices.BinarySearchFunc(p.scanned, after.Shard, func(s *shard, name string) int { return strings.Compare(s.name, name) })
	}
	for _, s := range p.scanned[first:] {
		page, err := s.scan(ctx, cursor, limit-len(rows))
		if err != nil {
			return nil, err
		}
		if s.shared {
			p.origins.note(s, page)
		}
		rows = append(rows, page...)
		if len(rows) == limit {
			break
		}
	}
	return rows, nil
}

func (s *shard) scan(ctx context.Context, of watermark.Cursor, limit int) (rows []watermark.Row, err error) {
	own := watermark.Cursor{Phase: watermark.ByKey}
	if of.Phase != watermark.ByKey {
		if !s.plan.ScansByTime() {
			return nil, nil
		}
		if own, err = s.plan.Window(ctx, model.Span{From: of.From, To: of.To}); err != nil {
			return nil, err
		}
	}
	// The shard's key may have changed since the cursor was stored.
	if after := of.After; after != nil && after.Shard == s.name && s.plan.Root().Table.Key.Literals(after.Key) != nil {
		own.After = after
	}
	rows, err = s.plan.Scan(ctx, own, limit)
	for i := range rows {
		rows[i].Shard = s.name
	}
	return rows, err
}

// ScansByTime implements model.Plan. Only a cursor that Window made goes by time.
func (p *Plan) ScansByTime() bool {
	return slices.ContainsFunc(p.scanned, func(s *shard) bool { return s.plan.ScansByTime() })
}

// Window implements model.Plan. Its times are instants, which each shard reads on its own clock.
func (p *Plan) Window(_ context.Context, span model.Span) (watermark.Cursor, error) {
	return watermark.Cursor{Phase: watermark.Window, From: span.From, To: span.To}, nil
}

// Clock implements model.Plan. Shards have no clock in common, and a scan by key needs none.
func (p *Plan) Clock(context.Context) (watermark.Clock, error) { return watermark.Clock{}, nil }

// maxOrigins is more ids than scans have on their way to being read.
const maxOrigins = 150_000

// origins remembers which shard each scanned id came from, until it is read. Forgetting costs only time.
type origins struct {
	mu     sync.Mutex
	shards map[string]*shard
}

func (o *origins) note(s *shard, rows []watermark.Row) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.shards == nil || len(o.shards) > maxOrigins {
		o.shards = map[string]*shard{}
	}
	for _, row := range rows {
		o.shards[row.DocumentID()] = s
	}
}

func (o *origins) of(ids []string) []*shard {
	o.mu.Lock()
	defer o.mu.Unlock()
	found := make([]*shard, len(ids))
	for i, id := range ids {
		found[i] = o.shards[id]
	}
	return found
}

func (o *origins) forget(ids []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, id := range ids {
		delete(o.shards, id)
	}
}

// TakeOrigins implements model.ShardedPlan.
func (p *Plan) TakeOrigins(ids []string) []string {
	defer p.origins.forget(ids)
	names := make([]string, len(ids))
	for i, s := range p.origins.of(ids) {
		if s != nil {
			names[i] = s.name
		}
	}
	return names
}

// GiveOrigins implements model.ShardedPlan.
func (p *Plan) GiveOrigins(ids, names []string) {
	for i, name := range names {
		if s := p.byName[name]; s != nil && s.plan != nil {
			p.origins.note(s, []watermark.Row{{Key: ids[i]}})
		}
	}
}
