package rest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestCoveringFitsOnePathAndMatchesEveryName(t *testing.T) {
	if got := Covering([]string{"items", "books"}); !slices.Equal(got, []string{"books*", "items*"}) {
		t.Errorf("names that fit were cut: %q", got)
	}
	for _, format := range []string{"shop_%d_products", "%d" + strings.Repeat("é", 100), "%c_items"} {
		var names []string
		for i := range 500 {
			names = append(names, fmt.Sprintf(format, 0x4e00+i))
		}
		patterns := Covering(names)
		if len(FittingPath(patterns)) != 1 || !utf8.ValidString(strings.Join(patterns, ",")) {
			t.Errorf("%s: no path for one request: %q", format, patterns)
		}
		for _, name := range names {
			if !slices.ContainsFunc(patterns, func(p string) bool { return strings.HasPrefix(name, strings.TrimSuffix(p, "*")) }) {
				t.Fatalf("%s is not matched by %q", name, patterns)
			}
		}
	}
}
