package config

import (
	"strings"
	"testing"
)

func TestServersInheritWhatTheyDoNotGive(t *testing.T) {
	c := mustParse(t, complete(`mysql:
  mode: poll
  username: search
  password: shared
  time_zone: UTC
  servers:
    us: {url: "mysql://us-db/shop", password: own, time_zone: "+08:00", max_connections: 5}
    eu: mysql://eu-db/store
`))
	eu, us := c.Servers["eu"], c.Servers["us"]
	same(t, c.MySQL, eu)
	same(t, []string{eu.Address, eu.Database, eu.Username, string(eu.Password), eu.TimeZone.String()}, []string{"eu-db:3306", "store", "search", "shared", "UTC"})
	same(t, []string{us.Address, us.Username, string(us.Password), us.TimeZone.String()}, []string{"us-db:3306", "search", "own", "+08:00"})
	same(t, []int{eu.MaxConnections, us.MaxConnections, us.MaxArrayLength}, []int{16, 5, 10000})
	same(t, us.Poll, true)
}

func TestTablesAreCutAtCommasOnlyWithoutAPattern(t *testing.T) {
	for written, want := range map[string][]string{`"a, b"`: {"a", "b"}, `'t_\d{1,3}'`: {`t_\d{1,3}`}, `[a, 't_\d+']`: {"a", `t_\d+`}} {
		same(t, mustParse(t, complete("indexes: {items: {tables: "+written+"}}")).Indexes["items"].Tables, want)
	}
}

func TestMistakesAboutShardsAndServers(t *testing.T) {
	const servers = "mysql: {servers: {eu: u@db/shop}}\n"
	for text, want := range map[string]string{
		"mysql: {url: u@db/shop, servers: {eu: u@db/shop}}":       "give url or servers",
		"mysql: {servers: {}}":                                    "give 1 to 64 servers",
		"mysql: {servers: [u@db/shop]}":                           "expected keys",
		"mysql: {servers: {'a:b': u@db/shop}}":                    "a server's name",
		"mysql: {servers: {eu: {url: u@db/shop, mode: poll}}}":    "mysql.servers.eu.mode: unknown key",
		servers + "indexes: {items: {table: a, servers: [us]}}":   `has no "us"; it has: eu`,
		"indexes: {items: {table: a, servers: [us]}}":             "one url and no servers",
		"indexes: {items: {table: a, tables: b}}":                 "table or tables",
		"indexes: {items: {tables: '*_orders'}}":                  "write a regular expression",
		"indexes: {items: {tables: []}}":                          "it is empty",
		"indexes: {items: {sources: [{table: a}], where: b}}":     "belongs in each of them",
		"indexes: {items: {sources: [{table: a, settings: {}}]}}": "sources[0].settings: unknown key",
		"indexes: {items: {table: a, routing: {tenant}}}":         "needs quotes",
	} {
		if _, err := Parse([]byte(complete(text))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want %q", text, err, want)
		}
	}
}
