package sink

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/model"
)

func (r *rig) settings(index string, keys ...string) string {
	r.t.Helper()
	actual, err := r.engine.ActualSettings(r.ctx, index)
	must(r.t, err)
	values := make([]string, len(keys))
	for i, key := range keys {
		values[i] = actual.Text("index." + key)
	}
	return strings.Join(values, ",")
}

// holders lists the indexes of the alias, with * for each that has it.
func (r *rig) holders() string {
	r.t.Helper()
	var names []string
	for _, index := range r.describe() {
		names = append(names, strings.Replace(index.Name, r.alias, "a", 1)+map[bool]string{true: "*"}[index.HasAlias])
	}
	return strings.Join(names, " ")
}

func TestCreateStoresSettingsAndDefinition(t *testing.T) {
	r := newRig(t)
	r.alias += ".v1"
	g := r.generation(1, `{"number_of_shards": 2, "index": {"mapping": {"total_fields.limit": 77}}, "index.max_result_window": 123}`,
		`{"_meta": {"z": 1.50, "owner": "search team"}, "dynamic": "strict"}`)
	g.Definition.Where = "a <> 'é' && b"
	for range 2 { // as after an answer that was lost
		must(t, r.Cluster.Create(r.ctx, g, nil))
	}
	equal(t, r.settings(g.Index(), "number_of_shards", "mapping.total_fields.limit", "max_result_window", "gc_deletes"), "2,77,123,300s")
	contains(t, r.http("GET", "/"+g.Index()+"/_mapping", ""), `"owner":"search team"`, `"dynamic":"strict"`)
	want, err := json.Marshal(g.Definition)
	must(t, err)
	got, err := json.Marshal(r.describe()[0].Definition)
	must(t, err)
	equal(t, string(got), string(want))

	own := r.generation(2, `{"gc_deletes":"1h"}`, "")
	must(t, r.Cluster.Create(r.ctx, own, nil))
	equal(t, r.settings(own.Index(), "gc_deletes"), "1h")
}

func TestRefusedDefinitionNamesItsKey(t *testing.T) {
	r := newRig(t)
	fields := []model.Field{field("title", model.FieldString), field("big", model.FieldUnsigned)}
	const fine = `{"number_of_shards":1}`
	for _, c := range []struct{ settings, mappings, key, seen string }{
		{`{"number_of_shard":1}`, "", "settings", "number_of_shard"},
		{`{"mapping.nonsense":1}`, "", "settings", "mapping.nonsense"},
		{`{"refresh_interval":"soon"}`, "", "settings", "soon"},
		{`{"analysis":{"analyzer":{"mine":{"tokenizer":"absent"}}}}`, "", "settings", "absent"},
		{`{"number_of_shards":1,"index":{"number_of_shards":2}}`, "", "settings", "twice"},
		{`[1]`, "", "settings", "object"},
		{fine, `{"properties":{"title":{"type":"txet"}}}`, "mappings", "txet"},
		{fine, `{"properties":{"title":{"analyzer":"absent"}}}`, "mappings", "absent"},
		{fine, `{"title":{"type":"text"}}`, "mappings", "title"},
		{fine, `{"properties":{"title":"text"}}`, "mappings", "object"},
		{fine, `{"_meta":{"tidemark":1}}`, "mappings", "_meta.tidemark"},
		{fine, `{"_source":{"enabled":false}}`, "mappings", "_source"},
	} {
		t.Run(c.settings+c.mappings, func(t *testing.T) {
			g := r.generation(1, c.settings, c.mappings)
			g.Role = model.Building
			key := "indexes." + r.alias + "." + c.key
			misconfigured(t, r.Cluster.Create(r.ctx, g, fields), key, c.seen)
			findings := r.Checker.Check(r.ctx, map[string]model.Definition{r.alias: g.Definition}, map[string][]model.Field{r.alias: fields})
			equal(t, troubles(t, findings), "error "+key)
			contains(t, fmt.Sprint(findings), c.seen)
			equal(t, strings.Contains(fmt.Sprint(findings), "simulate_template"), false)
		})
	}
	equal(t, r.holders(), "")
}

func TestDescribeTellsOursFromStrangers(t *testing.T) {
	r := newRig(t)
	r.index("", "")
	other := newClient(t, Options{Name: "other", URLs: []string{r.url}})
	must(t, other.Cluster.Create(r.ctx, r.generation(2, "", ""), nil))
	r.http("PUT", "/"+r.alias+"-000003", `{"settings":{"hidden":true},"mappings":{"_meta":{"tidemark":"theirs"}}}`)
	r.http("PUT", "/"+r.alias+"-archive", "")
	r.http("PUT", "/"+r.alias+"_old", `{"aliases":{"`+r.alias+`":{}}}`)
	equal(t, r.holders(), "a-000001 a-000002 a-000003 a_old*")
	for i, index := range r.describe() {
		equal(t, index.Definition != nil, i == 0)
	}
	misconfigured(t, r.Cluster.Create(r.ctx, r.generation(2, "", ""), nil), "indexes."+r.alias, "did not create")

	r.http("PUT", "/"+r.alias+"-000001/_mapping", `{"_meta":{"tidemark":{"format":4,"pipeline":"`+r.pipeline.Name+`","definition":{}}}}`)
	_, err := r.Cluster.Describe(r.ctx, r.alias)
	fatal(t, err, "format 4", "upgrade")
}

func TestIdentityChangesWithARestoreOrANewIndex(t *testing.T) {
	r := newRig(t)
	index := r.index("", "")
	seen := map[string]bool{}
	expect := func(isNew bool) {
		t.Helper()
		identity := r.describe()[0].Identity
		equal(t, !seen[identity], isNew)
		seen[identity] = true
	}
	expect(true)
	repository := "/_snapshot/" + r.pipeline.Name
	r.http("PUT", repository, `{"type":"fs","settings":{"location":"`+r.pipeline.Name+`"}}`)
	defer r.http("DELETE", repository, "")
	r.http("PUT", repository+"/one?wait_for_completion=true", `{"indices":"`+index+`","include_global_state":false}`)
	r.http("POST", "/"+index+"/_close", "")
	r.http("POST", "/"+index+"/_open", "")
	expect(false)
	for range 2 {
		r.http("POST", "/"+index+"/_close", "")
		r.http("POST", repository+"/one/_restore?wait_for_completion=true", "")
		expect(true)
	}
	for range 2 {
		must(t, r.Cluster.DeleteIndex(r.ctx, index))
	}
	r.index("", "")
	expect(true)
}

func TestLoadingSettingsAreUndone(t *testing.T) {
	r := newRig(t)
	r.http("PUT", "/_index_template/"+r.pipeline.Name, `{"index_patterns":["`+r.alias+`-000003"],"template":{"settings":{"number_of_replicas":2}}}`)
	defer r.http("DELETE", "/_index_template/"+r.pipeline.Name, "")
	keys := []string{"refresh_interval", "number_of_replicas", "auto_expand_replicas", "translog.durability"}
	for i, c := range []struct{ settings, want string }{
		{"", ",1,,request"},
		{`{"refresh_interval":"7s","auto_expand_replicas":"0-2"}`, "7s,0,0-2,request"},
		{"", ",2,,request"},
	} {
		g := r.generation(i+1, c.settings, `{"_meta":{"owner":"us"}}`)
		g.Role = model.Building
		for range 2 {
			must(t, r.Cluster.Create(r.ctx, g, nil))
		}
		equal(t, r.settings(g.Index(), keys...), "-1,0,false,request")
		for range 2 {
			must(t, r.Cluster.FinishLoading(r.ctx, g))
		}
		equal(t, r.settings(g.Index(), keys...), c.want)
		contains(t, r.http("GET", "/"+g.Index()+"/_mapping", ""), `"owner":"us"`)
		equal(t, r.describe()[i].Definition != nil, true)
	}
}

func TestWaitingForShards(t *testing.T) {
	for _, c := range []struct {
		health string
		done   bool
	}{
		{`"status":"yellow","initializing_shards":1`, false},
		{`"status":"red"`, false},
		{`"status":"yellow","unassigned_shards":4`, true},
	} {
		err := fake(t, always(408, `{"number_of_data_nodes":3,`+c.health+`}`)).engine.AwaitShards(t.Context(), "i")
		if (err == nil) != c.done {
			t.Errorf("%s: %v", c.health, err)
		}
	}
}

func TestAliasMovesAndReplacesOnlyWhenAsked(t *testing.T) {
	r := newRig(t)
	first, second := r.generation(1, "", ""), r.generation(2, "", "")
	must(t, r.Cluster.Create(r.ctx, first, nil))
	must(t, r.Cluster.Create(r.ctx, second, nil))
	r.http("PUT", "/"+r.alias, "")
	misconfigured(t, r.Cluster.PointAlias(r.ctx, first, false), "indexes."+r.alias, "--adopt")
	temporary(t, r.Cluster.PointAlias(r.ctx, r.generation(9, "", ""), true))
	equal(t, r.holders(), "a a-000001 a-000002")
	for range 2 {
		must(t, r.Cluster.PointAlias(r.ctx, first, true))
		equal(t, r.holders(), "a-000001* a-000002")
	}
	r.http("PUT", "/"+r.alias+"_old", `{"aliases":{"`+r.alias+`":{}}}`)
	must(t, r.Cluster.PointAlias(r.ctx, second, true))
	equal(t, r.holders(), "a-000001 a-000002*")
	r.http("GET", "/"+r.alias+"_old", "")

	fatal(t, r.Cluster.DeleteIndex(r.ctx, r.alias+"-*"), "will not delete")
	equal(t, r.holders(), "a-000001 a-000002*")
}

func TestExpiredDocumentsAreHiddenAndListed(t *testing.T) {
	r := newRig(t)
	g := r.generation(1, "", "")
	g.Definition.ExpiresAt = "ends"
	must(t, r.Cluster.Create(r.ctx, g, []model.Field{field("ends", model.FieldDate)}))
	must(t, r.Cluster.PointAlias(r.ctx, g, false))
	at := func(d time.Duration) string { return `{"ends":"` + time.Now().Add(d).UTC().Format(time.RFC3339) + `"}` }
	r.store(put(g.Index(), "past", 8, at(-time.Hour)), put(g.Index(), "future", 8, at(time.Hour)), put(g.Index(), "never", 8, `{"ends":null}`))
	for name, want := range map[string]int64{r.alias: 2, g.Index(): 3, r.alias + "_absent": 0} {
		count, err := r.Cluster.Count(r.ctx, name)
		must(t, err)
		equal(t, count, want)
	}
	ids, err := r.listAll(g.Index(), model.Filter{ExpiredField: "ends"}, 1)
	must(t, err)
	equal(t, ids, []string{"past"})
}
