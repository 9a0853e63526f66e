//go:build full

package sink

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/sink/internal/engine"
	"github.com/tidemark/tidemark/sink/internal/rawjson"
	"github.com/tidemark/tidemark/testenv"
)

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
	r.pipeline.Name = "shop"
	r.Client = newClient(t, Options{Name: "shop", URLs: []string{r.url}})
	r.addUsers(map[string]string{"nobody": "read", "reader": "read, view_index_metadata", "least": "manage, read, write"})
	equal(t, troubles(t, checkAlias(t, r.signIn("least", "wrong one"), r.alias)), "error elasticsearch connection")
	const unrehearsed = "unchecked indexes.items.mappings"
	findings := checkAlias(t, r.signIn("reader", password), r.alias)
	equal(t, troubles(t, findings), "error elasticsearch privileges; "+unrehearsed)
	contains(t, fmt.Sprint(findings), "manage, write on items")

	r.Client = r.signIn("least", password)
	equal(t, troubles(t, checkAlias(t, r.Client, r.alias)), unrehearsed)
	must(t, r.Store.State().Save(r.ctx, model.State{}, model.Stamp{}))
	must(t, r.Store.RecordFailures(r.ctx, failure("i", "1", 8)))
	must(t, r.Store.ClearFailures(r.ctx, r.failures("i")))
	g := r.generation(1, "", "")
	g.Role = model.Building
	must(t, r.Cluster.Create(r.ctx, g, nil))
	must(t, r.Cluster.AddFields(r.ctx, g, []model.Field{field("s", model.FieldText)}))
	sized := func(id string, size int) model.Event {
		return put(g.Index(), id, 8, `{"s":"`+strings.Repeat("x", size)+`"}`)
	}
	rejections, err := r.Cluster.Write(r.ctx, []model.Event{sized("1", 40_000), sized("2", 5_000_000), sized("3", 40_000), sized("4", 40_000)})
	must(t, err)
	equal(t, verdicts(rejections), "1:refused")
	must(t, r.Cluster.FinishLoading(r.ctx, g))
	must(t, r.engine.CreateIndex(r.ctx, "indexes", r.alias, engine.Blueprint{Settings: rawjson.Object{}}))
	must(t, r.Cluster.PointAlias(r.ctx, g, true))
	ids, err := r.listAll(g.Index(), model.Filter{}, 10)
	must(t, err)
	equal(t, ids, []string{"1", "3", "4"})

	// An index that the user may no longer see has not been deleted.
	_, err = r.signIn("nobody", password).Cluster.Describe(r.ctx, r.alias)
	temporary(t, err)
}
