package compare

import (
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
)

func TestOnlyWhatTheIndexCanShowIsCompared(t *testing.T) {
	unverified := newRules(model.Storage{}, []string{"seen", "items.score"})
	excludes := newRules(model.Storage{Excludes: []string{"body", "*.secret"}}, nil)
	includes := newRules(model.Storage{Includes: []string{"name", "brand.id"}}, nil)
	vectors := newRules(model.Storage{Vectors: []string{"v", "parts.v"}}, nil)
	for _, c := range []struct {
		rules
		want, stored, differing string
		unseen                  bool
	}{
		{rules{}, `{"v":[0.1]}`, `{"v":[0.10000000149011612]}`, "v", false},
		{unverified, `{"seen":{"at":1},"items":[{"id":1,"score":1}]}`, `{"items":[{"id":1,"score":2}]}`, "", true},
		{unverified, `{"seen_by":1,"items":[{"id":1,"score":1}]}`, `{"seen_by":2,"items":[{"id":2}]}`, "items.id seen_by", false},
		{excludes, `{"id":1,"body":"x","a":[{"secret":1}],"b":{"secret":1}}`, `{"id":1,"b":{}}`, "", true},
		{excludes, `{"meta":{}}`, `{"meta":{}}`, "", true},
		{excludes, `{"id":1,"body":"x"}`, `{"id":2}`, "id", false},
		{excludes, `{"p":1.2345678901234567890,"n":9007199254740993}`, `{"p":1.2345678901234567,"n":9007199254740992}`, "n", false},
		{includes, `{"name":"a","id":1,"brand":{"id":1,"name":"b"}}`, `{"name":"a","brand":{"id":1}}`, "", true},
		{includes, `{"name":"a","brand":{"id":1}}`, `{"name":"a"}`, "brand", false},
		{vectors, `{"v":[0.1,0.123456789012]}`, `{"v":[0.10000000149011612,0.12345679]}`, "", false},
		{vectors, `{"v":[0.1,0.2]}`, `{"v":[0.1,0.2000001]}`, "v", false},
		{vectors, `{"v":[0.1]}`, `{"v":null}`, "v", false},
		{vectors, `{"id":1,"v":[0.1],"parts":[{"n":1,"v":[1]}]}`, `{"id":1,"parts":[{"n":1}]}`, "", true},
	} {
		want, stored := model.Document{Body: []byte(c.want)}, model.Stored{Body: []byte(c.stored)}
		d, wrong := c.compareDocument("1", want, stored)
		unseen := !wrong && c.mayHideChange(want.Body, want.Body, stored.Body)
		if strings.Join(d.Fields, " ") != c.differing || wrong != (c.differing != "") || unseen != c.unseen {
			t.Errorf("%s against %s: got %q, wrong %v, unseen %v", c.want, c.stored, d.Fields, wrong, unseen)
		}
		marked := false
		for _, field := range c.inspect(want, stored).Fields {
			marked = marked || field.Differs
		}
		if marked != wrong {
			t.Errorf("%s against %s: the look-up disagrees", c.want, c.stored)
		}
	}
}

func TestWhatAPipelineAddsIsAsNewAsItsInput(t *testing.T) {
	r := newRules(model.Storage{Vectors: []string{"v"}}, []string{"at", "summary"})
	for _, c := range []struct {
		built, want, stored string
		hidden              bool
	}{
		{`{"body":"a"}`, `{"body":"a","at":2}`, `{"body":"a","at":1}`, false},
		{`{"body":"a"}`, `{"body":"a","v":[1]}`, `{"body":"a"}`, false},
		{`{"body":"a"}`, `{"summary":"A"}`, `{"summary":"A"}`, false},
		{`{"body":"b"}`, `{"summary":"B"}`, `{"summary":"A"}`, true},
		{`{"body":"b"}`, `{"v":[1]}`, `{}`, true},
	} {
		if hidden := r.mayHideChange([]byte(c.built), []byte(c.want), []byte(c.stored)); hidden != c.hidden {
			t.Errorf("%+v: got %v", c, hidden)
		}
	}
}
