package watch

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/source/internal/conn"
)

// AskIfCascadesAreLogged finds out whether the server logs the rows that its own foreign keys change, as MySQL
// does from 9.6. That decides only what is kept and warned of. Each event says for itself whether its cascades are
// logged, since it may be from before a restart, or replicated from an older server.
func (g *Graph) AskIfCascadesAreLogged(ctx context.Context) error {
	const firstMajor = 9
	major, _, _ := strings.Cut(g.Server.Version, ".")
	number, _ := strconv.Atoi(major) // a version that cannot be read counts as old
	if g.Server.MariaDB || number < firstMajor || !slices.ContainsFunc(g.Uses, func(u *Use) bool { return len(u.Table.ForeignKeys) > 0 }) {
		return nil
	}
	rows, err := conn.Rows(ctx, g.Server, "SHOW GLOBAL VARIABLES LIKE 'innodb_native_foreign_keys'")
	g.cascadesLogged = len(rows) == 1 && rows[0][1] == "OFF"
	return err
}

// CascadesLogged is what AskIfCascadesAreLogged found.
func (g *Graph) CascadesLogged() bool { return g.cascadesLogged }

func (g *Graph) warnOfCascade(u *Use, fix, format string, args ...any) {
	if !g.cascadesLogged {
		g.Warn(u.Key, fix, format, args...)
	}
}
