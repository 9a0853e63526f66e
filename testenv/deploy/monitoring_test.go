//go:build deploy

package deploy

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// startPrometheus scrapes the pods with the shipped configuration, only more often.
func startPrometheus(t *testing.T, pods []pod) (addr string) {
	var targets []string
	for _, p := range pods {
		targets = append(targets, p.addr)
	}
	dir, addr := t.TempDir(), freeAddr(t)
	write(t, dir, "alerts.yaml", read(t, deployed("prometheus/alerts.yaml")))
	write(t, dir, "tidemark-token", secret["token"]+"\n")
	config := write(t, dir, "prometheus.yaml", edit(t, read(t, deployed("prometheus/prometheus.yaml")),
		"127.0.0.1:7878", strings.Join(targets, `", "`), "15s", "3s"))
	tool(t, dir, "promtool", "check", "config", config)
	serve(t, "prometheus", "--config.file", config, "--storage.tsdb.path", filepath.Join(dir, "data"), "--web.listen-address", addr)
	return addr
}

// hasData is nil if a PromQL expression is valid and gives at least one series.
func hasData(prometheus, expression string) error {
	response, err := http.PostForm("http://"+prometheus+"/api/v1/query", url.Values{"query": {expression}})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var answer struct {
		Error string
		Data  struct{ Result []json.RawMessage }
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return err
	}
	if len(answer.Data.Result) == 0 {
		return fmt.Errorf("no data for %s %s", expression, answer.Error)
	}
	return nil
}

// dashboardQueries returns each panel's PromQL. A label that a legend shows must be there too.
func dashboardQueries(t *testing.T) (queries []string) {
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	must(t, json.Unmarshal([]byte(read(t, deployed("grafana/tidemark.json"))), &dashboard))
	legendLabel := regexp.MustCompile(`{{(\w+)}}`)
	for _, panel := range dashboard.Panels {
		if len(panel.Targets) == 0 {
			t.Errorf("the panel %s has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
			for _, label := range legendLabel.FindAllStringSubmatch(target.LegendFormat, -1) {
				queries = append(queries, fmt.Sprintf(`(%s) unless on (%s) vector(1)`, target.Expr, label[1]))
			}
		}
	}
	if len(queries) == 0 {
		t.Fatal("the dashboard has no panels")
	}
	return queries
}

// A misspelt metric is valid PromQL, and makes an alert that never fires.
func TestAlertsAndDashboardFindRealMetrics(t *testing.T) {
	binary, _ := unpack(t, thisPlatform)
	s := newShop(t)
	const slowJobs = "scan: {page_size: 10, max_rows_per_second: 10}\n"
	pods := append(s.startPods(binary, "tidemark-capture", slowJobs), s.startPods(binary, "tidemark-sink", slowJobs)...)
	prometheus, cli := startPrometheus(t, pods), pods[0].instance

	// Some metrics exist only after a comparison, and some only while a job is open.
	s.equal(cli, wholeProducts, 5)
	s.succeed(cli, "verify", "--repair")
	s.exec(strings.Repeat("INSERT INTO shop.products (title, price) SELECT title, price FROM shop.products;", 9) + "ANALYZE TABLE shop.products")
	rebuild, err := cli.Start("rebuild", s.id)
	must(t, err)
	t.Cleanup(func() { must(t, rebuild.Kill()) })

	queries := append(dashboardQueries(t), fmt.Sprintf(`sum(up{job="tidemark"}) == %d`, len(pods)))
	shipped := read(t, deployed("prometheus/alerts.yaml")) + read(t, deployed("grafana/tidemark.json"))
	for _, metric := range regexp.MustCompile(`tidemark_\w+`).FindAllString(shipped, -1) {
		queries = append(queries, metric+`{pipeline="$pipeline"}`)
	}
	variables := strings.NewReplacer("$pipeline", s.id, "$index", ".+", "$__rate_interval", "1m")
	until(t, func() (err error) {
		for _, query := range queries {
			err = errors.Join(err, hasData(prometheus, variables.Replace(query)))
		}
		return err
	})
}
