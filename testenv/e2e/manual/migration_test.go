package manual

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

// productionFile names servers, variables and files that a CI job does not have.
const productionFile = `name: shop
mysql: {url: "${MYSQL_URL}"}
elasticsearch: {url: "${SEARCH_URL}", api_key_file: secrets/search, tls: {ca_file: secrets/ca.pem}}
kafka: {brokers: "${BROKERS}"}
http: {token: "${TOKEN}"}
embedders: {small: {url: "${MODEL_URL}", model: "${MODEL}", api_key: "${MODEL_KEY}"}}
indexes:
  products:
    select: SELECT p.id, p.title, s.amount FROM products p JOIN stock s ON s.product_id = p.id
    embeddings: {vector: {text: "{title}"}}
`

func TestDocsMigrationRecipe(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{})
	p := readPage(t, "docs/commands.md")
	section := slices.Index(p.anchors(), "checking-a-migration-in-ci")
	at := slices.IndexFunc(p.blocks, func(b block) bool { return b.section == section })
	if at < 0 {
		t.Fatal("the page has no such recipe")
	}
	r.SelectOnly()
	r.SaveConfig(productionFile)
	bin := r.TempDir()
	r.Must(os.Symlink(string(r.CLI.Binary), filepath.Join(bin, "tidemark")))
	after := func(migration string, status int, shows string) {
		r.Exec(migration)
		shell := exec.CommandContext(r.Ctx, "sh", "-c", p.blocks[at].text)
		shell.Dir = r.CLI.Dir
		shell.Env = []string{"PATH=" + bin, "TEST_DATABASE_URL=" + strings.Replace(r.MySQLURL, "${MYSQL_PASSWORD}", r.Password, 1)}
		output, err := shell.CombinedOutput()
		if _, ran := errors.AsType[*exec.ExitError](err); !ran {
			r.Must(err)
		}
		if got := shell.ProcessState.ExitCode(); got != status {
			r.Failf("after %s\nthe exit status is %d, want %d:\n%s", migration, got, status, output)
		}
		r.Shows(string(output), shows)
	}
	after("CREATE TABLE products (id INT PRIMARY KEY, title TEXT); CREATE TABLE stock (id INT PRIMARY KEY, product_id INT, amount INT, KEY (product_id))",
		0, "(?s)no row to build a sample.*the definitions fit the schema")
	after("INSERT INTO products VALUES (1, 'Kettle'); INSERT INTO stock VALUES (1, 1, 5)", 0, "a sample of 1 row gives 1 document")
	after("ALTER TABLE stock ADD warehouse INT; INSERT INTO stock VALUES (2, 1, 7, 2)", 2, "1 of 1 sampled document .*several rows")
	after("ALTER TABLE products CHANGE title name TEXT", 2, `error +indexes.products.select: .*title`)
}
