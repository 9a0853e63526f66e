// Package vector gives documents their vectors between the read from MySQL and the write. It takes them from an
// index or from memory, and has a model make the others meanwhile. The README of pipeline gives the reasons.
package vector

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"hash/fnv"
	"slices"
	"strconv"

	"github.com/segmentio/encoding/json"

	"github.com/tidemark/tidemark/internal/bookkeeping"
	"github.com/tidemark/tidemark/internal/embedtext"
	"github.com/tidemark/tidemark/internal/model"
)

// Layout is the fields of a definition that hold vectors, in the order of their names.
type Layout []embedtext.Field

// LayoutOf is empty for a definition without embeddings.
func LayoutOf(d model.Definition) (Layout, error) { return embedtext.Fields(d) }

// input is one text for one model.
type input struct {
	model model.EmbeddingModel
	text  string
	hash  int64
}

// draft is a document that has yet to get its vectors.
type draft struct {
	id string
	// body lacks the bookkeeping field, which is in entry.
	body  []byte
	entry bookkeeping.Entry
	// inputs has the texts of each of the layout's fields.
	inputs [][]input
	// answers has what is at hand, by hash.
	answers map[int64]answer
	// stored is the document as its own index has it, if that was asked.
	stored stored
}

// answer is what a model made of a text. One member is set.
type answer struct {
	numbers []float32
	// encoded is a vector as an index gave it back.
	encoded json.RawMessage
	refusal string
}

func (a answer) json() json.RawMessage {
	if a.numbers == nil {
		return a.encoded
	}
	encoded := append(make([]byte, 0, bytesPerNumber*len(a.numbers)), '[')
	for _, number := range a.numbers {
		encoded = append(strconv.AppendFloat(encoded, float64(number), 'g', -1, 32), ',')
	}
	return append(bytes.TrimSuffix(encoded, []byte(",")), ']')
}

// bytesPerNumber is about what a number of a vector takes in JSON.
const bytesPerNumber = 13

// draft finds a document's texts. One that is absent has none.
func (l Layout) draft(id string, body []byte) (*draft, error) {
	d := &draft{id: id}
	if body == nil {
		return d, nil
	}
	d.body, d.entry = bookkeeping.Detach(body)
	d.inputs, d.answers = make([][]input, len(l)), map[int64]answer{}
	hashes := map[string][]int64{}
	for i, field := range l {
		texts, err := field.Texts(d.body)
		if err != nil {
			return &draft{id: id}, err
		}
		for _, text := range texts {
			in := input{field.EmbeddingModel, text, embedtext.Hash(field.EmbeddingModel, text)}
			d.inputs[i], hashes[field.Name] = append(d.inputs[i], in), append(hashes[field.Name], in.hash)
		}
	}
	d.entry.Vectors.Texts = l.digest(hashes)
	return d, nil
}

// digest stands for the hashes of every field's texts, and is zero if there are none. It is a stored format.
func (l Layout) digest(hashes map[string][]int64) int64 {
	if len(hashes) == 0 {
		return 0
	}
	var all []byte
	for _, field := range l {
		all = binary.BigEndian.AppendUint32(all, uint32(len(hashes[field.Name])))
		for _, hash := range hashes[field.Name] {
			all = binary.BigEndian.AppendUint64(all, uint64(hash))
		}
	}
	sum := fnv.New64a()
	sum.Write(all)
	return max(1, int64(sum.Sum64()>>1))
}

func (d *draft) hasText() bool { return d.entry.Vectors.Texts != 0 }

// missing returns the texts that have no answer yet.
func (d *draft) missing() (inputs []input) {
	for _, ofField := range d.inputs {
		for _, in := range ofField {
			if _, answered := d.answers[in.hash]; !answered {
				inputs = append(inputs, in)
			}
		}
	}
	return inputs
}

func (d *draft) countTexts() (count int) {
	for _, ofField := range d.inputs {
		count += len(ofField)
	}
	return count
}

// takeFrom keeps the answers that a stored document has for the draft's texts.
func (d *draft) takeFrom(s stored, withRefusals bool) {
	had := map[int64]answer{}
	for name, vectors := range s.vectors {
		for i, vector := range vectors {
			if vector != nil {
				had[s.entry.Vectors.MadeFrom[name][i]] = answer{encoded: vector}
			}
		}
	}
	if withRefusals {
		for _, hash := range s.entry.Vectors.Refused {
			had[hash] = answer{refusal: s.entry.Vectors.Refusal}
		}
	}
	for _, in := range d.missing() {
		if a, found := had[in.hash]; found {
			d.answers[in.hash] = a
		}
	}
}

// passage is one item of a chunked field.
type passage struct {
	Text   string          `json:"text"`
	Vector json.RawMessage `json:"vector,omitempty"`
}

// finish returns the body to write. A text with no answer gets the vector that was in its place, and
// the document is then marked as pending: since now, in Unix milliseconds, unless it was already.
func (l Layout) finish(d *draft, urgency model.Urgency, now int64) []byte {
	entry := d.entry
	entry.Vectors.MadeFrom = map[string][]int64{}
	body := d.body
	for i, field := range l {
		if len(d.inputs[i]) == 0 {
			continue
		}
		vectors, madeFrom := make([]json.RawMessage, len(d.inputs[i])), make([]int64, len(d.inputs[i]))
		for place, in := range d.inputs[i] {
			switch a, answered := d.answers[in.hash]; {
			case !answered:
				entry.Pending = cmp.Or(d.stored.entry.Pending, now)
				vectors[place], madeFrom[place] = d.stored.at(field.Name, place)
			case a.refusal != "":
				entry.Vectors.Refused, entry.Vectors.Refusal = append(entry.Vectors.Refused, in.hash), cmp.Or(entry.Vectors.Refusal, a.refusal)
			default:
				vectors[place], madeFrom[place] = a.json(), in.hash
			}
		}
		entry.Vectors.MadeFrom[field.Name] = madeFrom
		body = withField(body, field, d.inputs[i], vectors)
	}
	if urgency == model.Backfill {
		entry.Backfill = entry.Pending
	}
	return bookkeeping.Attach(body, entry)
}

// withField adds a field with a vector, which may be nil, for each text.
func withField(body []byte, field embedtext.Field, inputs []input, vectors []json.RawMessage) []byte {
	value := vectors[0]
	if field.Chunked() {
		passages := make([]passage, len(inputs))
		for i, in := range inputs {
			passages[i] = passage{in.text, vectors[i]}
		}
		value, _ = json.Marshal(passages) // each vector is JSON, and a string always encodes
	}
	if value == nil {
		return body
	}
	name, _ := json.Marshal(field.Name) // likewise
	// A document with a text has a member already.
	return slices.Concat(bytes.TrimSuffix(bytes.TrimSpace(body), []byte("}")), []byte(","), name, []byte(":"), value, []byte("}"))
}

// stored is the vectors of a document that an index gave back.
type stored struct {
	entry bookkeeping.Entry
	// vectors has one for each hash of the entry's MadeFrom, or nil. A field that does not agree with that is left out.
	vectors map[string][]json.RawMessage
}

// readStored takes a body that it cannot read for one without vectors, so that the next write replaces it.
func readStored(body []byte) stored {
	body, entry := bookkeeping.Detach(body)
	s := stored{entry, map[string][]json.RawMessage{}}
	var members map[string]json.RawMessage
	if len(entry.Vectors.MadeFrom) == 0 || json.Unmarshal(body, &members) != nil {
		return s
	}
	for name, hashes := range entry.Vectors.MadeFrom {
		vectors := []json.RawMessage{members[name]}
		if passages, chunked := readPassages(members[name]); chunked {
			vectors = vectors[:0]
			for _, p := range passages {
				vectors = append(vectors, p.Vector)
			}
		}
		if len(vectors) != len(hashes) {
			continue
		}
		for i, vector := range vectors {
			if hashes[i] == 0 || !bytes.HasPrefix(vector, []byte("[")) {
				vectors[i] = nil
			}
		}
		s.vectors[name] = vectors
	}
	return s
}

func readPassages(value json.RawMessage) (passages []passage, chunked bool) {
	if !bytes.HasPrefix(bytes.TrimLeft(value, "[ \t\r\n"), []byte("{")) {
		return nil, false
	}
	if value[0] == '{' { // an engine that rebuilds _source leaves out the brackets around one object
		value = slices.Concat([]byte("["), value, []byte("]"))
	}
	err := json.Unmarshal(value, &passages)
	return passages, err == nil
}

// at returns the vector in one place of a field and the hash of its text, or zeros.
func (s stored) at(field string, place int) (vector json.RawMessage, madeFrom int64) {
	if vectors := s.vectors[field]; place < len(vectors) && vectors[place] != nil {
		return vectors[place], s.entry.Vectors.MadeFrom[field][place]
	}
	return nil, 0
}
