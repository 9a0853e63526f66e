// Package draft proposes an index definition from a table, its foreign keys and the names around it.
package draft

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/plan"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// An array longer than longArray is left to the user's choice.
const longArray = 1000

// Draft is a proposed definition.
type Draft struct {
	plan.Setting
	root     *schema.Table
	outlines []outline
	known    map[*schema.Table][]reference
	includes []include
}

type include struct {
	model.Include
	name    string
	table   *schema.Table
	guessed bool
	// objection is why the include is written as a comment.
	objection string
}

// New reads the schema around a table.
func New(ctx context.Context, setting plan.Setting, table string) (_ *Draft, err error) {
	if _, err := plan.New(ctx, setting, "", model.Definition{Selection: model.Selection{Table: table}}); err != nil {
		if mistake, ok := errors.AsType[*model.ConfigError](err); ok {
			err = model.Misconfigured("--table", "%s", mistake.Problem)
		}
		return nil, err
	}
	d := &Draft{Setting: setting, known: map[*schema.Table][]reference{}}
	if d.root, err = d.Catalog.Table(ctx, schema.ParseName(table, d.Server.Database)); err != nil {
		return nil, err
	}
	if err := d.loadOutlines(ctx); err != nil {
		return nil, err
	}
	if err := d.addParents(ctx); err != nil {
		return nil, err
	}
	return d, d.addChildren(ctx)
}

// Timed reports whether the table tells when a row was changed.
func (d *Draft) Timed() bool { return cursorColumn(d.root) != nil }

func (d *Draft) addParents(ctx context.Context) error {
	references, err := d.references(ctx, d.root)
	if err != nil {
		return err
	}
	for _, r := range references {
		parent, err := d.Catalog.Table(ctx, r.Parent)
		if err != nil {
			return err
		}
		in := include{table: parent, guessed: r.guessed, objection: r.doubt, Include: model.Include{Join: join(r.Referenced, r.Columns.Names())}}
		if r.isTree(d.root) {
			err = d.addPath(ctx, in, "ancestors")
		} else {
			err = d.addWithPath(ctx, in, roleOf(r.ForeignKey), roleOf(r.ForeignKey)+"_"+parent.Name.Table)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *Draft) addChildren(ctx context.Context) error {
	children, err := d.children(ctx)
	if err != nil {
		return err
	}
	for _, child := range children {
		references, err := d.references(ctx, child)
		if err != nil {
			return err
		}
		for i, r := range references {
			if r.Parent != d.root.Name {
				continue
			}
			if err := d.addChild(ctx, child, r, slices.Delete(slices.Clone(references), i, i+1)); err != nil {
				return err
			}
		}
	}
	return nil
}

// addChild follows a reference of the child backwards. others are the rest of its references.
func (d *Draft) addChild(ctx context.Context, child *schema.Table, r reference, others []reference) (err error) {
	owner := r.Columns
	if r.kind != nil {
		owner = append(slices.Clip(owner), r.kind)
	}
	in := include{table: child, guessed: r.guessed, objection: r.doubt}
	in.Join, in.Where, in.Many = join(r.Columns.Names(), r.Referenced), r.where(), !child.Unique(owner)
	if in.Many {
		most, err := d.mostChildren(ctx, child, r)
		if err != nil {
			return err
		}
		if most > longArray {
			in.object("one document would hold over %d of them", longArray)
		}
		in.OrderBy = orderOf(child)
	}
	switch key, value := keyAndValue(child, owner); {
	case in.Many && len(others) == 1 && others[0].doubt == "" && others[0].Parent != child.Name && holdsOnly(child, slices.Concat(owner, others[0].Columns)):
		err = d.goThrough(ctx, &in, others[0])
	case in.Many && key != nil:
		err = d.useKeys(ctx, &in, owner, key, value)
	}
	if err != nil {
		return err
	}
	if r.guessed && r.kind == nil && !namedAfter(child.Name.Table, d.root.Name.Table) {
		if !child.Indexed(r.Columns) {
			in.object("%s has no index on %s", child.Name.Table, r.Columns[0].Name)
		}
		for _, other := range others {
			if in.Through == nil && other.Parent != child.Name && other.Parent != d.root.Name && namedAfter(child.Name.Table, other.Parent.Table) {
				in.object("its rows seem to be parts of %s", other.Parent.Table)
			}
		}
	}
	name, otherName := withoutPrefix(in.table.Name.Table, d.root.Name.Table), child.Name.Table+"_by_"+roleOf(r.ForeignKey)
	if in.Through == nil {
		return d.add(ctx, in, name, otherName)
	}
	return d.addWithPath(ctx, in, name, otherName)
}

// object keeps the first objection.
func (in *include) object(format string, args ...any) {
	in.objection = cmp.Or(in.objection, fmt.Sprintf(format, args...))
}

// goThrough makes the include's table its link to the next.
func (d *Draft) goThrough(ctx context.Context, in *include, onward reference) (err error) {
	in.Through = &model.Link{Table: d.formatName(in.table.Name), Join: in.Join, Where: in.Where, OrderBy: in.OrderBy}
	if in.table, err = d.Catalog.Table(ctx, onward.Parent); err != nil {
		return err
	}
	in.Join, in.Where, in.OrderBy, in.guessed = join(onward.Referenced, onward.Columns.Names()), "", "", in.guessed || onward.guessed
	if in.Through.OrderBy == "" {
		in.OrderBy = orderOf(in.table)
	}
	return nil
}

// useKeys makes one object of a table of keys and values. No column's name warns of the secrets in such a table.
func (d *Draft) useKeys(ctx context.Context, in *include, owner schema.Key, key, value *schema.Column) error {
	in.Key, in.Value = key.Name, value.Name
	in.Many = !in.table.Unique(append(slices.Clip(owner), key))
	keys, err := d.distinct(ctx, in.table, key)
	if i := slices.IndexFunc(keys, looksSecret); i >= 0 {
		in.object("its key %s suggests secrets; narrow it with where", keys[i])
	}
	if accounts.MatchString(snake(d.root.Name.Table)) {
		in.object("the keys of an account may hold secrets; narrow it with where")
	}
	return err
}

// addWithPath adds the include and then, if its table is a tree, the way down to each of its rows.
func (d *Draft) addWithPath(ctx context.Context, in include, name, otherName string) error {
	if err := d.add(ctx, in, name, otherName); err != nil {
		return err
	}
	added := d.includes[len(d.includes)-1]
	if added.objection != "" || in.table == d.root {
		return nil
	}
	return d.addPath(ctx, in, added.name+"_path")
}

// addPath adds the include with its ancestors, if its table is a tree.
func (d *Draft) addPath(ctx context.Context, in include, name string) error {
	references, err := d.references(ctx, in.table)
	at := slices.IndexFunc(references, func(r reference) bool { return r.isTree(in.table) })
	if err != nil || at < 0 {
		return err
	}
	tree := references[at]
	in.Ancestors, in.guessed, in.objection = join(tree.Referenced, tree.Columns.Names()), in.guessed || tree.guessed, cmp.Or(in.objection, tree.doubt)
	in.Columns = in.table.Key.Names()
	if label := labelColumn(in.table); label != nil && !slices.Contains(in.table.Key, label) {
		in.Columns = append(in.Columns, label.Name)
	}
	if loops, err := d.hasOwnParents(ctx, in.table, tree); err != nil {
		return err
	} else if loops {
		in.object("some rows of %s are their own parents", in.table.Name.Table)
	}
	return d.add(ctx, in, name, name+"_"+in.table.Name.Table)
}

// add gives the include the first name that is free, and plans it to see that it works.
func (d *Draft) add(ctx context.Context, in include, name, otherName string) error {
	// The index would take a dot for a level of objects.
	name, otherName = strings.ReplaceAll(name, ".", "_"), strings.ReplaceAll(otherName, ".", "_")
	for n := 1; name == "" || d.taken(name); n++ {
		name = otherName
		if n > 1 {
			name += "_" + strconv.Itoa(n)
		}
	}
	in.name, in.Table = name, d.formatName(in.table.Name)
	if in.showsEveryColumn() {
		in.Exclude = secretColumns(in.table)
	}
	if holdsSecrets(in.table) {
		in.objection = "its name suggests secrets"
	}
	_, err := plan.New(ctx, d.Setting, "", model.Definition{Selection: model.Selection{
		Table: d.formatName(d.root.Name), Include: map[string]model.Include{name: in.Include},
	}})
	if mistake, ok := errors.AsType[*model.ConfigError](err); ok {
		in.objection, err = mistake.Problem, nil
	}
	d.includes = append(d.includes, in)
	return err
}

func (in include) showsEveryColumn() bool { return in.Value == "" && in.Columns == nil }

func (d *Draft) taken(name string) bool {
	return d.root.Column(name) != nil || slices.Contains(metadataFields, name) ||
		slices.ContainsFunc(d.includes, func(in include) bool { return in.name == name })
}

// formatName is the reverse of schema.ParseName.
func (d *Draft) formatName(name schema.Name) string {
	if name == d.Catalog.Canonical(schema.Name{Database: d.Server.Database, Table: name.Table}) {
		return NamePart(name.Table)
	}
	return NamePart(name.Database) + "." + NamePart(name.Table)
}

// NamePart quotes the name of a database or a table if schema.ParseName would misread it.
func NamePart(name string) string {
	if strings.ContainsAny(name, ".`") {
		return conn.Identifier(name)
	}
	return name
}

func join(own, parents []string) map[string]string {
	pairs := map[string]string{}
	for i, name := range own {
		pairs[name] = parents[i]
	}
	return pairs
}
