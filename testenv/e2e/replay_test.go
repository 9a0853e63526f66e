package e2e

import (
	"time"
)

// timeApart returns a time that the binlog, whose times are whole seconds and which
// a replay reads with a second to spare, tells from all that came before the call.
func (r *rig) timeApart() string {
	apart := time.Now().Truncate(time.Second).Add(2 * time.Second)
	time.Sleep(time.Until(apart))
	return apart.Format(time.RFC3339)
}
