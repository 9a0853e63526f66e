package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
)

// initialise runs init as a newcomer would, and saves what it prints.
func (r *rig) initialise(mysqlURL, table string) string {
	r.Helper()
	text := r.tidemark("init", "--mysql", mysqlURL, "--table", table, "--elasticsearch", r.searchURL).Stdout
	r.saveConfig(text)
	return text
}

func (r *rig) shows(text string, patterns ...string) {
	r.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			r.Errorf("no match for %s in:\n%s", pattern, text)
		}
	}
}

func TestInitCheckAndRunGiveARightIndex(t *testing.T) {
	t.Parallel()
	r := newRig(t, setup{direct: true})
	table := r.id + "_Products"
	r.exec(strings.ReplaceAll(`
		CREATE TABLE brands (id INT PRIMARY KEY, name TEXT, apiKey TEXT);
		CREATE TABLE tags (id INT PRIMARY KEY, name TEXT);
		CREATE TABLE ROOT (id INT PRIMARY KEY, title TEXT, brand_id INT, password_hash TEXT, passage TEXT, deleted_at DATETIME,
			touched TIMESTAMP DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP, FOREIGN KEY (brand_id) REFERENCES brands (id));
		CREATE TABLE variants (id INT PRIMARY KEY, product_id INT, position INT, FOREIGN KEY (product_id) REFERENCES ROOT (id));
		CREATE TABLE manuals (product_id INT PRIMARY KEY, pages INT, FOREIGN KEY (product_id) REFERENCES ROOT (id));
		CREATE TABLE product_tags (product_id INT, tag_id INT, FOREIGN KEY (product_id) REFERENCES ROOT (id), FOREIGN KEY (tag_id) REFERENCES tags (id));
		CREATE TABLE keyless (product_id INT, FOREIGN KEY (product_id) REFERENCES ROOT (id));
		CREATE TABLE edit_tokens (id INT PRIMARY KEY, product_id INT, FOREIGN KEY (product_id) REFERENCES ROOT (id));
		CREATE TABLE visits (id INT AUTO_INCREMENT PRIMARY KEY, product_id INT, FOREIGN KEY (product_id) REFERENCES ROOT (id));
		INSERT INTO brands VALUES (1, 'Acme', 'hidden'); INSERT INTO tags VALUES (7, 'new');
		INSERT INTO ROOT VALUES (1, 'Kettle', 1, 'hidden', 'kept', NULL, '2024-01-01'), (2, 'Gone', NULL, NULL, NULL, '2024-01-01', '2024-01-01');
		INSERT INTO variants VALUES (1, 1, 2), (2, 1, 1); INSERT INTO manuals VALUES (1, 12); INSERT INTO product_tags VALUES (1, 7);
		INSERT INTO visits (product_id) WITH RECURSIVE d (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM d WHERE n < 40) SELECT 1 FROM d a, d b`, "ROOT", table))

	text := r.initialise(strings.Replace(r.mysqlURL, "${MYSQL_PASSWORD}", r.password, 1), table)
	r.shows(text, `:\$\{MYSQL_PASSWORD\}@`, `(?m)^    updated_at: touched`, `# where: deleted_at IS NULL`,
		`Left out: .*no primary key.*\n.*# keyless:`, `Left out: .*secrets.*\n.*# edit_tokens:`, `Left out: .*over 1000.*\n.*# visits:`)
	if strings.Contains(text, r.password) {
		r.failf("init printed the password")
	}
	if fromEnvironment := r.initialise(strings.Replace(r.mysqlURL, ":${MYSQL_PASSWORD}", "", 1), table); fromEnvironment != text {
		r.failf("with the password in the environment, init printed:\n%s", fromEnvironment)
	}
	r.answers(0, "ready to run; errors: 0", "check")
	r.tidemark("run", "--once")

	const kettle = `{"id": 1, "title": "Kettle", "brand_id": 1, "passage": "kept", "deleted_at": null, "touched": "2024-01-01T00:00:00Z",
		"brand": {"id": 1, "name": "Acme"}, "manuals": {"product_id": 1, "pages": 12}, "tags": [{"id": 7, "name": "new"}],
		"variants": [{"id": 2, "product_id": 1, "position": 1}, {"id": 1, "product_id": 1, "position": 2}]}`
	index := r.alias("products")
	r.untilDocument("products", "1", kettle)
	r.must(sameJSON(json.RawMessage(kettle), json.RawMessage(r.tidemark("preview", index, "1").Stdout)))
	r.answers(0, `(?s)"Kettle".*-- Mapping.*"type": "date".*-- SQL.*IN \(1\);.*variants`, "preview", index, "1", "--explain")
	r.answers(0, `"Gone"`, "preview", index, "2")

	r.saveConfig(strings.Replace(text, "# where:", "where:", 1))
	r.answers(1, `no document "2"`, "preview", index, "2")
	r.answers(1, `no document "1 OR 1"`, "preview", index, "1 OR 1")
	r.answers(2, "there is no index", "preview", "nope", "1")
	r.answers(2, "--table: .*nope", "init", "--mysql", r.mysqlURL, "--table", "nope")
	r.answers(2, "--mysql: it names no database", "init", "--mysql", "someone@127.0.0.1:1", "--table", "nope")
}

func TestInitQuotesAwkwardNames(t *testing.T) {
	t.Parallel()
	r := newRig(t, setup{direct: true})
	table := r.id + "_商品 #1"
	r.exec(strings.NewReplacer("ROOT", "`"+table+"`", "~", "`").Replace(`
		CREATE TABLE ~a.b~ (~null~ INT PRIMARY KEY, ~${x}: token~ TEXT);
		CREATE TABLE ROOT (~key~ INT PRIMARY KEY, ~no~ INT, ~delete~ BOOL, _id INT, ~no.1~ INT, FOREIGN KEY (~no~) REFERENCES ~a.b~ (~null~));
		CREATE TABLE ~group~ (id INT PRIMARY KEY, ~x, y~ INT, ~order~ INT, FOREIGN KEY (~x, y~) REFERENCES ROOT (~key~));
		INSERT INTO ~a.b~ VALUES (1, 'hidden'); INSERT INTO ROOT VALUES (1, 1, 0, 1, 1); INSERT INTO ~group~ VALUES (1, 1, 1)`))
	text := r.initialise(r.mysqlURL, table)
	r.saveConfig(strings.Replace(text, "# where:", "where:", 1))
	r.tidemark("run", "--once")
	r.untilDocument("商品_1", "1", `{"key": 1, "no": 1, "delete": 0, "no_a_b": {"null": 1}, "group": [{"id": 1, "x, y": 1, "order": 1}]}`)
}

func TestInitPollsWithoutTheBinlog(t *testing.T) {
	t.Parallel()
	r := newRig(t, setup{direct: true})
	r.createItems(3)
	r.exec(fmt.Sprintf("RENAME TABLE items TO %[1]s_items; REVOKE REPLICATION SLAVE ON *.* FROM %[1]s", r.id))
	r.shows(r.initialise(r.mysqlURL, r.alias("items")), "GRANT REPLICATION SLAVE", "(?m)^  mode: poll")
	r.answers(0, "(?s)warning +mysql grants.*GRANT PROCESS.*ready to run", "check")
	r.answers(0, `"old"`, "preview", r.alias("items"), "3")
}
