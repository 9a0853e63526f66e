package conn

import (
	"context"
	"strings"
)

// Override is the settings in which one query needs its session to be like the client's. The zero value has none.
type Override struct{ set, reset string }

// Override returns one for a time zone, unless that is "", and for the client's idea of which dates exist, if dates is set.
func (c Client) Override(zone string, dates bool) Override {
	var set, reset []string
	if zone != "" {
		set, reset = append(set, "time_zone = CONVERT("+Text(zone)+" USING latin1)"), append(reset, "time_zone = '+00:00'")
	}
	if dates && c.dateMode() != c.sessionMode() {
		set, reset = append(set, "sql_mode = '"+string(c.dateMode())+"'"), append(reset, "sql_mode = '"+string(c.sessionMode())+"'")
	}
	return Override{strings.Join(set, ", "), strings.Join(reset, ", ")}
}

// Needed reports whether the override changes anything.
func (o Override) Needed() bool { return o.set != "" }

// Query runs a query with the settings. If any are needed, q must be Consistent's,
// which gives up the session if this fails before they are put back.
func (o Override) Query(ctx context.Context, q Querier, query string, visit func(Row) error) error {
	if !o.Needed() {
		return q.Query(ctx, query, visit)
	}
	if _, err := Rows(ctx, q, "SET "+o.set); err != nil {
		return err
	}
	if err := q.Query(ctx, query, visit); err != nil {
		return err
	}
	_, err := Rows(ctx, q, "SET "+o.reset)
	return err
}
