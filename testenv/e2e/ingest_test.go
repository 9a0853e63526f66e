//go:build full

package e2e

import (
	"testing"

	"github.com/tidemark/tidemark/testenv"
)

// The Elasticsearch build of the tests has no ingest processors, so these cases share an OpenSearch.
func TestIngestPipelines(t *testing.T) {
	t.Parallel()
	engine, err := testenv.StartSearch(t.Context(), testenv.SearchOptions{Engine: "opensearch-3"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := engine.Close(); err != nil {
			t.Error(err)
		}
	})
	for name, test := range map[string]func(*rig){
		"set": (*rig).ingestSets, "fail and drop": (*rig).ingestFailsAndDrops, "moved": (*rig).ingestMoves, "template": (*rig).ingestFromTemplate,
		"no match": (*rig).ingestFindsNoMatch,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, setup{ownEngine: engine, kafka: name == "fail and drop"})
			r.exec("CREATE TABLE items (id INT PRIMARY KEY, name VARCHAR(20)); INSERT INTO items VALUES (1, 'a'), (2, 'b'), (3, 'c')")
			test(r)
		})
	}
}

// ingest stores the pipeline that has the case's id for a name.
func (r *rig) ingest(processors string) {
	r.Helper()
	r.engineSays("true", "PUT", "/_ingest/pipeline/"+r.id, `{"processors": [`+processors+`]}`)
}

func (r *rig) configureIngest(keys string) {
	r.Helper()
	r.configure("indexes: {items: {table: items, ingest_pipeline: " + r.id + keys + "}}")
}

func (r *rig) ingestSets() {
	r.configureIngest("")
	r.answers(2, "ingest pipeline .* does not exist", "check")
	r.answers(2, "ingest pipeline .* does not exist", "run", "--once")

	const processors = `{"set": {"field": "label", "value": "{{name}}!"}}, {"uppercase": {"field": "name"}}`
	const oracle = "SELECT id, JSON_OBJECT('id', id, 'name', UPPER(name), 'label', CONCAT(name, '!')) FROM items"
	r.ingest(processors)
	r.start("run")
	r.exec("DELETE FROM items WHERE id = 3")
	r.wait()
	r.equal("items", oracle)
	before := len(r.writes("items"))
	r.tidemark("verify")
	r.tidemark("wait", "--reconcile")
	if after := len(r.writes("items")); after != before {
		r.failf("a reconcile wrote %d documents that were right", after-before)
	}
	r.exec("SET sql_log_bin = 0; UPDATE items SET name = 'x' WHERE id = 1; SET sql_log_bin = 1")
	r.answers(3, `1 stale(?s).*label, name`, "verify")
	r.answers(0, "; repaired", "verify", "--repair")
	r.equal("items", oracle)

	r.ingest(processors + `, {"set": {"field": "seen.at", "value": "{{_ingest.timestamp}}"}}`)
	r.answers(3, "2 stale, 0 orphaned\n.*seen.at differ from run to run; list that under `unverified`", "verify", "--repair")
	r.configureIngest(", unverified: [seen.at]")
	r.tidemark("verify")
}

func (r *rig) ingestFailsAndDrops() {
	r.ingest(`{"fail": {"if": "ctx.name == 'bad'", "message": "no bad names"}}, {"drop": {"if": "ctx.name == 'hidden'"}}`)
	r.configureIngest("")
	const oracle = "SELECT id, JSON_OBJECT('id', id, 'name', name) FROM items WHERE name <> 'hidden'"
	r.start("run")
	r.wait()
	r.exec("UPDATE items SET name = 'hidden' WHERE id = 1")
	r.wait()
	r.equal("items", oracle)
	r.answers(0, "2 checked", "verify")
	r.exec("SET sql_log_bin = 0; UPDATE items SET name = 'hidden' WHERE id = 3; SET sql_log_bin = 1")
	r.answers(0, "0 stale, 1 orphaned; repaired", "verify", "--repair")
	r.equal("items", oracle)

	r.exec("UPDATE items SET name = 'bad' WHERE id = 2")
	r.answers(3, "failed", "wait")
	r.answers(0, `2 .*no bad names`, "failures", "list")
	r.answers(3, "1 stale, 0 orphaned\n.*no bad names", "verify", "--repair")
	r.exec("UPDATE items SET name = 'hidden' WHERE id = 2; UPDATE items SET name = 'back' WHERE id = 1")
	r.wait()
	r.equal("items", oracle)
}

// OpenSearch reports this processor's failure as a plain server error.
func (r *rig) ingestFindsNoMatch() {
	r.ingest(`{"dissect": {"field": "name", "pattern": "%{first} %{last}"}}`)
	r.configureIngest("")
	const oracle = `SELECT id, JSON_OBJECT('id', id, 'name', name, 'first', SUBSTRING_INDEX(name, ' ', 1), 'last', SUBSTRING_INDEX(name, ' ', -1))
		FROM items WHERE name LIKE '% %'`
	r.exec("UPDATE items SET name = 'Ada Byron' WHERE id <> 2")
	r.answers(3, "failed", "run", "--once")
	r.answers(0, `2 .*Unable to find match for dissect pattern`, "failures", "list")
	r.equal("items", oracle)
	r.exec("UPDATE items SET name = 'Alan Turing' WHERE id = 2")
	r.tidemark("run", "--once")
	r.equal("items", oracle)
}

func (r *rig) ingestMoves() {
	r.configureIngest("")
	r.ingest(`{"set": {"field": "_id", "value": "{{name}}"}}`)
	r.answers(2, "changes a document's _id", "check")

	r.ingest(`{"script": {"source": "if (ctx.id == 1) { ctx._id = 'other' } if (ctx.id == 2) { ctx._index = '` + r.id + `_away' }"}}`)
	r.answers(3, "failed", "run", "--once")
	r.answers(0, `1 .*sends the document to \S+ as "other"`, "failures", "list")
	r.answers(0, `2 .*sends the document to \S+_away as "2"`, "failures", "list")
	r.answers(3, "2 missing, 0 stale, 1 orphaned", "verify")
}

// The template matches the state index too, where its pipeline would fail every write.
func (r *rig) ingestFromTemplate() {
	r.template("_index_template", `"template": {"settings": {"default_pipeline": "`+r.id+`", "final_pipeline": "`+r.id+`"}}`)
	r.configure("indexes: {items: {table: items}}")
	r.answers(2, "ingest pipeline .* does not exist", "check")
	r.ingest(`{"uppercase": {"field": "name"}}, {"set": {"field": "name", "value": "{{name}}x"}}`)
	r.tidemark("run", "--once")
	r.equal("items", "SELECT id, JSON_OBJECT('id', id, 'name', CONCAT(UPPER(name), 'Xx')) FROM items")
	r.tidemark("verify")

	for _, processor := range []string{`{"uppercase": {"field": "name"}}`, `{"fail": {"message": "no"}}`, `{"drop": {}}`} {
		r.ingest(processor)
		r.engineSays("true", "PUT", "/"+r.pipeline()+"/_settings", `{"final_pipeline": "`+r.id+`"}`)
		r.tidemark("run", "--once")
	}
}
