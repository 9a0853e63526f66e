package shard

import (
	"context"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/watermark"
)

// Scan implements model.Plan. It goes through the shards by name, and through each in its own order.
func (p *Plan) Scan(ctx context.Context, cursor watermark.Cursor, limit int) ([]watermark.Row, error) {
	if single := p.single(); single != nil {
		return single.Scan(ctx, cursor, limit)
	}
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

// ScansIDsOnce implements model.Plan. An id that lacks a part of its table's key can pass to a row further on.
func (p *Plan) ScansIDsOnce() bool {
	for _, s := range p.scanned {
		for _, column := range s.plan.Root().Table.Key {
			if !slices.Contains(s.plan.IDs.Key, column) {
				return false
			}
		}
	}
	return !p.SharesIDs()
}

// ScansByTime implements model.Plan. Only a cursor that Window made goes by time.
func (p *Plan) ScansByTime() bool {
	return slices.ContainsFunc(p.scanned, func(s *shard) bool { return s.plan.ScansByTime() })
}
