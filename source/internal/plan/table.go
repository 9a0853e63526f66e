package plan

import (
	"context"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
)

func (p *Plan) addStep(ctx context.Context, s *step, tableName string) (_ *step, err error) {
	// Lookups name a step by its path.
	if slices.ContainsFunc(p.steps, func(other *step) bool { return other.path == s.path }) {
		return nil, model.Mistake(s.key, "the document already has a field %q", s.path).Fix("rename one of the two")
	}
	key := s.key + ".table"
	name := schema.ParseName(tableName, p.Server.Database)
	if name.Database == "" {
		return nil, model.Mistake(key, "no database is named").Fix("end mysql.url with /DATABASE, or write DATABASE.%s", tableName)
	}
	if s.table, err = p.Catalog.Table(ctx, name); err != nil {
		return nil, err
	}
	meant, err := p.otherMeaning(ctx, s, tableName)
	if err != nil {
		return nil, err
	}
	switch t := s.table; {
	case t.Missing != nil && meant != nil:
		return nil, model.Mistake(key, "%s", t.Missing.Cause).Fix("%s, or write %s if you mean that table", t.Missing.Fix, meant)
	case t.Missing != nil:
		return nil, model.Mistake(key, "%s", t.Missing.Cause).Fix("%s", t.Missing.Fix)
	case meant != nil:
		p.notice(key, fmt.Sprintf("write %s or %s, whichever you mean", t.Name, meant),
			"%s is read from the database of mysql.url, as %s, though there is also %s", tableName, t.Name, meant)
	}
	if err := p.checkEngine(ctx, key, s.table); err != nil {
		return nil, err
	}
	if err := s.checkKey(key); err != nil {
		return nil, err
	}
	s.alias = conn.Identifier(s.table.Name.Table)
	s.use(s.table.Key...)
	p.steps = append(p.steps, s)
	return s, nil
}

// otherMeaning returns the table that a bare name would stand for in the
// database of a step above s, if that is not the one that it does stand for.
func (p *Plan) otherMeaning(ctx context.Context, s *step, tableName string) (*schema.Name, error) {
	for above := s.parent; above != nil; above = above.parent {
		name := p.Catalog.Canonical(schema.ParseName(tableName, above.table.Name.Database))
		if name == s.table.Name {
			continue
		}
		if exists, err := p.Catalog.Exists(ctx, name); err != nil || exists {
			return &name, err
		}
	}
	return nil, nil
}

func (s *step) checkKey(key string) error {
	t := s.table
	switch unspellable := t.Key.Unspellable(); {
	case t.DeniedKey != nil:
		return model.Mistake(key, "the user may not read the key of table %s", t.Name).Fix("%s", t.Grant(t.DeniedKey...))
	case len(t.Key) == 0 && !s.link:
		return model.Mistake(key, "table %s has no primary key, nor a unique key of whole, stored, NOT NULL columns", t.Name).
			Fix("add one with ALTER TABLE %s ADD PRIMARY KEY (...)", t.Name.SQL())
	case unspellable != nil:
		return model.Mistake(key, "column %s of the primary key of %s has type %s, which cannot name a row", unspellable.Name, t.Name, unspellable.Type).
			Fix("use a number, text, bytes or a time")
	}
	return nil
}

// shaping returns the key and the columns that the step's part in a document
// depends on. A link table's unique key is only a way to follow it.
func (s *step) shaping() (key, used schema.Key) {
	if s.link && !s.table.HasPrimaryKey() {
		return nil, s.withSources(nil, slices.Concat(s.join, s.joined[0].parentJoin))
	}
	return s.table.Key, s.used
}
