package documents

import (
	binaryenc "encoding/binary"
	"fmt"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

// vector is the literal of the bytes in which MySQL stores a VECTOR.
func vector(r *rig.Rig, numbers ...float32) string {
	stored, err := binaryenc.Append(nil, binaryenc.LittleEndian, numbers)
	r.Must(err)
	return fmt.Sprintf("x'%x'", stored)
}

// Before MySQL 9 a BLOB holds the same bytes. Only Elasticsearch is searched.
func TestVectorColumn(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		native, searchable := r.ServerIs("mysql9.0"), r.ServerIs("elasticsearch8")
		column, mappings := "VECTOR(3)", ""
		if !native {
			column = "BLOB"
			if searchable {
				mappings = ", mappings: {properties: {embedding: {type: dense_vector, dims: 3}}}"
			}
		}
		nearest := func(first, second int) {
			r.Helper()
			if searchable {
				r.EngineSays(fmt.Sprintf(`\[\{"_id":"%d"\},\{"_id":"%d"\}\]`, first, second), "POST", "/"+r.Alias("items")+"/_search?filter_path=hits.hits._id",
					`{"knn": {"field": "embedding", "query_vector": [0, 1, 0.5], "k": 2, "num_candidates": 10}}`)
			}
		}
		r.Exec(fmt.Sprintf("CREATE TABLE items (id INT PRIMARY KEY, embedding %s, name VARCHAR(9)); INSERT INTO items VALUES (1, %s, 'a'), (2, %s, 'b'), (3, %s, 'c'), (4, NULL, 'd')",
			column, vector(r, 1, 0, 0), vector(r, 0.1, 0.9, 1e-7), vector(r, 0, 0, 1)))
		r.Configure("indexes: {items: {table: items" + mappings + "}}")
		r.Start("run")
		r.Wait()
		if native || searchable {
			r.Answers(0, `\[\s*0.1,\s*0.9,\s*1e-07\s*\]`, "preview", r.Alias("items"), "2")
		}
		nearest(2, 3)

		r.Exec("UPDATE items SET embedding = " + vector(r, 0, 1, 0.5) + " WHERE id = 1; DELETE FROM items WHERE id = 2")
		r.Wait()
		nearest(1, 3)
		r.Answers(0, "3 checked", "verify")
		if jobs := r.Status().Jobs; len(jobs) != 1 {
			r.Failf("want just the snapshot, got %+v", jobs)
		}

		// A vector is compared even on an engine that would leave it out of _source.
		r.Exec("SET sql_log_bin = 0; UPDATE items SET embedding = " + vector(r, 0, -1, 0) + " WHERE id = 1; SET sql_log_bin = 1")
		r.Answers(3, `stale +1 +embedding`, "verify")
		r.Tidemark("wait", "--reconcile")
		nearest(3, 1)
		r.Tidemark("verify")
	})
}
