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
	link := p.Uses[1]
	if key := link.Table.Key.Names(); !slices.Equal(key, []string{"n"}) {
		t.Fatalf("the link table's key is %q", key)
	}
	key, used := shaping(link)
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

func TestOnlyCorrectedKeysAndJoinsChangeAShape(t *testing.T) {
	setting := newSetting(t, `CREATE TABLE t (id INT PRIMARY KEY, big BIGINT, price DECIMAL(6,2), code VARCHAR(9) CHARSET utf8mb4, name VARCHAR(20) COLLATE utf8mb4_bin,
			latin VARCHAR(9) CHARSET latin1, e ENUM('🍎', ''));
		CREATE TABLE plain (id INT, e ENUM('a', 'why?'), PRIMARY KEY (id, e)); CREATE TABLE alone (e ENUM('a') PRIMARY KEY);
		CREATE TABLE fruit (id INT, e ENUM('🍎') CHARSET utf8mb4, PRIMARY KEY (id, e)); CREATE TABLE blank (id INT, e ENUM(''), PRIMARY KEY (id, e))`)
	joined := func(on string) string { return "t, include: {o: {table: t, many: true, join: {" + on + "}}}" }
	for keys, want := range map[string]bool{
		"t": false, "plain": false, "alone": true, "fruit": true, "blank": true,
		joined("big: id"): false, joined("price: price"): false, joined("code: name"): false, joined("code: latin"): false,
		joined("code: big"): true, joined("big: code"): true, joined("id: price"): true, joined("latin: code"): true,
		joined("e: e"): true, joined("code: e"): true, joined("id: e"): true,
	} {
		p, err := planOf(t, setting, "table: "+keys)
		must(t, err)
		if changed := p.Shape() != releasedShape(p, setting.Zone); changed != want {
			t.Errorf("%s: the shape changed: %t, want %t", keys, changed, want)
		}
	}
}
