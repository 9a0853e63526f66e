package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

const maxServers = 64

// A server's name is part of ids, of shards' names and of metrics' labels.
var serverName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`)

// inherited are the keys of mysql that hold for each server which does not give its own.
var inherited = []string{"username", "password", "password_file", "auth", "aws", "max_connections", "time_zone", "tls"}

func (c *Config) readDatabases(s *section) {
	defer s.close()
	if servers := s.get("servers"); servers.given() {
		c.readServers(servers, s)
	} else {
		c.MySQL = readMySQL(s)
	}
	c.MySQL.MaxQueryTime = s.get("max_query_time").duration(15*time.Second, time.Second, time.Hour)
	c.MySQL.Poll = s.get("mode").choice("binlog", "poll") == "poll"
}

func (c *Config) readServers(servers *value, shared *section) {
	if url := shared.get("url"); url.given() {
		url.fail("give url or servers, not both")
	}
	for _, key := range inherited {
		shared.get(key)
	}
	c.Servers = readEach(servers, func(v *value) MySQL { return readServer(v, shared) })
	names := slices.Sorted(maps.Keys(c.Servers))
	if len(names) == 0 || len(names) > maxServers {
		servers.fail("give 1 to %d servers, such as `eu: %s`", maxServers, mysqlExample)
		return
	}
	c.MySQL = c.Servers[names[0]]
}

func readServer(v *value, shared *section) MySQL {
	if !serverName.MatchString(v.key) {
		v.fail("a server's name has up to 64 of a-z A-Z 0-9 _ -, and starts with a letter or digit")
	}
	own := *v
	if v.kind != mapping {
		address := *v
		address.key = "url"
		own.kind, own.children = mapping, []*value{&address}
	}
	gives := func(key string) bool {
		return slices.ContainsFunc(v.children, func(child *value) bool {
			return strings.TrimSuffix(child.key, "_file") == strings.TrimSuffix(key, "_file")
		})
	}
	auth := shared.get("auth")
	if gives("auth") {
		auth = own.section().get("auth")
	}
	// Servers may differ in their kind of login, and each inherits only the keys of its own.
	foreign := []string{"aws"}
	if usesIAM(auth) {
		foreign = []string{"password", "password_file"}
	}
	for _, key := range inherited {
		if value := shared.get(key); value.given() && !gives(key) && !slices.Contains(foreign, key) {
			own.children = append(slices.Clip(own.children), value)
		}
	}
	s := own.section()
	defer s.close()
	return readMySQL(s)
}

// shareAmongServers gives every server the settings that are the whole pipeline's.
func (c *Config) shareAmongServers() {
	for name, own := range c.Servers {
		m := c.MySQL
		m.Network, m.Address, m.Username, m.Password, m.Database = own.Network, own.Address, own.Username, own.Password, own.Database
		m.TLS, m.TimeZone, m.MaxConnections = own.TLS, own.TimeZone, own.MaxConnections
		m.Files, m.AWS, m.SessionVariables = own.Files, own.AWS, own.SessionVariables
		m.TLSOff = own.TLSOff
		c.Servers[name] = m
	}
}

// readServerNames reads the list of servers that an index or a source is limited to.
func (c *Config) readServerNames(v *value) []string {
	names := v.names()
	for _, name := range names {
		if _, known := c.Servers[name]; len(c.Servers) == 0 {
			v.fail("mysql has one url and no servers; remove this key")
		} else if !known {
			v.fail("mysql.servers has no %q; it has: %s", name, strings.Join(slices.Sorted(maps.Keys(c.Servers)), ", "))
		}
	}
	if v.given() && len(names) == 0 {
		v.fail("it is empty; name some servers, or leave the key out to read all")
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
