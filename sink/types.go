package sink

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
)

// The field types that not every engine has, and their stand-ins.
const (
	unsignedLong = "unsigned_long"
	flattened    = "flattened"
	flatObject   = "flat_object"
	denseVector  = "dense_vector"
	knnVector    = "knn_vector"
	// plainVector holds the numbers where there is no vector search.
	plainVector = "float"
	// knnSetting has OpenSearch build what a kNN query searches.
	knnSetting = "index.knn"
)

// engineTypes are the types to try on an engine. An empty keyed is unsearched JSON.
type engineTypes struct{ unsigned, keyed, vector string }

var preferredTypes = engineTypes{unsignedLong, flattened, denseVector}

// standIns gives the next best of each type. Only keyword also matches all 64 bits of an integer.
var standIns = map[string]string{unsignedLong: "keyword", flattened: flatObject, flatObject: "", denseVector: knnVector, knnVector: plainVector}

// replaceLacking reports whether the engine's refusal is of one of the types, and takes its stand-in.
func (t *engineTypes) replaceLacking(refusal string) bool {
	for _, kind := range []*string{&t.unsigned, &t.keyed, &t.vector} {
		lacking := strings.Contains(refusal, "type ["+*kind+"] declared on field") ||
			*kind == knnVector && strings.Contains(refusal, "unknown setting ["+knnSetting+"]")
		if next, exists := standIns[*kind]; exists && lacking {
			*kind = next
			return true
		}
	}
	return false
}

// typesDiffer reports whether the mapping of some field depends on the engine.
func typesDiffer(fields []model.Field) bool {
	return slices.ContainsFunc(fields, func(f model.Field) bool {
		return f.Kind == model.FieldUnsigned || f.Kind == model.FieldKeyed || f.Kind == model.FieldVector || typesDiffer(f.Fields)
	})
}

// keyedMapping is one field, however many keys the documents have.
func keyedMapping(kind string) mapping {
	m := opaqueMapping()
	switch kind {
	case flattened:
		m = ofType(kind).with("ignore_above", longestKeyword)
	case flatObject:
		m = ofType(kind)
	}
	m.keyed = true
	return m
}

// dimensionsKeys names the parameter that holds the length of each type of vector.
var dimensionsKeys = map[string]string{denseVector: "dims", knnVector: "dimension"}

func vectorMapping(kind string, dimensions int) mapping {
	if key := dimensionsKeys[kind]; key != "" && dimensions > 0 {
		return ofType(kind).with(key, strconv.Itoa(dimensions))
	}
	return ofType(kind)
}

func (m mapping) isVector() bool  { return dimensionsKeys[m.kind()] != "" }
func (m mapping) dimensions() int { return m.parameters.number(dimensionsKeys[m.kind()], 0) }
