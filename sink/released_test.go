package sink

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/sink/internal/rawjson"
)

const writtenFormat = `"format":3`

var formatField = regexp.MustCompile(`"format":\d+`)

// releasedIndexes is what `make capture-release` saved of the engine.
type releasedIndexes struct {
	Pipeline    string
	StateIndex  rawjson.Object `json:"state_index"`
	Documents   rawjson.Object
	Generations map[string]struct {
		Mappings struct {
			Meta rawjson.Object `json:"_meta"`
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
	return strings.ReplaceAll(string(text), released.Pipeline, r.pipeline.Name)
}

func TestReleasedStateIndexOpensWhole(t *testing.T) {
	eachRelease(t, func(r *rig, released releasedIndexes) {
		r.http("PUT", "/"+r.pipeline.StateIndex(), r.renamed(released, released.StateIndex["tidemark-"+released.Pipeline]))
		for id, source := range released.Documents {
			r.http("PUT", "/"+r.pipeline.StateIndex()+"/_doc/"+id+"?refresh=true", string(source))
		}
		must(r.t, r.Store.Prepare(r.ctx))

		// Each document is read and written again, over or in place of the release's.
		listedFailures := 0
		for id := range released.Documents {
			switch {
			case id == "state":
				rewrite(r, r.Store.State())
			case id == "inbox":
				rewrite(r, r.Store.Inbox())
			case id == "shards":
				rewrite(r, r.Store.Rosters())
			case id == "outage":
				rewrite(r, r.Store.Outage())
			case id == "delegates":
				rewrite(r, r.Store.Delegates())
			case strings.HasPrefix(id, "assignment-"):
				rewrite(r, r.Store.Assignment(strings.TrimPrefix(id, "assignment-")))
			case strings.HasPrefix(id, "outcome-"):
				rewrite(r, r.Store.Outcome(strings.TrimPrefix(id, "outcome-")))
			default:
				listedFailures++
			}
		}
		state, _, err := r.Store.State().Load(r.ctx)
		must(r.t, err)
		var failures []model.Failure
		for _, g := range state.Generations {
			listed := r.failures(g.Index())
			equal(r.t, r.counts()[g.Index()], len(listed))
			failures = append(failures, listed...)
		}
		equal(r.t, len(failures), listedFailures)
		if len(failures) > 0 {
			must(r.t, r.Store.ClearFailures(r.ctx, failures))
			equal(r.t, r.counts(), map[string]int{})
			must(r.t, r.Store.RecordFailures(r.ctx, failures))
		}

		for id, source := range released.Documents {
			var was, is struct{ Value json.RawMessage }
			must(r.t, json.Unmarshal(source, &was))
			must(r.t, json.Unmarshal([]byte(r.http("GET", "/"+r.pipeline.StateIndex()+"/_source/"+id, "")), &is))
			keepsAll(r.t, id, was.Value, is.Value)
		}
	})
}

func rewrite[T any](r *rig, record model.Record[T]) {
	value, stamp, err := record.Load(r.ctx)
	must(r.t, err)
	must(r.t, record.Save(r.ctx, value, stamp))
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

			meta, mark, err := r.Cluster.OwnIndex(r.ctx, g)
			must(r.t, err)
			mark.Pipeline = released.Pipeline
			rewritten, err := mark.AddTo(meta.Mappings.Meta)
			must(r.t, err)
			original, err := json.Marshal(index.Mappings.Meta)
			must(r.t, err)
			keepsAll(r.t, name, formatField.ReplaceAll(original, []byte(writtenFormat)), rewritten)
		}
	})
}

func TestReleasedAdoptionStillReplacesItsIndex(t *testing.T) {
	r := newRig(t)
	must(t, r.Store.Prepare(r.ctx))
	for format, want := range map[int]string{2: model.AnyIndex, 3: ""} {
		path := "/" + r.pipeline.StateIndex() + "/_doc/"
		r.http("PUT", path+"state", fmt.Sprintf(`{"format":%d,"value":{"jobs":[{"adopt":true}]}}`, format))
		r.http("PUT", path+"inbox", fmt.Sprintf(`{"format":%d,"value":{"requests":[{"adopt":true}]}}`, format))
		state, _, err := r.Store.State().Load(r.ctx)
		must(t, err)
		inbox, _, err := r.Store.Inbox().Load(r.ctx)
		must(t, err)
		equal(t, []string{state.Jobs[0].DeletesIndex, inbox.Requests[0].DeletesIndex}, []string{want, want})
	}
}

func TestEverythingIsWrittenInTheNewestFormat(t *testing.T) {
	r := newRig(t)
	g := r.generation(1, "", "")
	must(t, r.Cluster.Create(r.ctx, g, nil))
	must(t, r.Store.State().Save(r.ctx, model.State{}, model.Stamp{}))
	must(t, r.Store.Inbox().Save(r.ctx, model.Inbox{}, model.Stamp{}))
	state := r.pipeline.StateIndex()
	for _, path := range []string{g.Index() + "/_mapping", state + "/_mapping", state + "/_source/state", state + "/_source/inbox"} {
		contains(t, r.http("GET", "/"+path, ""), writtenFormat)
	}
}

func TestNewerGenerationIsRefused(t *testing.T) {
	r := newRig(t)
	r.http("PUT", "/"+r.generation(1, "", "").Index(),
		fmt.Sprintf(`{"mappings":{"_meta":{"tidemark":{"format":99,"pipeline":%q,"definition":[]}}}}`, r.pipeline.Name))
	_, err := r.Cluster.Describe(r.ctx, r.alias)
	fatal(t, err, "format 99", "upgrade")
}

// keepsAll requires every value of was at its place in is, which may have more fields.
func keepsAll(t *testing.T, path string, was, is json.RawMessage) {
	t.Helper()
	var wasFields, isFields rawjson.Object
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
