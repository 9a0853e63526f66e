// Package draft proposes an index definition from a table and its foreign keys.
package draft

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/pipeline"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/plan"
	"github.com/tidemark/tidemark/source/internal/schema"
)

const (
	// An array longer than longArray is left to the user's choice.
	longArray  = 1000
	sampleRows = 20_000
)

type draft struct {
	plan.Setting
	root     *schema.Table
	includes []include
}

type include struct {
	pipeline.Include
	name  string
	table *schema.Table
	// objection is why the include is written as a comment.
	objection string
}

// Index returns the lines of YAML that define an index of the table, and whether
// the table tells when a row was changed.
func Index(ctx context.Context, setting plan.Setting, table string) (lines []string, timed bool, err error) {
	if _, err := plan.New(ctx, setting, "", pipeline.Definition{Selection: pipeline.Selection{Table: table}}); err != nil {
		if mistake, ok := errors.AsType[*pipeline.ConfigError](err); ok {
			err = pipeline.Misconfigured("--table", "%s", mistake.Problem)
		}
		return nil, false, err
	}
	d := &draft{Setting: setting}
	if d.root, err = d.Catalog.Table(ctx, schema.ParseName(table, d.Server.Database)); err != nil {
		return nil, false, err
	}
	for _, fk := range d.root.ForeignKeys {
		if err := d.addParent(ctx, fk); err != nil {
			return nil, false, err
		}
	}
	children, err := d.Catalog.Referring(ctx, d.root.Name)
	if err != nil {
		return nil, false, err
	}
	for _, child := range children {
		for i, fk := range child.ForeignKeys {
			if fk.Parent != d.root.Name || child == d.root {
				continue
			}
			if err := d.addChild(ctx, child, i); err != nil {
				return nil, false, err
			}
		}
	}
	return d.lines(), cursorColumn(d.root) != nil, nil
}

func (d *draft) addParent(ctx context.Context, fk schema.ForeignKey) error {
	parent, err := d.Catalog.Table(ctx, fk.Parent)
	if err != nil {
		return err
	}
	return d.add(ctx, include{table: parent, Include: pipeline.Include{Join: join(fk.Referenced, fk.Columns.Names())}}, roleOf(fk), roleOf(fk)+"_"+parent.Name.Table)
}

// addChild follows the child's foreign key at index backwards.
func (d *draft) addChild(ctx context.Context, child *schema.Table, index int) (err error) {
	fk := child.ForeignKeys[index]
	in := include{table: child, Include: pipeline.Include{Join: join(fk.Columns.Names(), fk.Referenced), Many: !child.Unique(fk.Columns)}}
	if in.Many && isLink(child) {
		onward := child.ForeignKeys[1-index]
		if in.table, err = d.Catalog.Table(ctx, onward.Parent); err != nil {
			return err
		}
		in.Through = &pipeline.Link{Table: d.spell(child.Name), Join: in.Join}
		in.Join = join(onward.Referenced, onward.Columns.Names())
	}
	if in.Many {
		if order := orderColumn(in.table); order != nil {
			in.OrderBy = order.Name
			if slices.Contains(reservedOrderNames, strings.ToLower(order.Name)) {
				in.OrderBy = conn.Identifier(order.Name)
			}
		}
		most, err := d.mostChildren(ctx, child, fk.Columns)
		if err != nil {
			return err
		}
		if most > longArray {
			in.objection = fmt.Sprintf("one document would hold over %d of them", longArray)
		}
	}
	return d.add(ctx, in, in.table.Name.Table, child.Name.Table+"_by_"+roleOf(fk))
}

// mostChildren looks at a sample, so it is cheap on a table of any size.
func (d *draft) mostChildren(ctx context.Context, child *schema.Table, columns schema.Key) (int, error) {
	names := columns.Quoted()
	row, err := d.Server.Row(ctx, fmt.Sprintf(
		"SELECT COALESCE(MAX(n), 0) FROM (SELECT COUNT(*) AS n FROM (SELECT %[1]s FROM %[2]s WHERE %[3]s IS NOT NULL LIMIT %[4]d) AS sample GROUP BY %[1]s) AS counts",
		strings.Join(names, ", "), child.Name.SQL(), names[0], sampleRows))
	if conn.Denied(err) { // planning the include says so
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return strconv.Atoi(row[0])
}

// add gives the include the first name that is free, and plans it to see that it works.
func (d *draft) add(ctx context.Context, in include, name, otherName string) error {
	// The index would take a dot for a level of objects.
	name, otherName = strings.ReplaceAll(name, ".", "_"), strings.ReplaceAll(otherName, ".", "_")
	for n := 1; name == "" || d.taken(name); n++ {
		if name = otherName; n > 1 {
			name += "_" + strconv.Itoa(n)
		}
	}
	in.name, in.Table, in.Exclude = name, d.spell(in.table.Name), secretColumns(in.table)
	if holdsSecrets(in.table) {
		in.objection = "its name suggests secrets"
	}
	_, err := plan.New(ctx, d.Setting, "", pipeline.Definition{Selection: pipeline.Selection{
		Table: d.spell(d.root.Name), Include: map[string]pipeline.Include{name: in.Include},
	}})
	if mistake, ok := errors.AsType[*pipeline.ConfigError](err); ok {
		in.objection, err = mistake.Problem, nil
	}
	d.includes = append(d.includes, in)
	return err
}

func (d *draft) taken(name string) bool {
	return d.root.Column(name) != nil || slices.ContainsFunc(d.includes, func(in include) bool { return in.name == name })
}

// spell is the reverse of schema.ParseName.
func (d *draft) spell(name schema.Name) string {
	part := func(text string) string {
		if strings.ContainsAny(text, ".`") {
			return conn.Identifier(text)
		}
		return text
	}
	if name == d.Catalog.Canonical(schema.Name{Database: d.Server.Database, Table: name.Table}) {
		return part(name.Table)
	}
	return part(name.Database) + "." + part(name.Table)
}

func join(own, parents []string) map[string]string {
	pairs := map[string]string{}
	for i, name := range own {
		pairs[name] = parents[i]
	}
	return pairs
}
