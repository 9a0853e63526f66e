package sink

import (
	"context"
	"encoding/json"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline"
)

// StoreDatabases implements model.Cluster.
func (c *Client) StoreDatabases(ctx context.Context, g pipeline.Generation, record model.Databases) error {
	index, m, err := c.ownIndex(ctx, g)
	if err != nil {
		return err
	}
	stored, err := json.Marshal(record)
	if err != nil || string(stored) == m.Databases {
		return err
	}
	m.Databases = string(stored)
	marked, err := m.marked(index.Mappings.Meta)
	if err != nil {
		return err
	}
	return wrap(c.putMapping(ctx, g.Index(), mapping{parameters: object{"_meta": marked}}), "store in %s which databases it comes from", g.Index())
}

func databasesOf(index string, m *mark) (record model.Databases, _ error) {
	if m == nil || m.Databases == "" {
		return record, nil
	}
	if err := json.Unmarshal([]byte(m.Databases), &record); err != nil {
		return record, damagedMark(index, err)
	}
	return record, nil
}
