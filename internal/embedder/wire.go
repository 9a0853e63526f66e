package embedder

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/segmentio/encoding/json"

	"github.com/tidemark/tidemark/internal/plural"
)

type request struct {
	Model      string   `json:"model"`
	Input      []string `json:"input"`
	Dimensions int      `json:"dimensions,omitempty"`
	Format     string   `json:"encoding_format,omitempty"`
}

// decode returns the vectors of an answer in the order of the texts, which need not be its own.
func decode(body []byte, texts int) ([][]float32, error) {
	var answer struct {
		Data []struct {
			Index     int             `json:"index"`
			Embedding json.RawMessage `json:"embedding"`
		} `json:"data"`
	}
	if json.Unmarshal(body, &answer) != nil {
		return nil, errors.New("the answer is not a list of embeddings")
	}
	if len(answer.Data) != texts {
		return nil, fmt.Errorf("the answer has %s for %s", plural.Of(len(answer.Data), "vector"), plural.Of(texts, "text"))
	}
	vectors := make([][]float32, texts)
	for _, item := range answer.Data {
		if item.Index < 0 || item.Index >= texts || vectors[item.Index] != nil {
			return nil, errors.New("the answer's indexes do not say which text each vector is for")
		}
		if vectors[item.Index] = decodeVector(item.Embedding); len(vectors[item.Index]) == 0 {
			return nil, errors.New("an embedding in the answer is not a vector")
		}
	}
	return vectors, nil
}

// decodeVector takes numbers or base64, since some servers ignore which was asked for. It returns nil for anything else.
func decodeVector(raw []byte) (vector []float32) {
	if !bytes.HasPrefix(raw, []byte(`"`)) {
		if bytes.Contains(raw, []byte("null")) || json.Unmarshal(raw, &vector) != nil {
			return nil
		}
		return vector
	}
	const width = 4
	var packed []byte
	if json.Unmarshal(raw, &packed) != nil || len(packed)%width != 0 {
		return nil
	}
	vector = make([]float32, len(packed)/width)
	for i := range vector {
		vector[i] = math.Float32frombits(binary.LittleEndian.Uint32(packed[i*width:]))
	}
	return vector
}

// messageOf returns the message of OpenAI's form of error, or else the whole body.
func messageOf(body []byte) string {
	var answer struct {
		Error struct {
			Message string `json:"message"`
		} `json:"error"`
	}
	if json.Unmarshal(body, &answer) != nil {
		return string(body)
	}
	return cmp.Or(answer.Error.Message, string(body))
}
