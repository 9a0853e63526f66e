package oracle

import "testing"

func TestDiff(t *testing.T) {
	for _, c := range []struct{ want, got, difference string }{
		{`{"a":1,"b":[true,null]}`, `{ "b": [true, null], "a": 1 }`, ""},
		{`1.50`, `15e-1`, ""},
		{`"é"`, `"\u00e9"`, ""},
		{`18446744073709551615`, `18446744073709551614`, "$ is 18446744073709551614, want 18446744073709551615"},
		{`0.10000000000000000001`, `0.1`, "$ is 0.1, want 0.10000000000000000001"},
		{`1`, `"1"`, `$ is "1", want 1`},
		{`{"a":null}`, `{}`, "$.a is absent, want null"},
		{`{}`, `{"a":null}`, "$.a is null, want no such field"},
		{`{"a":[1,2]}`, `{"a":[2,1]}`, "$.a[0] is 2, want 1"},
		{`[1]`, `[1,1]`, "$ has 2 elements, want 1"},
		{`null`, `[]`, "$ is [], want null"},
	} {
		difference, err := Diff([]byte(c.want), []byte(c.got))
		if err != nil || difference != c.difference {
			t.Errorf("Diff(%s, %s) = %q, %v; want %q", c.want, c.got, difference, err, c.difference)
		}
	}
}

func TestDiffRejectsWhatIsNotJSON(t *testing.T) {
	for _, text := range []string{``, `{`, `1 2`, "\"\xff\""} {
		if _, err := Diff([]byte(text), []byte(text)); err == nil {
			t.Errorf("Diff accepted %q", text)
		}
	}
}
