package sink

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/bookkeeping"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/sink/internal/rawjson"
)

// lengths stands in for the models. A length of zero is one that is down.
type lengths struct{ length, expected int }

func (l *lengths) Length(context.Context, model.EmbeddingModel) (int, error) {
	if l.length == 0 {
		return 0, errors.New("the model is down")
	}
	return l.length, nil
}

func (l *lengths) Expect(_ model.EmbeddingModel, length int) { l.expected = length }

var embeddedFields = []model.Field{field("title", model.FieldText), field(bookkeeping.Field, model.FieldBookkeeping)}

func (r *rig) embedding(number int, settings, mappings string) model.Generation {
	g, m := r.generation(number, settings, mappings), model.EmbeddingModel{Embedder: "small", Model: "m"}
	g.Definition.Embeddings = map[string]model.Embedding{
		"vector": {EmbeddingModel: m, Text: "{title}"}, "passages": {EmbeddingModel: m, Text: "{title}", Chunk: model.Chunking{Size: 100}},
	}
	return g
}

func (r *rig) useModels(length int) *lengths {
	models, own := &lengths{length: length}, r.Client
	r.t.Cleanup(func() { r.Client = own }) // the rig deletes its indexes after the new client is closed
	r.Client = newClient(r.t, Options{Name: r.pipeline.Name, URLs: []string{r.url}, VectorLengths: models})
	return models
}

// searchesVectors reports whether the engine takes the embeddings. If not, check and Create must both say why.
func (r *rig) searchesVectors(g model.Generation) bool {
	_, tried := r.Cluster.TryDefinition(r.ctx, g.Alias, g.Index(), g.Definition, embeddedFields)
	created := r.Cluster.Create(r.ctx, g, embeddedFields)
	if tried == nil && created == nil {
		return true
	}
	contains(r.t, fmt.Sprint(tried), "cannot search vectors")
	contains(r.t, fmt.Sprint(created), "cannot search vectors")
	return false
}

func TestEmbeddingsAreSearchedAndReadBack(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	node := r.http("GET", "/_nodes/_local/plugins", "")
	r.embeddingsRoundTrip(strings.Contains(node, "opensearch-knn") || !strings.Contains(node, "opensearch") && !strings.Contains(node, `"version":"7.`))
}

func (r *rig) embeddingsRoundTrip(hasVectors bool) {
	t, models, g := r.t, r.useModels(3), r.embedding(1, "", "")
	equal(t, r.searchesVectors(g), hasVectors)
	if !hasVectors {
		return
	}
	// By distance the second is nearer to the query, and by cosine the first.
	sources := []string{
		`{"title":"a","passages":[{"text":"x","vector":[0.5,-0.5,0.25]},{"text":"y","vector":[9.5,0.12345679,0.5]}],"vector":[9.5,0.12345679,0.5]}`,
		`{"title":"b","passages":[{"text":"z","vector":[0.75,0.5,0.25]}],"vector":[0.75,0.5,0.25]}`,
		`{"title":""}`,
	}
	ids := []string{"0", "1", "2"}
	readBack := func() {
		stored, err := r.Cluster.Fetch(r.ctx, g.Index(), ids, model.FetchOptions{Bookkeeping: true})
		must(t, err)
		for i, s := range stored {
			source, entry := bookkeeping.Detach(s.Body)
			equal(t, entry.Keys, []int64{7})
			equal(t, decoded(t, source), decoded(t, []byte(sources[i])))
		}
	}
	for i, source := range sources {
		rejections, err := r.Cluster.Write(r.ctx, []model.Event{put(g.Index(), ids[i], 1, string(bookkeeping.Attach([]byte(source), bookkeeping.Entry{Keys: []int64{7}})))})
		must(t, err)
		equal(t, rejections, nil)
	}
	readBack()
	must(t, r.Cluster.Refresh(r.ctx, []string{g.Index()}))
	readBack()

	knn, openSearch := `{"knn":{"field":%q,"query_vector":[1,0,0],"num_candidates":10}}`, strings.Contains(r.http("GET", "/"+g.Index()+"/_mapping", ""), "knn_vector")
	if openSearch {
		knn = `{"knn":{%q:{"vector":[1,0,0],"k":10}}}`
	}
	for _, query := range []string{fmt.Sprintf(knn, "vector"), `{"nested":{"path":"passages","score_mode":"max","query":` + fmt.Sprintf(knn, "passages.vector") + `}}`} {
		var found struct {
			Hits struct {
				Hits []struct {
					Source json.RawMessage `json:"_source"`
				}
			}
		}
		must(t, json.Unmarshal([]byte(r.http("POST", "/"+g.Index()+"/_search", `{"query":`+query+`}`)), &found))
		equal(t, len(found.Hits.Hits), 2)
		equal(t, decoded(t, found.Hits.Hits[0].Source), decoded(t, []byte(sources[0])))
	}
	fit, err := r.Cluster.Fit(r.ctx, g, embeddedFields)
	must(t, errors.Join(err, r.Cluster.AddFields(r.ctx, g, embeddedFields)))
	equal(t, fit, model.Fit{})
	equal(t, models.expected, 3)

	models.length, g = 0, r.embedding(2, "", "")
	if err := r.Cluster.Create(r.ctx, g, embeddedFields); openSearch {
		misconfigured(t, err, "indexes."+r.alias+".embeddings.passages", "the model is down", "embedders.small.dimensions")
	} else {
		must(t, err)
		r.store(put(g.Index(), "0", 1, sources[0]))
	}
}

type embeddedDocument struct {
	Members  []string
	Vector   []float64
	Passages []struct {
		Text   string
		Vector []float64
	}
}

func decoded(t *testing.T, source []byte) (d embeddedDocument) {
	var members rawjson.Object
	must(t, errors.Join(json.Unmarshal(source, &d), json.Unmarshal(source, &members)))
	for name := range members {
		d.Members = append(d.Members, name)
	}
	slices.Sort(d.Members)
	return d
}

func TestEmbeddingsThatCouldNotWorkAreRefused(t *testing.T) {
	t.Parallel()
	r := &rig{Client: fake(t, always(http.StatusOK, `{}`)), alias: "items"}
	for _, c := range []struct{ settings, mappings, text, want string }{
		{"", "", "{titel}", "no field titel; name one of: title"},
		{"", "", "{title.keyword}", "no field title.keyword"},
		{"", `{"_source":{"excludes":["*.vector"]}}`, "{title}", "_source.excludes leaves the vector out"},
		{"", `{"_source":{"excludes":"vec*"}}`, "{title}", "_source.excludes leaves the vector out"},
		{"", `{"_source":{"includes":["title"]}}`, "{title}", "_source.includes leaves the vector out"},
		{`{"mapping.exclude_source_vectors":true}`, "", "{title}", "exclude_source_vectors leaves the vector out"},
		{"", `{"properties":{"vector":{"dims":5}}}`, "{title}", "5 dimensions"},
		{"", `{"properties":{"vector":{"element_type":"byte"}}}`, "{title}", "cannot hold"},
		{"", `{"properties":{"passages":{"type":"object"}}}`, "{title}", "cannot hold"},
	} {
		d := r.embedding(1, c.settings, c.mappings).Definition
		d.Embeddings["vector"] = model.Embedding{Text: c.text}
		_, err := r.Cluster.TryDefinition(t.Context(), "items", "items-000001", d, embeddedFields)
		contains(t, fmt.Sprint(err), c.want)
	}
}

// The test builds of the engines have no processor that calls a model.
func TestCheckWarnsOfAModelThatIsCalledAtEveryWrite(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	pipelines := map[string]string{
		"outer": `[{"pipeline":{"name":"outer"}},{"pipeline":{"name":"inner"}}]`,
		"inner": `[{"foreach":{"field":"parts","processor":{"inference":{"model_id":"m"}}}}]`,
		"plain": `[{"set":{"field":"inference","value":1}}]`,
	}
	engine, err := url.Parse(r.url)
	must(t, err)
	routes := http.NewServeMux()
	routes.Handle("/", httputil.NewSingleHostReverseProxy(engine))
	routes.HandleFunc("/_ingest/pipeline/{name}", func(w http.ResponseWriter, request *http.Request) {
		fmt.Fprintf(w, `{%q:{"processors":%s}}`, request.PathValue("name"), pipelines[request.PathValue("name")])
	})
	proxy := httptest.NewServer(routes)
	t.Cleanup(proxy.Close)
	c := newClient(t, Options{Name: r.pipeline.Name, URLs: []string{proxy.URL}})
	for _, test := range []struct{ pipeline, mappings, want string }{
		{"outer", "", `the inference processor under the ingest pipeline "outer"`},
		{"plain", `{"properties":{"title":{"type":"semantic_text"}}}`, "the mapping of title"},
	} {
		d := definition("", test.mappings)
		d.IngestPipeline = test.pipeline
		findings := c.Checker.Check(r.ctx, map[string]model.Definition{r.alias: d}, map[string][]model.Field{r.alias: embeddedFields[:1]})
		warnings := slices.DeleteFunc(slices.Clone(findings), func(f model.Finding) bool { return !strings.Contains(f.Fix, "docs/embeddings.md") })
		if len(warnings) != 1 || warnings[0].Severity != model.Warning || !strings.HasPrefix(warnings[0].Seen, test.want) {
			t.Errorf("%v", findings)
		}
	}
}
