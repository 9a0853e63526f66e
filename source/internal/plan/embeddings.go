package plan

import (
	"maps"
	"slices"

	"github.com/tidemark/tidemark/internal/bookkeeping"
	"github.com/tidemark/tidemark/internal/model"
)

// checkEmbeddingNames refuses a field that has the name of one which is added to the documents after they are read.
func (b *binder) checkEmbeddingNames() error {
	for _, name := range slices.Sorted(maps.Keys(b.definition.Embeddings)) {
		key := b.key + ".embeddings." + name
		if _, taken := b.parts[0].member(name); taken {
			return model.Mistake(key, "the documents already have a field %s", name).Fix("choose another name, or exclude that column")
		}
		if _, taken := b.parts[0].member(bookkeeping.Field); taken {
			return model.Mistake(key, "the documents have a field %s, where Tidemark notes what it has embedded", bookkeeping.Field).Fix("rename or exclude that field")
		}
	}
	return nil
}
