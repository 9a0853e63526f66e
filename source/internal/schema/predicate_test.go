package schema

import (
	"strconv"
	"strings"
	"testing"
)

func TestSpanIsReadOnlyWhereItsRowsAreBounded(t *testing.T) {
	keys := func(step int, more ...string) (encoded []string) {
		for i := range minDenseKeys {
			encoded = append(encoded, strconv.Itoa(1+i*step))
		}
		return append(encoded, more...)
	}
	for name, c := range map[string]struct {
		encoded []string
		unique  bool
		want    string
	}{
		"no gap":                     {keys(1), false, "c BETWEEN 1 AND 64;"},
		"a repeat hides a gap":       {keys(1, "64", "66"), false, "c BETWEEN 1 AND 66 AND c + 0 IN (1,2,"},
		"a gap that may have many":   {keys(1, "66"), false, "c IN (1,2,"},
		"gaps in a unique column":    {keys(2), true, "c BETWEEN 1 AND 127 AND c + 0 IN (1,3,"},
		"mostly gaps":                {keys(3), true, "c IN (1,4,"},
		"a few keys":                 {keys(1)[:2], true, "c IN (1,2)"},
		"the whole of a signed type": {keys(1, "-9223372036854775808", "9223372036854775807"), true, "c IN (1,2,"},
		"past a signed type":         {keys(1, "18446744073709551615"), true, "c IN (1,2,"},
	} {
		if got := (Key{{Kind: Integer}}).InDense([]string{"c"}, c.encoded, c.unique); !strings.HasPrefix(got+";", c.want) {
			t.Errorf("%s: got %.60s, want %s", name, got, c.want)
		}
	}
}
