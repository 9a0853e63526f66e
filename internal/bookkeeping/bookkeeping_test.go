package bookkeeping

import (
	"slices"
	"testing"
)

func TestDetachUndoesAttach(t *testing.T) {
	for body, want := range map[string]string{
		`{}`:       `{"_tidemark":{"keys":[1,2]}}`,
		`{"a":{}}`: `{"a":{},"_tidemark":{"keys":[1,2]}}`,
	} {
		attached := Attach([]byte(body), Entry{Keys: []int64{1, 2}})
		if rest, entry := Detach(attached); string(attached) != want || string(rest) != body || !slices.Equal(entry.Keys, []int64{1, 2}) {
			t.Errorf("%s became %s, and then %s with %v", body, attached, rest, entry)
		}
	}
}

func TestDetachLeavesTheUsersData(t *testing.T) {
	for _, body := range []string{`{"a":{"_tidemark":{"keys":[1]}}}`, `{"a":"\"_tidemark\":{}"}`, `{"_tidemark":3}`, ``} {
		if rest, entry := Detach([]byte(body)); string(rest) != body || entry.Keys != nil {
			t.Errorf("%s became %s with %v", body, rest, entry)
		}
	}
}

func TestCovers(t *testing.T) {
	for _, c := range []struct {
		held, wanted []int64
		covers       bool
	}{
		{[]int64{2, 1}, []int64{1}, true}, {[]int64{AnyKey}, []int64{1}, true}, {nil, nil, true},
		{[]int64{1}, []int64{1, 2}, false}, {nil, []int64{1}, false}, {[]int64{1}, []int64{AnyKey}, false},
	} {
		if got := (Entry{Keys: c.held}).Covers(Entry{Keys: c.wanted}); got != c.covers {
			t.Errorf("%v covers %v: %v", c.held, c.wanted, got)
		}
	}
}

// Generations store these hashes.
func TestKeyIsStable(t *testing.T) {
	if got := Key("shop.book(id)", "7"); got != 2033152480950731304 {
		t.Error(got)
	}
}
