package security

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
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
	*rig.Rig
	plain []string
}

func watchKeys(r *rig.Rig) keyWatch {
	r.Exec(encryptedTables)
	r.Configure(encryptedIndexes)
	w := keyWatch{r, slices.Clone(r.CLI.Env)}
	w.setEnv("KEY=" + firstKey)
	return w
}

func (w keyWatch) setEnv(variables ...string) { w.CLI.Env = slices.Concat(w.plain, variables) }

var keyPieces = regexp.MustCompile(`zq81|opense|xj47|abraca`)

func (w keyWatch) lacksKeys(what, text string) {
	w.Helper()
	if keyPieces.MatchString(text) {
		w.Failf("%s shows a key:\n%s", what, text)
	}
}

func (w keyWatch) answers(code int, pattern string, args ...string) {
	w.Helper()
	result, err := w.CLI.Run(w.Ctx, args...)
	w.Must(err)
	w.lacksKeys(strings.Join(args, " "), result.Stdout+result.Stderr)
	w.Answered(result, code, pattern)
}

func (w keyWatch) request(method, path, body string) string {
	w.Helper()
	status, answer, err := w.Engine.Do(w.Ctx, method, path, []byte(body))
	w.Must(err)
	if status >= 300 {
		w.Failf("%s %s: status %d: %s", method, path, status, answer)
	}
	return string(answer)
}

func (w keyWatch) storesNoKey() {
	w.Helper()
	w.request("POST", "/tidemark-"+w.ID+"/_refresh", "")
	w.lacksKeys("the state index", w.request("GET", "/tidemark-"+w.ID+"/_search?size=100", ""))
	w.lacksKeys("a mapping", w.request("GET", "/"+w.ID+"_*/_mapping", ""))
}

func TestVariablesInSQLAreNeitherStoredNorPrinted(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		w := watchKeys(r)
		leader := r.Start("run")
		r.Wait()
		r.UntilDocument("items", "1", `{"name": "lamp"}`)
		w.answers(0, "up to date", "plan")
		w.answers(0, `AES_DECRYPT\(c, '\$\{KEY\}'\)`, "preview", r.Alias("named"), "1", "--explain")

		r.Exec("INSERT INTO items VALUES (2, 1 << 62, NULL)")
		w.answers(3, "", "wait")
		w.answers(0, `out of range.*\$\{KEY\}`, "failures", "list")
		w.storesNoKey()
		r.Exec("DELETE FROM items WHERE id = 2")
		r.Wait()

		// A changed key is a change, which a leader that lacks it refuses.
		w.setEnv("KEY=" + secondKey)
		w.answers(3, `rebuild(.|\n)*computed.name.sql: .*KEY#.* -> .*KEY#`, "plan")
		w.answers(2, "another value of the variable KEY", "apply")
		leader.MustStop()
		w.lacksKeys("the log", leader.Log())

		// The live generation is never built with the new key.
		r.Exec("UPDATE items SET c = AES_ENCRYPT('desk', '" + firstKey + "')")
		w.answers(1, "suspended.*another value of the variable KEY", "run", "--once")
		w.setEnv("KEY="+secondKey, "KEY_OLD="+firstKey)
		w.answers(0, "", "run", "--once")
		r.UntilDocument("items", "1", `{"name": "desk"}`)

		r.Exec("UPDATE items SET c = AES_ENCRYPT('rug', '" + secondKey + "')")
		w.setEnv("KEY=" + secondKey)
		w.answers(0, "", "apply")
		r.UntilDocument("named", "1", `{"id": 1, "name": "rug"}`)
		w.storesNoKey()

		for definition, pattern := range map[string]string{
			`{table: items, where: "c = = '${KEY}'"}`:                    `not one SQL expression.*\$\{KEY\}`,
			`{table: items, where: "c = ` + "`${KEY}`" + `"}`:            `no column.*\$\{KEY\}`,
			`{select: "SELECT id, AES_DECRYPT(c, '${KEY}') FROM items"}`: "name it with AS",
		} {
			r.Configure("indexes: {bad: " + definition + "}")
			w.answers(2, pattern, "check")
		}
	})
}

func TestAKeyThatAnEarlierReleaseStoredIsRemoved(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		w := watchKeys(r)
		w.answers(0, "", "run", "--once")

		// Format 2 has the values, and no record of the columns.
		asFormat2 := func(text string) string {
			text = regexp.MustCompile(`\$\{KEY#\w+\}`).ReplaceAllString(text, firstKey)
			return strings.NewReplacer(`"format":3`, `"format":2`, "kept_columns", "unknown").Replace(text)
		}
		state := "/tidemark-" + r.ID
		w.request("PUT", state+"/_doc/state", asFormat2(w.request("GET", state+"/_source/state", "")))
		var indexes map[string]struct{ Mappings json.RawMessage }
		r.Must(json.Unmarshal([]byte(w.request("GET", "/"+r.ID+"_*/_mapping?filter_path=*.mappings._meta", "")), &indexes))
		for name, index := range indexes {
			w.request("PUT", "/"+name+"/_mapping", asFormat2(string(index.Mappings)))
		}
		if !keyPieces.MatchString(w.request("GET", "/"+r.Alias("items")+"/_mapping", "")) {
			r.Failf("the old mark has no key")
		}

		w.setEnv("KEY=" + secondKey)
		w.answers(3, "rebuild", "plan")
		w.setEnv("KEY=" + firstKey)
		w.answers(0, "up to date", "plan")
		r.Exec("UPDATE items SET c = AES_ENCRYPT('desk', '" + firstKey + "')")
		w.answers(0, "", "run", "--once")
		r.UntilDocument("named", "1", `{"id": 1, "name": "desk"}`)
		w.storesNoKey()
		if slices.ContainsFunc(r.Status().Jobs, func(j product.Job) bool { return j.Kind == "rebuild" }) {
			r.Failf("the upgrade took a rebuild")
		}
	})
}
