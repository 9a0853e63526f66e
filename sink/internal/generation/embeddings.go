package generation

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/embedtext"
	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/sink/internal/engine"
	"github.com/tidemark/tidemark/sink/internal/mapping"
	"github.com/tidemark/tidemark/sink/internal/rest"
)

// VectorLengths knows how long the vectors are of a model for which the configuration does not say.
type VectorLengths interface {
	// Length may ask the model.
	Length(ctx context.Context, m model.EmbeddingModel) (int, error)
	// Expect tells the length that an index is mapped with.
	Expect(m model.EmbeddingModel, length int)
}

const (
	// lengthTimeout is short, because every index waits while one is created.
	lengthTimeout = 5 * time.Second
	// anyLength stands in for an unknown length in a mapping that is only tried.
	anyLength = 8
)

// withEmbeddings adds a definition's embeddings to its other fields, if those are known. unknown gives
// the length for a model that has no dimensions.
func withEmbeddings(fields []model.Field, d model.Definition, unknown func(model.EmbeddingModel) int) []model.Field {
	if len(fields) == 0 {
		return fields
	}
	for _, name := range slices.Sorted(maps.Keys(d.Embeddings)) {
		e := d.Embeddings[name]
		field := model.Field{Name: name, Kind: model.FieldEmbedding, Dimensions: e.Dimensions}
		if e.Dimensions == 0 {
			field.Dimensions = unknown(e.EmbeddingModel)
		}
		if e.Chunked() {
			field.Name = model.PassageVector
			field = model.Field{Name: name, Kind: model.FieldObject, Type: "nested", Fields: []model.Field{{Name: model.PassageText, Kind: model.FieldText}, field}}
		}
		fields = append(slices.Clip(fields), field)
	}
	return fields
}

// measured is withEmbeddings with the lengths that the models give. One that does not answer leaves its length
// open, which Elasticsearch takes from the first vector. unanswered says why.
func (m *Manager) measured(ctx context.Context, fields []model.Field, d model.Definition) (_ []model.Field, unanswered error) {
	ctx, cancel := context.WithTimeout(ctx, lengthTimeout)
	defer cancel()
	fields = withEmbeddings(fields, d, func(e model.EmbeddingModel) int {
		length, err := m.lengths.Length(ctx, e)
		unanswered = cmp.Or(unanswered, err)
		return length
	})
	return fields, unanswered
}

// expectLengths keeps a model that has been replaced under its name from getting documents refused.
func (m *Manager) expectLengths(d model.Definition, actual mapping.Mapping) {
	for name, e := range d.Embeddings {
		if vector, mapped := actual.Child(vectorPath(name, e)); mapped && e.Dimensions == 0 {
			m.lengths.Expect(e.EmbeddingModel, vector.Dimensions())
		}
	}
}

func vectorPath(name string, e model.Embedding) string {
	if e.Chunked() {
		return name + "." + model.PassageVector
	}
	return name
}

// embeddingsProblem returns a ConfigError if an index could not have its embeddings made, searched and read back.
// fields include those of the embeddings. unanswered is why a length is not known, if one is not.
func embeddingsProblem(b engine.Blueprint, alias string, d model.Definition, fields []model.Field, unanswered error) error {
	embeddings, err := embedtext.Fields(d)
	if err != nil || len(fields) == 0 {
		return err
	}
	own := fields[:len(fields)-len(embeddings)]
	for i, e := range embeddings {
		key, field := ConfigKey(alias, "embeddings."+e.Name), fields[len(own)+i]
		if e.Chunked() {
			field = field.Fields[1]
		}
		if missing, found := lists.Find(e.Template.Paths(), func(path string) bool { return !mayHave(own, path) }); found {
			names := lists.Map(lists.Filter(own, func(f model.Field) bool { return f.Kind != model.FieldBookkeeping }), func(f model.Field) string { return f.Name })
			return model.Mistake(key+".text", "the documents have no field %s", missing).Fix("name one of: %s", rest.Shorten(strings.Join(names, ", "), rest.MaxReasonBytes))
		}
		vector, _ := b.Mappings.Child(vectorPath(e.Name, e.Embedding))
		switch {
		case vector.Kind() == mapping.PlainVector:
			return noVectorSearch(key)
		case !vector.HoldsFloatVectors(), e.Chunked() && b.Mappings.Properties[e.Name].Kind() != "nested":
			return model.Mistake(key, "mappings gives %s a type that cannot hold the model's vectors", e.Name).Fix("leave its type to Tidemark")
		case vector.Dimensions() != field.Dimensions:
			return model.Mistake(key, "mappings gives it %d dimensions", vector.Dimensions()).Fix("give that as dimensions of embedders.%s, and not under mappings", e.Embedder)
		case vector.Kind() == mapping.KNNVector && field.Dimensions == 0:
			return model.Mistake(key, "OpenSearch needs the length of the vectors, and the model does not tell (%v)", unanswered).
				Fix("try again once it answers, or give embedders.%s.dimensions", e.Embedder)
		}
		if cause := cmp.Or(b.HidesVectors(), trimmedFromSource(b.Mappings, vectorPath(e.Name, e.Embedding))); cause != "" {
			return model.Mistake(key, "%s leaves the vector out of _source, where Tidemark reads it so as not to embed a text again", cause).
				Fix("remove that, and have searches leave the vector out with their own _source")
		}
	}
	return nil
}

func noVectorSearch(key string) error {
	return model.Mistake(key, "the cluster cannot search vectors").Fix("use Elasticsearch 8 or later, or OpenSearch with its k-NN plugin")
}

// blameEngine explains the refusal of Elasticsearch 7, which stores vectors but does not index them.
func blameEngine(err error, alias string, d model.Definition) error {
	refused := rest.Refusal(err)
	if refused == nil || len(d.Embeddings) == 0 {
		return err
	}
	if reason := refused.Cause.String(); strings.Contains(reason, "unknown parameter [index]") && strings.Contains(reason, mapping.DenseVector) {
		return noVectorSearch(ConfigKey(alias, "embeddings"))
	}
	return err
}

// mayHave reports whether a dotted path can lead to a value. Nothing is known of the inside of JSON.
func mayHave(fields []model.Field, path string) bool {
	return slices.ContainsFunc(fields, func(f model.Field) bool {
		rest, inside := strings.CutPrefix(path, f.Name+".")
		open := f.Kind == model.FieldOpaque || f.Kind == model.FieldKeyed || f.Kind == model.FieldPoint
		return f.Name == path || f.Kind == model.FieldPattern && strings.HasPrefix(path, f.Prefix) || inside && (open || mayHave(f.Fields, rest))
	})
}

// trimmedFromSource names the list of the user's _source that leaves a field out, or returns "".
func trimmedFromSource(m mapping.Mapping, field string) string {
	var source map[string]json.RawMessage
	if json.Unmarshal(m.Parameters["_source"], &source) != nil { // there is none, or the engine says what is wrong with it
		return ""
	}
	outer, _, _ := strings.Cut(field, ".")
	matches := func(list string) (given, matched bool) {
		var patterns []string
		if source[list] != nil && json.Unmarshal(source[list], &patterns) != nil {
			patterns = []string{strings.Trim(string(source[list]), `"`)}
		}
		return len(patterns) > 0, slices.ContainsFunc(patterns, func(pattern string) bool {
			whole, _ := path.Match(pattern, field) // a malformed pattern matches nothing
			part, _ := path.Match(pattern, outer)
			return whole || part
		})
	}
	if _, excluded := matches("excludes"); excluded {
		return "_source.excludes"
	}
	if given, included := matches("includes"); given && !included {
		return "_source.includes"
	}
	return ""
}
