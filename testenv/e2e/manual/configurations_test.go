package manual

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/product"
)

// manualTables holds whatever the manual's examples name.
const manualTables = `
	CREATE TABLE brands (id INT PRIMARY KEY, name VARCHAR(40), listed TINYINT(1));
	CREATE TABLE products (
		id INT PRIMARY KEY, brand_id INT, sku VARCHAR(20), title VARCHAR(80), status VARCHAR(10), stock INT,
		price DECIMAL(8, 2), cost DECIMAL(8, 2), deleted_at DATETIME, sale_ends_at DATETIME,
		updated_at TIMESTAMP NOT NULL DEFAULT '2026-01-01 00:00:00', KEY (updated_at), FOREIGN KEY (brand_id) REFERENCES brands (id));
	CREATE TABLE variants (id INT PRIMARY KEY, product_id INT, sku VARCHAR(20), position INT, FOREIGN KEY (product_id) REFERENCES products (id));
	CREATE TABLE stock (id INT PRIMARY KEY, variant_id INT, quantity INT, KEY (variant_id));
	CREATE TABLE orders_0 (id INT PRIMARY KEY); CREATE TABLE order_items_0 (id INT PRIMARY KEY, order_id INT, KEY (order_id));
	INSERT INTO orders_0 VALUES (1);
	CREATE TABLE tags (id INT PRIMARY KEY, name VARCHAR(40));
	CREATE TABLE product_tags (product_id INT, tag_id INT, PRIMARY KEY (product_id, tag_id), KEY (tag_id));
	INSERT INTO brands VALUES (1, 'Own brand', 1);
	INSERT INTO products (id, brand_id, sku, title, status, stock, price, cost)
		VALUES (1, 1, 'K', 'Kettle', 'live', 3, 25, 10), (2, NULL, 'T', 'Toaster', 'draft', 0, 30, 12);
	INSERT INTO variants VALUES (1, 1, 'K-RED', 2), (2, 1, 'K-BLUE', 1);
	INSERT INTO stock VALUES (1, 1, 3);
	INSERT INTO tags VALUES (1, 'kitchen');
	INSERT INTO product_tags VALUES (1, 1);
	CREATE DATABASE %[1]s_catalogue;
	CREATE TABLE %[1]s_catalogue.brands LIKE brands;
	INSERT INTO %[1]s_catalogue.brands SELECT * FROM brands`

// manualDefaults is what an example leaves unsaid.
const manualDefaults = `
name: shop
mysql: {url: replaced}
elasticsearch: {url: replaced}
indexes:
  products:
    table: products
    include:
      brand: {table: brands, join: {id: brand_id}}
      variants: {table: variants, join: {product_id: id}, many: true}`

// foreignKeys mark YAML for other programs. Any other block counts as Tidemark's,
// so a misspelt key fails rather than hides the example.
var foreignKeys = []string{"apiVersion", "services", "scrape_configs", "rule_files", "groups"}

func parseExample(t *testing.T, text string) (example rig.Document) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &example); err != nil {
		t.Fatalf("%v\nin:\n%s", err, text)
	}
	return example
}

func hasAnyKey(d rig.Document, keys []string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return d[key] != nil })
}

// completeExample makes a whole configuration of some top-level keys, or of some
// keys of an index, and requires that the JSON Schema accepts it.
func completeExample(t *testing.T, text string) rig.Document {
	t.Helper()
	schema, err := jsonschema.NewCompiler().Compile(filepath.Join(repository, "docs", "tidemark.schema.json"))
	if err != nil {
		t.Fatal(err)
	}
	config, example := parseExample(t, manualDefaults), parseExample(t, text)
	if hasAnyKey(example, slices.Collect(maps.Keys(schema.Properties))) {
		if example["indexes"] != nil {
			delete(config, "indexes")
		}
		rig.Overlay(config, example)
	} else if hasAnyKey(example, []string{"select", "tables", "sources"}) {
		config["indexes"] = rig.Document{"products": example}
	} else {
		maps.Copy(config["indexes"].(rig.Document)["products"].(rig.Document), example)
	}
	if err := schema.Validate(config); err != nil {
		t.Fatalf("%v\nin:\n%s", err, text)
	}
	return config
}

func newManualRig(t *testing.T, s rig.Setup) *rig.Rig {
	t.Helper()
	r := rig.New(t, s)
	r.Exec(fmt.Sprintf(manualTables, r.ID))
	return r
}

// configureExample puts the rig's names and addresses in place of the example's,
// and drops its logins and certificates, which belong to those addresses.
func configureExample(r *rig.Rig, example rig.Document) {
	r.Helper()
	config := maps.Clone(example)
	delete(config, "name")
	for name, kept := range map[string][]string{
		"mysql":         {"mode", "time_zone"},
		"elasticsearch": {"request_timeout"},
		"kafka":         {"partitions", "session_timeout", "compression", "commit_interval", "max_job_backlog"},
		"http":          nil,
	} {
		if section, given := config[name].(rig.Document); given {
			section = maps.Clone(section)
			maps.DeleteFunc(section, func(key string, _ any) bool { return !slices.Contains(kept, key) })
			config[name] = section
		}
	}
	text, err := yaml.Marshal(config)
	r.Must(err)
	r.Configure(strings.ReplaceAll(string(text), "table: catalogue.", "table: "+r.ID+"_catalogue."))
}

// verifyFilled requires that every index has documents, and the right ones.
func verifyFilled(r *rig.Rig) {
	r.Helper()
	var report struct {
		Indexes map[string]struct{ Checked int }
	}
	r.Must(json.Unmarshal([]byte(r.Tidemark("verify", "--json").Stdout), &report))
	if len(report.Indexes) == 0 {
		r.Failf("verify names no index")
	}
	for name, index := range report.Indexes {
		if index.Checked == 0 {
			r.Failf("%s is empty; give manualTables a row that the example matches", name)
		}
	}
}

func TestDocsConfigurations(t *testing.T) {
	t.Parallel()
	found := 0
	for _, p := range slices.DeleteFunc(manual(t), func(p page) bool { return p.path == recipesPage || p.path == embeddingsPage }) {
		for _, b := range p.blocks {
			if b.language != "yaml" && b.language != "yml" || hasAnyKey(parseExample(t, b.text), foreignKeys) {
				continue
			}
			found++
			t.Run(fmt.Sprintf("%s:%d", filepath.Base(p.path), b.line), func(t *testing.T) {
				t.Parallel()
				config := completeExample(t, b.text)
				r := newManualRig(t, rig.Setup{Kafka: config["kafka"] != nil})
				configureExample(r, config)
				r.Tidemark("run", "--once")
				verifyFilled(r)
			})
		}
	}
	if found == 0 {
		t.Error("found no configurations")
	}
}

func TestDocsEmbeddedProgram(t *testing.T) {
	t.Parallel()
	folder := filepath.Join(repository, "docs", "embed")
	program := filepath.Join(t.TempDir(), "embed")
	// It links sooner without the debugging tables.
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", program, folder).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	r := newManualRig(t, rig.Setup{})
	text, err := os.ReadFile(filepath.Join(folder, "tidemark.yaml"))
	r.Must(err)
	configureExample(r, completeExample(t, string(text)))

	command := r.CLI
	command.Binary = product.Binary(program)
	result, err := command.Succeed(r.Ctx)
	r.Must(err)
	var status product.Status
	r.Must(json.Unmarshal([]byte(result.Stdout), &status))
	if job, err := status.OnlyJob("snapshot"); err != nil || job.State != "done" {
		r.Failf("it printed no finished snapshot: %v\n%s", err, result.Stdout)
	}
	verifyFilled(r)
}
