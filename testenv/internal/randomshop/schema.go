// Package randomshop makes, from a seed, a small schema, definitions of indexes on it,
// and changes to its rows. Each definition comes with the SQL that builds its
// documents, so what an index should hold is worked out by MySQL alone.
package randomshop

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// Zone is the mysql.time_zone that the oracles assume.
const Zone = "+05:30"

// column has few values, so that random ones often join.
type column struct {
	name, declared string
	// values are SQL literals.
	values []string
}

func (c column) nullable() bool { return !strings.Contains(c.declared, "NOT NULL") }

type table struct {
	name string
	// key is empty for a table that can only be a link.
	key []string
	// unique are its other unique keys.
	unique [][]string
	// own are the columns that name rows or refer to them. Every table also has the plain ones.
	own []column
	// rows is how many it starts with.
	rows int
}

func (t *table) columns() []column { return slices.Concat(t.own, plainColumns) }

func (t *table) column(name string) column {
	columns := t.columns()
	return columns[slices.IndexFunc(columns, func(c column) bool { return c.name == name })]
}

type tableColumn struct {
	table  *table
	column string
}

// relation is columns of a child that equal those of a parent.
type relation struct {
	child      *table
	columns    []string
	parent     *table
	referenced []string
	// loose is set if no foreign key can stand for it.
	loose bool
}

func (r relation) toOne() bool {
	return slices.Equal(r.referenced, r.parent.key) ||
		slices.ContainsFunc(r.parent.unique, func(key []string) bool { return slices.Equal(key, r.referenced) })
}

func numbers(name string, count int) column {
	c := column{name: name, declared: "INT"}
	for n := range count {
		c.values = append(c.values, strconv.Itoa(n+1))
	}
	return c
}

// codes has values that differ only in case or padding, and ones that an id must escape.
func codes(name string, count int) column {
	values := []string{"'a'", "'b:1'", "'c/2'", "'A'", "'d'", `'f\\'`, "'g h'", "'B:1'", "'i-3'", "'d '", "'é'", "'e'"}
	for n := len(values); n < count; n++ {
		values = append(values, fmt.Sprintf("'k%d'", n))
	}
	return column{name, "VARCHAR(8)", values[:count]}
}

func uuids(name string, count int) column {
	c := column{name: name, declared: "BINARY(16)"}
	for n := range count {
		c.values = append(c.values, fmt.Sprintf("UNHEX(LEFT(SHA2(%d, 256), 32))", n))
	}
	return c
}

func notNull(c column) column {
	c.declared += " NOT NULL"
	return c
}

// The times are far from the present on either side, so comparisons with the clock stand still.
var plainColumns = []column{
	{"name", "VARCHAR(8)", []string{"'red'", "'Red'", "'blue'", "'green'", "'a.b'", `'"q"'`, "'null'", "'中'", "''"}},
	numbers("n", 5),
	{"hidden", "BOOL NOT NULL", []string{"0", "0", "0", "1"}},
	{"starts", "DATETIME", []string{"'2001-02-03 04:05:06'", "'2011-12-31 23:00:00'", "'2012-01-01 01:00:00'", "'2099-01-01 00:00:00'"}},
	{"ends", "TIMESTAMP NULL", []string{"'2002-03-04 05:06:07'", "'2037-06-01 00:00:00'", "'2037-12-31 23:59:59'"}},
	{"seconds", "BIGINT", []string{"0", "86399", "1000000000", "4000000000"}},
	{"list", "VARCHAR(20)", []string{"''", "'7'", "'70,72'", "'1,2,3'"}},
	{"data", "TEXT", []string{`'{"a": [1, null]}'`, `'[]'`, `'"text"'`, "'1.5'"}},
	uuids("token", 3),
}

const (
	productIDs  = 20
	brandIDs    = 8
	categoryIDs = 12
	tagIDs      = 8
	shopCodes   = 7
)

var (
	shops  = &table{"shops", []string{"code"}, nil, []column{notNull(codes("code", shopCodes))}, 4}
	brands = &table{"brands", []string{"id"}, [][]string{{"code"}}, []column{
		notNull(numbers("id", brandIDs)), notNull(codes("code", 12)), codes("shop_code", shopCodes),
	}, 6}
	categories = &table{"categories", []string{"id"}, [][]string{{"code"}}, []column{
		notNull(numbers("id", categoryIDs)), notNull(codes("code", 16)), numbers("parent_id", categoryIDs), codes("parent_code", 16),
	}, 9}
	products = &table{"products", []string{"id"}, [][]string{{"code"}, {"uuid"}, {"shop_code", "number"}}, []column{
		notNull(numbers("id", productIDs)), notNull(codes("code", 30)), notNull(uuids("uuid", productIDs)),
		notNull(codes("shop_code", shopCodes)), notNull(numbers("number", 8)), numbers("brand_id", brandIDs), numbers("category_id", categoryIDs),
	}, 14}
	details  = &table{"details", []string{"product_id"}, nil, []column{notNull(numbers("product_id", productIDs)), numbers("category_id", categoryIDs)}, 10}
	variants = &table{"variants", []string{"product_id", "position"}, nil, []column{
		notNull(numbers("product_id", productIDs)), notNull(numbers("position", 2)), codes("brand_code", 12),
	}, 18}
	stock = &table{"stock", []string{"id"}, nil, []column{
		notNull(numbers("id", 26)), numbers("product_id", productIDs), numbers("position", 2), codes("shop_code", shopCodes),
	}, 18}
	translations = &table{"translations", []string{"product_uuid", "language"}, nil, []column{
		notNull(uuids("product_uuid", productIDs)), notNull(codes("language", 4)),
	}, 16}
	tags        = &table{"tags", []string{"code"}, [][]string{{"id"}}, []column{notNull(codes("code", 10)), notNull(numbers("id", tagIDs))}, 6}
	productTags = &table{"product_tags", []string{"product_id", "tag_code"}, nil, []column{
		notNull(numbers("product_id", productIDs)), notNull(codes("tag_code", 10)),
	}, 20}
	taggables = &table{"taggables", nil, nil, []column{numbers("owner_id", 14), numbers("tag_id", tagIDs)}, 24}

	// tables has each parent before its children.
	tables = []*table{shops, brands, categories, products, details, variants, stock, translations, tags, productTags, taggables}

	// trees are the two ways from a category to its parent.
	trees = []relation{
		{categories, []string{"parent_id"}, categories, []string{"id"}, false},
		{categories, []string{"parent_code"}, categories, []string{"code"}, true},
	}
	relations = append([]relation{
		{brands, []string{"shop_code"}, shops, []string{"code"}, false},
		{products, []string{"shop_code"}, shops, []string{"code"}, false},
		{products, []string{"brand_id"}, brands, []string{"id"}, false},
		{products, []string{"category_id"}, categories, []string{"id"}, false},
		{details, []string{"product_id"}, products, []string{"id"}, false},
		{details, []string{"category_id"}, categories, []string{"id"}, false},
		{variants, []string{"product_id"}, products, []string{"id"}, false},
		{variants, []string{"brand_code"}, brands, []string{"code"}, false},
		{stock, []string{"product_id", "position"}, variants, []string{"product_id", "position"}, false},
		{stock, []string{"shop_code"}, shops, []string{"code"}, false},
		{stock, []string{"shop_code", "position"}, products, []string{"shop_code", "number"}, true},
		{stock, []string{"shop_code"}, brands, []string{"shop_code"}, true},
		{translations, []string{"product_uuid"}, products, []string{"uuid"}, false},
		{productTags, []string{"product_id"}, products, []string{"id"}, false},
		{productTags, []string{"tag_code"}, tags, []string{"code"}, false},
		{taggables, []string{"owner_id"}, products, []string{"id"}, true},
		{taggables, []string{"owner_id"}, categories, []string{"id"}, true},
		{taggables, []string{"tag_id"}, tags, []string{"id"}, false},
	}, trees...)
)

// dice makes the choices.
type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func pick[T any](d dice, among ...T) T { return among[d.IntN(len(among))] }

// Shop is one seed's schema, definitions and changes.
type Shop struct {
	dice
	// Schema creates the tables. The seed chooses their collation and foreign keys.
	Schema string
	// placing has, as table.column, the columns by which a definition finds a row's document.
	placing map[string]bool
	// read has a column for each time that the oracle of an include names it.
	read []tableColumn
	// due are the tables whose turn to change is yet to come.
	due []*table
	// tried is the row of the newest statement, and last that of the newest that changed one.
	tried, last row
	// again is set while a change is to go to the last row.
	again bool
}

// New returns the shop of a seed.
func New(seed uint64) *Shop {
	s := &Shop{dice: dice{rand.New(rand.NewPCG(seed, 0))}, placing: map[string]bool{}}
	collation := pick(s.dice, "", " COLLATE utf8mb4_general_ci", " COLLATE utf8mb4_bin")
	for _, t := range tables {
		s.Schema += "CREATE TABLE " + t.name + " (" + strings.Join(s.declarations(t), ", ") + ")" + collation + ";\n"
	}
	return s
}

func (s *Shop) declarations(t *table) (list []string) {
	for _, c := range t.columns() {
		list = append(list, c.name+" "+c.declared)
	}
	list = append(list, "updated_at TIMESTAMP(6) NOT NULL DEFAULT NOW(6) ON UPDATE NOW(6)", "KEY (updated_at)")
	if t.key != nil {
		list = append(list, "PRIMARY KEY ("+strings.Join(t.key, ", ")+")")
	}
	for _, key := range t.unique {
		list = append(list, "UNIQUE ("+strings.Join(key, ", ")+")")
	}
	for _, r := range relations {
		if r.child != t || r.loose || s.oneIn(3) {
			continue
		}
		actions := []string{"CASCADE", "CASCADE", "RESTRICT"}
		if t.column(r.columns[0]).nullable() {
			actions = append(actions, "SET NULL", "SET NULL")
		}
		list = append(list, fmt.Sprintf("FOREIGN KEY (%s) REFERENCES %s (%s) ON DELETE %s ON UPDATE %s",
			strings.Join(r.columns, ", "), r.parent.name, strings.Join(r.referenced, ", "), pick(s.dice, actions...), pick(s.dice, actions...)))
	}
	return list
}
