package plan

import (
	"cmp"
	"context"
	"fmt"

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
	meant, err := b.otherMeaning(ctx, parent, t, tableName)
	if err != nil {
		return nil, err
	}
	switch {
	case t.View != nil:
		return b.addStatement(ctx, partKey, key, path, "SELECT * FROM "+t.Name.SQL(), t.Name, parent)
	case t.Missing != nil && meant != nil:
		return nil, model.Mistake(key, "%s", t.Missing.Cause).Fix("%s, or write %s if you mean that table", t.Missing.Fix, meant)
	case t.Missing != nil:
		return nil, model.Mistake(key, "%s", t.Missing.Cause).Fix("%s", t.Missing.Fix)
	case meant != nil:
		b.warn(key, fmt.Sprintf("write %s or %s, whichever you mean", t.Name, meant),
			"%s is read from the database of mysql.url, as %s, though there is also %s", tableName, t.Name, meant)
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

// otherMeaning returns the table that a bare name would stand for in the
// database of parent or a table above it, if that is not t.
func (b *binder) otherMeaning(ctx context.Context, parent *part, t *schema.Table, tableName string) (*schema.Name, error) {
	if parent == nil || b.Shard.Database != "" {
		return nil, nil
	}
	for above := parent.step; above != nil; above = above.Parent {
		name := b.Catalog.Canonical(schema.ParseName(tableName, above.Table.Name.Database))
		if name == t.Name || name.Database == "" {
			continue
		}
		if exists, err := b.Catalog.Exists(ctx, name); err != nil || exists {
			return &name, err
		}
	}
	return nil, nil
}

// checkTable refuses a table that cannot be followed.
func (b *binder) checkTable(ctx context.Context, key string, t *schema.Table) error {
	if err := b.checkEngine(ctx, key, t); err != nil {
		return err
	}
	switch unspellable := t.Key.Unspellable(); {
	case t.DeniedKey != nil:
		return model.Mistake(key, "the user may not read the key of table %s", t.Name).Fix("%s", t.Grant(t.DeniedKey...))
	case unspellable != nil:
		return model.Mistake(key, "column %s of the primary key of %s has type %s, which cannot name a row", unspellable.Name, t.Name, unspellable.Type).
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
