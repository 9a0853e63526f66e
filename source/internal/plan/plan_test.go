package plan

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	"go.yaml.in/yaml/v3"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/zone"
	"github.com/tidemark/tidemark/testenv"
)

func TestMain(m *testing.M) {
	code := m.Run()
	if err := testenv.CloseShared(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newSetting makes a database of its own on the shared server, and runs statements in it.
func newSetting(t *testing.T, statements string) Setting {
	t.Helper()
	shared, err := testenv.SharedMySQL(t.Context())
	must(t, err)
	return settingOn(t, shared, statements)
}

func settingOn(t *testing.T, on *testenv.MySQL, statements string) Setting {
	t.Helper()
	config, err := mysql.ParseDSN(on.DSN(""))
	must(t, err)
	config.MultiStatements = true
	admin, err := sql.Open("mysql", config.FormatDSN())
	must(t, err)
	name := "plan" + strings.ToLower(rand.Text()[:10])
	t.Cleanup(func() {
		_, err := admin.ExecContext(context.Background(), "DROP DATABASE "+name)
		must(t, errors.Join(err, admin.Close()))
	})
	_, err = admin.ExecContext(t.Context(), "CREATE DATABASE "+name+"; USE "+name+";"+statements)
	must(t, err)
	server, err := conn.Open(t.Context(), conn.Config{Network: config.Net, Address: config.Addr, User: config.User, Password: config.Passwd, Database: name})
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	return Setting{Server: server, Catalog: schema.NewCatalog(server), Zone: zone.UTC, MaxDocumentBytes: 1 << 20, MaxArrayLength: 100}
}

// planOf plans the index "i" from the keys of its definition, in YAML.
func planOf(t *testing.T, setting Setting, keys string) (*Plan, error) {
	t.Helper()
	var tree any
	must(t, yaml.Unmarshal([]byte("{"+keys+"}"), &tree))
	text, err := json.Marshal(tree)
	must(t, err)
	var definition model.Definition
	must(t, json.Unmarshal(text, &definition))
	return New(t.Context(), setting, "i", definition)
}

const mistakesSchema = `
	CREATE TABLE products (id INT PRIMARY KEY, brand_id INT, code VARCHAR(9), price DOUBLE, ends DATETIME, KEY (brand_id));
	CREATE TABLE brands (id INT PRIMARY KEY, code VARCHAR(9) COLLATE utf8mb4_bin UNIQUE);
	CREATE TABLE variants (id INT PRIMARY KEY, product_id INT);
	CREATE TABLE links (product_id INT, brand_id INT);
	CREATE FUNCTION counted (n INT) RETURNS INT DETERMINISTIC NO SQL RETURN (SELECT COUNT(*) FROM brands WHERE id = n)`

func TestMistakesNameTheirKeyAndFix(t *testing.T) {
	setting := newSetting(t, mistakesSchema)
	const brand = "table: brands, join: {id: brand_id}"
	cycle := strings.Repeat("include: {p: {table: products, join: {id: id}, ", 11) + "columns: [id]" + strings.Repeat("}}", 11)
	for _, c := range []struct{ keys, want string }{
		{"include: {b: {table: brnads, join: {id: brand_id}}}", `include.b.table: .*no table .*brnads; check`},
		{"include: {l: {table: links, join: {product_id: id}, many: true}}", `include.l.table: .*ADD PRIMARY KEY`},
		{"include: {b: {table: brands}}", `include.b.join: .*write \{column of brands: column of products\}`},
		{"include: {b: {table: brands, join: {brand_id: id}}}", `include.b.join: .*no column "brand_id"; it has: id, code`},
		{"include: {b: {table: brands, join: {id: ends}}}", `include.b.join: .*cannot be joined.*one type`},
		{"include: {b: {" + brand + ", columns: [title]}}", `include.b.columns: .*"title"; it has`},
		{"include: {b: {" + brand + ", where: price > 1}}", `include.b.where: .*"price"; it has`},
		{"include: {b: {" + brand + ", where: products.id > 1}}", `include.b.where: MySQL refuses`},
		{"include: {b: {" + brand + ", through: {table: lnks, join: {product_id: id}}}}", `include.b.through.table: .*lnks`},
		{"include: {b: {" + brand + ", through: {table: links, join: {product_id: id}}}}", `include.b.join: .*several rows.*many: true`},
		{"include: {v: {table: variants, join: {product_id: id}}}", `include.v.join: .*several rows.*many: true`},
		{"include: {v: {table: variants, join: {product_id: id}, many: true, order_by: RAND()}}", `include.v.order_by: RAND\(\)`},
		{"include: {v: {table: variants, join: {product_id: id}, many: true, order_by: id LIMIT 1}}", `include.v.order_by: .*not one SQL expression`},
		{cycle, `(include\.p\.){10}include\.p: .*remove the cycle`},
		{"include: {code: {" + brand + "}}", `include.code: .*already has a field "code"; rename`},
		{"computed: {code: {sql: id}}", `computed.code: .*already has a field "code"; rename`},
		{"computed: {b: {sql: id}}, include: {b: {" + brand + "}}", `include.b: .*already has a field "b"; rename`},
		{"include: {b.c: {" + brand + "}, b: {" + brand + ", include: {c: {table: brands, join: {id: id}}}}}", `include.b.c: .*already has a field "b.c"; rename`},
		{"where: ends - NOW() > 0", `where: NOW\(\).*expires_at`},
		{"where: DATE(ends) > CURRENT_DATE", `where: CURRENT_DATE.*expires_at`},
		{"where: id + 1 > UNIX_TIMESTAMP()", `where: UNIX_TIMESTAMP.*expires_at`},
		{"where: id > @least", `where: a variable.*write its value`},
		{"where: id = 1) OR (TRUE", `where: .*not one SQL expression`},
		{"where: id = 1 /*! OR RAND() */", `where: .*comment.*write that part out`},
		{"computed: {c: {sql: RAND()}}", `computed.c: RAND\(\).*store its value`},
		{"computed: {c: {sql: SUM(price)}}", `computed.c: .*several rows.*include`},
		{"computed: {c: {sql: counted(id)}}", `computed.c: .*stored function.*FROM brands.*write its expression out`},
		{"computed: {c: {sql: tripled(id)}}", `computed.c: TRIPLED\(\) is not among`},
		{"expires_at: ends, exclude: [ends]", `expires_at: .*no field "ends".*not excluded`},
		{"expires_at: id", `expires_at: .*FROM_UNIXTIME`},
		{"expires_at: ends, mappings: {properties: {ends: {type: keyword}}}", `expires_at: .*map it as date`},
	} {
		_, err := planOf(t, setting, "table: products, "+c.keys)
		if _, mistake := errors.AsType[*model.ConfigError](err); !mistake || !regexp.MustCompile(`^indexes\.i\.`+c.want).MatchString(err.Error()) {
			t.Errorf("%s\n got %v\nwant %s", c.keys, err, c.want)
		}
	}

	for _, c := range []struct{ keys, want string }{
		{"include: {v: {table: variants, join: {product_id: id}, many: true}}", "include.v.join: .*CREATE INDEX .*variants` \\(`product_id`\\)"},
		{"include: {b: {table: brands, join: {id: code}}}", "include.b.join: .*a change to brands.*CREATE INDEX .*products` \\(`code`\\)"},
		{"include: {b: {table: brands, join: {code: code}}}", `include.b.join: .*collation`},
		{"include: {v: {table: variants, join: {product_id: id}, where: id > 1}}", `include.v.join: .*lowest primary key.*order_by`},
	} {
		p, err := planOf(t, setting, "table: products, "+c.keys)
		must(t, err)
		if !slices.ContainsFunc(p.Notices(), func(f model.Finding) bool {
			return regexp.MustCompile(`^indexes\.i\.` + c.want).MatchString(f.String())
		}) {
			t.Errorf("%s\n got %q\nwant %s", c.keys, p.Notices(), c.want)
		}
	}
}

// costOfDelete names the dearest way in which a plan follows a delete from table.
func costOfDelete(p *Plan, table string) string {
	costs, dearest := []string{"nothing", "ids", "lookup", "search", "reconcile"}, 0
	for _, w := range p.Watches() {
		if w.Table.Name.Table != table || !w.Deletes {
			continue
		}
		switch effect := w.Old[0]; {
		case effect.Reconcile != "":
			dearest = 4
		case effect.KeySearch != nil:
			dearest = max(dearest, 3)
		case effect.Lookup != nil:
			dearest = max(dearest, 2)
		default:
			dearest = max(dearest, 1)
		}
	}
	return costs[dearest]
}

// The table of costs in docs/documents.md.
func TestCostOfCascades(t *testing.T) {
	setting := newSetting(t, `
		CREATE TABLE makers (id INT PRIMARY KEY);
		CREATE TABLE brands (id INT PRIMARY KEY, maker_id INT, FOREIGN KEY (maker_id) REFERENCES makers (id) ON DELETE CASCADE);
		CREATE TABLE units (code CHAR(2) PRIMARY KEY);
		CREATE TABLE products (id INT PRIMARY KEY, brand_id INT, unit CHAR(2), ends DATE,
			FOREIGN KEY (brand_id) REFERENCES brands (id) ON DELETE SET NULL, FOREIGN KEY (unit) REFERENCES units (code) ON DELETE SET NULL);
		CREATE TABLE labels (id INT PRIMARY KEY, code CHAR(2) COLLATE utf8mb4_bin, loose CHAR(2));
		CREATE TABLE packs (id INT PRIMARY KEY, unit CHAR(2), FOREIGN KEY (unit) REFERENCES units (code) ON DELETE CASCADE);
		CREATE TABLE details (product_id INT PRIMARY KEY, body TEXT, FOREIGN KEY (product_id) REFERENCES products (id) ON DELETE CASCADE);
		CREATE TABLE variants (id INT PRIMARY KEY, product_id INT, FOREIGN KEY (product_id) REFERENCES products (id) ON DELETE CASCADE);
		CREATE TABLE stock (id INT PRIMARY KEY, variant_id INT, FOREIGN KEY (variant_id) REFERENCES variants (id) ON DELETE CASCADE)`)
	const (
		brand    = "include: {b: {table: brands, join: {id: brand_id}}}"
		children = "include: {v: {table: variants, join: {product_id: id}, many: true, include: {s: {table: stock, join: {variant_id: id}, many: true}}}}"
	)
	for _, c := range []struct{ keys, deleted, want string }{
		{"table: products, " + children, "products", "ids"},
		{"table: products, " + children, "variants", "ids"},
		{"table: products, " + children, "stock", "lookup"},
		{"table: details, columns: [body]", "products", "ids"},
		{"table: products, columns: [id]", "brands", "nothing"},
		{"table: products", "brands", "search"},
		{"table: products, columns: [id], " + brand, "brands", "search"},
		{"table: products, " + brand, "makers", "search"},
		{"table: products", "makers", "reconcile"},
		{"table: products", "units", "search"},
		{"table: products, exclude: [unit], computed: {u: {sql: 'LOWER(unit)'}}", "units", "reconcile"},
		{"table: products, no_columns: true, computed: {u: {sql: unit}}", "units", "search"},
		{selecting("SELECT (SELECT COUNT(*) FROM packs WHERE unit = l.loose) AS n FROM labels l"), "units", "lookup"},
		// Deleting unit 'A' takes the packs of 'a' too, and those join other labels.
		{selecting("SELECT (SELECT COUNT(*) FROM packs WHERE unit = l.code) AS n FROM labels l"), "units", "reconcile"},
		{"table: products, where: brand_id IS NULL", "brands", "reconcile"},
		{"table: products, where: brand_id IS NULL, " + brand, "makers", "reconcile"},
		{"table: products, computed: {until: {sql: 'IF(brand_id, ends, NULL)'}}, expires_at: until", "brands", "reconcile"},
	} {
		p, err := planOf(t, setting, c.keys)
		must(t, err)
		if got := costOfDelete(p, c.deleted); got != c.want {
			t.Errorf("%s: a delete from %s costs %s, want %s", c.keys, c.deleted, got, c.want)
		}
		if warned := strings.Contains(fmt.Sprint(p.Notices()), c.deleted); c.want == "reconcile" && !warned {
			t.Errorf("%s: no warning names %s: %q", c.keys, c.deleted, p.Notices())
		}
	}
}
