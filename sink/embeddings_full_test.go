//go:build full

package sink

import (
	"testing"

	"github.com/tidemark/tidemark/sink/internal/format"
	"github.com/tidemark/tidemark/testenv"
)

func TestEmbeddingsOnOtherEngines(t *testing.T) {
	for _, c := range []struct {
		options    testenv.SearchOptions
		hasVectors bool
	}{
		{testenv.SearchOptions{Engine: "elasticsearch-9"}, true},
		{testenv.SearchOptions{Engine: "opensearch-3"}, true},
		{testenv.SearchOptions{Engine: "opensearch-2"}, true},
		{testenv.SearchOptions{Engine: "opensearch-2", WithoutKNN: true}, false},
	} {
		t.Run(c.options.Engine, func(t *testing.T) {
			engine, err := testenv.StartSearch(t.Context(), c.options)
			must(t, err)
			t.Cleanup(func() { must(t, engine.Close()) })
			r := &rig{t: t, ctx: t.Context(), url: engine.URL(), alias: "items", pipeline: format.Pipeline{Name: "shop"}}
			r.embeddingsRoundTrip(c.hasVectors)
		})
	}
}
