package embedtext

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tidemark/tidemark/internal/model"
)

func TestRender(t *testing.T) {
	const body = `{"title":" Kettle \"K\" ","price":12.50,"none":null,"blank":" ","brand":{"name":"Acme","city":"Oslo"},
		"tags":[{"name":"steel"},{"name":null},{"name":"red"}],"a.b":"dotted","sizes":[1,[2]]}`
	for template, want := range map[string]string{
		"{title}\n{ price }":               "Kettle \"K\"\n12.50",
		"{{{brand.name}}}: {tags.name}":    "{Acme}: steel, red",
		"{brand} {a.b} {sizes}":            "Oslo, Acme dotted 1, 2",
		"Title: {none}{blank}{title.x}{y}": "",
		"{none}\n{title}":                  `Kettle "K"`,
	} {
		parsed, err := Parse(template)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := parsed.Render([]byte(body)); got != want || err != nil {
			t.Errorf("%q gives %q, %v", template, got, err)
		}
	}
	for _, template := range []string{"", "title", "{title", "title}", "{}", "{{title}}", "{a{b}"} {
		if _, err := Parse(template); err == nil {
			t.Errorf("%q is accepted", template)
		}
	}
}

// Generations store these hashes.
func TestHashIsStable(t *testing.T) {
	if got := Hash(model.EmbeddingModel{Embedder: "any", Model: "m", Dimensions: 3}, "kettle"); got != 1009969606882664388 {
		t.Error(got)
	}
}

func randomText(random *rand.Rand, words int, gaps []string) string {
	var text strings.Builder
	for range words {
		for range 2 + random.IntN(7) {
			text.WriteRune([]rune("abcdefghijklmnoé水")[random.IntN(17)])
		}
		text.WriteString(gaps[random.IntN(len(gaps))])
	}
	return text.String()
}

var gapsByKind = map[string][]string{"no spaces": {""}, "words": {" "}, "prose": append(slices.Repeat([]string{" "}, 60), ". ", ". ", ". ", ". ", ".\n\n")}

func TestPassagesHoldTheWholeTextWithinTheirSize(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for kind, gaps := range gapsByKind {
		for range 100 {
			text, size := randomText(random, random.IntN(200), gaps), 2+random.IntN(200)
			joined := strings.Join(Passages(text, model.Chunking{Size: size}), "")
			if strings.Join(strings.Fields(joined), "") != strings.Join(strings.Fields(text), "") {
				t.Fatalf("%s: %q became %q", kind, text, joined)
			}
			for _, passage := range Passages(text, model.Chunking{Size: size, Overlap: random.IntN(size/2 + 1)}) {
				if passage == "" || utf8.RuneCountInString(passage) > size || !strings.Contains(text, passage) {
					t.Fatalf("%s: size %d gives %q", kind, size, passage)
				}
			}
		}
	}
}

func TestPassagesEndAtSentencesAndOverlapByWords(t *testing.T) {
	got := Passages("Fill it with water. Switch it on and wait. Pour with care.", model.Chunking{Size: 34, Overlap: 8})
	if want := []string{"Fill it with water.", "water. Switch it on and wait.", "wait. Pour with care."}; !slices.Equal(got, want) {
		t.Errorf("%q", got)
	}
}

func TestAnInsertionChangesFewPassages(t *testing.T) {
	random, chunking := rand.New(rand.NewPCG(2, 2)), model.Chunking{Size: 400, Overlap: 50}
	const edits = 20
	for kind, gaps := range gapsByKind {
		changed := 0
		for range edits {
			text := randomText(random, 2000, gaps)
			before := Passages(text, chunking)
			after := Passages(randomText(random, 1+random.IntN(40), gaps)+text, chunking)
			changed += len(slices.DeleteFunc(after, func(p string) bool { return slices.Contains(before, p) }))
		}
		if changed > 3*edits {
			t.Errorf("%s: %d edits changed %d passages", kind, edits, changed)
		}
	}
}
