package docid

import (
	"strings"
	"testing"

	"github.com/tidemark/tidemark/source/internal/schema"
)

func template(text string) (Template, error) {
	columns := map[string]Part{
		"a": {Column: schema.Typed("a", "varchar(9)")}, "b": {Column: schema.Typed("b", "varchar(9)")},
		"n": {Column: schema.Typed("n", "int")}, "day": {Column: schema.Typed("day", "date")},
		"u": {Column: schema.Typed("u", "binary(16)"), UUID: true}, "s": {Column: schema.Typed("s", "binary(16)"), UUID: true, Swapped: true},
	}
	parts, err := Parse(text, func(name string) ([]Part, error) { return []Part{columns[name]}, nil })
	if err != nil {
		return Template{}, err
	}
	return New(parts)
}

func TestIDs(t *testing.T) {
	const stored = "1026baba6ccd780c95645b8c656024db"
	for _, c := range []struct {
		template string
		values   []string
		want     string
	}{
		{"a", []string{`x:\`}, `x:\`},
		{"product-{a}!", []string{`x-:\!`}, `product-x-:\!!`},
		{"{a}:{b}", []string{`x:`, `\y`}, `x\::\\y`},
		{"{a}-{b}", []string{"x-y", "y-z"}, `x\-y-y-z`},
		{"{n}-{day}-{a}", []string{"-1", "2026-06-24", ""}, "-1-2026-06-24-"},
		{"{u}-{n}", []string{stored, "7"}, "1026baba-6ccd-780c-9564-5b8c656024db-7"},
		{"{u}-{n}", []string{"abcd", "7"}, "abcd-7"},
		{"s", []string{stored}, "6ccd780c-baba-1026-9564-5b8c656024db"},
	} {
		ids, err := template(c.template)
		if err != nil {
			t.Fatal(err)
		}
		key := ids.Key.Combine(c.values)
		if back, ok := ids.EncodedKey(c.want); ids.ID(key) != c.want || back != key || !ok {
			t.Errorf("%s: %q gives %q, want %q, which reads back as %q", c.template, key, ids.ID(key), c.want, back)
		}
	}
}

func TestTemplatesThatCannotBeReadBack(t *testing.T) {
	for text, want := range map[string]string{
		"{a}{b}": "nothing parts", "{n}0{a}": "cannot mark the end", "{a}-{a}": "twice",
		"{a": "no partner", "x{}": "no partner", "{a}\x97{b}": "not UTF-8",
	} {
		if _, err := template(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

// FuzzRoundTrip holds that every key comes back from its id, and that any other text is read without a panic.
func FuzzRoundTrip(f *testing.F) {
	f.Add("-", `x-\`, "-:é")
	f.Add("é_", "é", "\xff")
	f.Add("\x00", "a\x00b", "c")
	f.Add("\x97", "a\xcd", "b")
	f.Fuzz(func(t *testing.T, between, a, b string) {
		ids, err := template("p" + between + "{a}" + between + "{b}" + between)
		if err != nil || strings.ContainsAny(between, "{}") {
			return
		}
		key := ids.Key.Combine([]string{a, b})
		if back, ok := ids.EncodedKey(ids.ID(key)); back != key || !ok {
			t.Errorf("%q became %q and then %q", key, ids.ID(key), back)
		}
		if other, ok := ids.EncodedKey(a); ok && ids.ID(other) != a {
			t.Errorf("%q reads as %q, which has another id", a, other)
		}
	})
}
