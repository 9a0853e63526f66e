package engine

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/tidemark/tidemark/sink/internal/mapping"
	"github.com/tidemark/tidemark/sink/internal/rest"
)

// modelProcessors are those that call a model: Elasticsearch's, and then OpenSearch's.
var modelProcessors = []string{"inference", "text_embedding", "text_image_embedding", "sparse_encoding", "ml_inference"}

// processor has one key, its kind. The options are those that lead to further processors.
type processor map[string]struct {
	Name      string
	Processor processor
}

// ModelProcessor returns the kind of a processor that calls a model, in a pipeline or in one that it runs, or else "".
func (c *Client) ModelProcessor(ctx context.Context, pipeline string) (string, error) {
	for names, i := []string{pipeline}, 0; i < len(names); i++ {
		var found map[string]struct{ Processors []processor }
		err := c.Call(ctx, esapi.IngestGetPipelineRequest{PipelineID: url.PathEscape(names[i])}, &found)
		if err != nil && !rest.HasStatus(err, http.StatusNotFound) {
			return "", rest.Wrap(err, "look up the ingest pipeline %q", names[i])
		}
		for pending := found[names[i]].Processors; len(pending) > 0; pending = pending[1:] {
			for kind, options := range pending[0] {
				switch {
				case slices.Contains(modelProcessors, kind):
					return kind, nil
				case kind == "foreach":
					pending = append(pending, options.Processor)
				case kind == "pipeline" && !slices.Contains(names, options.Name):
					names = append(names, options.Name)
				}
			}
		}
	}
	return "", nil
}

// Under returns the mapping that an index gets from the templates and its own.
func (in Inheritance) Under(own mapping.Mapping) mapping.Mapping {
	return mapping.Overlay(in.mappings, own)
}

// HidesVectors names the user's setting under which the engine keeps vectors out of _source, or returns "".
func (b Blueprint) HidesVectors() string {
	for _, key := range slices.Sorted(maps.Values(vectorSettings)) {
		if strings.EqualFold(b.Settings.Text(key), "true") {
			return key
		}
	}
	return ""
}
