package shard

import (
	"context"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/tablestatus"
)

// Recount implements model.Plan.
func (p *Plan) Recount(ctx context.Context) error {
	for _, server := range p.servers {
		own := lists.Filter(p.scanned, func(s *shard) bool { return s.Server == server.Name })
		if len(own) == 0 {
			continue
		}
		reading, err := tablestatus.Read(ctx, server.Server, server.Catalog, lists.Map(own, func(s *shard) *schema.Table { return s.plan.Root().Table }))
		if err != nil {
			return err
		}
		for _, s := range own {
			if status := reading.Tables[s.plan.Root().Table.Name]; status.Created != 0 {
				s.recounted.Store(&status.Rows)
			}
		}
	}
	return nil
}
