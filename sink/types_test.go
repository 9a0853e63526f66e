package sink

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/sink/internal/mapping"
)

func (r *rig) hits(index, query string) int {
	r.t.Helper()
	return strings.Count(r.http("POST", "/"+index+"/_search?_source=false", `{"query":`+query+`}`), `"_id"`)
}

func (r *rig) rebuildReason(g model.Generation, fields ...model.Field) string {
	r.t.Helper()
	fit, err := r.Cluster.Fit(r.ctx, g, fields)
	must(r.t, err)
	return fit.RebuildReason
}

func TestKeysFromDataNeverGrowTheMapping(t *testing.T) {
	r := newRig(t)
	keyed := func(name string) model.Field {
		return field(name, model.FieldKeyed, field("", model.FieldText))
	}
	fields := []model.Field{keyed("meta"), keyed("typed"), keyed("dotted"), keyed("off")}
	g := r.generation(1, "", `{"properties":{"typed":{"properties":{"price":{"type":"double"}}},
		"dotted.price":{"type":"double"},"dotted.colour":{"type":"keyword"},"off":{"enabled":false}}}`)
	must(t, r.Cluster.Create(r.ctx, g, fields))
	before := r.http("GET", "/"+g.Index()+"/_mapping", "")

	var many strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&many, `"key%d":"v",`, i)
	}
	meta := `{` + many.String() + `"colour":"red","price":"9.5","a":"1","a.b":"2","none":null,"list":["x","y"]}`
	r.store(put(g.Index(), "1", 8, strings.ReplaceAll(`{"meta":M,"typed":M,"dotted":M,"off":M}`, "M", meta)),
		put(g.Index(), "2", 8, `{"meta":{"size":"red"},"typed":{"price":"10"}}`), put(g.Index(), "3", 8, `{"meta":{}}`))

	// OpenSearch's flat_object takes no ignore_above, so there a value past Lucene's limit is a listed failure.
	actual, err := r.engine.ActualMapping(r.ctx, g.Index())
	must(t, err)
	long := put(g.Index(), "4", 8, strings.ReplaceAll(`{"meta":M,"typed":M,"dotted":M,"off":M}`, "M", `{"long":"`+strings.Repeat("灯", 20_000)+`"}`))
	if actual.Properties["meta"].Kind() == "flat_object" {
		rejections, err := r.Cluster.Write(r.ctx, []model.Event{long})
		must(t, err)
		equal(t, len(rejections), 1)
		equal(t, rejections[0].Verdict, model.Refused)
		contains(t, rejections[0].Reason, "too long to be a keyword", `field="meta.`)
	} else {
		r.store(long)
	}
	equal(t, r.http("GET", "/"+g.Index()+"/_mapping", ""), before)
	for _, query := range []string{
		`{"term":{"meta.colour":"red"}}`, `{"term":{"meta.a.b":"2"}}`, `{"term":{"meta.list":"y"}}`,
		`{"range":{"typed.price":{"lt":10}}}`, `{"range":{"dotted.price":{"lt":10}}}`, `{"term":{"dotted.colour":"red"}}`,
	} {
		if hits := r.hits(g.Index(), query); hits != 1 {
			t.Errorf("%s finds %d", query, hits)
		}
	}
	equal(t, r.hits(g.Index(), `{"term":{"off.colour":"red"}}`), 0)
	equal(t, r.rebuildReason(g, fields...), "")
	contains(t, r.rebuildReason(g, field("meta", model.FieldInteger)), "field meta", "now needs long")
}

// An ENUM or a TIME is mapped as keyword, which also stands in for unsigned_long on an engine that lacks it.
func TestKeywordIsOutgrownByUnsignedNumbersIfTheEngineHasTheirType(t *testing.T) {
	r := newRig(t)
	g := r.generation(1, `{"number_of_shards": 2}`, "")
	must(t, r.Cluster.Create(r.ctx, g, []model.Field{field("was_enum", model.FieldKeyword), field("big", model.FieldUnsigned)}))
	actual, err := r.engine.ActualMapping(r.ctx, g.Index())
	must(t, err)
	want := ""
	if actual.Properties["big"].Kind() == mapping.UnsignedLong {
		want = "field was_enum is mapped as keyword but now needs unsigned_long"
	}
	fit, err := r.Cluster.Fit(r.ctx, g, []model.Field{field("was_enum", model.FieldUnsigned), field("big", model.FieldUnsigned)})
	must(t, err)
	equal(t, fit, model.Fit{RebuildReason: want, Outgrown: want})

	// This holds on an engine that lacks unsigned_long too.
	for kind, want := range map[string]bool{"long": true, "no_such_type": false} {
		has, err := r.engine.HasType(r.ctx, g.Index(), kind)
		must(t, err)
		equal(t, has, want)
	}
}

func TestVectorsTakeTheEnginesType(t *testing.T) {
	r := newRig(t)
	vector := func(name string, dimensions int) model.Field {
		return model.Field{Name: name, Kind: model.FieldVector, Dimensions: dimensions}
	}
	settings := ""
	// The default method builds its graph with a native library. The tests' plugin has none, and the node would die.
	if strings.Contains(r.http("GET", "/_nodes/_local/plugins", ""), "opensearch-knn") {
		settings = `{"index.knn.advanced.approximate_threshold":-1}`
	}
	g := r.generation(1, settings, "")
	must(t, r.Cluster.Create(r.ctx, g, []model.Field{vector("v", 3), field("blob", model.FieldBinary)}))
	fields := []model.Field{vector("v", 3), vector("later", 2)}
	must(t, r.Cluster.AddFields(r.ctx, g, fields))
	r.store(put(g.Index(), "1", 8, `{"v":[1,0.5,0],"later":[1,2]}`), put(g.Index(), "2", 8, `{"v":null}`))
	equal(t, r.hits(g.Index(), `{"exists":{"field":"v"}}`), 1)
	equal(t, r.rebuildReason(g, fields...), "")
	contains(t, r.rebuildReason(g, vector("blob", 3)), "field blob is mapped as binary")

	// An engine with no vector search holds plain numbers, of any length.
	actual, err := r.engine.ActualMapping(r.ctx, g.Index())
	must(t, err)
	if v := actual.Properties["v"]; v.Kind() != mapping.PlainVector {
		equal(t, v.Dimensions(), 3)
		contains(t, r.rebuildReason(g, vector("v", 4)), "3 dimensions but now needs 4")
	}
}

func TestVectorsThatAreNotSearchedAreReadBack(t *testing.T) {
	r := newRig(t)
	settings, mappings := "", `{"properties":{"v":{"type":"dense_vector","index":false}}}`
	if node := r.http("GET", "/_nodes/_local/plugins", ""); strings.Contains(node, "opensearch") {
		settings, mappings = `{"index.knn":false}`, ""
	} else if strings.Contains(node, `"version":"7.`) {
		mappings = ""
	}
	index := r.index(settings, mappings, model.Field{Name: "v", Kind: model.FieldVector, Dimensions: 3})
	r.store(put(index, "1", 8, `{"v":[1,0.5,0]}`))
	contains(t, r.http("GET", "/"+index+"/_source/1", ""), `"v":[1,0.5,0]`)
}

// The engine is a fake, so that the default suite covers this on Elasticsearch too.
func TestKNNVectorIsOfferedWithItsSetting(t *testing.T) {
	var accepted string
	c := fake(t, func(_, body string) (int, string) {
		if strings.Contains(body, mapping.DenseVector) {
			return 400, `{"error":{"type":"mapper_parsing_exception","reason":"No handler for type [dense_vector] declared on field [v]"}}`
		}
		accepted = body
		return 200, `{}`
	})
	_, err := c.Cluster.Mapping(t.Context(), definition("", `{"properties":{"own":{"type":"knn_vector","space_type":"l2"}}}`),
		[]model.Field{{Name: "v", Kind: model.FieldVector, Dimensions: 3}, {Name: "own", Kind: model.FieldVector, Dimensions: 2}})
	must(t, err)
	contains(t, accepted, `"index.knn":"true"`, `"v":{"dimension":3,"type":"knn_vector"}`, `"own":{"dimension":2,"space_type":"l2","type":"knn_vector"}`)
}
