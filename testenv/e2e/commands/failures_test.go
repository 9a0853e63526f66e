package commands

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

func TestARowThatFailsInTwoGenerationsCountsOnce(t *testing.T) {
	rig.InModes(t, []string{"plain", "kafka"}, func(r *rig.Rig) {
		r.Exec(`CREATE TABLE items (id INT PRIMARY KEY, n TEXT, m TEXT);
			INSERT INTO items VALUES (1, '1', '1'), (2, 'two', '1'), (10, 'ten', '1'), (11, '1', 'eleven'), (12, 'twelve', 'dozen')`)
		r.Configure("indexes: {items: {table: items, mappings: {properties: {n: {type: long}}}}}")
		r.Answers(3, "remain: 3", "run", "--once")
		r.Configure("indexes: {items: {table: items, mappings: {properties: {m: {type: long}}}}}")
		r.Answers(3, "remain: 2", "rebuild", r.Alias("items"))
		r.Answers(0, `Failures +4\n`, "status")
		r.Answers(0, `^.*01  2  .*'two'.*\n.*01  10  .*'ten'.*\n.*02  11  .*'eleven'.*\n.*01  12  .*'twelve'.*\n.*02  12  .*'dozen'.*\n$`, "failures", "list")

		r.Answers(3, "remain: 2", "rebuild", r.Alias("items"))
		var status struct {
			Failures int
			Indexes  map[string]struct{ Failures int }
		}
		r.Must(json.Unmarshal([]byte(r.Tidemark("status", "--json").Stdout), &status))
		listed := r.Tidemark("failures", "list").Stdout
		if status.Failures != 2 || status.Indexes[r.Alias("items")].Failures != 2 || strings.Count(listed, "\n") != 2 {
			r.Errorf("the status has %+v, and the list is:\n%s", status, listed)
		}
		r.Shows(listed, `02,\S+03  11  .*'eleven'`)
	})
}
