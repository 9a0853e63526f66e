package shard

import (
	"context"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/adapt"
	"github.com/tidemark/tidemark/watermark"
)

// An index of one table on mysql.url has one shard, whose name is empty. So its stored cursors and lookups
// name no shard. No other shard can join it, so it can also be scanned in ranges and in one order of time.

// single returns the plan of the shard without a name, or nil.
func (p *Plan) single() *adapt.Plan {
	if len(p.scanned) != 1 || p.scanned[0].name != "" {
		return nil
	}
	return p.scanned[0].plan
}

// Shape implements model.Plan. Shards that come and go have their shapes in the roster.
func (p *Plan) Shape() string {
	if single := p.single(); single != nil {
		return single.Shape()
	}
	return "shards"
}

// Split implements model.Plan. Several shards are scanned one after another.
func (p *Plan) Split(ctx context.Context, parts int) ([]watermark.Row, error) {
	if single := p.single(); single != nil {
		return single.Split(ctx, parts)
	}
	return nil, nil
}

// Window implements model.Plan. For several shards its times are instants, which each reads on its own clock.
func (p *Plan) Window(ctx context.Context, span model.Span) (watermark.Cursor, error) {
	if single := p.single(); single != nil {
		return single.Window(ctx, span)
	}
	return watermark.Cursor{Phase: watermark.Window, From: span.From, To: span.To}, nil
}

// LoadsByTime implements model.Plan.
func (p *Plan) LoadsByTime() bool { return p.single() != nil && p.ScansByTime() }

// Clock implements model.Plan.
func (p *Plan) Clock(ctx context.Context) (watermark.Clock, error) { return p.single().Clock(ctx) }

// SetScanning implements model.Plan. Several shards are loaded by key, in which a change of time moves no row.
func (p *Plan) SetScanning(scanning bool) {
	if single := p.single(); single != nil {
		single.SetScanning(scanning)
	}
}
