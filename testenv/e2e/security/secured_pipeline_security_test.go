//go:build security

package security

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

// TestSecurity's parts share the servers and one pipeline, so they run in turn.
// Each sweeps all that it sees for secrets.
func TestSecurity(t *testing.T) {
	v := newVault(t)
	v.CreateItems(50)
	t.Run("commands before the first run", func(t *testing.T) { testFirstCommands(v.in(t)) })
	t.Run("pipeline", func(t *testing.T) { testSecurePipeline(v.in(t)) })
	t.Run("logins", func(t *testing.T) { testLogins(t, v) })
	t.Run("check", func(t *testing.T) { testCheckOfPrivileges(v.in(t)) })
	t.Run("refusals", func(t *testing.T) { testRefusals(t, v) })
}

func testFirstCommands(v *vault) {
	v.with("")
	v.matches(v.command(0, "preview", v.Alias("items"), "7"), `"name": ?"old"`)
	v.matches(v.command(0, "check"), "manage_index_templates")

	initialise := func(status int, password, authority string) string {
		args := []string{"init", "--table", "items",
			"--mysql", fmt.Sprintf("mysql://%s@%s/shop", url.UserPassword("search", v.secrets[password]), v.mysql.Addr()),
			"--elasticsearch", fmt.Sprintf("https://%s@%s", url.UserPassword("search", v.secrets["search"]), v.elastic.Addr())}
		return v.command(status, append(args, "--mysql-ca-file", v.file(authority), "--mysql-cert-file", v.file("client.pem"), "--mysql-key-file", v.file("client.key"))...)
	}
	v.matches(initialise(0, "mysql", "ca.pem"), `(?s)\$\{MYSQL_PASSWORD\}.*tls:\s+ca_file: .*ca.pem.*cert_file: .*key_file: .*verify: full`)
	v.matches(initialise(2, "wrong", "ca.pem"), "Access denied")
	v.matches(initialise(2, "mysql", "other-ca.pem"), "unknown authority.*--mysql-ca-file")
}

func testSecurePipeline(v *vault) {
	items := v.Alias("items")
	v.with("{kafka: {sasl: {mechanism: SCRAM-SHA-256, username: sink}}, log: {format: json}}")
	sink := v.Start("run", "--role", "sink")
	v.with("kafka: {sasl: {mechanism: PLAIN, username: capture}}")
	capture := v.Start("run", "--role", "capture")
	v.command(0, "wait")
	v.Equal("items", rig.ItemsOracle)

	// Only the binlog tells of a delete.
	v.Exec("UPDATE items SET name = 'live' WHERE id = 1; DELETE FROM items WHERE id = 2")
	v.command(0, "wait")
	v.Equal("items", rig.ItemsOracle)

	v.command(0, "rebuild", items)
	v.Equal("items", rig.ItemsOracle)
	v.matches(v.command(0, "verify", "--json"), `"checked": ?49`)
	v.stored(http.MethodDelete, "/"+items+"/_doc/3")
	v.command(0, "verify", "--repair")
	v.command(0, "replay", items, "--from", "1h")
	v.command(0, "rollback", items)
	v.Equal("items", rig.ItemsOracle)

	// A keyword this long is refused, so that there is a failure to show.
	v.Exec("ALTER TABLE items MODIFY name TEXT NOT NULL; UPDATE items SET name = REPEAT('x', 40000) WHERE id = 4")
	v.command(3, "wait")
	v.matches(v.command(0, "failures", "list", "--json"), "failed to parse field")
	v.matches(v.command(0, "status", "--json"), items+"-000002")
	v.matches(v.command(0, "status"), items)
	v.matches(v.command(0, "jobs", "list", "--json"), "rebuild")

	for _, process := range []*rig.Daemon{capture, sink} {
		v.sweepHTTP(process)
	}
	v.sweepStored()
	v.Exec("UPDATE items SET name = 'short' WHERE id = 4")
	v.command(0, "wait")

	// A secret in a row must turn up wherever rows go, or the sweep is blind there.
	planted := sweep{}
	planted.add("planted", "Planted0in0a0row")
	v.Exec("UPDATE items SET name = TO_BASE64('user:Planted0in0a0row') WHERE id = 5")
	v.command(0, "wait")
	_, page := v.fetch(capture.Site(), http.MethodGet, "/v1/document?index="+items+"&id=5", v.secrets["token"])
	for place, text := range map[string]string{"Kafka": v.records(), "HTTP": page, "preview": v.command(0, "preview", items, "5")} {
		if !slices.Contains(planted.find(text), "planted") {
			v.Errorf("the sweep misses a secret planted in %s", place)
		}
	}

	for process, line := range map[*rig.Daemon]string{capture: "msg=leading", sink: `"msg":"applying events`} {
		process.Terminate()
		result, err := process.Wait(v.Ctx)
		v.matches(v.ended(0, process.String(), result, err), line)
	}
}

// stored sends a request to Elasticsearch as its administrator, and sweeps the answer.
func (v *vault) stored(method, path string) string {
	v.Helper()
	status, body, err := v.Engine.Do(v.Ctx, method, path, nil)
	v.Must(err)
	if status != http.StatusOK {
		v.Failf("%s %s: status %d: %s", method, path, status, body)
	}
	v.clean(path, string(body))
	return string(body)
}

func (v *vault) records() string {
	var text strings.Builder
	for _, record := range v.ReadTopic(v.Pipeline()) {
		fmt.Fprintln(&text, record.Key, record.Header, record.Value)
	}
	return text.String()
}

// sweepStored also requires something known of each place, so that an empty answer cannot pass.
func (v *vault) sweepStored() {
	v.Helper()
	v.stored(http.MethodPost, "/_refresh")
	v.matches(v.stored(http.MethodGet, "/"+v.Pipeline()+"/_search?size=10000"), `"epoch"`)
	v.matches(v.stored(http.MethodGet, "/"+v.Pipeline()), `"mappings"`)
	generations := v.Status().Indexes[v.Alias("items")].Generations
	if len(generations) == 0 {
		v.Error("there is no generation to sweep")
	}
	for _, generation := range generations {
		v.matches(v.stored(http.MethodGet, "/"+generation.Index), `"_meta".*"definition"`)
	}
	records := v.records()
	v.clean("the topic", records)
	v.matches(records, `1 put .*"name":"old"`)
}

func (v *vault) fetch(site, method, path, token string) (int, string) {
	v.Helper()
	request, err := http.NewRequestWithContext(v.Ctx, method, site+path, nil)
	v.Must(err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	v.Must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	v.Must(err)
	v.clean(method+" "+path, fmt.Sprintln(response.Header, string(body)))
	return response.StatusCode, string(body)
}

func (v *vault) sweepHTTP(process *rig.Daemon) {
	site, token := process.Site(), v.secrets["token"]
	for _, route := range []struct {
		path   string
		open   bool
		status int
		holds  string
	}{
		{"/", true, http.StatusOK, "(?i)<html"},
		{"/healthz", true, http.StatusOK, `"ok"`},
		{"/readyz", true, http.StatusOK, `"ok"`},
		{"/metrics", false, http.StatusOK, "tidemark_"},
		{"/v1/status", false, http.StatusOK, `"leader"`},
		{"/v1/wait", false, http.StatusConflict, `"error"`},
		{"/v1/history", false, http.StatusOK, `^[\[{]`},
		{"/v1/failures", false, http.StatusOK, "failed to parse field"},
		{"/v1/document?index=" + v.Alias("items") + "&id=1", false, http.StatusOK, "live"},
	} {
		expect := func(method, token string, want int) string {
			status, body := v.fetch(site, method, route.path, token)
			if status != want {
				v.Errorf("%s: %s %s: status %d, want %d: %.300s", process, method, route.path, status, want, body)
			}
			return body
		}
		v.matches(expect(http.MethodGet, token, route.status), route.holds)
		expect(http.MethodPost, token, http.StatusMethodNotAllowed)
		without := http.StatusUnauthorized
		if route.open {
			without = route.status
		}
		expect(http.MethodGet, "", without)
		expect(http.MethodGet, v.secrets["wrong-key"], without)
	}
}

// byKey signs in to the gateway, which a cloud id names, with the API key in a file.
func (v *vault) byKey(file string) string {
	return fmt.Sprintf(`elasticsearch: {url: null, username: null, password_file: null, cloud_id: %q, api_key_file: %q}`, cloudID(v.gateway), v.file(file))
}

func testLogins(t *testing.T, v *vault) {
	inURLs := fmt.Sprintf(`{log: {format: json},
		mysql: {password_file: null, url: "mysql://%s@%s/shop"},
		elasticsearch: {username: null, password_file: null, url: "https://%s@%s"}}`,
		url.UserPassword("search", v.secrets["mysql"]), v.mysql.Addr(), url.UserPassword("search", v.secrets["search"]), v.elastic.Addr())
	for _, login := range []struct{ name, changes string }{
		{"SCRAM-SHA-512", ""},
		{"certificate alone to Kafka", fmt.Sprintf("kafka: {sasl: null, brokers: [%q]}", v.kafka.ListenerAddr("SSL"))},
		{"passwords in URLs", inURLs},
		{"cloud id", fmt.Sprintf("elasticsearch: {url: null, cloud_id: %q}", cloudID(v.elastic.Addr()))},
		{"API key as id and key", v.byKey("api-key")},
		{"encoded API key", v.byKey("api-key.encoded")},
		{"poll mode without Kafka", fmt.Sprintf(`{kafka: null, mysql: {mode: poll, url: "mysql://search_poll@%s/shop"}}`, v.mysql.Addr())},
	} {
		t.Run(login.name, func(t *testing.T) {
			v := v.in(t)
			v.with(login.changes)
			v.Exec(fmt.Sprintf("UPDATE items SET name = '%s' WHERE id = 10", login.name))
			v.command(0, "run", "--once")
			v.Equal("items", rig.ItemsOracle)
			v.sweepStored()
		})
	}
}

func testCheckOfPrivileges(v *vault) {
	v.with("{kafka: {sasl: {username: checker}}, elasticsearch: {username: rehearser}}")
	output := v.command(0, "check")
	if regexp.MustCompile(`manage_index_templates|DescribeConfigs`).MatchString(output) {
		v.Errorf("check asks for a privilege that it has:\n%s", output)
	}
	v.with("elasticsearch: {username: reader}")
	v.matches(v.command(2, "check"), "write on "+v.Alias("items"))
	v.with(fmt.Sprintf(`mysql: {url: "mysql://search_poll@%s/shop"}`, v.mysql.Addr()))
	v.matches(v.command(2, "check"), "REPLICATION SLAVE")
}
