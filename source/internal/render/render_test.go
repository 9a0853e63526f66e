package render

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/zone"
)

// FuzzText holds that any bytes become the JSON string that the standard library reads them as.
func FuzzText(f *testing.F) {
	f.Add([]byte("quote \" backslash \\ \x00\n\x7f é 😀 \xff\xed\xa0\x80"))
	f.Fuzz(func(t *testing.T, text []byte) {
		var got string
		if err := json.Unmarshal(appendString(nil, text), &got); err != nil || got != string([]rune(string(text))) {
			t.Fatalf("%q came back as %q, %v", text, got, err)
		}
	})
}

func BenchmarkRenderProduct(b *testing.B) {
	s, cells := &Node{}, conn.Row{}
	for i, c := range []struct{ declared, value string }{
		{"bigint", "123456"}, {"varchar(32)", "SKU-00123456"}, {"varchar(200)", "Brass Samovar no. 123456"},
		{"text", strings.Repeat("Keeps water hot. ", 14)}, {"int", "17"}, {"decimal(10,2)", "129.90"}, {"enum('active')", "active"},
		{"json", `{"colour": "brass", "litres": 3}`}, {"timestamp", "2026-06-24 02:00:00"},
	} {
		name := "column" + strconv.Itoa(i)
		s.Fields, cells = append(s.Fields, NewField(name, schema.Typed(name, c.declared), name, "", zone.UTC)), append(cells, []byte(c.value))
	}
	batch := &Batch{}
	b.ReportAllocs()
	for b.Loop() {
		batch.Row(s, cells)
	}
}
