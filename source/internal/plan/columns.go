package plan

import (
	"cmp"
	"context"
	"slices"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline"
	"github.com/tidemark/tidemark/source/internal/schema"
)

func (p *Plan) bindColumns(ctx context.Context, s *step, selection pipeline.Selection, m mapping) error {
	var excluded schema.Key
	for _, name := range selection.Exclude {
		if s.table.Denied(name) != nil {
			continue
		}
		c, err := s.column(s.key+".exclude", name)
		if err != nil {
			return err
		}
		excluded = append(excluded, c)
	}
	names := selection.Columns
	if len(names) == 0 {
		names = schema.Key(slices.DeleteFunc(slices.Clone(s.table.Columns), func(c *schema.Column) bool { return c.Invisible })).Names()
	}
	for _, name := range names {
		c, err := s.column(s.key+".columns", name)
		if err != nil {
			return err
		}
		if slices.Contains(excluded, c) {
			continue
		}
		if err := s.checkName(s.key+".columns", name); err != nil {
			return err
		}
		s.use(c)
		f := newField(name, c, c.Of(s.alias), m.child(name).Type, p.Zone)
		if err := p.addField(ctx, s, f, m.child(name)); err != nil {
			return err
		}
	}
	return nil
}

// addField fits a field to the server and to its mapping.
func (p *Plan) addField(ctx context.Context, s *step, f *field, m mapping) error {
	s.fields = append(s.fields, f)
	switch f.column.Kind {
	case schema.Point, schema.Geometry:
		return p.tolerate(p.bindGeometry(ctx, s, f))
	case schema.Timestamp, schema.Datetime, schema.Date:
		return p.tolerate(p.bindDateFormat(ctx, s, f, m))
	default:
		return nil
	}
}

func (s *step) checkName(key, name string) error {
	if s.field(name) != nil {
		return model.Mistake(key, "the document already has a field %q", name).Fix("rename one of the two, or list the column under exclude")
	}
	return nil
}

func (s *step) field(name string) *field {
	if i := slices.IndexFunc(s.fields, func(f *field) bool { return f.name == name }); i >= 0 {
		return s.fields[i]
	}
	return nil
}

func (p *Plan) bindComputed(ctx context.Context, s *step, name string, computed pipeline.Computed, m mapping) error {
	key := s.key + ".computed." + name
	if err := s.checkName(key, name); err != nil {
		return err
	}
	columns, err := p.checkSQL(ctx, s, key, computed.SQL, asValue)
	if err != nil {
		return err
	}
	value := enclosed(s.restated(computed.SQL, asValue))
	types, err := p.Server.ResultTypes(ctx, "SELECT "+value+" FROM "+s.from()+" LIMIT 0")
	if err != nil {
		return blame(key, err)
	}
	// A time made only from TIMESTAMP columns is in the session's zone.
	zone := utc
	if slices.ContainsFunc(columns, func(c *schema.Column) bool { return c.Kind == schema.Datetime || c.Kind == schema.Date }) {
		zone = p.Zone
	}
	mapped := computed.Type
	if m.Type != "" {
		mapped = m.Type
	}
	f := newField(name, schema.Typed(name, types[0]), value, mapped, zone)
	f.indexType, f.reads = computed.Type, columns
	return p.addField(ctx, s, f, m)
}

func (p *Plan) bindExpiry(name string, m mapping) error {
	if name == "" {
		return nil
	}
	key := p.root.key + ".expires_at"
	if p.expiry = p.root.field(name); p.expiry == nil {
		return model.Mistake(key, "the document has no field %q for the alias to filter on", name).
			Fix("name a column that is not excluded, or a computed field")
	}
	if p.expiry.kind() != pipeline.FieldDate {
		return model.Mistake(key, "%s has type %s", name, p.expiry.column.Type).
			Fix("name a TIMESTAMP, DATETIME or DATE, or compute one with FROM_UNIXTIME")
	}
	if mapped := cmp.Or(m.child(name).Type, p.expiry.indexType, "date"); mapped != "date" && mapped != "date_nanos" {
		return model.Mistake(key, "%s is mapped as %s, which the alias cannot compare with the time", name, mapped).Fix("map it as date")
	}
	p.root.filtering = p.root.withSources(p.root.filtering, append(schema.Key{p.expiry.column}, p.expiry.reads...))
	return nil
}
