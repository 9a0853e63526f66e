package migrate

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/config"
)

// Servers returns a configuration with only the servers. The given addresses, if not empty,
// replace the file's. The file's login serves an address that has none.
func (s *Setup) Servers(mysqlURL, clusterURL string) (*config.Config, error) {
	database := map[string]string{"url": cmp.Or(mysqlURL, s.MySQL.URL)}
	if database["url"] == "" {
		return nil, mistake("the file does not say where MySQL is").Fix("add --mysql URL")
	}
	cluster := map[string]string{"url": cmp.Or(clusterURL, s.Cluster.URL)}
	if cluster["url"] == "" {
		cluster = map[string]string{"cloud_id": literally(s.Cluster.CloudID)}
	}
	if s.MySQL.User != "" {
		database["username"] = literally(s.MySQL.User)
	}
	c, err := s.parseServers(database, cluster)
	if blames(err, "mysql.username") { // the address has a user of its own
		delete(database, "username")
		c, err = s.parseServers(database, cluster)
	}
	if err != nil {
		if mysqlURL == "" && blames(err, "mysql.url") || clusterURL == "" && blames(err, "elasticsearch.url") {
			return nil, model.Mistake("", "the file's address will not do, so give %v", err).Fix("a flag replaces the file's address")
		}
		return nil, err
	}
	if m := &c.MySQL; m.Password == "" {
		if s.MySQL.User == "" || s.MySQL.User == m.Username {
			m.Password = config.Secret(s.MySQL.Password)
		}
		m.Password = cmp.Or(config.Secret(os.Getenv("MYSQL_PASSWORD")), m.Password)
	}
	if e := &c.Elasticsearch; e.Username == "" && s.Cluster.APIKey != "" {
		e.APIKey = config.Secret(s.Cluster.APIKey)
	} else if e.Username == "" {
		e.Username = s.Cluster.User
		if e.Username == unknownUser {
			s.Notes.Omit("the cluster's user, whose variable is not set")
		}
	}
	if s.Tool == "" {
		return c, nil
	}
	if mysqlURL != "" {
		s.keepSession(&c.MySQL)
	}
	if zone, known := config.ParseZone(s.TimeZone); s.TimeZone != "" && known {
		c.MySQL.TimeZone = zone
	} else if s.TimeZone != "" {
		s.Notes.Omit("the time zone, which is not a known one; set mysql.time_zone")
	}
	s.noteIgnored(c.Notices)
	c.Notices = nil
	return c, nil
}

var sessionParameter = regexp.MustCompile(`(?i)[?&]((?:sessionVariables|connectionCollation|initSql)=[^&]*)`)

// sessionParameters returns the part of a JDBC address's query that changes what SQL means.
func sessionParameters(address string) string {
	return strings.Join(lists.Map(sessionParameter.FindAllStringSubmatch(address, -1), func(found []string) string { return found[1] }), "&")
}

// keepSession adds the session variables of the file's address to the address that replaces it, since the
// statements were written for them.
func (s *Setup) keepSession(m *config.MySQL) {
	old, err := s.parseServers(map[string]string{"url": "mysql://init@localhost/init?" + sessionParameters(s.MySQL.URL)}, map[string]string{"url": "http://localhost:9200"})
	if err != nil {
		s.Notes.Omit("the session variables of the file's address, which are not plain values. Set any that SQL depends on, such as sql_mode, in --mysql")
		return
	}
	m.TimeZone = cmp.Or(m.TimeZone, old.MySQL.TimeZone)
	for _, name := range slices.Sorted(maps.Keys(old.MySQL.SessionVariables)) {
		value := old.MySQL.SessionVariables[name]
		switch own, set := m.SessionVariables[name]; {
		case m.SessionVariables == nil:
			m.SessionVariables = map[string]string{name: value}
		case !set:
			m.SessionVariables[name] = value
		case !strings.EqualFold(own, value):
			s.Notes.Omit("%s of the file's address, since --mysql sets another", name)
		}
	}
	s.noteIgnored(old.Notices)
}

func (s *Setup) noteIgnored(notices []string) {
	for _, notice := range notices {
		if s.Tool != Logstash || !strings.Contains(notice, "tinyint1isbit of") {
			s.Notes.Omit("%s", strings.Replace(notice, " of mysql.url is ignored", " of MySQL's address", 1))
		}
	}
}

// blames reports whether one of a configuration's mistakes is in the key, or in an entry of its list.
func blames(err error, key string) bool {
	if all, ok := err.(interface{ Unwrap() []error }); ok {
		return slices.ContainsFunc(all.Unwrap(), func(err error) bool { return blames(err, key) })
	}
	mistake, ok := errors.AsType[*model.ConfigError](err)
	return ok && strings.HasPrefix(mistake.Key, key)
}

// parseServers reads addresses as a configuration file's would be read.
func (s *Setup) parseServers(database, cluster map[string]string) (*config.Config, error) {
	mysql, err := sectionOf(database, s.MySQLTLS)
	if err != nil {
		return nil, err
	}
	elasticsearch, err := sectionOf(cluster, s.ClusterTLS)
	if err != nil {
		return nil, err
	}
	c, err := config.ParseFlags(fmt.Appendf(nil, `{"name": "init", "indexes": {"init": {"table": "init"}}, "mysql": %s, "elasticsearch": %s}`, mysql, elasticsearch))
	if err == nil {
		c.MySQL.TLSKeys, c.Elasticsearch.TLSKeys = s.MySQLTLS, s.ClusterTLS
	}
	return c, err
}

// sectionOf returns the JSON of a server's keys, of which there is at least one.
func sectionOf(keys map[string]string, tls config.TLSKeys) ([]byte, error) {
	section, err := json.Marshal(keys)
	if err != nil || tls == (config.TLSKeys{}) {
		return section, err
	}
	under := map[string]string{}
	for key, value := range tls.All {
		under[key] = literally(value)
	}
	text, err := json.Marshal(under)
	return fmt.Appendf(nil, `{"tls": %s, %s`, text, section[1:]), err
}
