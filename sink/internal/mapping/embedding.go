package mapping

// embeddingMapping searches by cosine, which suits a model's vectors whatever their length.
func embeddingMapping(kind string, dimensions int) Mapping {
	switch m := vectorMapping(kind, dimensions); kind {
	case DenseVector: // not the defaults before Elasticsearch 8.11
		return m.with("index", "true").with("similarity", `"cosine"`)
	case KNNVector: // Lucene's is the one method that needs no native library
		return m.with("method", `{"name":"hnsw","engine":"lucene","space_type":"cosinesimil"}`)
	default:
		return m
	}
}

// HoldsFloatVectors reports whether a field is a vector of fractions, as a model's are.
func (m Mapping) HoldsFloatVectors() bool {
	element := m.Parameters.Text("element_type") + m.Parameters.Text("data_type")
	return m.isVector() && element != "byte" && element != "bit" && element != "binary"
}

// PathsThatCallModels returns the fields for which the engine itself calls a model at each write.
func (m Mapping) PathsThatCallModels() []string { return m.PathsOf("", "semantic_text", "semantic") }
