package pipeline

import (
	"context"
	"log/slog"
)

// maintainer is a Cluster that can tell what has become of its indexes since
// they were created: through a template, by hand, or by a change of the schema.
type maintainer interface {
	// RebuildReason says why the generation's mapping does not fit the fields, or returns "".
	RebuildReason(ctx context.Context, g Generation, fields []Field) (string, error)
	// MendSettings reports whether a setting that it undid may have lost documents.
	MendSettings(ctx context.Context, g Generation) (lossy bool, err error)
	// MendAliases leaves an alias of several generations on the live one alone.
	MendAliases(ctx context.Context, live Generation) error
}

// maintain mends what can be mended in place, and notes in g what takes a rebuild.
func (t *term) maintain(ctx context.Context, g *Generation, plan Plan) (err error) {
	m, ok := t.Cluster.(maintainer)
	if !ok {
		return nil
	}
	if err := t.mendSettings(ctx, m, *g); err != nil {
		return err
	}
	if g.RebuildReason, err = m.RebuildReason(ctx, *g, plan.Fields()); err != nil || g.Role != Live {
		return err
	}
	if g.RebuildReason != "" {
		t.node.Announce(ctx, slog.LevelWarn, Finding{
			Severity: Warning, Subject: "indexes." + g.Alias,
			Seen: "a rebuild is due: in " + g.Index() + ", " + g.RebuildReason, Fix: "run `tidemark rebuild " + g.Alias + "`",
		})
	}
	return m.MendAliases(ctx, *g)
}

func (t *term) mendSettings(ctx context.Context, m maintainer, g Generation) error {
	lossy, err := m.MendSettings(ctx, g)
	if err != nil || !lossy {
		return err
	}
	t.changeJobs(func(s *State) { s.doubt(g.Index(), "the index acknowledged writes before they were durable") })
	return t.keeper.save(ctx)
}

func (t *term) mendAllSettings(ctx context.Context) error {
	m, ok := t.Cluster.(maintainer)
	if !ok {
		return nil
	}
	for _, target := range t.targets {
		if err := t.mendSettings(ctx, m, target.generation); err != nil {
			return err
		}
	}
	return nil
}

// rebuildReason says why the live generation g is due a rebuild, or returns "".
func (g Generation) rebuildReason(configured Definition) string {
	if !g.Definition.equal(configured) {
		return "the definition has changed"
	}
	return g.RebuildReason
}
