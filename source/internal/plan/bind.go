package plan

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
)

const maxIncludeDepth = 10

func (s *step) column(key, name string) (*schema.Column, error) {
	if c := s.table.Column(name); c != nil {
		return c, nil
	}
	if c := s.table.Denied(name); c != nil {
		return nil, model.Mistake(key, "the user may not read column %s of %s", c.Name, s.table.Name).Fix("%s", s.table.Grant(c))
	}
	return nil, pipeline.Misconfigured(key, "table %s has no column %q; it has: %s", s.table.Name, name, strings.Join(schema.Key(s.table.Columns).Names(), ", "))
}

func (p *Plan) bind(ctx context.Context, s *step, selection pipeline.Selection, m mapping) error {
	if err := p.tolerate(p.bindColumns(ctx, s, selection, m)); err != nil {
		return err
	}
	if selection.Where != "" {
		columns, err := p.checkSQL(ctx, s, s.key+".where", selection.Where, asCondition)
		if err := p.tolerate(err); err != nil {
			return err
		}
		s.where, s.filtering = enclosed(s.restated(selection.Where, asCondition)), s.withSources(s.filtering, columns)
	}
	for _, name := range slices.Sorted(maps.Keys(selection.Computed)) {
		if err := p.tolerate(p.bindComputed(ctx, s, name, selection.Computed[name], m.child(name))); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(selection.Include)) {
		if err := p.tolerate(p.bindInclude(ctx, s, name, selection.Include[name], m.child(name))); err != nil {
			return err
		}
	}
	s.selectList = s.selected()
	return nil
}

func (p *Plan) bindInclude(ctx context.Context, owner *step, name string, include pipeline.Include, m mapping) (err error) {
	key := owner.key + ".include." + name
	fieldPath := append(slices.Clone(owner.fieldPath), name)
	if len(fieldPath) > maxIncludeDepth {
		return model.Mistake(key, "includes nest more than %d deep", maxIncludeDepth).Fix("remove the cycle, or some levels")
	}
	if err := owner.checkName(key, name); err != nil {
		return err
	}
	parent, path := owner, strings.Join(fieldPath, ".")
	if through := include.Through; through != nil {
		if parent, err = p.addStep(ctx, &step{path: path + " (link)", key: key + ".through", parent: owner, link: true}, through.Table); err != nil {
			return err
		}
		if err := p.bindJoin(parent, through.Join); err != nil {
			return err
		}
	}
	s, err := p.addStep(ctx, &step{path: path, key: key, parent: parent, name: name, label: labelOf(name), fieldPath: fieldPath, many: include.Many}, include.Table)
	if err != nil {
		return err
	}
	if err := p.bindJoin(s, include.Join); err != nil {
		return err
	}
	if include.OrderBy != "" {
		columns, err := p.checkSQL(ctx, s, key+".order_by", include.OrderBy, asOrder)
		if err != nil {
			return err
		}
		s.orderBy = s.restated(include.OrderBy, asOrder) + "\n"
		if !s.many {
			s.filtering = s.withSources(s.filtering, columns)
		}
	}
	if !s.many && !s.single() && s.orderBy == "" {
		const fix = "set many: true, join on a unique key, or choose one row with order_by"
		if include.Where == "" && !s.joinsUniqueKey() {
			return model.Mistake(key+".join", "it can match several rows of %s", s.table.Name).Fix("%s", fix)
		}
		p.notice(key+".join", fix, "it can match several rows of %s, and the one with the lowest primary key is used", s.table.Name)
	}
	owner.includes = append(owner.includes, s)
	return p.bind(ctx, s, include.Selection, m)
}

// tryQueries has MySQL check each query, so a mistake shows before any write.
func (p *Plan) tryQueries(ctx context.Context) error {
	for _, s := range p.steps {
		if s.link {
			continue
		}
		if _, err := p.Server.ResultTypes(ctx, s.query(nil)); err != nil {
			return blame(s.key, err)
		}
	}
	return nil
}

// blame turns MySQL's refusal of a statement into a mistake at key.
func blame(key string, err error) error {
	if words, rejected := conn.Rejected(err); rejected {
		return pipeline.Misconfigured(key, "MySQL refuses it: %s", words)
	}
	return err
}
