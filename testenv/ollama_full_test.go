//go:build full

package testenv

import "testing"

func TestOllamaEmbeds(t *testing.T) {
	o, err := StartOllama(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	vector, err := o.Embed(t.Context(), "kettle")
	if closed := o.Close(); err != nil || closed != nil || len(vector) != 384 {
		t.Error(len(vector), err, closed)
	}
}
