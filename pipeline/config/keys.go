package config

import (
	"log/slog"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/login"
)

const (
	noLimit       = 1<<31 - 1
	year          = 365 * day
	defaultListen = "127.0.0.1:7878"
)

// A name must suit an index, a topic and a consumer group alike.
var pipelineName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,199}$`)

func readConfig(root *section) *Config {
	defer root.close()
	name := root.get("name")
	c := &Config{Name: name.required("the pipeline a name, such as shop; it names the state index and the topic")}
	if !pipelineName.MatchString(c.Name) {
		name.fail("%q cannot name an index and a topic; use up to 200 of a-z 0-9 . _ -, starting with a letter or digit", name.written)
	}
	c.readDatabases(root.get("mysql").section())
	c.Elasticsearch = readElasticsearch(root.get("elasticsearch").section())
	c.readKafka(root.get("kafka").section())
	c.Embedders = readEmbedders(root.get("embedders"))
	c.loadIndexes(root.get("indexes"))
	c.HTTP = readHTTP(root.get("http").section())
	c.Log = readLog(root.get("log").section())
	c.readScan(root.get("scan").section())
	c.readLimits(root.get("limits").section())
	c.readUpkeep(root)
	c.Tuning.Lease = root.get("lease").duration(10*time.Second, time.Second, 5*time.Minute)
	c.Tuning.Lanes = root.get("lanes").integer(4, 1, 64)
	c.Tuning.StallAfter = root.get("stall_after").duration(time.Minute, time.Second, day)
	if c.MySQL.Poll {
		c.tuneForPolling()
	}
	c.shareAmongServers()
	return c
}

// tuneForPolling schedules the repair that finds what polling cannot see, and
// keeps the wait for the next round from counting as a stall.
func (c *Config) tuneForPolling() {
	t := &c.Tuning
	if t.VerifyEvery == 0 || t.VerifyEvery > c.MySQL.ReconcileInterval {
		t.VerifyEvery = c.MySQL.ReconcileInterval
	}
	t.Polled, t.VerifyRepairs = true, true
	t.StallAfter += c.MySQL.PollInterval + t.Windows.Margin
}

func (c *Config) readScan(s *section) {
	defer s.close()
	c.Tuning.PageSize = s.get("page_size").integer(2000, 1, 10_000)
	c.Tuning.Windows.Overlap = s.get("overlap").duration(2*time.Minute, 0, 30*day)
	c.Tuning.Windows.Margin = s.get("safety_margin").duration(5*time.Second, 0, day)
	c.Tuning.MaxRowsPerSecond = s.get("max_rows_per_second").integer(0, 0, noLimit)
	order := s.get("order").choice("auto", "updated_at", "primary_key")
	c.Tuning.ScanByTime, c.Tuning.ScanByKey = order == "updated_at", order == "primary_key"
	c.MySQL.PollInterval = s.get("poll_interval").duration(5*time.Second, 10*time.Millisecond, day)
	c.MySQL.ReconcileInterval = s.get("reconcile_interval").duration(time.Hour, time.Second, year)
	c.MySQL.MaxThreadsRunning = s.get("max_threads_running").integer(32, 0, noLimit)
}

func (c *Config) readLimits(s *section) {
	defer s.close()
	c.MySQL.MaxDocumentBytes = s.get("max_document_bytes").size(8<<20, 64, 1<<30)
	c.MySQL.MaxArrayLength = s.get("max_array_length").integer(10_000, 1, noLimit)
	c.Tuning.MaxFailures = s.get("max_failures").integer(1000, 1, noLimit)
}

func (c *Config) readUpkeep(root *section) {
	rebuild := root.get("rebuild").section()
	defer rebuild.close()
	c.Tuning.KeepPrevious = rebuild.get("keep_previous").duration(day, 0, year)

	expiry := root.get("expiry").section()
	defer expiry.close()
	c.Tuning.ExpireEvery = expiry.get("interval").duration(time.Minute, time.Second, year)
	c.Tuning.ExpireRowsPerSecond = expiry.get("max_rows_per_second").integer(2000, 0, noLimit)

	verify := root.get("verify").section()
	defer verify.close()
	c.Tuning.VerifyEvery = verify.get("interval").duration(day, 0, year)
	c.Tuning.VerifyRepairs = verify.get("repair").flagOr(true)
	c.Tuning.VerifyRowsPerSecond = verify.get("max_rows_per_second").integer(2000, 0, noLimit)
}

func readHTTP(s *section) HTTP {
	defer s.close()
	listen := s.get("listen")
	h := HTTP{Listen: listen.textOr(defaultListen), Chosen: listen.text() != "", Token: s.secret("token", new(login.Files))}
	if token := s.get("token"); token.given() && h.Token == "" && !strings.HasSuffix(token.written, ":-}") {
		token.fail("the token is empty, which would let everyone in; leave the key out if that is meant")
	}
	if on, isFlag := parseBool(h.Listen); isFlag && !on {
		h.Listen = ""
		return h
	}
	if !strings.Contains(h.Listen, ":") {
		h.Listen = "127.0.0.1:" + h.Listen
	}
	h.Listen = strings.TrimSuffix(strings.TrimPrefix(h.Listen, "http://"), "/")
	_, port, err := net.SplitHostPort(h.Listen)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		listen.fail("%q is not an address; give host:port, such as %s, or off", listen.written, defaultListen)
	}
	return h
}

func readLog(s *section) Log {
	defer s.close()
	levels := map[string]slog.Level{
		"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "warning": slog.LevelWarn, "error": slog.LevelError,
	}
	return Log{
		JSON:  s.get("format").choice("text", "json") == "json",
		Level: levels[s.get("level").choice("info", "debug", "warn", "warning", "error")],
	}
}
