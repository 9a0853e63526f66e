package plan

import (
	"cmp"
	"context"
	"slices"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/join"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/statement"
	"github.com/tidemark/tidemark/source/internal/watch"
)

// addTable starts the part at a key of the configuration. path names it in stored lookups.
func (b *binder) addTable(ctx context.Context, partKey, path, tableName string, parent *part) (*part, error) {
	if b.graph.Find(path) != nil {
		return nil, model.Mistake(partKey, "the document already has a field %q", path).Fix("rename one of the two")
	}
	key := partKey + ".table"
	name := schema.ParseName(tableName, b.databaseBelow(parent))
	if name.Database == "" {
		return nil, model.Mistake(key, "no database is named").Fix("end mysql.url with /DATABASE, or write DATABASE.%s", tableName)
	}
	t, err := b.Catalog.Table(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := b.refuseAmbiguous(ctx, key, parent, tableName); err != nil {
		return nil, err
	}
	switch {
	case t.View != nil:
		return b.addStatement(ctx, partKey, key, path, "SELECT * FROM "+t.Name.SQL(), t.Name, parent)
	case t.Missing != nil:
		return nil, model.Mistake(key, "%s", t.Missing.Cause).Fix("%s", t.Missing.Fix)
	}
	if err := b.checkTable(ctx, key, t); err != nil {
		return nil, err
	}
	u := &watch.Use{Path: path, Key: partKey, Table: t}
	u.Read(t.Key...)
	b.graph.Uses = append(b.graph.Uses, u)
	return b.addPart(&part{key: partKey, table: t, use: u, relation: statement.TableRelation(u), step: &join.Step{Table: t, Alias: conn.Identifier(t.Name.Table)}}, parent), nil
}

// databaseBelow returns the database of a table that has a bare name.
func (b *binder) databaseBelow(parent *part) string {
	if b.Shard.Database != "" && parent != nil {
		return cmp.Or(parent.table.Name.Database, b.Shard.Database)
	}
	return cmp.Or(b.Shard.Database, b.Server.Database)
}

func (b *binder) addPart(p, parent *part) *part {
	if parent != nil {
		p.step.Parent, p.depth = parent.step, parent.depth
	}
	b.parts = append(b.parts, p)
	return p
}

// refuseAmbiguous refuses a bare name, which is a table of the URL's database, if a database above it has such a table too.
func (b *binder) refuseAmbiguous(ctx context.Context, key string, below *part, tableName string) error {
	if below == nil || b.Shard.Database != "" {
		return nil
	}
	t, err := b.Catalog.Table(ctx, schema.ParseName(tableName, b.Server.Database))
	if err != nil {
		return err
	}
	for _, database := range b.databasesFrom(below) {
		other := b.Catalog.Canonical(schema.ParseName(tableName, database))
		if other == t.Name {
			continue
		}
		switch exists, err := b.Catalog.Exists(ctx, other); {
		case err != nil:
			return err
		case exists && t.View == nil && t.Missing != nil:
			return model.Mistake(key, "%s", t.Missing.Cause).Fix("%s, or write %s if you mean that table", t.Missing.Fix, other)
		case exists:
			return model.Mistake(key, "%s could be %s or %s", t.Name.Table, t.Name, other).Fix("write the one that you mean")
		}
	}
	return nil
}

// databasesFrom returns those of a part's table and of the tables above it. A statement stands for the tables that it reads.
func (b *binder) databasesFrom(p *part) (databases []string) {
	for step := p.step; step != nil; step = step.Parent {
		above := b.parts[slices.IndexFunc(b.parts, func(p *part) bool { return p.step == step })]
		if database := above.table.Name.Database; database != "" {
			databases = append(databases, database)
			continue
		}
		for _, u := range above.statement.Uses {
			databases = append(databases, u.Table.Name.Database)
		}
		for _, view := range above.statement.Views {
			databases = append(databases, view.Name.Database)
		}
	}
	slices.Sort(databases)
	return slices.Compact(databases)
}

// checkTable refuses a table that cannot be followed.
func (b *binder) checkTable(ctx context.Context, key string, t *schema.Table) error {
	if err := b.checkEngine(ctx, key, t); err != nil {
		return err
	}
	switch unsupported := t.Key.UnsupportedColumn(); {
	case t.DeniedKey != nil:
		return model.Mistake(key, "the user may not read the key of table %s", t.Name).Fix("%s", t.Grant(t.DeniedKey...))
	case unsupported != nil:
		return model.Mistake(key, "column %s of the primary key of %s has type %s, which cannot name a row", unsupported.Name, t.Name, unsupported.Type).
			Fix("use a number, text, bytes or a time")
	}
	return nil
}

// requireKey fails for a table whose rows have no names. Only a link table can do without.
func requireKey(key string, t *schema.Table) error {
	if len(t.Key) == 0 {
		return model.Mistake(key, "table %s has no primary key, nor a unique key of whole, stored, NOT NULL columns", t.Name).
			Fix("add one with ALTER TABLE %s ADD PRIMARY KEY (...)", t.Name.SQL())
	}
	return nil
}
