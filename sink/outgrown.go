package sink

import (
	"context"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
)

// Outgrown describes the fields whose values a generation's mapping cannot hold, or returns "".
func (c *Client) Outgrown(ctx context.Context, g model.Generation, fields []model.Field) (string, error) {
	wanted, err := c.blueprint(g.Alias, g.Definition, fields, preferredTypes)
	if err != nil {
		return "", err
	}
	actual, err := c.actualMapping(ctx, g.Index())
	if err != nil {
		return "", err
	}
	return shorten(strings.Join(wanted.Mappings.misfits(actual, ""), ", and "), maxReasonBytes), nil
}
