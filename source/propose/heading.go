package propose

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"hash/crc32"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/urltext"
	"github.com/tidemark/tidemark/pipeline/config"
	"github.com/tidemark/tidemark/source/propose/internal/draft"
)

// heading returns a configuration up to its first index.
func heading(c *config.Config, index string, obstacle *model.Finding, poll bool) []string {
	m := c.MySQL
	lines := []string{
		"# Next: tidemark check, tidemark preview " + index + " ID, tidemark run",
		"name: " + config.Quote(pipelineName(m.Database, index)) + "  # names the state index and the topic",
		"mysql:",
		"  url: " + mysqlURL(m),
	}
	if keys := m.TLSKeys; keys != (config.TLSKeys{}) {
		keys.Verify = verification(m.TLS) // the URL may have said it
		lines = append(lines, tlsLines(keys)...)
	} else if m.TLS != nil {
		lines = append(lines, "  tls: {verify: "+verification(m.TLS)+"}")
	} else if m.TLSOff {
		lines = append(lines, "  tls: false  # as the address said; remove this to use TLS where MySQL offers it")
	}
	if m.TimeZone != nil {
		lines = append(lines, "  time_zone: "+config.Quote(m.TimeZone.String()))
	}
	if obstacle != nil {
		lines = append(lines, "  # The binlog cannot be followed: "+draft.Comment(obstacle.Seen)+".", "  # To fix that: "+draft.Comment(obstacle.Fix))
	}
	if poll {
		lines = append(lines, "  mode: poll  # finds changes by their time; hard deletes wait for the hourly reconcile")
	}
	lines = append(lines, clusterLines(c.Elasticsearch)...)
	return append(lines, "# kafka: {brokers: [127.0.0.1:9092]}  # without it, everything runs in one process", "indexes:")
}

var (
	notInIndexName    = regexp.MustCompile(`[^\pL\pN_.$-]+`)
	notInPipelineName = regexp.MustCompile(`[^a-z0-9_.-]+`)
	qualifier         = regexp.MustCompile("^(`[^`]+`|[^.`]+)\\.")
)

func indexName(table string) string {
	return plainName(strings.Trim(qualifier.ReplaceAllString(table, ""), "`"))
}

func plainName(name string) string {
	return cmp.Or(strings.TrimLeft(notInIndexName.ReplaceAllString(strings.ToLower(name), "_"), "_.-"), "documents")
}

// pipelineName is different for each table, since two pipelines of one name are one.
func pipelineName(database, index string) string {
	whole := strings.ToLower(database) + "-" + index
	name := strings.TrimLeft(notInPipelineName.ReplaceAllString(whole, ""), "_.-")
	if name != whole {
		name += fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(whole)))
	}
	return name
}

func mysqlURL(m config.MySQL) string {
	password := "${MYSQL_PASSWORD}"
	if m.Password == "" {
		password = "${MYSQL_PASSWORD:-}"
	}
	login := "mysql://" + urltext.Escape(m.Username) + ":" + password + "@"
	host := m.Address
	var parameters []string
	if m.Network == "unix" {
		host, parameters = "localhost", []string{"socket=" + urltext.Escape(m.Address)}
	}
	for _, name := range slices.Sorted(maps.Keys(m.SessionVariables)) {
		parameters = append(parameters, name+"="+urltext.Escape(m.SessionVariables[name]))
	}
	return strings.TrimSuffix(login+host+"/"+urltext.Escape(m.Database)+"?"+strings.Join(parameters, "&"), "?")
}

func verification(c *tls.Config) string {
	switch {
	case !c.InsecureSkipVerify:
		return "full"
	case c.VerifyConnection != nil:
		return "ca"
	}
	return "none"
}

func clusterLines(e config.Elasticsearch) []string {
	lines := []string{"elasticsearch:", "  url: " + strings.Join(e.URLs, ",")}
	if e.CloudID != "" {
		lines[1] = "  cloud_id: " + strconv.Quote(e.CloudID)
	}
	if e.Username != "" {
		lines = append(lines, "  username: "+config.Quote(e.Username), "  password: ${ELASTICSEARCH_PASSWORD}")
	}
	if e.APIKey != "" {
		lines = append(lines, "  api_key: ${ELASTICSEARCH_API_KEY}")
	}
	return append(lines, tlsLines(e.TLSKeys)...)
}

func tlsLines(keys config.TLSKeys) (lines []string) {
	for key, value := range keys.All {
		lines = append(lines, "    "+key+": "+config.Quote(value))
	}
	if lines == nil {
		return nil
	}
	return append([]string{"  tls:"}, lines...)
}
