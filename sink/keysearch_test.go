package sink

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
)

func TestKeySearchOfTextAndCompositeKeys(t *testing.T) {
	r := newRig(t)
	index := r.index("", `{"properties":{"n":{"type":"nested","properties":{"code":{"type":"keyword"}}},
		"lower":{"type":"keyword","normalizer":"lowercase"}, "cut":{"type":"keyword","ignore_above":4}}}`,
		field("code", model.FieldString), field("words", model.FieldText), field("shop", model.FieldInteger))
	for id, code := range map[string]string{"plain": "ab", "upper": "AB", "padded": "ab  ", "accent": "áb", "line": `a\n`, "signs": `a.*\"(|@`, "empty": "", "other": "abc"} {
		r.store(put(index, id, 8, fmt.Sprintf(`{"shop":%d,"code":"%[2]s","lower":"%[2]s","cut":"%[2]s","n":[{"code":"%[2]s"}]}`, len(id), code)))
	}
	part := func(path string, match model.Match) model.KeyField {
		return model.KeyField{Field: strings.Split(path, "."), Match: match, MaxLength: 8}
	}
	find := func(parts []model.KeyField, keys ...[]string) (string, error) {
		keySearch := model.KeySearch{Parts: parts}
		for _, key := range keys {
			value, err := json.Marshal(key)
			must(t, err)
			keySearch.Values = append(keySearch.Values, string(value))
		}
		ids, err := r.listAll(index, model.Filter{KeySearch: &keySearch}, 3)
		return strings.Join(ids, " "), err
	}
	const refused = "not searchable"
	for _, c := range []struct {
		path        string
		match       model.Match
		value, want string
	}{
		{"code", model.MatchExact, "ab", "plain"},
		{"n.code", model.MatchExact, "áb", "accent"},
		{"code", model.MatchPadded, "ab ", "padded plain"},
		{"code", model.MatchFolded, "aB", "accent line padded plain upper"},
		{"n.code", model.MatchFolded, `A.*"(|@`, "accent line padded signs"},
		{"code", model.MatchFolded, "", "accent empty line padded"},
		{"lower", model.MatchExact, "AB", "plain upper"},
		{"cut", model.MatchExact, "ab", "plain"},
		{"code", model.MatchFolded, "áb", refused},
		{"code", model.MatchFolded, "ab ", refused},
		{"lower", model.MatchFolded, "ab", refused},
		{"cut", model.MatchExact, "abcde", refused},
		{"cut", model.MatchPadded, "ab", refused},
		{"words", model.MatchExact, "ab", refused},
		{"shop", model.MatchExact, "5", refused},
	} {
		got, err := find([]model.KeyField{part(c.path, c.match)}, []string{c.value})
		if errors.Is(err, model.ErrNotSearchable) {
			got, err = refused, nil
		}
		if err != nil || got != c.want {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}

	keys := [][]string{{"5", "ABC"}}
	for i := range 3000 {
		keys = append(keys, []string{"99", fmt.Sprint("key-", i)})
	}
	composite := []model.KeyField{part("shop", model.MatchInteger), part("code", model.MatchFolded)}
	got, err := find(composite, keys...)
	must(t, err)
	equal(t, got, "other")

	r.http("PUT", "/"+index+"/_settings", `{"final_pipeline":"any"}`)
	_, err = r.listAll(index, model.Filter{KeySearch: &model.KeySearch{Field: []string{"shop"}, Values: []string{"5"}}}, 3)
	equal(t, errors.Is(err, model.ErrNotSearchable), true)
}
