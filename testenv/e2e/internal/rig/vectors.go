package rig

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/tidemark/tidemark/testenv/internal/fakemodel"
)

// embedded is a document with a field named vector, or one named passages.
type embedded struct {
	Vector   []float32
	Passages []struct {
		Text   string
		Vector []float32
	}
}

// HasVectors requires just these documents to be searchable, each with the stand-in's vector for its text, or with ""
// none. Each passage must have the vector of its own text.
func (r *Rig) HasVectors(index, model string, texts map[string]string) {
	r.Helper()
	hits, err := r.Engine.Search(r.Ctx, r.Alias(index), `{"size": 10000}`)
	r.Must(err)
	var ids []string
	for _, hit := range hits {
		var document embedded
		r.Must(json.Unmarshal(hit.Source, &document))
		r.Must(checkVector(hit.ID, model, texts[hit.ID], document.Vector))
		for _, passage := range document.Passages {
			r.Must(checkVector(hit.ID, model, passage.Text, passage.Vector))
		}
		ids = append(ids, hit.ID)
	}
	slices.Sort(ids)
	if want := slices.Sorted(maps.Keys(texts)); !slices.Equal(ids, want) {
		r.Failf("%s has the documents %q, want %q", index, ids, want)
	}
}

func checkVector(id, model, text string, vector []float32) error {
	var want []float32
	if text != "" {
		want = fakemodel.Vector(model, text, fakemodel.DefaultLength)
	}
	if !slices.Equal(vector, want) {
		return fmt.Errorf("document %s has the vector %v, and that of %q is %v", id, vector, text, want)
	}
	return nil
}
