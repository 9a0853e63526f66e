package bookkeeping

import "github.com/segmentio/encoding/json"

// Vectors says which texts a document's vectors were made from. A text is named by a hash of it, the model
// and the model's options. It is a stored format.
type Vectors struct {
	// Texts is a digest of all the texts that the document has now.
	Texts int64 `json:"texts,omitempty"`
	// MadeFrom has, by field, the hash of the text behind each vector, or zero where there is no vector.
	// A field of passages has one for each. They are the document's own texts unless it is pending.
	MadeFrom map[string][]int64 `json:"made_from,omitempty"`
	// Refused are the hashes of the texts that the model refused, and Refusal is why it refused the first.
	Refused []int64 `json:"refused,omitempty"`
	Refusal string  `json:"refusal,omitempty"`
}

// IsZero reports whether the document has no text to embed.
func (v Vectors) IsZero() bool { return v.Texts == 0 }

// plainVectors is Vectors without its methods.
type plainVectors Vectors

// MarshalJSON gives the value of a binary field, which no search can match.
func (v Vectors) MarshalJSON() ([]byte, error) {
	plain, err := json.Marshal(plainVectors(v))
	if err != nil {
		return nil, err
	}
	return json.Marshal(plain)
}

// UnmarshalJSON undoes MarshalJSON.
func (v *Vectors) UnmarshalJSON(value []byte) error {
	var plain []byte
	if err := json.Unmarshal(value, &plain); err != nil {
		return err
	}
	return json.Unmarshal(plain, (*plainVectors)(v))
}

// Failure is why the document will stay without a vector, or "". One that is pending is no failure yet, because nothing waits for a failure.
func (e Entry) Failure() string {
	if e.Pending != 0 || len(e.Vectors.Refused) == 0 {
		return ""
	}
	return "it has no vector for a text: " + e.Vectors.Refusal
}
