package fakemodel

import (
	"encoding/binary"
	"encoding/json"
	"net/http"
	"slices"
)

type item[T any] struct {
	Index     int `json:"index"`
	Embedding T   `json:"embedding"`
}

func answer(w http.ResponseWriter, asked request, length int) {
	vector := func(text string) []float32 { return Vector(asked.Model, text, length) }
	if asked.Format != "base64" {
		list(w, asked.Input, vector)
		return
	}
	list(w, asked.Input, func(text string) []byte {
		packed, _ := binary.Append(nil, binary.LittleEndian, vector(text)) // floats always encode
		return packed
	})
}

// list answers in reverse, so that a client which ignores the indexes is caught.
func list[T any](w http.ResponseWriter, texts []string, embed func(string) T) {
	var items []item[T]
	for i, text := range slices.Backward(texts) {
		items = append(items, item[T]{i, embed(text)})
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(map[string][]item[T]{"data": items}) // the client may have gone
}

func fail(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]map[string]string{"error": {"message": message}}) // the client may have gone
}
