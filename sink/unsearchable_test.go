package sink

import (
	"testing"

	"github.com/tidemark/tidemark/internal/model"
)

func TestJSONThatWasOnlyStoredIsDueARebuild(t *testing.T) {
	r := newRig(t)
	g := r.generation(1, "", `{"properties":{"off":{"enabled":false},"own":{"type":"object"}}}`)
	var stored, typed []model.Field
	for name, kind := range map[string]model.FieldKind{
		"skus": model.FieldString, "sizes": model.FieldKeyed, "any": model.FieldOpaque, "off": model.FieldString, "own": model.FieldKeyed,
	} {
		stored = append(stored, model.Field{Name: name, Kind: model.FieldOpaque})
		typed = append(typed, model.Field{Name: name, Kind: kind, BuiltJSON: true})
	}
	must(t, r.Cluster.Create(r.ctx, g, stored))
	must(t, r.Cluster.AddFields(r.ctx, g, typed))
	equal(t, r.rebuildReason(g, typed...), "the JSON in sizes, skus cannot be searched yet")

	next := r.generation(2, "", string(g.Definition.Mappings))
	must(t, r.Cluster.Create(r.ctx, next, typed))
	equal(t, r.rebuildReason(next, typed...), "")
	r.store(put(next.Index(), "1", 8, `{"own":{"price":10}}`))
	actual, err := r.engine.ActualMapping(r.ctx, next.Index())
	must(t, err)
	price, _ := actual.Child("own.price")
	equal(t, price.Kind(), "long")
}
