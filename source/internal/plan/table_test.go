package plan

import (
	"slices"
	"testing"

	"github.com/tidemark/tidemark/source/internal/schema"
)

// An index that was built when only primary keys counted must not need a reconcile.
func TestUniqueKeyOfALinkTableLeavesTheShapeAlone(t *testing.T) {
	setting := newSetting(t, `CREATE TABLE products (id INT PRIMARY KEY); CREATE TABLE tags (id INT PRIMARY KEY);
		CREATE TABLE links (n INT NOT NULL, a INT, b INT, UNIQUE (n))`)
	p, err := planOf(t, setting, "table: products, include: {tags: {table: tags, through: {table: links, join: {a: id}}, join: {id: b}, many: true}}")
	must(t, err)
	link := p.steps[1]
	if key := link.table.Key.Names(); !slices.Equal(key, []string{"n"}) {
		t.Fatalf("the link table's key is %q", key)
	}
	key, used := link.shaping()
	if key != nil || !slices.Equal(used.Names(), []string{"a", "b"}) {
		t.Errorf("the shape has key %q and columns %q", key.Names(), used.Names())
	}
}

func TestKeyIsTheServersChoice(t *testing.T) {
	setting := newSetting(t, `CREATE TABLE declared (a INT NOT NULL, b INT NOT NULL, UNIQUE (a), PRIMARY KEY (b));
		CREATE TABLE several (a INT NOT NULL, b INT NOT NULL, c INT NOT NULL, UNIQUE z (c, b), UNIQUE a (a));
		CREATE TABLE later (a INT, b INT NOT NULL, UNIQUE (a), UNIQUE (b)); ALTER TABLE later MODIFY a INT NOT NULL;
		CREATE TABLE full_prefix (a VARCHAR(5) NOT NULL, UNIQUE (a(5)));
		CREATE TABLE prefix (a VARCHAR(9) NOT NULL, UNIQUE (a(5)));
		CREATE TABLE partly_null (a INT NOT NULL, b INT, UNIQUE (a, b))`)
	for table, want := range map[string][]string{
		"declared": {"b"}, "several": {"c", "b"}, "later": {"b"}, "full_prefix": {"a"}, "prefix": nil, "partly_null": nil,
	} {
		loaded, err := setting.Catalog.Table(t.Context(), schema.Name{Database: setting.Server.Database, Table: table})
		must(t, err)
		if got := loaded.Key.Names(); !slices.Equal(got, want) {
			t.Errorf("%s has key %q, want %q", table, got, want)
		}
	}
}
