package plan

import (
	"context"
	"slices"

	"github.com/tidemark/tidemark/pipeline"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
)

func (p *Plan) addStep(ctx context.Context, s *step, tableName string) (_ *step, err error) {
	// Lookups name a step by its path.
	if slices.ContainsFunc(p.steps, func(other *step) bool { return other.path == s.path }) {
		return nil, pipeline.Misconfigured(s.key, "the document already has a field %q; rename one of the two", s.path)
	}
	key := s.key + ".table"
	name := schema.ParseName(tableName, p.Server.Database)
	if name.Database == "" {
		return nil, pipeline.Misconfigured(key, "no database is named; end mysql.url with /DATABASE, or write DATABASE.%s", tableName)
	}
	if s.table, err = p.Catalog.Table(ctx, name); err != nil {
		return nil, err
	}
	switch t := s.table; {
	case t.Missing != "":
		return nil, pipeline.Misconfigured(key, "%s", t.Missing)
	case len(t.Key) == 0 && !s.link:
		return nil, pipeline.Misconfigured(key, "table %s has no primary key; add one with ALTER TABLE %s ADD PRIMARY KEY (...)", t.Name, t.Name.SQL())
	case t.Key.Unspellable() != nil:
		c := t.Key.Unspellable()
		return nil, pipeline.Misconfigured(key, "column %s of the primary key of %s has type %s, which cannot name a row; use a number, text, bytes or a time", c.Name, t.Name, c.Type)
	case !t.Transactional:
		p.notice(key, "run ALTER TABLE "+t.Name.SQL()+" ENGINE=InnoDB", "%s is not an InnoDB table, so reads of it are not from one snapshot", t.Name)
	}
	s.alias = conn.Identifier(s.table.Name.Table)
	s.use(s.table.Key...)
	p.steps = append(p.steps, s)
	return s, nil
}
