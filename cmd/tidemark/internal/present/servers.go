package present

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidemark/tidemark/pipeline"
)

// Position says in a few words where reading would resume.
func Position(c pipeline.CheckpointStatus) string {
	switch {
	case c.File != "":
		return fmt.Sprintf("%s:%d", c.File, c.Offset)
	case !c.PolledThrough.IsZero():
		return c.PolledThrough.Format(time.RFC3339)
	}
	return "-"
}

// ServerNote says since when a server has been down and why, or which process captures it for the leader.
func ServerNote(server pipeline.ServerStatus) string {
	if server.CapturedBy != "" {
		return "captured by " + server.CapturedBy
	} else if server.Down == "" {
		return ""
	}
	return "down since " + server.DownSince.Format(time.RFC3339) + ": " + server.Down
}

// laggard returns the server that lags most, or "" if none does.
func laggard(status pipeline.Status) (name string) {
	for _, other := range slices.Sorted(maps.Keys(status.Servers)) {
		if status.Servers[other].LagSeconds > status.Servers[name].LagSeconds {
			name = other
		}
	}
	return name
}
