package testenv

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// SearchOptions choose a search server.
type SearchOptions struct {
	// Engine is "elasticsearch-7", "elasticsearch-8", "elasticsearch-9", "opensearch-2" or "opensearch-3".
	// Empty means TIDEMARK_TEST_ENGINE, or else elasticsearch-8.
	Engine string
	// WithoutKNN leaves out OpenSearch's k-NN plugin. That has no native libraries, so only the engine lucene works.
	WithoutKNN bool
	// Settings are added to the node's settings file, and win over those set here.
	Settings map[string]string
	// Files are written to the node's config folder, by name.
	Files map[string]string
	// HTTPS is the way in to a node whose settings turn TLS on.
	HTTPS http.RoundTripper
}

// Search is one node of an Elasticsearch or OpenSearch cluster.
type Search struct {
	server
	url    string
	client http.Client
}

// StartSearch starts a new, empty cluster of one node, by default without security, and waits until it can be written.
func StartSearch(ctx context.Context, opts SearchOptions) (*Search, error) {
	nodes, err := StartSearchCluster(ctx, opts)
	if err != nil {
		return nil, err
	}
	return nodes[0], nil
}

// StartSearchCluster is StartSearch with a node for each of the options. The first chooses the engine.
// Several nodes are named node-1, node-2 and so on, and any of them can be elected master.
func StartSearchCluster(ctx context.Context, each ...SearchOptions) ([]*Search, error) {
	if len(each) == 0 {
		return nil, errors.New("a search cluster needs a node")
	}
	engine, err := findEngine(each[0].Engine)
	if err != nil {
		return nil, err
	}
	java, home, err := engine.install(ctx)
	if err != nil {
		return nil, err
	}
	account, err := unprivileged()
	if err != nil {
		return nil, err
	}
	cluster, nodes := make([]*Search, len(each)), make([]node, len(each))
	for i, opts := range each {
		s := &Search{client: http.Client{Transport: opts.HTTPS}}
		s.ready = s.ping
		cluster[i], nodes[i] = s, node{&s.server, 2, func() error {
			s.url, s.pidFile = "http://"+s.addr, s.path("tmp", "server.pid")
			if opts.HTTPS != nil {
				s.url = "https://" + s.addr
			}
			if err := s.layOut(engine, home, opts, cluster); err != nil {
				return err
			}
			if engine.product == openSearch && !each[0].WithoutKNN {
				if err := engine.addKNN(ctx, s.path("home", "plugins")); err != nil {
					return err
				}
			}
			java := java
			if account != nil {
				// The account cannot enter root's home, so the JDK is linked in like the engine.
				if err := cloneTree(java.root, s.path("java"), linkFile); err != nil {
					return err
				}
				java.root = s.path("java")
				if err := handOver(s.dir.path, account); err != nil {
					return err
				}
			}
			s.command = func() *exec.Cmd { return s.launcher(engine, java, account, len(cluster)) }
			return nil
		}}
	}
	if err := startTogether(ctx, engine.product+" "+engine.version, nodes...); err != nil {
		return nil, err
	}
	return cluster, nil
}

// URL is the address of the HTTP API, without a trailing slash.
func (s *Search) URL() string { return s.url }

// layOut gives the node a home of its own, since it writes there: links to the programs and a
// copy of the settings.
func (s *Search) layOut(engine engine, installed string, opts SearchOptions, cluster []*Search) error {
	if err := cloneTree(installed, s.path("home"), linkFile); err != nil {
		return err
	}
	for _, written := range []string{"config", "logs"} {
		if err := os.RemoveAll(s.path("home", written)); err != nil {
			return err
		}
	}
	if err := cloneTree(filepath.Join(installed, "config"), s.path("home", "config"), copyFile); err != nil {
		return err
	}
	for _, dir := range []string{"home/logs", "home/plugins", "data", "repo", "tmp"} {
		if err := os.MkdirAll(s.path(dir), 0o755); err != nil {
			return err
		}
	}
	for name, text := range opts.Files {
		if err := os.WriteFile(s.path("home", "config", name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	settings := map[string]string{
		"cluster.name":   "testenv",
		"node.name":      "testenv",
		"discovery.type": "single-node",
		"network.host":   "127.0.0.1",
		"http.port":      s.ports[0].String(),
		"transport.port": s.ports[1].String(),
		"path.data":      s.path("data"),
		"path.repo":      s.path("repo"),
		// A developer's nearly full disk must not block writes.
		"cluster.routing.allocation.disk.threshold_enabled": "false",
	}
	if engine.product == elasticsearch && !engine.isElasticsearch7() {
		settings["xpack.security.enabled"] = "false"
	}
	if quickJVM() {
		// To unmap a file, Java interrupts every thread, and tests make many small files.
		settings["node.store.allow_mmap"] = "false"
	}
	if len(cluster) > 1 {
		var names, seeds []string
		for i, other := range cluster {
			names, seeds = append(names, fmt.Sprint("node-", i+1)), append(seeds, other.ports[1].addr())
		}
		delete(settings, "discovery.type")
		settings["node.name"] = names[slices.Index(cluster, s)]
		settings["discovery.seed_hosts"] = strings.Join(seeds, ",")
		settings["cluster.initial_master_nodes"] = strings.Join(names, ",")
	}
	maps.Copy(settings, opts.Settings)
	return writeSettings(s.path("home", "config", engine.product+".yml"), settings, func(key, value string) string {
		return key + ": " + strconv.Quote(value)
	})
}

func (s *Search) launcher(engine engine, java jdk, account *syscall.Credential, nodes int) *exec.Cmd {
	prefix := "ES"
	if engine.product == openSearch {
		prefix = "OPENSEARCH"
	}
	homeVariable, options := prefix+"_JAVA_HOME", compilerOption()
	if engine.isElasticsearch7() {
		homeVariable, options = "JAVA_HOME", options+" -Djava.security.manager=allow"
	}
	options = strings.Join(append(nodeOptions(nodes), options), " ")
	cmd := exec.Command(s.path("home", "bin", engine.product), "--pidfile", s.pidFile)
	// Nothing is inherited: the user's own ES_PATH_CONF, say, would point at their own cluster.
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + s.dir.path,
		"LC_ALL=C.UTF-8",
		homeVariable + "=" + java.javaHome(),
		prefix + "_JAVA_OPTS=-Xms1g -Xmx1g -XX:-AlwaysPreTouch -XX:-HeapDumpOnOutOfMemoryError " + options,
		"CLI_JAVA_OPTS=-XX:TieredStopAtLevel=1", // for the launcher, which only starts the server
		prefix + "_TMPDIR=" + s.path("tmp"),
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: account}
	return cmd
}

func attachSearch(ctx context.Context, target string) (*Search, error) {
	parsed, err := url.Parse(target)
	if err != nil || parsed.Host == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		return nil, fmt.Errorf("%s is not a URL: write it as http://host:port", EnvSearch)
	}
	addr := parsed.Host
	if parsed.Port() == "" {
		addr = net.JoinHostPort(parsed.Hostname(), map[string]string{"http": "80", "https": "443"}[parsed.Scheme])
	}
	s := &Search{url: strings.TrimRight(target, "/")}
	s.ready = s.ping
	if err := s.attach(ctx, "the search engine", addr, EnvSearch); err != nil {
		return nil, err
	}
	return s, nil
}

// ping waits for yellow, so that after a restart every index can be read again.
func (s *Search) ping(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.url+"/_cluster/health?wait_for_status=yellow&timeout=3s", nil)
	if err != nil {
		return err
	}
	request.Close = true // a kept connection would go stale at the next restart
	response, err := s.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, 1024))
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("cluster health: %s: %s", response.Status, body)
	}
	return nil
}
