package compare

import (
	"github.com/tidemark/tidemark/internal/bookkeeping"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/vector"
)

// Show lists the fields of a document with no verdict, for when one side is not known.
func Show(definition model.Definition, built model.Document, stored model.Stored) (model.Inspection, error) {
	embeddings, err := vector.LayoutOf(definition)
	if err != nil {
		return model.Inspection{}, err
	}
	ofMySQL, _ := bookkeeping.Detach(built.Body)
	ofIndex, _ := bookkeeping.Detach(embeddings.Comparable(stored.Body))
	fields := rules{}.pairFields([]model.InspectedField{}, "", "", ofMySQL, ofIndex)
	for i := range fields {
		fields[i].Differs = false
	}
	return model.Inspection{Verdict: model.Unknown, Reason: built.Failure, Fields: fields}, nil
}
