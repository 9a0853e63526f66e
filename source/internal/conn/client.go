package conn

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/source/internal/sqltext"
)

// Client is the session that a user's own client gets: the server's defaults, then its
// init_connect, then the URL's variables. Users' SQL must mean what it means there.
// It is read once, so that all the connections of a Server agree.
type Client struct {
	Mode     sqltext.Mode
	TimeZone string
	// changed has those of meaningful that differ from a stock server's.
	changed map[string]string
}

// handshakeCollation is the driver's. A session that still has it was given none.
const handshakeCollation = "utf8mb4_general_ci"

// meaningful are the other variables that change the value of an expression, with their stock values.
var meaningful = map[string]string{
	"block_encryption_mode": "aes-128-ecb", "collation_connection": handshakeCollation, "default_regex_flags": "",
	"default_week_format": "0", "div_precision_increment": "4", "lc_time_names": "en_US",
}

// sharedModes are the flags of sql_mode that all our sessions take from the client's. Our own SQL
// means the same with or without them. Package statement deals with the flags of which that is not so.
var sharedModes = []string{
	"HIGH_NOT_PRECEDENCE", "IGNORE_SPACE", "NO_UNSIGNED_SUBTRACTION", "PIPES_AS_CONCAT", "REAL_AS_FLOAT",
	"TIME_ROUND_FRACTIONAL", "TIME_TRUNCATE_FRACTIONAL",
}

// lenientDates lets our sessions name any date that a table can hold.
const lenientDates = "ALLOW_INVALID_DATES"

// readClient needs a connection on which we have set nothing yet.
func readClient(ctx context.Context, c driver.Conn, given map[string]string) (client Client, err error) {
	if len(given) > 0 {
		if _, err := c.(driver.ExecerContext).ExecContext(ctx, "SET "+strings.Join(assignments(given), ", "), nil); err != nil {
			return client, fmt.Errorf("setting the session variables of mysql.url: %w", err)
		}
	}
	names := append(slices.Sorted(maps.Keys(meaningful)), "sql_mode", "time_zone")
	rows, err := c.(driver.QueryerContext).QueryContext(ctx, "SHOW SESSION VARIABLES WHERE Variable_name IN ('"+strings.Join(names, "', '")+"')", nil)
	if err != nil {
		return client, err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	client.changed = map[string]string{}
	for row := make([]driver.Value, 2); ; {
		if err := rows.Next(row); errors.Is(err, io.EOF) {
			return client, nil
		} else if err != nil {
			return client, err
		}
		switch name, value := fmt.Sprintf("%s", row[0]), fmt.Sprintf("%s", row[1]); {
		case name == "sql_mode":
			client.Mode = sqltext.Mode(value)
		case name == "time_zone":
			client.TimeZone = value
		case name == "collation_connection" && !strings.HasPrefix(value, "utf8mb4_"): // our text is in no other character set
		case value != meaningful[name] || given[name] != "":
			client.changed[name] = value
		}
	}
}

var wholeNumber = regexp.MustCompile(`^\d+$`)

// assignments formats variables for SET, in the order of their names.
func assignments(variables map[string]string) (list []string) {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		value := variables[name]
		if !wholeNumber.MatchString(value) {
			value = "'" + strings.NewReplacer(`'`, `''`, `\`, `\\`).Replace(value) + "'"
		}
		list = append(list, Identifier(name)+" = "+value)
	}
	return list
}

// sessionMode is the sql_mode of our sessions.
func (c Client) sessionMode() sqltext.Mode { return c.withSharedModes(lenientDates) }

// dateMode is sessionMode with the client's own idea of which dates exist.
func (c Client) dateMode() sqltext.Mode {
	return c.withSharedModes(c.Mode.Only(lenientDates, "NO_ZERO_DATE", "NO_ZERO_IN_DATE"))
}

func (c Client) withSharedModes(own sqltext.Mode) sqltext.Mode {
	return sqltext.Mode(strings.Trim(string(own+","+c.Mode.Only(sharedModes...)), ","))
}

// settings gives one of our sessions the client's variables, as a list for SET.
func (c Client) settings() string {
	return strings.Join(append(assignments(c.changed), "sql_mode = '"+string(c.sessionMode())+"'"), ", ")
}

// Differences names all that can give SQL another meaning than a stock server does. It is "" for such a server.
func (c Client) Differences() string {
	mode := c.Mode.Only(append([]string{sqltext.ANSIQuotes, sqltext.NoBackslashEscapes}, sharedModes...)...)
	return string(mode) + strings.Join(assignments(c.changed), ", ")
}
