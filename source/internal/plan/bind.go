package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/hiddenkey"
	"github.com/tidemark/tidemark/source/internal/join"
	"github.com/tidemark/tidemark/source/internal/render"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/sqltext"
	"github.com/tidemark/tidemark/source/internal/statement"
	"github.com/tidemark/tidemark/source/internal/watch"
)

// binder compiles one definition.
type binder struct {
	Setting
	definition model.Definition
	// key is the definition's place in the configuration.
	key      string
	graph    *watch.Graph
	analyser *statement.Analyser
	parts    []*part
	// opened are the tables that were found not to be locked.
	opened []schema.Name
	// statements are the texts that read tables themselves, or convert between time zones.
	statements []string
	// hasSQL is set if the definition has any SQL of the user's.
	hasSQL bool
	// parsesDates is set if some of it depends on which dates the client's sql_mode allows.
	parsesDates bool
	// mayHitLimit is set if some of that SQL builds a value that the server may lose.
	mayHitLimit bool
	// revisions are the ways in which the documents differ from those that earlier releases built.
	revisions []string
	// keys reads the hidden keys by which cascades are followed, or is nil.
	keys *hiddenkey.Reader
	// paths are the fields that an entry of the definition's fields may name.
	paths []string
	// zoned has the part whose time each time_zone entry is about.
	zoned    map[string]*part
	columns  model.ColumnSets
	notices  []model.Finding
	mistakes []*model.ConfigError
}

// part is one table of the definition, in its three roles.
type part struct {
	key   string
	table *schema.Table
	step  *join.Step
	use   *watch.Use
	// where is its condition as the user wrote it, or "".
	where string
	// relation is the table as the user's SQL sees it.
	relation *statement.Relation
	// statement is set if the table is a statement's result. It is given at statementKey.
	statement    *statement.Select
	statementKey string
	// zoned is set if the session's time zone makes a difference to a statement's part.
	zoned bool
	// sessionZone is what time_zone is set to for such a part. If the server has no such zone it is "", and the
	// part's SQL is converted as an expression's is.
	sessionZone string
	// clockEdits give the statement's comparisons with the clock their meaning in a UTC session.
	clockEdits []sqltext.Edit
	// node and the rest are unset for a link table without fields.
	node *render.Node
	// depth counts the includes above it.
	depth int
	// placeOf says where a field of its object ends up.
	placeOf func(name string) place
	// hiddenPlaceOf names the columns that a flattened include or a link table does not show. It is nil for other parts.
	hiddenPlaceOf func(name string) place
	// members are the fields of its object, with those of flattened includes.
	members []model.Field
	// formedKeys describe the values of the keys that have a form of their own.
	formedKeys []model.Field
	// reads are the columns that each computed field is made from.
	reads map[*render.Field]schema.Key
}

func newBinder(setting Setting, alias string, definition model.Definition) *binder {
	b := &binder{Setting: setting, definition: definition, key: "indexes." + alias, zoned: map[string]*part{}}
	b.graph = &watch.Graph{Server: setting.Server, Catalog: setting.Catalog, Warn: b.warn}
	b.analyser = setting.Analyser()
	return b
}

// Analyser returns what reads the SQL of one definition.
func (s Setting) Analyser() *statement.Analyser {
	return &statement.Analyser{
		Catalog: s.Catalog, Database: cmp.Or(s.Shard.Database, s.Server.Database), MariaDB: s.Server.MariaDB, Mode: s.Server.Client.Mode, Zone: s.Zone.Converter(),
	}
}

// build returns no plan if the definition has mistakes. Its error is about something else.
func (b *binder) build(ctx context.Context) (*Plan, error) {
	if err := b.tolerate(b.bindRoot(ctx)); err != nil || b.mistakes != nil {
		return nil, err
	}
	b.finishPatterns()
	// Through this the plan would keep the binder, which is as large again. No later warning is shown anyway.
	b.graph.Warn = func(string, string, string, ...any) {}
	root := b.parts[0]
	limits := render.Limits{MaxDocumentBytes: b.MaxDocumentBytes, MaxArrayLength: b.MaxArrayLength}
	return &Plan{
		Graph: b.graph, Shard: b.Shard, reader: join.Reader{
			Server: b.Server, Root: root.step, Limits: limits, MayHitLimit: b.mayHitLimit,
			Bookkeeping: b.hasBookkeeping(), HiddenKeys: b.keys,
		},
		shape: b.shape(), fields: b.fields(), columns: b.columns, notices: b.notices,
	}, nil
}

func (b *binder) bindRoot(ctx context.Context) error {
	mapping, err := render.ParseMapping(b.definition.Mappings)
	if err != nil {
		return model.Misconfigured(b.key+".mappings", "it is not a mapping: %v", err)
	}
	root, err := b.addRoot(ctx)
	if err != nil {
		return err
	}
	root.setNode(&render.Node{}, place{mapping: mapping}.child)
	if err := b.bindID(ctx, root); err != nil {
		return err
	}
	if err := b.bindSelection(ctx, root, b.definition.Selection); err != nil {
		return err
	}
	if err := b.tolerate(b.bindTemplateFields(root)); err != nil {
		return err
	}
	if err := b.tolerate(b.bindRouting(root)); err != nil {
		return err
	}
	// What follows needs all the fields and tables.
	if err := b.bindCursor(ctx, root); err != nil || b.mistakes != nil {
		return err
	}
	if err := b.bindExpiry(root); err != nil {
		return err
	}
	if err := b.finishStatements(ctx); err != nil {
		return err
	}
	if err := cmp.Or(b.checkVirtual(), b.checkZoned(), b.checkEmbeddingNames()); err != nil {
		return err
	}
	if err := b.tryQueries(ctx); err != nil {
		return err
	}
	if b.Polled {
		err = b.bindPolls(ctx)
	} else {
		b.graph.Dates = b.Server.Client.Override("", b.parsesDates)
		err = b.bindWatches(ctx)
	}
	return cmp.Or(err, b.checkForms())
}

func (b *binder) addRoot(ctx context.Context) (*part, error) {
	if sql := b.definition.Select; sql != "" {
		return b.addStatement(ctx, b.key, b.key+".select", "", sql, schema.Name{Table: resultName}, nil)
	}
	return b.addTable(ctx, b.key, "", b.definition.Table, nil)
}

func (p *part) setNode(node *render.Node, placeOf func(string) place) {
	p.node, p.step.Node, p.placeOf = node, node, placeOf
	p.use.Shown, p.reads = map[*schema.Column]watch.Shown{}, map[*render.Field]schema.Key{}
}

func (p *part) column(key, name string) (*schema.Column, error) { return columnOf(p.table, key, name) }

func columnOf(t *schema.Table, key, name string) (*schema.Column, error) {
	if c := t.Column(name); c != nil {
		return c, nil
	}
	if c := t.Denied(name); c != nil {
		return nil, model.Mistake(key, "the user may not read column %s of %s", c.Name, t.Name).Fix("%s", t.Grant(c))
	}
	return nil, model.Misconfigured(key, "table %s has no column %q; it has: %s", t.Name, name, strings.Join(schema.Key(t.Columns).Names(), ", "))
}

func (b *binder) bindSelection(ctx context.Context, p *part, selection model.Selection) error {
	if err := b.tolerate(b.bindColumns(ctx, p, selection)); err != nil {
		return err
	}
	if err := b.tolerate(b.bindWhere(ctx, p, selection.Where)); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(selection.Computed)) {
		if err := b.tolerate(b.bindComputed(ctx, p, name, selection.Computed[name])); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(selection.Include)) {
		if err := b.tolerate(b.bindInclude(ctx, p, name, selection.Include[name])); err != nil {
			return err
		}
	}
	return nil
}

func (b *binder) bindWhere(ctx context.Context, p *part, where string) error {
	if where == "" {
		return nil
	}
	bound, err := b.bindSQL(ctx, p, p.key+".where", where, statement.Condition)
	p.where, p.step.Where = where, sqltext.Enclosed(bound.sql)
	p.use.Filter(bound.columns...)
	return err
}

// tryQueries has MySQL check each query, so a mistake shows before any write.
func (b *binder) tryQueries(ctx context.Context) (err error) {
	b.parts[0].step.Each(func(s *join.Step) {
		if err == nil {
			err = b.tryQuery(ctx, b.parts[slices.IndexFunc(b.parts, func(p *part) bool { return p.node == s.Node })].key, s)
		}
	})
	return err
}

func (b *binder) tryQuery(ctx context.Context, key string, s *join.Step) error {
	if err := b.tryUnlessTwinDid(ctx, key, s.Query(nil)); err != nil || !s.Session.Needed() {
		return err
	}
	return blame(key, b.Server.Consistent(ctx, func(q conn.Querier) error {
		return s.Session.Query(ctx, q, s.Query(nil), func(conn.Row) error { return nil })
	}))
}

// blame turns MySQL's refusal of a statement into a mistake at key.
func blame(key string, err error) error {
	if words, rejected := conn.Rejected(err); rejected {
		return model.Misconfigured(key, "MySQL refuses it: %s", words)
	}
	return err
}

// tolerate keeps a mistake in the definition for later, so that the user hears
// of them all at once. It returns any other error.
func (b *binder) tolerate(err error) error {
	mistake, ok := errors.AsType[*model.ConfigError](err)
	if !ok {
		return err
	}
	b.mistakes = append(b.mistakes, mistake)
	return nil
}

// warn says a thing once, at the first key that it holds for.
func (b *binder) warn(key, fix, format string, args ...any) {
	finding := model.Finding{Severity: model.Warning, Subject: key, Seen: fmt.Sprintf(format, args...), Fix: fix}
	if !slices.ContainsFunc(b.notices, func(f model.Finding) bool { return f.Seen == finding.Seen && f.Fix == fix }) {
		b.notices = append(b.notices, finding)
	}
}
