package draft

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// reference is a foreign key, declared or guessed from names.
type reference struct {
	schema.ForeignKey
	guessed bool
	// doubt is why a guess may be wrong.
	doubt string
	// kind is the column that says which table a polymorphic reference means, and label its value for Parent.
	kind  *schema.Column
	label string
}

// where returns the SQL that keeps the rows which refer to Parent, or "".
func (r reference) where() string {
	if r.kind == nil {
		return ""
	}
	return sqlName(r.kind.Name) + " = " + sqlText(r.label)
}

// isTree is whether the reference leads from a row of t to its parent in t.
func (r reference) isTree(t *schema.Table) bool {
	return r.Parent == t.Name && slices.ContainsFunc(r.Columns, func(c *schema.Column) bool { return namesParent(t.Name.Table, c.Name) })
}

// outline is a table's name and those of its columns, which one query gives for a whole database.
type outline struct {
	name    schema.Name
	columns []string
}

func (d *Draft) loadOutlines(ctx context.Context) error {
	database := d.root.Name.Database
	rows, err := conn.Rows(ctx, d.Server, "SELECT TABLE_NAME, COLUMN_NAME FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = "+conn.Text(database))
	slices.SortStableFunc(rows, func(a, b []string) int { return strings.Compare(a[0], b[0]) })
	for i, row := range rows {
		if i == 0 || row[0] != rows[i-1][0] {
			d.outlines = append(d.outlines, outline{name: d.Catalog.Canonical(schema.Name{Database: database, Table: row[0]})})
		}
		last := &d.outlines[len(d.outlines)-1]
		last.columns = append(last.columns, row[1])
	}
	return err
}

// children returns the other tables that may refer to the root.
func (d *Draft) children(ctx context.Context) ([]*schema.Table, error) {
	tables, err := d.Catalog.Referring(ctx, d.root.Name)
	if err != nil {
		return nil, err
	}
	for _, o := range d.outlines {
		if !slices.ContainsFunc(o.columns, func(column string) bool { return d.mayMeanRoot(o, column) }) {
			continue
		}
		t, err := d.Catalog.Table(ctx, o.name)
		if err != nil {
			return nil, err
		}
		tables = append(tables, t)
	}
	slices.SortFunc(tables, func(a, b *schema.Table) int { return strings.Compare(a.Name.Table, b.Name.Table) })
	return slices.DeleteFunc(slices.Compact(tables), func(t *schema.Table) bool { return t == d.root }), nil
}

// mayMeanRoot spares the loading of most tables.
func (d *Draft) mayMeanRoot(o outline, column string) bool {
	stem := stemOf(column)
	if len(stem) == 0 {
		return false
	}
	_, named := prefixBefore(d.root.Name.Table, stem[len(stem)-1:])
	return named || namesNoTable(column) || slices.ContainsFunc(o.columns, func(other string) bool { return isKindOf(other, column) })
}

func namesNoTable(column string) bool {
	return slices.Contains([]string{"object_id", "entity_id", "owner_id"}, snake(column))
}

// isKindOf is whether the two are like taggable_type and taggable_id.
func isKindOf(kind, id string) bool {
	stem, ok := strings.CutSuffix(snake(id), "_id")
	return ok && snake(kind) == stem+"_type"
}

// references returns a table's foreign keys, and guesses for its other columns.
func (d *Draft) references(ctx context.Context, t *schema.Table) (all []reference, _ error) {
	if known, ok := d.known[t]; ok {
		return known, nil
	}
	var declared schema.Key
	for _, fk := range t.ForeignKeys {
		all, declared = append(all, reference{ForeignKey: fk}), append(declared, fk.Columns...)
	}
	for _, c := range t.Columns {
		if slices.Contains(declared, c) || t.Name.Database != d.root.Name.Database {
			continue
		}
		guess, err := d.guess(ctx, t, c)
		if err != nil {
			return nil, err
		}
		if guess != nil {
			all = append(all, *guess)
		}
	}
	d.known[t] = all
	return all, nil
}

// guess returns what a column seems to refer to, or nil.
func (d *Draft) guess(ctx context.Context, t *schema.Table, c *schema.Column) (r *reference, err error) {
	kind := firstColumn(t, func(kind *schema.Column) bool {
		return isKindOf(kind.Name, c.Name) && (kind.Kind == schema.Text || kind.Kind == schema.Enum)
	})
	if namesParent(t.Name.Table, c.Name) && kind == nil {
		r = refer(t, c, t, "")
	} else if r, err = d.guessByName(ctx, t, c); err != nil {
		return nil, err
	}
	switch {
	case r != nil && (r.doubt == "" || kind == nil):
	case t == d.root:
		return nil, nil
	case kind != nil:
		r, err = d.guessByKind(ctx, t, c, kind)
	case namesNoTable(c.Name) && t.Indexed(schema.Key{c}) && sharesPrefix(t.Name.Table, d.root.Name.Table):
		r = refer(t, c, d.root, c.Name+" does not say which table it refers to")
	}
	if r == nil || err != nil || r.doubt != "" {
		return r, err
	}
	r.doubt, err = d.reconcileForRows(ctx, t, *r)
	return r, err
}

// refer returns nil unless the column can hold the parent's key.
func refer(t *schema.Table, c *schema.Column, parent *schema.Table, doubt string) *reference {
	key := parent.Key
	if strings.HasSuffix(snake(c.Name), "_code") || strings.HasSuffix(snake(c.Name), "_uuid") {
		other := cmp.Or(parent.Column(c.Name), parent.Column(c.Name[len(c.Name)-len("code"):]))
		if other != nil && parent.Unique(schema.Key{other}) {
			key = schema.Key{other}
		}
	}
	if len(key) != 1 || key[0] == c || key[0].Kind != c.Kind || !slices.Contains([]schema.Kind{schema.Integer, schema.Text, schema.Binary}, c.Kind) {
		return nil
	}
	// A table's own key refers only to a table that it extends.
	if slices.Equal(t.Key, schema.Key{c}) && doubt != "" {
		return nil
	}
	return &reference{ForeignKey: schema.ForeignKey{Columns: schema.Key{c}, Parent: parent.Name, Referenced: key.Names()}, guessed: true, doubt: doubt}
}

// guessByName tries the column's whole name, and then less and less of it.
func (d *Draft) guessByName(ctx context.Context, t *schema.Table, c *schema.Column) (*reference, error) {
	stem := stemOf(c.Name)
	if _, own := prefixBefore(t.Name.Table, stem); (own || namesNoTable(c.Name)) && slices.Equal(t.Key, schema.Key{c}) {
		return nil, nil
	}
	for cut := range stem {
		r, err := d.bestTable(ctx, t, c, stem[cut:])
		if err != nil {
			return nil, err
		}
		if r == nil {
			continue
		}
		// comment_post_id in comments is as good as post_id.
		if cut > 1 || cut == 1 && stem[0] != noun(t.Name.Table) {
			parent, err := d.Catalog.Table(ctx, r.Parent)
			if err != nil {
				return nil, err
			}
			return refer(t, c, parent, fmt.Sprintf("only the end of the name %s points to %s", c.Name, r.Parent.Table)), nil
		}
		return r, nil
	}
	return nil, nil
}

// bestTable chooses among the tables whose names end with stem. The more of its prefix one shares with t, the better.
func (d *Draft) bestTable(ctx context.Context, t *schema.Table, c *schema.Column, stem []string) (*reference, error) {
	const unprefixed, abbreviated, unrelated = 0, -1, -2
	type candidate struct {
		*reference
		rank int
	}
	var found []candidate
	for _, o := range d.outlines {
		prefix, ok := prefixBefore(o.name.Table, stem)
		if !ok || o.name == t.Name {
			continue
		}
		parent, err := d.Catalog.Table(ctx, o.name)
		if err != nil {
			return nil, err
		}
		namesake := parent.Column(c.Name)
		// order_products has a product_id of its own, so it is not the table of products.
		if namesake != nil && !parent.Unique(schema.Key{namesake}) {
			continue
		}
		rank, doubt := len(prefix), ""
		switch {
		case startsWith(words(t.Name.Table), prefix):
		case namesake != nil, len(prefix) == 1 && prefixedName.MatchString(o.name.Table) && prefixedName.MatchString(t.Name.Table):
			rank = abbreviated
		default:
			rank, doubt = unrelated, fmt.Sprintf("%s only resembles the name %s", c.Name, o.name.Table)
		}
		if r := refer(t, c, parent, doubt); r != nil && (rank >= unprefixed || !slices.Equal(t.Key, r.Columns)) {
			found = append(found, candidate{r, rank})
		}
	}
	if found == nil {
		return nil, nil
	}
	slices.SortStableFunc(found, func(a, b candidate) int { return b.rank - a.rank })
	best := found[0]
	for _, rival := range found[1:] {
		if rival.rank == best.rank || rival.rank == unprefixed {
			best.doubt = fmt.Sprintf("%s could refer to %s or to %s", c.Name, best.Parent.Table, rival.Parent.Table)
		}
	}
	return best.reference, nil
}

// guessByKind refers a polymorphic column to the root, unless its rows name only other tables.
func (d *Draft) guessByKind(ctx context.Context, t *schema.Table, c, kind *schema.Column) (*reference, error) {
	r := refer(t, c, d.root, "")
	if r == nil {
		return nil, nil
	}
	labels, err := d.distinct(ctx, t, kind)
	r.kind = kind
	switch own := slices.DeleteFunc(slices.Clone(labels), func(label string) bool { return !namesTable(label, d.root.Name.Table) }); {
	case len(labels) == 0:
		r.label, r.doubt = d.root.Name.Table, fmt.Sprintf("no row shows what %s is for %s", kind.Name, d.root.Name.Table)
	case len(own) == 0:
		return nil, err
	case len(own) > 1:
		r.label, r.doubt = own[0], fmt.Sprintf("%s could be any of %s", kind.Name, strings.Join(own, ", "))
	default:
		r.label = own[0]
	}
	return r, err
}
