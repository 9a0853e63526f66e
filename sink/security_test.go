package sink

import (
	"context"
	"crypto/pbkdf2"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/pipeline"
	"github.com/tidemark/tidemark/testenv"
)

const password = "p@ss:/word#"

func (r *rig) signIn(user, password string) *Client {
	return newClient(r.t, Options{Name: r.name, URLs: []string{r.url}, Username: user, Password: password})
}

// addUsers gives each user privileges on the pipeline's indexes. It uses the file
// realm, because the test build cannot create the index that the user API needs.
func (r *rig) addUsers(privileges map[string]string) {
	var cluster struct {
		Nodes map[string]struct {
			Settings struct{ Path struct{ Home string } }
		}
	}
	must(r.t, json.Unmarshal([]byte(r.http("GET", "/_nodes/settings", "")), &cluster))
	salt, encode := make([]byte, 32), base64.StdEncoding.EncodeToString
	hash, err := pbkdf2.Key(sha512.New, password, salt, 10_000, 32)
	must(r.t, err)
	var roles, members, users string
	for user, p := range privileges {
		roles += fmt.Sprintf("%s: {indices: [{names: ['%s*', '%s', '%[3]s-*'], privileges: [%s]}]}\n", user, r.stateIndex(), r.alias, p)
		members += user + ":" + user + "\n"
		users += user + ":{PBKDF2}10000$" + encode(salt) + "$" + encode(hash) + "\n"
	}
	for _, node := range cluster.Nodes {
		for name, text := range map[string]string{"roles.yml": roles, "users_roles": members, "users": users} {
			path := filepath.Join(node.Settings.Path.Home, "config", name)
			must(r.t, os.WriteFile(path+".new", []byte(text), 0o644))
			must(r.t, os.Rename(path+".new", path))
		}
	}
	ctx, cancel := context.WithTimeout(r.ctx, time.Minute)
	defer cancel()
	for user := range privileges {
		for c := r.signIn(user, password); ; time.Sleep(50 * time.Millisecond) {
			_, err := c.Count(ctx, r.alias)
			if !hasStatus(err, http.StatusUnauthorized) && !hasStatus(err, http.StatusForbidden) {
				must(r.t, err)
				break
			}
		}
	}
}

// Only Elasticsearch has security in the builds that the tests use.
func TestLeastPrivilegesAndRequestLimit(t *testing.T) {
	server, err := testenv.StartSearch(t.Context(), testenv.SearchOptions{Engine: "elasticsearch-8", Settings: map[string]string{
		"xpack.security.enabled":               "true",
		"xpack.security.authc.anonymous.roles": "remote_monitoring_collector", // for testenv's health check; every user gets its monitor privilege
		"resource.reload.interval.high":        "100ms",
		"http.max_content_length":              "64kb",
	}})
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	r := &rig{t: t, ctx: t.Context(), url: server.URL(), alias: "items"}
	r.Client = newClient(t, Options{Name: "shop", URLs: []string{r.url}})
	r.addUsers(map[string]string{"nobody": "read", "reader": "read, view_index_metadata", "least": "manage, read, write"})
	equal(t, troubles(t, check(t, r.signIn("least", "wrong one"), r.alias)), "error elasticsearch connection")
	const unrehearsed = "unchecked indexes.items.mappings"
	findings := check(t, r.signIn("reader", password), r.alias)
	equal(t, troubles(t, findings), "error elasticsearch privileges; "+unrehearsed)
	contains(t, fmt.Sprint(findings), "manage, write on items")

	r.Client = r.signIn("least", password)
	equal(t, troubles(t, check(t, r.Client, r.alias)), unrehearsed)
	must(t, r.SaveState(r.ctx, pipeline.State{}, pipeline.Stamp{}))
	must(t, r.RecordFailures(r.ctx, failure("i", "1", 8)))
	must(t, r.ClearFailures(r.ctx, r.failures("i")))
	g := r.generation(1, "", "")
	g.Role = pipeline.Building
	must(t, r.Create(r.ctx, g, nil))
	must(t, r.AddFields(r.ctx, g, []pipeline.Field{field("s", pipeline.FieldText)}))
	sized := func(id string, size int) pipeline.Event {
		return put(g.Index(), id, 8, `{"s":"`+strings.Repeat("x", size)+`"}`)
	}
	rejections, err := r.Write(r.ctx, []pipeline.Event{sized("1", 40_000), sized("2", 5_000_000), sized("3", 40_000), sized("4", 40_000)})
	must(t, err)
	equal(t, verdicts(rejections), "1:refused")
	must(t, r.FinishLoading(r.ctx, g))
	must(t, r.createIndex(r.ctx, "indexes", r.alias, blueprint{Settings: object{}}))
	must(t, r.PointAlias(r.ctx, g, true))
	ids, err := r.listAll(g.Index(), pipeline.Filter{}, 10)
	must(t, err)
	equal(t, ids, []string{"1", "3", "4"})

	// An index that the user may no longer see has not been deleted.
	_, err = r.signIn("nobody", password).Describe(r.ctx, r.alias)
	temporary(t, err)
}

func TestLackOfMonitorIsAWarning(t *testing.T) {
	const all = `{"manage":true,"read":true,"write":true}`
	c := fake(t, always(200, `{"cluster":{"monitor":false},"index":{"tidemark-shop":`+all+`,"tidemark-shop@write":`+all+`}}`))
	equal(t, troubles(t, c.checkPrivileges(t.Context(), nil)), "warning elasticsearch privileges")
}

func TestQuotedAPIKeyIsRedactedInEveryForm(t *testing.T) {
	const pair = "id:the-key"
	encoded := base64.StdEncoding.EncodeToString([]byte(pair))
	for _, given := range []string{pair, encoded} {
		c := newClient(t, Options{Name: "shop", URLs: []string{"127.0.0.1"}, APIKey: given})
		equal(t, c.newStatusError(http.StatusUnauthorized, []byte(encoded+" is "+pair+", so the-key")).text, "*** is ***, so ***")
	}
}
