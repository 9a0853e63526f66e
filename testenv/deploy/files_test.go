//go:build deploy

package deploy

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestDockerfileAndDashboard(t *testing.T) {
	dir := t.TempDir()
	lint := filepath.Join(dir, "lint")
	tool(t, deployed("internal/lint"), "env", "GOWORK=off", "go", "build", "-o", lint, ".")
	for _, c := range []struct{ kind, file, good, bad, mistake string }{
		{"dockerfile", "Dockerfile", "USER 65532:65532", "", "runs as root"},
		{"dockerfile", "Dockerfile", " AS build", " as build", "FromAsCasing"},
		{"dashboard", "grafana/tidemark.json", `"gridPos"`, `"gridPosition"`, "gridPosition"},
		{"dashboard", "grafana/tidemark.json", `"legendFormat"`, `"legend"`, "legend"},
	} {
		tool(t, root, lint, c.kind, deployed(c.file))
		refuses(t, c.mistake, lint, c.kind, write(t, dir, "spoilt", edit(t, read(t, deployed(c.file)), c.good, c.bad)))
	}
}

type composeService struct {
	Build       *struct{ Context, Dockerfile string }
	Environment map[string]string
	Volumes     []struct{ Type, Source string }
	Ports       []struct {
		HostIP string `json:"host_ip"`
		Target int
	}
}

// composeServices returns the services as Compose itself resolves them.
func composeServices(t *testing.T) map[string]composeService {
	t.Helper()
	var project struct{ Services map[string]composeService }
	must(t, json.Unmarshal([]byte(tool(t, deployed("compose"), "docker-compose", "config", "--format", "json")), &project))
	return project.Services
}

func TestCompose(t *testing.T) {
	services := composeServices(t)
	for _, name := range []string{"tidemark", "mysql", "kafka", "elasticsearch"} {
		if _, ok := services[name]; !ok {
			t.Errorf("there is no service %s", name)
		}
	}
	// Compose checks no paths until it starts something.
	exists := func(path string) {
		if _, err := os.Stat(path); err != nil {
			t.Error(err)
		}
	}
	for name, service := range services {
		for _, port := range service.Ports {
			if port.HostIP != "127.0.0.1" {
				t.Errorf("%s publishes port %d beyond loopback", name, port.Target)
			}
		}
		for _, volume := range service.Volumes {
			if volume.Type == "bind" {
				exists(volume.Source)
			}
		}
		if build := service.Build; build != nil {
			exists(filepath.Join(build.Context, build.Dockerfile))
		}
	}
	spoilt := edit(t, read(t, deployed("compose/compose.yaml")), "read_only:", "readonly:")
	refuses(t, "readonly", "docker-compose", "-f", write(t, t.TempDir(), "compose.yaml", spoilt), "config")
}

func TestSystemdUnit(t *testing.T) {
	binary, _ := unpack(t, thisPlatform)
	dir := t.TempDir()
	unit := edit(t, read(t, deployed("systemd/tidemark.service")), "/usr/local/bin/tidemark", string(binary))
	// Without the option, a misspelt setting is only a warning.
	verify := []string{"systemd-analyze", "verify", "--recursive-errors=no", write(t, dir, "tidemark.service", unit)}
	tool(t, dir, verify...)
	// The exposure must be at most 2.0 of 10.
	tool(t, dir, "systemd-analyze", "security", "--offline=true", "--threshold=20", filepath.Join(dir, "tidemark.service"))

	write(t, dir, "tidemark.service", edit(t, unit, "DynamicUser", "DynamicUsers"))
	refuses(t, "DynamicUsers", verify...)
}

func TestAlertRules(t *testing.T) {
	dir := deployed("prometheus")
	tool(t, dir, "promtool", "check", "rules", "--lint-fatal", "alerts.yaml")
	tool(t, dir, "promtool", "test", "rules", "alerts_test.yaml")

	rules, tests := read(t, filepath.Join(dir, "alerts.yaml")), read(t, filepath.Join(dir, "alerts_test.yaml"))
	for _, alert := range regexp.MustCompile(`- alert: (\w+)`).FindAllStringSubmatch(rules, -1) {
		if !strings.Contains(tests, "- alertname: "+alert[1]+"\n") || !strings.Contains(tests, "{alertname: "+alert[1]+",") {
			t.Errorf("%s needs a test in which it fires, and one in which it does not", alert[1])
		}
	}
	spoilt := t.TempDir()
	write(t, spoilt, "alerts.yaml", edit(t, rules, "max by", "sum by"))
	refuses(t, "TidemarkLagging", "promtool", "test", "rules", write(t, spoilt, "alerts_test.yaml", tests))
}
