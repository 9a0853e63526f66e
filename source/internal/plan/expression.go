package plan

import (
	"context"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/clock"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/sqltext"
	"github.com/tidemark/tidemark/source/internal/statement"
	"github.com/tidemark/tidemark/source/internal/watch"
	"github.com/tidemark/tidemark/source/internal/zone"
)

// boundSQL is an expression as its part's session must run it.
type boundSQL struct {
	sql string
	// columns are those of the part that it reads.
	columns schema.Key
	typ     statement.Type
	// zone is that of a DATETIME that it gives.
	zone zone.Zone
}

// bindSQL accepts SQL whose value only a change to a row, or the clock, can change,
// since nothing else would tell us.
func (b *binder) bindSQL(ctx context.Context, p *part, key, sql string, place statement.Place) (boundSQL, error) {
	text, err := b.analyser.Expression(ctx, key, sql, place, p.relation)
	if err != nil {
		return boundSQL{}, err
	}
	for _, name := range text.Bare {
		if err := b.refuseAmbiguous(ctx, key, p, conn.Identifier(name)); err != nil {
			return boundSQL{}, err
		}
	}
	names := text.Reads
	if len(text.Uses) == 0 {
		names = slices.Concat(text.Unknown, names)
	}
	var columns schema.Key
	for _, name := range names {
		c, err := p.column(key, name)
		if err != nil {
			return boundSQL{}, err
		}
		columns = append(columns, c)
	}
	p.use.Mention(columns...)
	p.step.Subqueries = p.step.Subqueries || len(text.Uses) > 0
	if err := b.adopt(ctx, p, key, text); err != nil {
		return boundSQL{}, err
	}
	edits, err := b.inSession(ctx, p, key, text)
	if err != nil {
		return boundSQL{}, err
	}
	b.analyser.Trace(b.graph, p.step.Parent == nil)
	bound := boundSQL{sql: text.Edited(edits...), columns: columns, typ: text.Type}
	if err := b.bindZone(ctx, p, key, text, edits, &bound); err != nil {
		return boundSQL{}, err
	}
	sql = bound.sql
	clause := " WHERE FALSE AND " + sqltext.Enclosed(sql)
	if place == statement.Order {
		clause = " WHERE FALSE ORDER BY " + sql + "\n"
	}
	_, err = b.resultTypes(ctx, key, "SELECT 1 FROM "+p.step.From()+clause, text.Unknown...)
	return bound, err
}

// bindZone has an expression see instants in the zone of the DATETIME that it reads, or else in the application's.
func (b *binder) bindZone(ctx context.Context, p *part, key string, text *statement.Text, edits []sqltext.Edit, bound *boundSQL) (err error) {
	bound.zone = b.Zone
	wallClock := slices.IndexFunc(bound.columns, onWallClock)
	if wallClock >= 0 {
		if bound.zone, err = b.zoneOf(ctx, p, bound.columns[wallClock]); err != nil {
			return err
		}
	}
	if p.converted() {
		bound.sql, _, err = text.InZone(key, b.Zone.Converter(), edits...)
		if text.Instant {
			bound.zone = zone.UTC
		}
	}
	if p.statement != nil {
		return err
	}
	var converted bool
	bound.sql, converted, err = text.InZone(key, bound.zone.Converter(), edits...)
	readsWallClock := wallClock >= 0 || slices.ContainsFunc(text.Uses, func(u *watch.Use) bool { return slices.ContainsFunc(u.Filtering, onWallClock) })
	if converted || text.Instant && readsWallClock && bound.zone.Converter() != nil {
		b.statements = append(b.statements, text.SQL)
	}
	if text.Instant || !converted && !readsWallClock {
		bound.zone = zone.UTC
	}
	return err
}

func onWallClock(c *schema.Column) bool { return c.Kind == schema.Datetime || c.Kind == schema.Date }

// resultTypes has MySQL check a query. It may know a name that we do not, and whose changes would be missed.
func (b *binder) resultTypes(ctx context.Context, key, query string, unknown ...string) ([]string, error) {
	if err := b.openNewTables(ctx); err != nil {
		return nil, blame(key, err)
	}
	types, err := b.Server.ResultTypes(ctx, sqltext.WithNoKeys(query))
	if err == nil && len(unknown) > 0 {
		return nil, model.Mistake(key, "Tidemark cannot tell which column %q is", unknown[0]).Fix("write it as table.column")
	}
	return types, blame(key, err)
}

// adopt makes the plan depend on all that a text reads.
func (b *binder) adopt(ctx context.Context, p *part, key string, text *statement.Text) error {
	for _, u := range text.Uses {
		if err := b.checkTable(ctx, key, u.Table); err != nil {
			return err
		}
	}
	b.graph.Uses, b.graph.Views = append(b.graph.Uses, text.Uses...), append(b.graph.Views, text.Views...)
	b.parsesDates = b.parsesDates || text.ParsesDates
	b.hasSQL, b.mayHitLimit = true, b.mayHitLimit || text.MayHitLimit
	if text.CorrectsJSON {
		b.revise("JSON is exact")
	}
	if len(text.Uses) > 0 || p.statement != nil {
		b.statements = append(b.statements, text.SQL)
	}
	for _, f := range text.Stored {
		b.graph.Functions = append(b.graph.Functions, f.Name)
		b.revise(string(f.Mode) + " " + f.Definition)
	}
	return b.refuseStored(ctx, key, text.Functions)
}

// inUTCSession returns the edits that give a text its meaning in a UTC session.
func (b *binder) inUTCSession(ctx context.Context, p *part, key string, text *statement.Text) (edits []sqltext.Edit, _ error) {
	for _, mention := range text.Mentions {
		if c := mention.Column; c.Zoned() && c.Kind == schema.Enum {
			return nil, zonedMistake(key, mention.Use.Table, c, "as an ENUM it can only be a field")
		} else if c.Zoned() {
			edits = append(edits, restate(text.SQL, mention.Offset, c.Of(mention.Alias)))
		}
	}
	for _, comparison := range text.Comparisons {
		var operands []clock.Operand
		for _, origins := range comparison.Origins {
			if origins == nil {
				return nil, nil // MySQL will say that it does not know the name
			}
			operand := clock.Operand{Column: origins[0].Column, Zone: b.Zone}
			if origins[0].Use == p.use {
				var err error
				if operand.Zone, err = b.zoneOf(ctx, p, operand.Column); err != nil {
					return nil, err
				}
			}
			operands = append(operands, operand)
		}
		bounds, more, err := comparison.InUTCSession(text.SQL, operands)
		if err != nil {
			return nil, model.Mistake(key, "%v", err).Fix("write two comparisons in place of BETWEEN")
		}
		b.addBounds(key, comparison, bounds)
		edits = append(edits, more...)
	}
	return edits, nil
}

// inOwnSession binds a text that runs as it is, in the application's zone.
func (b *binder) inOwnSession(key string, text *statement.Text) error {
	for _, comparison := range text.Comparisons {
		bounds, err := comparison.InSession(b.Zone)
		if err != nil {
			return model.Mistake(key, "%v", err).Fix("%s", clock.Fix)
		}
		b.addBounds(key, comparison, bounds)
	}
	return nil
}

func (b *binder) addBounds(key string, comparison statement.Comparison, bounds []clock.Bound) {
	for i, bound := range bounds {
		for _, origin := range comparison.Origins[i] {
			bound.Column = origin.Column
			origin.Use.Bounds = append(origin.Use.Bounds, bound)
			b.warnIfUnindexed(key, origin.Use.Table, schema.Key{origin.Column}, "each tick of the clock")
		}
	}
}

// refuseStored covers the names that are built in on some servers, and may be a stored function's on this one.
func (b *binder) refuseStored(ctx context.Context, key string, functions []string) error {
	if len(functions) == 0 {
		return nil
	}
	names := lists.Map(functions, conn.Text)
	stored, err := conn.Rows(ctx, b.Server, "SELECT ROUTINE_NAME FROM information_schema.ROUTINES WHERE ROUTINE_TYPE = 'FUNCTION' "+
		"AND ROUTINE_SCHEMA = DATABASE() AND ROUTINE_NAME IN ("+strings.Join(names, ", ")+")")
	if len(stored) > 0 {
		return model.Mistake(key, "%s is the name of a stored function and of a built-in one", stored[0][0]).Fix("put its database before the name, or rename it")
	}
	return err
}
