package commands

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

func TestInitCheckAndRunGiveARightIndex(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{Direct: true})
	table := r.ID + "_Products"
	r.Exec(strings.ReplaceAll(`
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

	text := r.Initialise(strings.Replace(r.MySQLURL, "${MYSQL_PASSWORD}", r.Password, 1), table)
	r.Shows(text, `:\$\{MYSQL_PASSWORD\}@`, `(?m)^    # updated_at: touched`, `# where: deleted_at IS NULL`,
		`Left out: .*no primary key.*\n.*# keyless:`, `Left out: .*secrets.*\n.*# edit_tokens:`, `Left out: .*over 1000.*\n.*# visits:`)
	if strings.Contains(text, r.Password) {
		r.Failf("init printed the password")
	}
	if fromEnvironment := r.Initialise(strings.Replace(r.MySQLURL, ":${MYSQL_PASSWORD}", "", 1), table); fromEnvironment != text {
		r.Failf("with the password in the environment, init printed:\n%s", fromEnvironment)
	}
	r.Answers(0, "ready to run; errors: 0", "check")
	r.Tidemark("run", "--once")

	const kettle = `{"id": 1, "title": "Kettle", "brand_id": 1, "passage": "kept", "deleted_at": null, "touched": "2024-01-01T00:00:00Z",
		"brand": {"id": 1, "name": "Acme"}, "manuals": {"product_id": 1, "pages": 12}, "tags": [{"id": 7, "name": "new"}],
		"variants": [{"id": 2, "product_id": 1, "position": 1}, {"id": 1, "product_id": 1, "position": 2}]}`
	index := r.Alias("products")
	r.UntilDocument("products", "1", kettle)
	r.Must(rig.SameJSON(json.RawMessage(kettle), json.RawMessage(r.Tidemark("preview", index, "1").Stdout)))
	r.Answers(0, `(?s)"Kettle".*-- Mapping.*"type": "date".*-- SQL.*IN \(1\);.*variants`, "preview", index, "1", "--explain")
	r.Answers(0, `"Gone"`, "preview", index, "2")

	r.SaveConfig(strings.Replace(text, "# where:", "where:", 1))
	r.Answers(1, `no document "2"`, "preview", index, "2")
	r.Answers(1, `no document "1 OR 1"`, "preview", index, "1 OR 1")
	r.Answers(2, "there is no index", "preview", "nope", "1")
	r.Answers(2, "--table: .*nope", "init", "--mysql", r.MySQLURL, "--table", "nope")
	r.Answers(2, "--mysql: it names no database", "init", "--mysql", "someone@127.0.0.1:1", "--table", "nope")
}

func TestInitQuotesAwkwardNames(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{Direct: true})
	table := r.ID + "_商品 #1"
	r.Exec(strings.NewReplacer("ROOT", "`"+table+"`", "NAME", table, "~", "`").Replace(`
		CREATE TABLE ~a.b~ (~null~ INT PRIMARY KEY, ~${x}: token~ TEXT);
		CREATE TABLE ROOT (~key~ INT PRIMARY KEY, ~no~ INT, ~delete~ BOOL, _id INT, ~no.1~ INT, FOREIGN KEY (~no~) REFERENCES ~a.b~ (~null~));
		CREATE TABLE notes (id INT PRIMARY KEY, ~about type~ TEXT, ~about id~ INT, ~sort-order~ INT);
		INSERT INTO notes VALUES (1, CONCAT('it''s: #${x}', CHAR(10), CHAR(92), 'NAME'), 1, 1), (2, 'other', 1, 1);
		CREATE TABLE ~group~ (id INT PRIMARY KEY, ~x, y~ INT, ~order~ INT, FOREIGN KEY (~x, y~) REFERENCES ROOT (~key~));
		INSERT INTO ~a.b~ VALUES (1, 'hidden'); INSERT INTO ROOT VALUES (1, 1, 0, 1, 1); INSERT INTO ~group~ VALUES (1, 1, 1)`))
	text := r.Initialise(r.MySQLURL, table)
	r.SaveConfig(strings.Replace(text, "# where:", "where:", 1))
	r.Tidemark("run", "--once")
	r.UntilDocument("商品_1", "1", `{"key": 1, "no": 1, "delete": 0, "no_a_b": {"null": 1}, "group": [{"id": 1, "x, y": 1, "order": 1}],
		"notes": [{"id": 1, "about type": "it's: #${x}\n\\`+table+`", "about id": 1, "sort-order": 1}]}`)
}

func TestInitPollsWithoutTheBinlog(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{Direct: true})
	r.CreateItems(3)
	r.Exec(fmt.Sprintf("RENAME TABLE items TO %[1]s_items; REVOKE REPLICATION SLAVE ON *.* FROM %[1]s", r.ID))
	r.Shows(r.Initialise(r.MySQLURL, r.Alias("items")), "GRANT REPLICATION SLAVE", "(?m)^  mode: poll", "(?m)^    updated_at: ")
	r.Answers(0, "(?s)warning +mysql grants.*GRANT PROCESS.*ready to run", "check")
	r.Answers(0, `"old"`, "preview", r.Alias("items"), "3")
}

// mallTables have prefixes, no foreign keys and few indexes, and some names that mislead.
const mallTables = `
	CREATE TABLE pms_brand (id INT PRIMARY KEY, name TEXT);
	CREATE TABLE pms_product_category (id INT PRIMARY KEY, parent_id INT, name TEXT);
	CREATE TABLE pms_unit (id INT PRIMARY KEY); CREATE TABLE ums_admin (id INT PRIMARY KEY); CREATE TABLE oms_order (id INT PRIMARY KEY);
	CREATE TABLE sms_coupon (id INT PRIMARY KEY); CREATE TABLE ums_coupon (id INT PRIMARY KEY);
	CREATE TABLE pms_country (id INT PRIMARY KEY, code CHAR(2) UNIQUE);
	CREATE TABLE pms_product (id INT PRIMARY KEY, uuid BINARY(16), checksum BINARY(16), parent_id INT, brand_id INT, product_category_id INT,
		country_code CHAR(2), unit_id INT, last_admin_id INT, coupon_id INT, order_id VARCHAR(9));
	CREATE TABLE pms_product_detail (product_id INT PRIMARY KEY, pages INT);
	CREATE TABLE pms_product_option (product_id INT, name VARCHAR(9), value TEXT, PRIMARY KEY (product_id, name));
	CREATE TABLE pms_sku (id INT PRIMARY KEY, product_id INT, KEY (product_id));
	CREATE TABLE pms_visit (id INT PRIMARY KEY, product_id INT);
	CREATE TABLE oms_order_item (id INT PRIMARY KEY, order_id INT, product_id INT, quantity INT, KEY (product_id));
	CREATE VIEW pms_product_list AS SELECT id AS product_id FROM pms_product;
	INSERT INTO pms_brand VALUES (1, 'Acme'); INSERT INTO pms_country VALUES (1, 'NZ');
	INSERT INTO pms_product_category VALUES (1, 0, 'Home'), (2, 1, 'Lamps');
	INSERT INTO pms_product VALUES (1, X'0190a1b2c3d47e5f8a6b7c8d9e0f1a2b', NULL, 1, 1, 2, 'NZ', 77, 0, 0, NULL);
	INSERT INTO pms_product_detail VALUES (1, 12); INSERT INTO pms_product_option VALUES (1, 'size', 'L'); INSERT INTO pms_sku VALUES (5, 1)`

var (
	liveInclude    = regexp.MustCompile(`(?m)^      (\w+):(?: \{table|  #|$)`)
	leftOutInclude = regexp.MustCompile(`(?m)^      # Left out: .*\n      # (\w+):`)
	leftOutLine    = regexp.MustCompile(`(?m)^      # (?:Left out: .*\n)?`)
)

func TestInitGuessesFromNames(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		tables, root, live, leftOut string
		patterns                    []string
		id, document                string
	}{
		"mall": {
			tables: mallTables, root: "pms_product",
			live:    "brand product_category product_category_path country product_detail product_option sku",
			leftOut: "ancestors unit last_admin coupon oms_order_item visit",
			patterns: []string{"their own parents", "most values of unit_id", "only the end of the name last_admin_id", "sms_coupon or to ums_coupon",
				"parts of oms_order", "pms_visit has no index"},
			id: "1", document: `{"id": 1, "uuid": "0190a1b2-c3d4-7e5f-8a6b-7c8d9e0f1a2b", "checksum": null, "parent_id": 1, "brand_id": 1, "product_category_id": 2,
				"country_code": "NZ", "unit_id": 77, "last_admin_id": 0, "coupon_id": 0, "order_id": null,
				"brand": {"id": 1, "name": "Acme"}, "country": {"id": 1, "code": "NZ"}, "product_category": {"id": 2, "parent_id": 1, "name": "Lamps"},
				"product_category_path": [{"id": 1, "name": "Home"}, {"id": 2, "name": "Lamps"}],
				"product_detail": {"product_id": 1, "pages": 12}, "product_option": {"size": "L"}, "sku": [{"id": 5, "product_id": 1}]}`,
		},
		"wordpress": {
			root: "wp_posts", live: "ancestors comments postmeta", leftOut: "term_taxonomy",
			patterns: []string{"key: meta_key, value: meta_value", "order_by: term_order", "# updated_at: post_modified"},
		},
		"wordpress/users": {root: "wp_users", leftOut: "usermeta term_taxonomy", patterns: []string{"session_tokens suggests secrets"}},
		"magento": {
			root: "catalog_product_entity",
			live: "catalog_category_entity catalog_category_entity_path catalog_product_entity_decimal catalog_product_entity_int catalog_product_entity_varchar " +
				"catalog_product_index_price catalog_product_website",
		},
		"laravel": {
			root: "products", live: "brand category category_path comments tags", leftOut: "images",
			patterns: []string{`(?m)where: taggable_type = 'App\\\\Models\\\\Product'$`, "add AND deleted_at IS NULL"},
		},
		"shopware": {
			root: "product", live: "product_manufacturer product_tag product_translation",
			patterns: []string{`(?m)^      id: \{as: uuid\}`, `product_tag.tag_id: \{as: uuid\}`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, rig.Setup{Direct: true})
			if recipe, _, _ := strings.Cut(name, "/"); c.tables == "" {
				c.tables = rig.ReadRecipeData(t, recipe).Tables
			}
			r.Exec(c.tables)
			text := r.Initialise(r.MySQLURL, c.root)
			r.Shows(text, c.patterns...)
			for pattern, want := range map[*regexp.Regexp]string{liveInclude: c.live, leftOutInclude: c.leftOut} {
				var got []string
				for _, match := range pattern.FindAllStringSubmatch(text, -1) {
					got = append(got, match[1])
				}
				if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(strings.FieldsSeq(want))) {
					r.Errorf("%s matches %q, want %s, in:\n%s", pattern, got, want, text)
				}
			}
			text = strings.Replace(text, "\n  "+c.root+":", "\n  "+r.Alias("index")+":", 1)
			r.SaveConfig(text)
			r.Check(0)
			if c.id != "" {
				r.Must(rig.SameJSON(json.RawMessage(c.document), json.RawMessage(r.Tidemark("preview", r.Alias("index"), c.id).Stdout)))
			}
			if c.leftOut != "" { // what is only doubtful must work once it is uncommented
				r.SaveConfig(leftOutLine.ReplaceAllStringFunc(strings.Replace(text, "# include:", "include:", 1), func(comment string) string {
					if strings.HasSuffix(comment, "\n") {
						return ""
					}
					return "      "
				}))
				r.Check(0)
			}
		})
	}
}
