package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/sink/internal/rawjson"
	"github.com/tidemark/tidemark/sink/internal/rest"
)

const (
	DefaultPipeline = "index.default_pipeline"
	FinalPipeline   = "index.final_pipeline"
	NoPipeline      = "_none"
)

// ingestSettings are an index's pipelines, among settings that are not flat.
type ingestSettings struct {
	Default string `json:"default_pipeline"`
	Final   string `json:"final_pipeline"`
}

func (s ingestSettings) Pipelines() []string {
	return slices.DeleteFunc([]string{s.Default, s.Final}, func(name string) bool { return name == "" || name == NoPipeline })
}

// PipelinesIn returns the pipelines that flat settings name, in the order in which they run.
func PipelinesIn(settings rawjson.Object) []string {
	name := func(key string) (text string) {
		if settings[key] != nil && json.Unmarshal(settings[key], &text) != nil {
			return settings.Text(key)
		}
		return text
	}
	return ingestSettings{name(DefaultPipeline), name(FinalPipeline)}.Pipelines()
}

// PipelineProblem returns a ConfigError if a pipeline is missing, or plainly moves documents.
func (c *Client) PipelineProblem(ctx context.Context, key, name string) error {
	var found map[string]struct{ Processors []map[string]rawjson.Object }
	err := c.Call(ctx, esapi.IngestGetPipelineRequest{PipelineID: url.PathEscape(name)}, &found)
	if err != nil && !rest.HasStatus(err, http.StatusNotFound) {
		return rest.Wrap(err, "look up the ingest pipeline %q", name)
	}
	stored, exists := found[name]
	if !exists {
		return model.Mistake(key, "the ingest pipeline %q does not exist", name).Fix("create it with PUT /_ingest/pipeline/NAME, or correct the name")
	}
	for _, processor := range stored.Processors {
		for kind, options := range processor {
			target := options.Text("target_field")
			if kind == "set" {
				target = options.Text("field")
			}
			if kind == "reroute" || kind == "date_index_name" || slices.Contains([]string{"_id", "_index", "_routing", "_version", "_version_type"}, target) {
				return model.Mistake(key, "a %s processor of the ingest pipeline %q changes a document's %s", kind, name, cmp.Or(target, "_index")).
					Fix("Tidemark must set that itself, so remove the processor")
			}
		}
	}
	return nil
}
