// Package embedtext makes the texts that a model is sent for a document. It does no I/O. Generations store the
// hashes of these texts, so a change to what a template or a chunking gives would have every text embedded again.
package embedtext

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/tidemark/tidemark/internal/model"
)

// Field is one of a definition's embeddings, ready for use.
type Field struct {
	Name string
	model.Embedding
	Template Template
}

// Fields returns a definition's embeddings in the order of their names.
func Fields(d model.Definition) ([]Field, error) {
	var fields []Field
	for _, name := range slices.Sorted(maps.Keys(d.Embeddings)) {
		template, err := Parse(d.Embeddings[name].Text)
		if err != nil {
			return nil, model.AtKey("embeddings."+name+".text", err)
		}
		fields = append(fields, Field{name, d.Embeddings[name], template})
	}
	return fields, nil
}

// Texts returns what needs a vector in a document: nothing if its text is empty, and otherwise the text or its passages.
func (f Field) Texts(body []byte) ([]string, error) {
	text, err := f.Template.Render(body)
	if err != nil || text == "" {
		return nil, err
	}
	if !f.Chunked() {
		return []string{text}, nil
	}
	return Passages(text, f.Chunk), nil
}

// Hash stands for the vector that a model gives a text, at whichever server. It is a stored format, and is positive.
func Hash(m model.EmbeddingModel, text string) int64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\x00%d\x00%s", m.Model, m.Dimensions, text))
	return max(1, int64(binary.BigEndian.Uint64(sum[:])>>1))
}
