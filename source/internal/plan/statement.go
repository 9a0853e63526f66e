package plan

import (
	"context"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/join"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/sqltext"
	"github.com/tidemark/tidemark/source/internal/statement"
	"github.com/tidemark/tidemark/source/internal/watch"
)

const (
	// resultName is what where and computed call a statement's result.
	resultName = "result"
	idColumn   = "_id"
)

// addStatement starts a part whose table is a statement's result. Its use is in no graph:
// the statement's own tables are. A root's table has no columns until bindID has run.
func (b *binder) addStatement(ctx context.Context, partKey, key, path, sql string, name schema.Name, parent *part) (*part, error) {
	s, err := b.analyser.Select(ctx, key, sql)
	if err != nil {
		return nil, err
	}
	t := &schema.Table{Name: name}
	p := b.addPart(&part{
		key: partKey, table: t, statement: s, statementKey: key, relation: s.Relation(name.Table),
		use: &watch.Use{Path: path, Key: partKey, Table: t}, step: &join.Step{Table: t, Alias: conn.Identifier(name.Table)},
	}, parent)
	if err := b.adopt(ctx, p, key, s.Text); err != nil {
		return nil, err
	}
	p.clockEdits, err = b.inSession(ctx, p, key, s.Text)
	if err != nil || parent == nil {
		return p, err
	}
	if err := b.describeResult(ctx, p, nil, nil); err != nil {
		return nil, err
	}
	keyResult(t, s)
	return p, nil
}

// restrictToRoot makes one of a statement's tables the root.
func (b *binder) restrictToRoot(ctx context.Context, p *part, root *watch.Use) error {
	g := b.graph
	root.Path, root.Key, root.Untraced = "", p.key, false
	g.Uses = slices.Insert(slices.DeleteFunc(g.Uses, func(u *watch.Use) bool { return u == root }), 0, root)
	names, err := p.statement.Restrict(root, g.IDs.Key)
	if err != nil {
		return err
	}
	b.analyser.Trace(g, true)
	return b.describeResult(ctx, p, names, g.IDs.Key)
}

// describeResult gives a statement's table its columns. The last are those of key, under names.
func (b *binder) describeResult(ctx context.Context, p *part, names []string, key schema.Key) error {
	if err := b.writeStatement(p); err != nil {
		return err
	}
	outputs := p.statement.Outputs()
	types, err := b.resultTypes(ctx, p.statementKey, "SELECT * FROM "+p.step.From()+" LIMIT 0", p.statement.Unknown...)
	if err != nil {
		return err
	}
	if len(types) != len(outputs)+len(key) {
		return model.Mistake(p.statementKey, "MySQL finds other columns in it than Tidemark does").Fix("list them in place of a star")
	}
	var columns []*schema.Column
	for i, output := range outputs {
		var c *schema.Column
		if output.Use != nil {
			c = output.Column.As(output.Name)
		} else {
			c = b.resultColumn(output.Name, types[i], output.Type)
		}
		c.Nullable, c.Invisible = true, output.Name == idColumn
		columns = append(columns, c)
	}
	for i, c := range key {
		c = c.As(names[i])
		c.Invisible, columns = true, append(columns, c)
	}
	*p.table = *schema.Result(p.table.Name, columns, columns[len(outputs):], len(key) > 0)
	b.showWallTimes(p)
	return b.loadCollations(ctx, p)
}

// loadCollations asks for those of the text that a statement works out.
func (b *binder) loadCollations(ctx context.Context, p *part) error {
	computed := slices.DeleteFunc(slices.Clone(p.table.Columns), func(c *schema.Column) bool { return c.Kind != schema.Text || c.Charset != "" })
	if len(computed) == 0 {
		return nil
	}
	asked := lists.Map(schema.Key(computed).Of(p.step.Alias), func(value string) string { return "CHARSET(MAX(" + value + ")), COLLATION(MAX(" + value + "))" })
	row, err := b.Server.Row(ctx, sqltext.WithNoKeys("SELECT "+strings.Join(asked, ", ")+" FROM "+p.step.From()+" WHERE FALSE"))
	for i := 0; err == nil && i < len(computed); i++ {
		computed[i].Charset, computed[i].Collation = row[2*i], row[2*i+1]
	}
	return blame(p.statementKey, err)
}

// keyResult gives an included view a key: what it groups by, or its root's, or else all that can be one.
func keyResult(t *schema.Table, s *statement.Select) {
	key := t.Lookup(s.Grouping())
	if root := s.LikelyRoot(); len(key) == 0 && root != nil && s.CheckRoot(root) == nil {
		names := lists.Map(root.Table.Key, func(c *schema.Column) string { return shownAs(s, statement.Origin{Use: root, Column: c}) })
		key = t.Lookup(names)
	}
	unique := len(key) > 0
	if !unique {
		key = slices.DeleteFunc(slices.Clone(t.Columns), func(c *schema.Column) bool { return schema.Key{c}.UnsupportedColumn() != nil })
	}
	*t = *schema.Result(t.Name, t.Columns, key, unique)
}

// shownAs returns the name of the result's column that shows a table's, or "".
func shownAs(s *statement.Select, origin statement.Origin) string {
	return lists.First(s.Outputs(), func(o statement.Output) bool { return o.Origin == origin && o.Name != idColumn }).Name
}

func (p *part) output(name string) (statement.Output, bool) {
	if p.statement == nil {
		return statement.Output{}, false
	}
	return lists.Find(p.statement.Outputs(), func(o statement.Output) bool { return strings.EqualFold(o.Name, name) })
}

// joinThroughStatement finds an include's path where it, or its parent, is a statement's result.
func (b *binder) joinThroughStatement(p, parent *part) {
	p.use.Untraced = true
	p.use.Read(p.step.Join.Own()...)
	parent.use.Read(p.step.Join.Parents()...)
	for _, pair := range p.step.Join {
		b.analyser.Include(p.relation, pair.Own.Name, parent.relation, pair.Parents.Name)
	}
	b.analyser.Trace(b.graph, false)
}

// finishStatements runs once all the SQL is known.
func (b *binder) finishStatements(ctx context.Context) error {
	if err := b.traceSteps(ctx); err != nil {
		return err
	}
	b.graph.DropDeadEnds()
	for _, u := range b.graph.Uses {
		b.warnOfPath(u)
	}
	if root := b.parts[0]; root.statement != nil {
		// A cascade may be traced through the index only by a field that is the root's very column.
		shown := map[*schema.Column]watch.Shown{}
		for c, field := range root.use.Shown {
			if output, _ := root.output(c.Name); output.Use == b.graph.Root() {
				shown[output.Column] = field
			}
		}
		b.graph.Root().Shown = shown
	}
	for _, p := range b.parts {
		if err := b.checkSessionZone(p); err != nil {
			return err
		}
		// A query may hold the SQL of several parts, so all of them read dates alike.
		p.step.Session = b.Server.Client.Override(p.sessionZone, b.parsesDates)
	}
	return b.checkDateKeys()
}

// checkDateKeys refuses to look rows up by a date in a session that could not name every date that a table can hold.
func (b *binder) checkDateKeys() (err error) {
	if !b.Server.Client.Override("", b.parsesDates).Needed() {
		return nil
	}
	b.parts[0].step.Each(func(s *join.Step) {
		if c := s.DateInReference(); c != nil {
			err = model.Mistake(b.key, "its SQL takes text for a date, which depends on sql_mode, and in that mode the key column %s could hide rows", c.Name).
				Fix("convert the text in a STORED generated column, or add sql_mode=ALLOW_INVALID_DATES to mysql.url")
		}
	})
	return err
}

func (b *binder) warnOfPath(u *watch.Use) {
	switch {
	case u.Untraced:
		b.warn(u.Key, watch.FixUntraced,
			"no path leads from %s to the documents, so each change to it costs a reconcile, which reads all of %s: %s", u.Table.Name, b.graph.Root().Table.Name, u.Why)
	case u.Tree != nil:
		b.warnIfUnindexed(u.Key, u.Tree.Table, schema.Key{u.Tree.From}, "a change to "+u.Table.Name.Table)
		b.warnIfUnindexed(u.Key, u.Parent.Table, u.Tree.Join.Parents(), "a change to "+u.Table.Name.Table)
	case u.Steps != nil:
		b.warnOfSteps(u)
	case u.Parent == nil || slices.ContainsFunc(b.parts, func(p *part) bool { return p.use == u && p.step.Parent.Derived == "" }): // bindJoin has warned
	default:
		// The statement may fix the columns before them in an index.
		own := u.Join.Own()
		if !slices.ContainsFunc(u.Table.Indexes, func(index schema.Index) bool { return slices.Contains(index.Columns, own[0]) }) {
			b.warnIfUnindexed(u.Key, u.Table, own, building)
		}
		b.warnIfUnindexed(u.Key, u.Parent.Table, u.Join.Parents(), "a change to "+u.Table.Name.Table)
	}
}
