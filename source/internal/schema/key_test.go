package schema

import (
	"regexp"
	"slices"
	"testing"

	"github.com/tidemark/tidemark/source/internal/conn"
)

func FuzzCompositeKeysSplitAsTheyWereJoined(f *testing.F) {
	f.Add(`x\`, "y:z")
	f.Add("", ":")
	f.Fuzz(func(t *testing.T, a, b string) {
		text := Typed("k", "varchar(9)")
		encoded, ok := Key{text, text}.Encode(nil, conn.Row{append([]byte{}, a...), append([]byte{}, b...)})
		if parts := split(string(encoded)); !ok || !slices.Equal(parts, []string{a, b}) {
			t.Fatalf("%q and %q came back as %q", a, b, parts)
		}
	})
}

// Ids come from the index too, where anyone may have written them.
func FuzzAnIDNeverBecomesSQL(f *testing.F) {
	for _, id := range []string{"1", "1 OR 1", "' OR ''='", "2026-01-01' --", "-00:00:01.5", "\uFFFD'", "ab", "NaN", "1\n"} {
		f.Add(id)
	}
	inert := regexp.MustCompile(`^(|[-+.e\d]+|(TIME)?'[-:. \d]+'|(CONVERT\()?(_utf8mb4 )?X'[[:xdigit:]]*'( USING gbk\) COLLATE gbk_bin)?)$`)
	f.Fuzz(func(t *testing.T, id string) {
		for kind := Other; kind <= Geometry; kind++ {
			c := Column{Kind: kind, Charset: "gbk", Collation: "gbk_bin", Labels: []string{"ab"}}
			if literal := c.literal(id); !inert.MatchString(literal) {
				t.Fatalf("kind %d turns %q into %s", kind, id, literal)
			}
		}
	})
}

func TestEnumLabels(t *testing.T) {
	got := Typed("k", `enum('','it''s','a\\b,c','two\nlines')`).Labels
	if want := []string{"", "it's", `a\b,c`, "two\nlines"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestParseName(t *testing.T) {
	for text, want := range map[string]Name{
		"items": {"shop", "items"}, "other.items": {"other", "items"}, "`a.b`": {"shop", "a.b"}, "`x``y`.`order`": {"x`y", "order"},
	} {
		if got := ParseName(text, "shop"); got != want {
			t.Errorf("%s: got %#v, want %#v", text, got, want)
		}
	}
}
