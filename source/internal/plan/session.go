package plan

import (
	"context"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/sqltext"
	"github.com/tidemark/tidemark/source/internal/statement"
)

// inSession binds a text to the session that runs it, and returns the edits that it needs there. That session is
// in UTC, unless the zone makes a difference to a statement and the server has the zone.
func (b *binder) inSession(ctx context.Context, p *part, key string, text *statement.Text) (_ []sqltext.Edit, err error) {
	if p.statement != nil && text.Zoned && !p.zoned && b.Zone.Converter() != nil {
		p.zoned = true
		if p.sessionZone, err = b.Zone.SessionName(ctx, b.Server); err != nil {
			return nil, err
		}
	}
	if p.statement != nil && !p.converted() {
		return nil, b.inOwnSession(key, text)
	}
	if p.statement != nil {
		b.revise("times take the offset of their day")
		if err := b.refuseZonedColumns(key, text); err != nil {
			return nil, err
		}
	}
	return b.inUTCSession(ctx, p, key, text)
}

// converted reports whether a statement's part depends on a zone that the server lacks.
func (p *part) converted() bool { return p.zoned && p.sessionZone == "" }

// refuseZonedColumns covers the columns that a star or USING reads, where there is no name to replace.
func (b *binder) refuseZonedColumns(key string, text *statement.Text) error {
	for _, u := range text.Uses {
		if at := slices.IndexFunc(u.Used, (*schema.Column).Zoned); at >= 0 {
			return model.Mistake(key, "%s of %s is VIRTUAL and depends on the time zone %s, which MySQL does not know", u.Used[at].Name, u.Table.Name, b.Zone.Name).
				Fix("load its zone tables with mysql_tzinfo_to_sql, write the column's expression out, or %s", storeColumn(u.Used[at]))
		}
	}
	return nil
}

// writeStatement gives a statement's step the SQL that MySQL must run.
func (b *binder) writeStatement(p *part) (err error) {
	p.step.Derived, _, err = p.statement.InZone(p.statementKey, b.converter(p), p.clockEdits...)
	return err
}

// converter returns nil unless a statement's part needs its conversions written out.
func (b *binder) converter(p *part) schema.Converter {
	if p.converted() {
		return b.Zone.Converter()
	}
	return nil
}

// showWallTimes puts on the zone's clocks the instants that a converted statement gives as DATETIME, such as
// FROM_UNIXTIME's. Its result is then that of a session in the zone.
func (b *binder) showWallTimes(p *part) {
	if !p.converted() {
		return
	}
	var list []string
	changed := false
	for _, c := range p.table.Columns {
		value := conn.Identifier(c.Name)
		if output, _ := p.output(c.Name); output.Instant && c.Kind == schema.Datetime {
			value, changed = b.Zone.Converter().Wall(value)+" AS "+value, true
			p.relation.NoteWallTime(c.Name)
		}
		list = append(list, value)
	}
	if changed {
		p.step.Derived = "SELECT " + strings.Join(list, ", ") + " FROM " + p.step.From()
	}
}

// checkSessionZone refuses what a session in the zone cannot run. It does so on every server,
// so that loading zone tables never stops an index.
func (b *binder) checkSessionZone(p *part) error {
	if !p.zoned {
		return nil
	}
	s := p.step
	// Those queries hold SQL of two parts, and a session has one zone.
	shares := func(other *part) bool {
		if other == p {
			return s.Parent != nil && (s.Link || s.Parent.Link || !s.Join.Integers() || len(s.Required) > 0 || slices.Contains(s.Parent.Required, s))
		}
		return other.step.Parent == s && (!other.step.Join.Integers() || slices.Contains(s.Required, other.step))
	}
	if slices.ContainsFunc(b.parts, shares) || slices.ContainsFunc(p.table.Key, func(c *schema.Column) bool { return c.Kind == schema.Timestamp }) {
		return model.Mistake(p.statementKey, "it depends on the time zone, so it can have no TIMESTAMP in its key, and meets includes only by integers and without required").
			Fix("write that join in the statement itself")
	}
	return nil
}

// inUTC returns a TIMESTAMP as UTC shows it, in a session of any zone.
func inUTC(timestamp string) string {
	return "(TIMESTAMP'1970-01-01 00:00:00' + INTERVAL NULLIF(UNIX_TIMESTAMP(" + timestamp + "), 0) SECOND)"
}
