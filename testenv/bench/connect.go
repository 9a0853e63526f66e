//go:build bench && linux

package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/tidemark/tidemark/testenv/internal/search"
)

const (
	debeziumVersion = "3.7.1.Final"
	connectVersion  = "4.4.0"
)

//go:embed connect-pom.xml
var connectPOM []byte

// worker is a standalone Kafka Connect. It lasts from turn to turn,
// so the JVM is warm and its start is on no clock.
type worker struct {
	*child
	api engine
}

func (b *bench) warmWorker(ctx context.Context) (*worker, error) {
	if b.worker != nil {
		return b.worker, b.worker.alive()
	}
	progress("starting and warming Kafka Connect")
	w, err := b.startWorker(ctx, filepath.Join(b.logs, "connect"))
	if err != nil {
		return nil, err
	}
	b.worker = w
	_, err = b.turn(ctx, func(ctx context.Context, turn *scope) (sample, error) {
		return b.debeziumToKafka(ctx, turn, b.shop, nil)
	})
	return w, err
}

func (b *bench) startWorker(ctx context.Context, dir string) (*worker, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	cache = filepath.Join(cache, "tidemark", "testenv")
	java, err := findTool("java", filepath.Join(cache, "openjdk-*", "lib", "jvm", "bin", "java"))
	if err != nil {
		return nil, err
	}
	libs, err := installConnect(ctx, cache)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	url := "http://" + listener.Addr().String()
	properties := fmt.Sprintf(`bootstrap.servers=%s
listeners=%s
key.converter=org.apache.kafka.connect.json.JsonConverter
value.converter=org.apache.kafka.connect.json.JsonConverter
offset.storage.file.filename=offsets
plugin.discovery=service_load
`, b.broker, url)
	err = errors.Join(listener.Close(), os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, "worker.properties"), []byte(properties), 0o600))
	if err != nil {
		return nil, err
	}
	// The heap and collector are those of Kafka's connect-standalone.sh.
	cmd := exec.Command(java, "-Xms256M", "-Xmx2G", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:InitiatingHeapOccupancyPercent=35",
		"-XX:+ExplicitGCInvokesConcurrent", "-XX:MaxInlineLevel=15", "-Djava.net.preferIPv4Stack=true", "-Duser.timezone=UTC",
		"-Djava.io.tmpdir="+dir, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-cp", filepath.Join(libs, "*"), "org.apache.kafka.connect.cli.ConnectStandalone", "worker.properties")
	cmd.Dir = dir
	process, err := startChild(&b.scope, filepath.Join(dir, "connect.log"), cmd)
	if err != nil {
		return nil, err
	}
	w := &worker{process, engine{search.Client{URL: url}}}
	return w, until(ctx, func() (bool, error) {
		return w.api.call(ctx, http.MethodGet, "/health", nil, nil) == nil, w.alive()
	})
}

// findTool prefers the program that testenv installed to the one on PATH.
func findTool(name, installed string) (string, error) {
	found, err := filepath.Glob(installed)
	if err != nil || len(found) == 0 {
		return exec.LookPath(name)
	}
	return found[len(found)-1], nil
}

// installConnect returns the folder of jars, which is renamed into place once it is whole.
func installConnect(ctx context.Context, cache string) (libs string, err error) {
	libs = filepath.Join(cache, "connect-"+connectVersion+"-debezium-"+debeziumVersion)
	if _, err := os.Stat(libs); err == nil {
		return libs, nil
	}
	maven, err := exec.LookPath("mvn")
	if err != nil {
		return "", fmt.Errorf("install Debezium: %w; put Maven on PATH", err)
	}
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(cache, "connect-unfinished-")
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	pom := filepath.Join(dir, "pom.xml")
	if err := os.WriteFile(pom, connectPOM, 0o644); err != nil {
		return "", err
	}
	progress("installing Debezium and Kafka Connect")
	out, err := exec.CommandContext(ctx, maven, "--batch-mode", "--quiet", "--strict-checksums", "--file", pom,
		"org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies", "-DincludeScope=runtime",
		"-Dconnect.version="+connectVersion, "-Ddebezium.version="+debeziumVersion, "-DoutputDirectory="+filepath.Join(dir, "libs")).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("install Debezium: %w\n%s", err, out)
	}
	return libs, os.Rename(filepath.Join(dir, "libs"), libs)
}
