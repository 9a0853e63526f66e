package e2e

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/internal/product"
)

const (
	firstKey, secondKey = "zq81-opensesame", "xj47-abracadabra"

	// Row 2 overflows, and MySQL's error quotes the expression.
	encryptedTables = `CREATE TABLE items (id INT PRIMARY KEY, n BIGINT, c VARBINARY(64));
		INSERT INTO items VALUES (1, 1, AES_ENCRYPT('lamp', '` + firstKey + `'))`
	encryptedIndexes = `indexes:
  items:
    table: items
    columns: []
    where: "n * LENGTH(CONCAT(id, '${KEY}')) > 0"
    computed: {name: "CAST(AES_DECRYPT(c, '${KEY}') AS CHAR(20))"}
  named: {select: "SELECT id, CAST(AES_DECRYPT(c, '${KEY}') AS CHAR(20)) AS name FROM items"}
`
)

// keyWatch runs commands with a key in their environment, and fails if a piece of either key shows.
type keyWatch struct {
	*rig
	plain []string
}

func watchKeys(r *rig) keyWatch {
	r.exec(encryptedTables)
	r.configure(encryptedIndexes)
	w := keyWatch{r, slices.Clone(r.cli.Env)}
	w.setEnv("KEY=" + firstKey)
	return w
}

func (w keyWatch) setEnv(variables ...string) { w.cli.Env = slices.Concat(w.plain, variables) }

var keyPieces = regexp.MustCompile(`zq81|opense|xj47|abraca`)

func (w keyWatch) lacksKeys(what, text string) {
	w.Helper()
	if keyPieces.MatchString(text) {
		w.failf("%s shows a key:\n%s", what, text)
	}
}

func (w keyWatch) answers(code int, pattern string, args ...string) {
	w.Helper()
	result, err := w.cli.Run(w.ctx, args...)
	w.must(err)
	w.lacksKeys(strings.Join(args, " "), result.Stdout+result.Stderr)
	w.answered(result, code, pattern)
}

func (w keyWatch) request(method, path, body string) string {
	w.Helper()
	status, answer, err := w.engine.Do(w.ctx, method, path, []byte(body))
	w.must(err)
	if status >= 300 {
		w.failf("%s %s: status %d: %s", method, path, status, answer)
	}
	return string(answer)
}

func (w keyWatch) storesNoKey() {
	w.Helper()
	w.request("POST", "/tidemark-"+w.id+"/_refresh", "")
	w.lacksKeys("the state index", w.request("GET", "/tidemark-"+w.id+"/_search?size=100", ""))
	w.lacksKeys("a mapping", w.request("GET", "/"+w.id+"_*/_mapping", ""))
}

func TestVariablesInSQLAreNeitherStoredNorPrinted(t *testing.T) {
	inModes(t, []string{"plain"}, func(r *rig) {
		w := watchKeys(r)
		leader := r.start("run")
		r.wait()
		r.untilDocument("items", "1", `{"name": "lamp"}`)
		w.answers(0, "up to date", "plan")
		w.answers(0, `AES_DECRYPT\(c, '\$\{KEY\}'\)`, "preview", r.alias("named"), "1", "--explain")

		r.exec("INSERT INTO items VALUES (2, 1 << 62, NULL)")
		w.answers(3, "", "wait")
		w.answers(0, `out of range.*\$\{KEY\}`, "failures", "list")
		w.storesNoKey()
		r.exec("DELETE FROM items WHERE id = 2")
		r.wait()

		// A changed key is a change, which a leader that lacks it refuses.
		w.setEnv("KEY=" + secondKey)
		w.answers(3, `rebuild(.|\n)*computed.name.sql: .*KEY#.* -> .*KEY#`, "plan")
		w.answers(2, "another value of the variable KEY", "apply")
		leader.stop()
		w.lacksKeys("the log", leader.Log())

		// The live generation is never built with the new key.
		r.exec("UPDATE items SET c = AES_ENCRYPT('desk', '" + firstKey + "')")
		w.answers(1, "suspended.*another value of the variable KEY", "run", "--once")
		w.setEnv("KEY="+secondKey, "KEY_OLD="+firstKey)
		w.answers(0, "", "run", "--once")
		r.untilDocument("items", "1", `{"name": "desk"}`)

		r.exec("UPDATE items SET c = AES_ENCRYPT('rug', '" + secondKey + "')")
		w.setEnv("KEY=" + secondKey)
		w.answers(0, "", "apply")
		r.untilDocument("named", "1", `{"id": 1, "name": "rug"}`)
		w.storesNoKey()

		for definition, pattern := range map[string]string{
			`{table: items, where: "c = = '${KEY}'"}`:                    `not one SQL expression.*\$\{KEY\}`,
			`{table: items, where: "c = ` + "`${KEY}`" + `"}`:            `no column.*\$\{KEY\}`,
			`{select: "SELECT id, AES_DECRYPT(c, '${KEY}') FROM items"}`: "name it with AS",
		} {
			r.configure("indexes: {bad: " + definition + "}")
			w.answers(2, pattern, "check")
		}
	})
}

func TestAKeyThatAnEarlierReleaseStoredIsRemoved(t *testing.T) {
	inModes(t, []string{"plain"}, func(r *rig) {
		w := watchKeys(r)
		w.answers(0, "", "run", "--once")

		// Format 2 has the values, and no record of the columns.
		asFormat2 := func(text string) string {
			text = regexp.MustCompile(`\$\{KEY#\w+\}`).ReplaceAllString(text, firstKey)
			return strings.NewReplacer(`"format":3`, `"format":2`, "kept_columns", "unknown").Replace(text)
		}
		state := "/tidemark-" + r.id
		w.request("PUT", state+"/_doc/state", asFormat2(w.request("GET", state+"/_source/state", "")))
		var indexes map[string]struct{ Mappings json.RawMessage }
		r.must(json.Unmarshal([]byte(w.request("GET", "/"+r.id+"_*/_mapping?filter_path=*.mappings._meta", "")), &indexes))
		for name, index := range indexes {
			w.request("PUT", "/"+name+"/_mapping", asFormat2(string(index.Mappings)))
		}
		if !keyPieces.MatchString(w.request("GET", "/"+r.alias("items")+"/_mapping", "")) {
			r.failf("the old mark has no key")
		}

		w.setEnv("KEY=" + secondKey)
		w.answers(3, "rebuild", "plan")
		w.setEnv("KEY=" + firstKey)
		w.answers(0, "up to date", "plan")
		r.exec("UPDATE items SET c = AES_ENCRYPT('desk', '" + firstKey + "')")
		w.answers(0, "", "run", "--once")
		r.untilDocument("named", "1", `{"id": 1, "name": "desk"}`)
		w.storesNoKey()
		if slices.ContainsFunc(r.status().Jobs, func(j product.Job) bool { return j.Kind == "rebuild" }) {
			r.failf("the upgrade took a rebuild")
		}
	})
}
