package e2e

import (
	binaryenc "encoding/binary"
	"fmt"
	"testing"
)

// vector is the literal of the bytes in which MySQL stores a VECTOR.
func (r *rig) vector(numbers ...float32) string {
	stored, err := binaryenc.Append(nil, binaryenc.LittleEndian, numbers)
	r.must(err)
	return fmt.Sprintf("x'%x'", stored)
}

// Before MySQL 9 a BLOB holds the same bytes. The tests' OpenSearch has no vector search.
func TestVectorColumn(t *testing.T) {
	inModes(t, []string{"plain"}, func(r *rig) {
		native, searchable := r.serverIs("mysql9.0"), r.serverIs("elasticsearch")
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
				r.engineSays(fmt.Sprintf(`\[\{"_id":"%d"\},\{"_id":"%d"\}\]`, first, second), "POST", "/"+r.alias("items")+"/_search?filter_path=hits.hits._id",
					`{"knn": {"field": "embedding", "query_vector": [0, 1, 0.5], "k": 2, "num_candidates": 10}}`)
			}
		}
		r.exec(fmt.Sprintf("CREATE TABLE items (id INT PRIMARY KEY, embedding %s, name VARCHAR(9)); INSERT INTO items VALUES (1, %s, 'a'), (2, %s, 'b'), (3, %s, 'c'), (4, NULL, 'd')",
			column, r.vector(1, 0, 0), r.vector(0.1, 0.9, 1e-7), r.vector(0, 0, 1)))
		r.configure("indexes: {items: {table: items" + mappings + "}}")
		r.start("run")
		r.wait()
		if native || searchable {
			r.answers(0, `\[\s*0.1,\s*0.9,\s*1e-07\s*\]`, "preview", r.alias("items"), "2")
		}
		nearest(2, 3)

		r.exec("UPDATE items SET embedding = " + r.vector(0, 1, 0.5) + " WHERE id = 1; DELETE FROM items WHERE id = 2")
		r.wait()
		nearest(1, 3)
		r.answers(0, "3 checked", "verify")
		if jobs := r.status().Jobs; len(jobs) != 1 {
			r.failf("want just the snapshot, got %+v", jobs)
		}

		// A vector is compared even on an engine that would leave it out of _source.
		r.exec("SET sql_log_bin = 0; UPDATE items SET embedding = " + r.vector(0, -1, 0) + " WHERE id = 1; SET sql_log_bin = 1")
		r.answers(3, `stale +1 +embedding`, "verify")
		r.tidemark("wait", "--reconcile")
		nearest(3, 1)
		r.tidemark("verify")
	})
}
