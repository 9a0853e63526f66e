package apply

import "testing"

func TestSameRewritten(t *testing.T) {
	for _, c := range []struct {
		sent, stored string
		same         bool
	}{
		{`{"a":12.50,"b":["\u003c",null]}`, `{"b":["<",null],"a":12.5}`, true},
		{`{"a":1e+21}`, `{"a":1.0E21}`, true},
		{`{"a":12.50}`, `{"a":12.51}`, false},
		{`{"a":1}`, `{"a":1.0}`, false},
		{`{"a":9007199254740993}`, `{"a":9007199254740992}`, false},
		{`{"a":null}`, `{}`, false},
		{`{"a":[1,2]}`, `{"a":[2,1]}`, false},
		{`{"a":"1.5"}`, `{"a":1.5}`, false},
		{`{"a":1,"_tidemark":{"keys":[1]}}`, `{"a":1,"_tidemark":{"keys":[2]}}`, false},
	} {
		if got := sameRewritten([]byte(c.sent), []byte(c.stored)); got != c.same {
			t.Errorf("%s and %s: got %v", c.sent, c.stored, got)
		}
	}
}
