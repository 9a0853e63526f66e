//go:build full

package delivery

import (
	"testing"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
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
	for name, test := range map[string]func(*rig.Rig){
		"set": ingestSets, "fail and drop": ingestFailsAndDrops, "moved": ingestMoves, "template": ingestFromTemplate,
		"no match": ingestFindsNoMatch,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, rig.Setup{OwnEngine: engine, Kafka: name == "fail and drop"})
			r.Exec("CREATE TABLE items (id INT PRIMARY KEY, name VARCHAR(20)); INSERT INTO items VALUES (1, 'a'), (2, 'b'), (3, 'c')")
			test(r)
		})
	}
}

// ingest stores the pipeline that has the case's id for a name.
func ingest(r *rig.Rig, processors string) {
	r.Helper()
	r.EngineSays("true", "PUT", "/_ingest/pipeline/"+r.ID, `{"processors": [`+processors+`]}`)
}

func configureIngest(r *rig.Rig, keys string) {
	r.Helper()
	r.Configure("indexes: {items: {table: items, ingest_pipeline: " + r.ID + keys + "}}")
}

func ingestSets(r *rig.Rig) {
	configureIngest(r, "")
	r.Answers(2, "ingest pipeline .* does not exist", "check")
	r.Answers(2, "ingest pipeline .* does not exist", "run", "--once")

	const processors = `{"set": {"field": "label", "value": "{{name}}!"}}, {"uppercase": {"field": "name"}}`
	const oracle = "SELECT id, JSON_OBJECT('id', id, 'name', UPPER(name), 'label', CONCAT(name, '!')) FROM items"
	ingest(r, processors)
	r.Start("run")
	r.Exec("DELETE FROM items WHERE id = 3")
	r.Wait()
	r.Equal("items", oracle)
	before := len(r.Writes("items"))
	r.Tidemark("verify")
	r.Tidemark("wait", "--reconcile")
	if after := len(r.Writes("items")); after != before {
		r.Failf("a reconcile wrote %d documents that were right", after-before)
	}
	r.Exec("SET sql_log_bin = 0; UPDATE items SET name = 'x' WHERE id = 1; SET sql_log_bin = 1")
	r.Answers(3, `1 stale(?s).*label, name`, "verify")
	r.Answers(0, "; repaired", "verify", "--repair")
	r.Equal("items", oracle)

	ingest(r, processors+`, {"set": {"field": "seen.at", "value": "{{_ingest.timestamp}}"}}`)
	r.Answers(3, "2 stale, 0 orphaned\n.*seen.at differ from run to run; list that under `unverified`", "verify", "--repair")
	configureIngest(r, ", unverified: [seen.at]")
	r.Tidemark("verify")
}

func ingestFailsAndDrops(r *rig.Rig) {
	ingest(r, `{"fail": {"if": "ctx.name == 'bad'", "message": "no bad names"}}, {"drop": {"if": "ctx.name == 'hidden'"}}`)
	configureIngest(r, "")
	const oracle = "SELECT id, JSON_OBJECT('id', id, 'name', name) FROM items WHERE name <> 'hidden'"
	r.Start("run")
	r.Wait()
	r.Exec("UPDATE items SET name = 'hidden' WHERE id = 1")
	r.Wait()
	r.Equal("items", oracle)
	r.Answers(0, "2 checked", "verify")
	r.Answers(0, "(?s)filtered out.*ingest pipeline drops it", "explain", r.Alias("items"), "1")
	r.Exec("SET sql_log_bin = 0; UPDATE items SET name = 'hidden' WHERE id = 3; SET sql_log_bin = 1")
	r.Answers(0, "0 stale, 1 orphaned; repaired", "verify", "--repair")
	r.Equal("items", oracle)

	r.Exec("UPDATE items SET name = 'bad' WHERE id = 2")
	r.Answers(3, "failed", "wait")
	r.Answers(0, `2 .*no bad names`, "failures", "list")
	r.Answers(3, "1 stale, 0 orphaned\n.*no bad names", "verify", "--repair")
	r.Exec("UPDATE items SET name = 'hidden' WHERE id = 2; UPDATE items SET name = 'back' WHERE id = 1")
	r.Wait()
	r.Equal("items", oracle)
}

// OpenSearch reports this processor's failure as a plain server error.
func ingestFindsNoMatch(r *rig.Rig) {
	ingest(r, `{"dissect": {"field": "name", "pattern": "%{first} %{last}"}}`)
	configureIngest(r, "")
	const oracle = `SELECT id, JSON_OBJECT('id', id, 'name', name, 'first', SUBSTRING_INDEX(name, ' ', 1), 'last', SUBSTRING_INDEX(name, ' ', -1))
		FROM items WHERE name LIKE '% %'`
	r.Exec("UPDATE items SET name = 'Ada Byron' WHERE id <> 2")
	r.Answers(3, "failed", "run", "--once")
	r.Answers(0, `2 .*Unable to find match for dissect pattern`, "failures", "list")
	r.Equal("items", oracle)
	r.Exec("UPDATE items SET name = 'Alan Turing' WHERE id = 2")
	r.Tidemark("run", "--once")
	r.Equal("items", oracle)
}

func ingestMoves(r *rig.Rig) {
	configureIngest(r, "")
	ingest(r, `{"set": {"field": "_id", "value": "{{name}}"}}`)
	r.Answers(2, "changes a document's _id", "check")

	ingest(r, `{"script": {"source": "if (ctx.id == 1) { ctx._id = 'other' } if (ctx.id == 2) { ctx._index = '`+r.ID+`_away' }"}}`)
	r.Answers(3, "failed", "run", "--once")
	r.Answers(0, `1 .*sends the document to \S+ as "other"`, "failures", "list")
	r.Answers(0, `2 .*sends the document to \S+_away as "2"`, "failures", "list")
	r.Answers(3, "2 missing, 0 stale, 1 orphaned", "verify")
}

// The template matches the state index too, where its pipeline would fail every write.
func ingestFromTemplate(r *rig.Rig) {
	template(r, "_index_template", `"template": {"settings": {"default_pipeline": "`+r.ID+`", "final_pipeline": "`+r.ID+`"}}`)
	r.Configure("indexes: {items: {table: items}}")
	r.Answers(2, "ingest pipeline .* does not exist", "check")
	ingest(r, `{"uppercase": {"field": "name"}}, {"set": {"field": "name", "value": "{{name}}x"}}`)
	r.Tidemark("run", "--once")
	r.Equal("items", "SELECT id, JSON_OBJECT('id', id, 'name', CONCAT(UPPER(name), 'Xx')) FROM items")
	r.Tidemark("verify")

	for _, processor := range []string{`{"uppercase": {"field": "name"}}`, `{"fail": {"message": "no"}}`, `{"drop": {}}`} {
		ingest(r, processor)
		r.EngineSays("true", "PUT", "/"+r.Pipeline()+"/_settings", `{"final_pipeline": "`+r.ID+`"}`)
		r.Tidemark("run", "--once")
	}
}
