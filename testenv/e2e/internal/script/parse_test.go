package script

import (
	"reflect"
	"testing"
)

func TestParseScript(t *testing.T) {
	got, err := parseScript("# why\nsql other\n  SELECT\n\n    1\nstdout 'two words' ''\n")
	want := []Step{
		{line: 2, name: "sql", Args: []string{"other"}, Body: "SELECT\n  1\n"},
		{line: 6, name: "stdout", Args: []string{"two words", ""}},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
	for _, bad := range []string{"", "  body first", "sql\n\tSELECT 1", "stdout 'open"} {
		if _, err := parseScript(bad); err == nil {
			t.Errorf("accepted %q", bad)
		}
	}
}
