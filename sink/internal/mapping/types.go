package mapping

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
)

// The field types that not every engine has, and their stand-ins.
const (
	UnsignedLong = "unsigned_long"
	flattened    = "flattened"
	flatObject   = "flat_object"
	DenseVector  = "dense_vector"
	KNNVector    = "knn_vector"
	// PlainVector holds the numbers where there is no vector search.
	PlainVector = "float"
	// KNNSetting has OpenSearch build what a kNN query searches.
	KNNSetting = "index.knn"
)

// Types are the types to try on an engine. An empty keyed is unsearched JSON.
type Types struct{ unsigned, keyed, vector string }

// PreferredTypes are Elasticsearch's, which are tried first.
var PreferredTypes = Types{UnsignedLong, flattened, DenseVector}

// standIns gives the next best of each type. Only keyword also matches all 64 bits of an integer.
var standIns = map[string]string{UnsignedLong: "keyword", flattened: flatObject, flatObject: "", DenseVector: KNNVector, KNNVector: PlainVector}

// ReplaceLacking reports whether the engine's refusal is of one of the types, and takes its stand-in.
func (t *Types) ReplaceLacking(refusal string) bool {
	for _, kind := range []*string{&t.unsigned, &t.keyed, &t.vector} {
		lacking := strings.Contains(refusal, "type ["+*kind+"] declared on field") ||
			*kind == KNNVector && strings.Contains(refusal, "unknown setting ["+KNNSetting+"]")
		if next, exists := standIns[*kind]; exists && lacking {
			*kind = next
			return true
		}
	}
	return false
}

// TypesDiffer reports whether the mapping of some field depends on the engine.
func TypesDiffer(fields []model.Field) bool {
	return slices.ContainsFunc(fields, func(f model.Field) bool {
		return f.Kind == model.FieldUnsigned || f.Kind == model.FieldKeyed || f.Kind == model.FieldVector || f.Kind == model.FieldEmbedding || TypesDiffer(f.Fields)
	})
}

// keyedMapping is one field, however many keys the documents have.
func keyedMapping(kind string) Mapping {
	m := Opaque()
	switch kind {
	case flattened:
		m = OfType(kind).with("ignore_above", longestKeyword)
	case flatObject:
		m = OfType(kind)
	}
	m.keyed = true
	return m
}

// dimensionsKeys names the parameter that holds the length of each type of vector.
var dimensionsKeys = map[string]string{DenseVector: "dims", KNNVector: "dimension"}

func vectorMapping(kind string, dimensions int) Mapping {
	if key := dimensionsKeys[kind]; key != "" && dimensions > 0 {
		return OfType(kind).with(key, strconv.Itoa(dimensions))
	}
	return OfType(kind)
}
