package sink

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
)

const writtenFormat = `"format":3`

var formatField = regexp.MustCompile(`"format":\d+`)

// releasedIndexes is what `make capture-release` saved of the engine.
type releasedIndexes struct {
	Pipeline    string
	StateIndex  object `json:"state_index"`
	Documents   object
	Generations map[string]struct {
		Mappings struct {
			Meta object `json:"_meta"`
		}
	}
}

func eachRelease(t *testing.T, test func(r *rig, released releasedIndexes)) {
	paths, err := filepath.Glob("../testenv/testdata/releases/*/*.indexes.json")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no golden copies: %v", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(filepath.Dir(path))+"/"+filepath.Base(path), func(t *testing.T) {
			text, err := os.ReadFile(path)
			must(t, err)
			var released releasedIndexes
			must(t, json.Unmarshal(text, &released))
			test(newRig(t), released)
		})
	}
}

// renamed makes a golden copy this rig's own.
func (r *rig) renamed(released releasedIndexes, text []byte) string {
	return strings.ReplaceAll(string(text), released.Pipeline, r.name)
}

func TestReleasedStateIndexOpensWhole(t *testing.T) {
	eachRelease(t, func(r *rig, released releasedIndexes) {
		r.http("PUT", "/"+r.stateIndex(), r.renamed(released, released.StateIndex["tidemark-"+released.Pipeline]))
		for id, source := range released.Documents {
			r.http("PUT", "/"+r.stateIndex()+"/_doc/"+id+"?refresh=true", string(source))
		}
		must(r.t, r.Prepare(r.ctx))

		// Each document is read and written again, over or in place of the release's.
		listedFailures := 0
		for id := range released.Documents {
			switch {
			case id == stateID:
				rewrite(r, id, r.State().Load)
			case id == inboxID:
				rewrite(r, id, r.Inbox().Load)
			case id == rostersID:
				rewrite(r, id, r.Rosters().Load)
			case id == outageID:
				rewrite(r, id, r.Outage().Load)
			case id == delegatesID:
				rewrite(r, id, r.Delegates().Load)
			case strings.HasPrefix(id, assignmentPrefix):
				rewrite(r, id, r.Assignment(strings.TrimPrefix(id, assignmentPrefix)).Load)
			case strings.HasPrefix(id, outcomePrefix):
				rewrite(r, id, r.Outcome(strings.TrimPrefix(id, outcomePrefix)).Load)
			default:
				listedFailures++
			}
		}
		state, _, err := r.State().Load(r.ctx)
		must(r.t, err)
		var failures []model.Failure
		for _, g := range state.Generations {
			listed := r.failures(g.Index())
			equal(r.t, r.counts()[g.Index()], len(listed))
			failures = append(failures, listed...)
		}
		equal(r.t, len(failures), listedFailures)
		if len(failures) > 0 {
			must(r.t, r.ClearFailures(r.ctx, failures))
			equal(r.t, r.counts(), map[string]int{})
			must(r.t, r.RecordFailures(r.ctx, failures))
		}

		for id, source := range released.Documents {
			var was, is struct{ Value json.RawMessage }
			must(r.t, json.Unmarshal(source, &was))
			must(r.t, json.Unmarshal([]byte(r.http("GET", "/"+r.stateIndex()+"/_source/"+id, "")), &is))
			keepsAll(r.t, id, was.Value, is.Value)
		}
	})
}

func rewrite[T any](r *rig, id string, read func(context.Context) (T, model.Stamp, error)) {
	value, stamp, err := read(r.ctx)
	must(r.t, err)
	must(r.t, save(r.ctx, r.Client, id, value, stamp))
}

func TestReleasedGenerationsOpenWhole(t *testing.T) {
	eachRelease(t, func(r *rig, released releasedIndexes) {
		if len(released.Generations) == 0 {
			r.t.Fatal("the golden copy has no generation")
		}
		number := 0
		for name, index := range released.Generations {
			number++
			g := r.generation(number, "", "")
			body, err := json.Marshal(index.Mappings)
			must(r.t, err)
			r.http("PUT", "/"+g.Index(), `{"mappings":`+r.renamed(released, body)+`}`)
			var was struct{ Definition string }
			must(r.t, json.Unmarshal(index.Mappings.Meta["tidemark"], &was))

			// Exactly: a definition that differs from the configured one makes a rebuild due.
			definition, err := json.Marshal(r.describe()[number-1].Definition)
			must(r.t, err)
			equal(r.t, string(definition), was.Definition)

			meta, m, err := r.ownIndex(r.ctx, g)
			must(r.t, err)
			m.Pipeline = released.Pipeline
			rewritten, err := m.marked(meta.Mappings.Meta)
			must(r.t, err)
			original, err := json.Marshal(index.Mappings.Meta)
			must(r.t, err)
			keepsAll(r.t, name, formatField.ReplaceAll(original, []byte(writtenFormat)), rewritten)
		}
	})
}

func TestEverythingIsWrittenInTheNewestFormat(t *testing.T) {
	r := newRig(t)
	g := r.generation(1, "", "")
	must(t, r.Create(r.ctx, g, nil))
	must(t, r.State().Save(r.ctx, model.State{}, model.Stamp{}))
	must(t, r.Inbox().Save(r.ctx, model.Inbox{}, model.Stamp{}))
	state := r.stateIndex()
	for _, path := range []string{g.Index() + "/_mapping", state + "/_mapping", state + "/_source/state", state + "/_source/inbox"} {
		contains(t, r.http("GET", "/"+path, ""), writtenFormat)
	}
}

func TestNewerGenerationIsRefused(t *testing.T) {
	r := newRig(t)
	r.http("PUT", "/"+r.generation(1, "", "").Index(),
		fmt.Sprintf(`{"mappings":{"_meta":{"tidemark":{"format":99,"pipeline":%q,"definition":[]}}}}`, r.name))
	_, err := r.Describe(r.ctx, r.alias)
	fatal(t, err, "format 99", "upgrade")
}

// keepsAll requires every value of was at its place in is, which may have more fields.
func keepsAll(t *testing.T, path string, was, is json.RawMessage) {
	t.Helper()
	var wasFields, isFields object
	var wasElements, isElements []json.RawMessage
	switch {
	case json.Unmarshal(was, &wasFields) == nil && json.Unmarshal(is, &isFields) == nil && wasFields != nil:
		for name, value := range wasFields {
			keepsAll(t, path+"."+name, value, isFields[name])
		}
	case json.Unmarshal(was, &wasElements) == nil && json.Unmarshal(is, &isElements) == nil && wasElements != nil && len(wasElements) == len(isElements):
		for i := range wasElements {
			keepsAll(t, fmt.Sprintf("%s[%d]", path, i), wasElements[i], isElements[i])
		}
	case !bytes.Equal(was, is):
		t.Errorf("%s was %s, and is now %q", path, was, is)
	}
}
