package plan

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/render"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/sqltext"
	"github.com/tidemark/tidemark/source/internal/statement"
	"github.com/tidemark/tidemark/source/internal/watch"
	"github.com/tidemark/tidemark/source/internal/zone"
)

func (b *binder) bindColumns(ctx context.Context, p *part, selection model.Selection) error {
	var excluded schema.Key
	_, limited := b.keptColumns(p, selection)
	for _, name := range selection.Exclude {
		// An excluded column that was renamed is not among the kept ones, so it stays out.
		if p.table.Denied(name) != nil || limited && p.table.Column(name) == nil {
			continue
		}
		c, err := p.column(p.key+".exclude", name)
		if err != nil {
			return err
		}
		excluded = append(excluded, c)
	}
	names := selection.Columns
	if len(names) == 0 && !selection.NoColumns || selection.TakesEveryColumn() {
		names = b.defaultColumns(p, selection, excluded)
	}
	for _, name := range names {
		c, err := p.column(p.key+".columns", name)
		if err != nil {
			return err
		}
		at := p.placeOf(name)
		if slices.Contains(excluded, c) || at.unused {
			continue
		}
		f, err := b.columnField(ctx, p, name, c, at)
		if err != nil {
			return err
		}
		if err := p.addField(p.key+".columns", f); err != nil {
			return err
		}
	}
	return nil
}

func (b *binder) bindComputed(ctx context.Context, p *part, name string, computed model.Computed) error {
	key, at := p.key+".computed."+name, p.placeOf(name)
	if at.unused {
		return nil
	}
	f, err := b.computedField(ctx, p, key, name, computed, at)
	if err != nil {
		return err
	}
	return p.addField(key, f)
}

func (p *part) addField(key string, f *render.Field) error {
	p.node.Fields = append(p.node.Fields, f)
	return p.addMember(key, f.Describe())
}

func (p *part) addMember(key string, member model.Field) error {
	if _, taken := p.member(member.Name); taken {
		return model.Mistake(key, "the document already has a field %q", member.Name).Fix("rename one of the two, or list the column under exclude")
	}
	p.members = append(p.members, member)
	return nil
}

func (p *part) member(name string) (model.Field, bool) {
	return lists.Find(p.members, func(f model.Field) bool { return f.Name == name })
}

func (b *binder) columnField(ctx context.Context, p *part, name string, c *schema.Column, at place) (*render.Field, error) {
	p.use.Read(c)
	f, err := b.newField(ctx, p, name, c, c.Of(p.step.Alias), "", b.Zone, at)
	if err != nil {
		return nil, err
	}
	p.noteShown(c, f, at)
	output, _ := p.output(c.Name)
	return f, b.describeJSON(f, output.Type)
}

// resultColumn returns the column for a result of the type that the server names, and that the SQL shows.
func (b *binder) resultColumn(name, serverType string, shown statement.Type) *schema.Column {
	c := schema.Typed(name, serverType)
	if shown.JSON && c.Kind == schema.Text && b.Server.MariaDB {
		c.Kind = schema.JSON
		b.revise("JSON is not text")
	}
	return c
}

// describeJSON has a field of JSON mapped by what the SQL puts in it.
func (b *binder) describeJSON(f *render.Field, shown statement.Type) error {
	if !shown.JSON {
		return nil
	}
	f.Contents = new(shown.Field(f.Name, b.Zone.Converter() == nil))
	// MariaDB calls JSON binary if one of its values is. Unless those bytes are text, it is no JSON.
	if f.Describe().Kind == model.FieldBinary {
		b.revise("JSON is not bytes")
		return f.SetForm(model.FieldForm{As: "json"}, "")
	}
	return nil
}

func (p *part) noteShown(c *schema.Column, f *render.Field, at place) {
	if reformat, searchable := f.AsKey(); searchable && !at.unsearchable {
		p.use.Shown[c] = watch.Shown{Field: at.path, Reformat: reformat}
	}
}

func (b *binder) computedField(ctx context.Context, p *part, key, name string, computed model.Computed, at place) (*render.Field, error) {
	bound, err := b.bindSQL(ctx, p, key, computed.SQL, statement.Value)
	if err != nil {
		return nil, err
	}
	value, columns := sqltext.Enclosed(bound.sql), bound.columns
	types, err := b.resultTypes(ctx, key, "SELECT "+value+" FROM "+p.step.From()+" LIMIT 0")
	if err != nil {
		return nil, err
	}
	f, err := b.newField(ctx, p, name, b.resultColumn(name, types[0], bound.typ), value, computed.Type, bound.zone, at)
	if err != nil {
		return nil, err
	}
	if renamed := p.table.Column(computed.SQL); renamed != nil && renamed.Kind == f.Column.Kind {
		p.noteShown(renamed, f, at)
	}
	p.reads[f] = columns
	return f, b.describeJSON(f, bound.typ)
}

// newField fits a value to its form, to the server and to its mapping. z is the zone of a DATETIME, unless its form has one.
func (b *binder) newField(ctx context.Context, p *part, name string, c *schema.Column, value, indexType string, z zone.Zone, at place) (*render.Field, error) {
	z, err := b.zoneAt(ctx, p, at, z)
	if err != nil {
		return nil, err
	}
	if p.statement != nil && c.Kind == schema.Timestamp && b.Zone.Converter() != nil {
		value = inUTC(value)
	}
	mapped := cmp.Or(at.mapping.Type, indexType)
	f := render.NewField(name, c, value, mapped, z)
	f.IndexType = indexType
	if form, given := b.formAt(at); given {
		if err := f.SetForm(form, mapped); err != nil {
			return f, b.tolerate(model.Mistake(b.key+".fields."+at.String(), "%v", err).Fix("remove the entry, or compute a value of that type"))
		}
	}
	if c.Kind == schema.Point || c.Kind == schema.Geometry {
		return f, b.tolerate(b.bindGeometry(ctx, p, f))
	}
	return f, b.tolerate(f.FitDateFormat(at.mapping, b.key+".mappings", at.String(), func() (int, error) {
		// The stand-in takes on the value's digits, which an expression's type does not name.
		row, err := b.Server.Row(ctx, sqltext.WithNoKeys("SELECT COALESCE((SELECT "+value+" FROM "+p.step.From()+" WHERE FALSE), TIMESTAMP'2000-01-01 00:00:00')"))
		if err != nil {
			return 0, blame(p.key, err)
		}
		_, fraction, _ := strings.Cut(row[0], ".")
		return len(fraction), nil
	}))
}

func (b *binder) bindGeometry(ctx context.Context, p *part, f *render.Field) error {
	srid, declared := p.table.SRID(f.Column)
	trial := f.SelectInWGS84(srid, declared, !b.Server.MariaDB && !b.Server.MySQL57)
	if trial == "" {
		return nil
	}
	_, err := b.Server.Row(ctx, trial)
	if words, rejected := conn.Rejected(err); rejected {
		return model.Mistake(p.key+".columns", "%s has SRID %d, which MySQL cannot convert to longitude and latitude (%s)", f.Column.Name, srid, words).
			Fix("%s", render.GeometryFix)
	}
	return err
}

func (b *binder) bindExpiry(root *part) error {
	name, key := b.definition.ExpiresAt, b.key+".expires_at"
	if name == "" {
		return nil
	}
	at := slices.IndexFunc(root.node.Fields, func(f *render.Field) bool { return f.Name == name })
	if at < 0 {
		return model.Mistake(key, "the document has no field %q for the alias to filter on", name).Fix("name a column that is not excluded, or a computed field")
	}
	f := root.node.Fields[at]
	if f.Describe().Kind != model.FieldDate {
		return model.Mistake(key, "%s has type %s", name, f.Column.Type).Fix("name a TIMESTAMP, DATETIME or DATE, or compute one with FROM_UNIXTIME")
	}
	if mapped := cmp.Or(root.placeOf(name).mapping.Type, f.IndexType, "date"); mapped != "date" && mapped != "date_nanos" {
		return model.Mistake(key, "%s is mapped as %s, which the alias cannot compare with the time", name, mapped).Fix("map it as date")
	}
	root.node.Expiry = f
	root.use.Filter(append(schema.Key{f.Column}, root.reads[f]...)...)
	return nil
}
