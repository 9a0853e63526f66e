package plan

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/pipeline"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
)

const maxIncludeDepth = 10

// mapping is the part of the user's mapping that changes how values are written.
type mapping struct {
	Type       string             `json:"type"`
	Properties map[string]mapping `json:"properties"`
}

// child returns a field's mapping, with what "name.inner" says of the fields inside it.
func (m mapping) child(name string) mapping {
	child := mapping{Type: m.Properties[name].Type, Properties: map[string]mapping{}}
	maps.Copy(child.Properties, m.Properties[name].Properties)
	for path, field := range m.Properties {
		if inner, ok := strings.CutPrefix(path, name+"."); ok {
			child.Properties[inner] = field
		}
	}
	return child
}

func parseMapping(text json.RawMessage) (m mapping, err error) {
	if len(text) > 0 {
		err = json.Unmarshal(text, &m)
	}
	return m, err
}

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

func (s *step) column(key, name string) (*schema.Column, error) {
	if c := s.table.Column(name); c != nil {
		return c, nil
	}
	return nil, pipeline.Misconfigured(key, "table %s has no column %q; it has: %s", s.table.Name, name, strings.Join(schema.Key(s.table.Columns).Names(), ", "))
}

func (p *Plan) bind(ctx context.Context, s *step, selection pipeline.Selection, m mapping) error {
	if err := p.tolerate(p.bindColumns(s, selection, m)); err != nil {
		return err
	}
	if selection.Where != "" {
		columns, err := p.checkSQL(ctx, s, s.key+".where", selection.Where, asCondition)
		if err := p.tolerate(err); err != nil {
			return err
		}
		s.where, s.filtering = enclosed(selection.Where), s.withSources(s.filtering, columns)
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

func (p *Plan) bindColumns(s *step, selection pipeline.Selection, m mapping) error {
	var excluded schema.Key
	for _, name := range selection.Exclude {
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
		s.fields = append(s.fields, newField(name, c, c.Of(s.alias), m.child(name).Type, p.Zone))
	}
	return nil
}

func (s *step) checkName(key, name string) error {
	if s.field(name) != nil {
		return pipeline.Misconfigured(key, "the document already has a field %q; rename one of the two, or list the column under exclude", name)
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
	types, err := p.Server.ResultTypes(ctx, "SELECT "+enclosed(computed.SQL)+" FROM "+s.from()+" LIMIT 0")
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
	f := newField(name, schema.Typed(name, types[0]), enclosed(computed.SQL), mapped, zone)
	f.indexType, f.reads = computed.Type, columns
	s.fields = append(s.fields, f)
	return nil
}

func (p *Plan) bindInclude(ctx context.Context, owner *step, name string, include pipeline.Include, m mapping) (err error) {
	key := owner.key + ".include." + name
	fieldPath := append(slices.Clone(owner.fieldPath), name)
	if len(fieldPath) > maxIncludeDepth {
		return pipeline.Misconfigured(key, "includes nest more than %d deep; remove the cycle, or some levels", maxIncludeDepth)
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
		s.orderBy = include.OrderBy + "\n"
		if !s.many {
			s.filtering = s.withSources(s.filtering, columns)
		}
	}
	if !s.many && !s.single() && s.orderBy == "" {
		const fix = "set many: true, join on a unique key, or choose one row with order_by"
		if include.Where == "" {
			return pipeline.Misconfigured(key+".join", "it can match several rows of %s; %s", s.table.Name, fix)
		}
		p.notice(key+".join", fix, "it can match several rows of %s, and the one with the lowest primary key is used", s.table.Name)
	}
	owner.includes = append(owner.includes, s)
	return p.bind(ctx, s, include.Selection, m)
}

// single is whether at most one row of the step belongs to a row of its owner.
func (s *step) single() bool {
	return s.table.Unique(s.join) && (!s.parent.link || s.parent.single())
}

func (p *Plan) bindJoin(s *step, join map[string]string) error {
	key := s.key + ".join"
	if len(join) == 0 {
		return pipeline.Misconfigured(key, "it is missing; write {column of %s: column of %s}", s.table.Name.Table, s.parent.table.Name.Table)
	}
	type pair struct{ own, parents *schema.Column }
	var pairs []pair
	for _, name := range slices.Sorted(maps.Keys(join)) {
		own, err := s.column(key, name)
		if err != nil {
			return err
		}
		parents, err := s.parent.column(key, join[name])
		if err != nil {
			return err
		}
		if err := p.checkJoinable(key, own, parents); err != nil {
			return err
		}
		pairs = append(pairs, pair{own, parents})
	}
	// In the order of the parent's key, a join's values can be document ids.
	slices.SortStableFunc(pairs, func(a, b pair) int {
		return slices.Index(s.parent.table.Key, a.parents) - slices.Index(s.parent.table.Key, b.parents)
	})
	for _, pair := range pairs {
		s.join, s.parentJoin = append(s.join, pair.own), append(s.parentJoin, pair.parents)
	}
	s.parent.joined = append(s.parent.joined, s)
	s.use(s.join...)
	s.parent.use(s.parentJoin...)
	for _, c := range s.join {
		s.filtering = s.withSources(s.filtering, generatedFrom(s.table, c))
	}
	p.noticeUnindexed(key, s.table, s.join, "building documents")
	p.noticeUnindexed(key, s.parent.table, s.parentJoin, "a change to "+s.table.Name.Table)
	return nil
}

func (p *Plan) noticeUnindexed(key string, t *schema.Table, columns schema.Key, work string) {
	if !t.Indexed(columns) {
		p.notice(key, createIndex(t, columns), "%s has no index on %s, so %s reads the whole table", t.Name, strings.Join(columns.Names(), ", "), work)
	}
}

func createIndex(t *schema.Table, columns schema.Key) string {
	return fmt.Sprintf("run CREATE INDEX %s ON %s (%s)", conn.Identifier("by_"+columns[0].Name), t.Name.SQL(), strings.Join(columns.Quoted(), ", "))
}

func (p *Plan) checkJoinable(key string, own, parents *schema.Column) error {
	a, b := family(own), family(parents)
	mixed := a == schema.Text && b == schema.Integer || a == schema.Integer && b == schema.Text
	switch {
	case (schema.Key{own, parents}).Unspellable() != nil || a != b && !mixed || a == schema.Set || a == schema.Float:
		return pipeline.Misconfigured(key, "%s (%s) cannot be joined to %s (%s); join columns of one type, such as integers or text", own.Name, own.Type, parents.Name, parents.Type)
	case mixed || own.Collation != parents.Collation:
		p.notice(key, "give both columns one type and collation", "%s and %s differ in type or collation, so the join cannot always use an index", own.Name, parents.Name)
	}
	return nil
}

// family is the same for columns that can be compared with each other.
func family(c *schema.Column) schema.Kind {
	switch c.Kind {
	case schema.Decimal, schema.Bit, schema.Year:
		return schema.Integer
	case schema.Enum:
		return schema.Text
	case schema.Timestamp, schema.Date:
		return schema.Datetime
	case schema.Double:
		return schema.Float
	default:
		return c.Kind
	}
}

func (p *Plan) bindExpiry(name string, m mapping) error {
	if name == "" {
		return nil
	}
	key := p.root.key + ".expires_at"
	if p.expiry = p.root.field(name); p.expiry == nil {
		return pipeline.Misconfigured(key, "the document has no field %q for the alias to filter on; name a column that is not excluded, or a computed field", name)
	}
	if p.expiry.kind() != pipeline.FieldDate {
		return pipeline.Misconfigured(key, "%s has type %s; name a TIMESTAMP, DATETIME or DATE, or compute one with FROM_UNIXTIME", name, p.expiry.column.Type)
	}
	if mapped := cmp.Or(m.child(name).Type, p.expiry.indexType, "date"); mapped != "date" && mapped != "date_nanos" {
		return pipeline.Misconfigured(key, "%s is mapped as %s, which the alias cannot compare with the time; map it as date", name, mapped)
	}
	p.root.filtering = p.root.withSources(p.root.filtering, append(schema.Key{p.expiry.column}, p.expiry.reads...))
	return nil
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
