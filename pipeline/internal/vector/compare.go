package vector

import (
	"slices"

	"github.com/segmentio/encoding/json"

	"github.com/tidemark/tidemark/internal/bookkeeping"
	"github.com/tidemark/tidemark/internal/model"
)

// Expect adds to documents from MySQL all that an index should hold but the vectors: the passages, and the digest of the texts.
func (l Layout) Expect(documents []model.Document) {
	if len(l) == 0 {
		return
	}
	for i, document := range documents {
		switch d, err := l.draft("", document.Body); {
		case err != nil:
			documents[i] = model.Document{Failure: err.Error()}
		case d.hasText():
			for f, field := range l {
				if len(d.inputs[f]) > 0 {
					d.body = withField(d.body, field, d.inputs[f], make([]json.RawMessage, len(d.inputs[f])))
				}
			}
			documents[i].Body = bookkeeping.Attach(d.body, d.entry)
		}
	}
}

// Comparable returns a stored body in the form that Expect gives. A vector that the bookkeeping field does not
// account for stays, and one that is lacking changes the digest, so either makes the document differ.
func (l Layout) Comparable(body []byte) []byte {
	if len(l) == 0 || body == nil {
		return body
	}
	s := readStored(body)
	rest, entry := bookkeeping.Detach(body)
	var members map[string]json.RawMessage
	if len(s.vectors) == 0 && entry.Vectors.IsZero() || json.Unmarshal(rest, &members) != nil {
		return body
	}
	held, refused := map[string][]int64{}, entry.Vectors.Refused
	for _, field := range l {
		for place, claimed := range entry.Vectors.MadeFrom[field.Name] {
			_, hash := s.at(field.Name, place)
			if claimed == 0 && len(refused) > 0 {
				hash, refused = refused[0], refused[1:]
			}
			held[field.Name] = append(held[field.Name], hash)
		}
		if passages, chunked := readPassages(members[field.Name]); chunked {
			for i := range passages {
				passages[i].Vector = nil
			}
			members[field.Name], _ = json.Marshal(passages) // strings always encode
		} else if slices.ContainsFunc(s.vectors[field.Name], func(v json.RawMessage) bool { return v != nil }) {
			delete(members, field.Name)
		}
	}
	if entry.Pending == 0 {
		entry.Vectors.Texts = l.digest(held)
	}
	entry.Vectors.MadeFrom = nil
	rest, _ = json.Marshal(members) // they were decoded from JSON
	return bookkeeping.Attach(rest, entry)
}
