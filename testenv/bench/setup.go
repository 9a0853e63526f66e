//go:build bench && linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/testenv/bench/internal/report"
	"github.com/tidemark/tidemark/testenv/internal/product"
)

// describeSetup also asks the servers that the environment names for their process ids.
func (b *bench) describeSetup(ctx context.Context) error {
	processor, processorErr := procField("/proc/cpuinfo", "model name")
	memory, memoryErr := procKibibytes("/proc/meminfo", "MemTotal")
	hostname, hostErr := os.Hostname()
	version, versionErr := product.Command{Binary: b.binary}.Succeed(ctx, "version")
	b.setup = report.Setup{
		Hardware: fmt.Sprintf("%d cores of %s, %.0f GiB", runtime.NumCPU(), cmp.Or(processor, runtime.GOARCH), float64(memory)/(1<<20)),
		Tidemark: strings.TrimSpace(version.Stdout),
		Kafka:    "Kafka as the environment names it",
		Debezium: fmt.Sprintf("Debezium %s in Kafka Connect %s", debeziumVersion, connectVersion),
	}
	for _, name := range []string{"GOGC", "GOMEMLIMIT", "GOMAXPROCS"} {
		if value := os.Getenv(name); value != "" {
			b.setup.Tidemark += " " + name + "=" + value
		}
	}
	return errors.Join(processorErr, memoryErr, hostErr, versionErr, b.describeMySQL(ctx, hostname), b.describeKafka(), b.describeSearch(ctx))
}

func (b *bench) describeMySQL(ctx context.Context, hostname string) error {
	var version, gtids, host, pidFile string
	var pool int64
	err := b.admin.QueryRowContext(ctx, "SELECT @@version, @@gtid_mode, @@innodb_buffer_pool_size, @@hostname, @@pid_file").
		Scan(&version, &gtids, &pool, &host, &pidFile)
	if err != nil {
		return fmt.Errorf("describe the server, which must be MySQL and not MariaDB: %w", err)
	}
	b.setup.MySQL = fmt.Sprintf("MySQL %s (GTIDs %s, buffer pool %d MiB)", version, strings.ToLower(gtids), pool>>20)
	if text, err := os.ReadFile(pidFile); err == nil && host == hostname && b.pids.mysql == 0 {
		b.pids.mysql = localProcess(strings.TrimSpace(string(text)), "mysqld")
	}
	return nil
}

func (b *bench) describeKafka() error {
	if b.pids.kafka == 0 {
		return nil
	}
	// The protocol does not tell a broker's version, but the class path of our own does.
	command, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", b.pids.kafka))
	_, rest, _ := strings.Cut(string(command), "/testenv/kafka-")
	version, _, _ := strings.Cut(rest, "/")
	b.setup.Kafka = "Kafka " + version
	return err
}

func (b *bench) describeSearch(ctx context.Context) error {
	var reply struct {
		Nodes map[string]struct {
			Version, IP string
			Flavor      string `json:"build_flavor"`
			Process     struct{ ID int }
			JVM         struct {
				Arguments []string `json:"input_arguments"`
				Mem       struct {
					Heap int64 `json:"heap_max_in_bytes"`
				}
			}
		}
	}
	err := b.engine.call(ctx, http.MethodGet, "/_nodes/_local/process,jvm", nil, &reply)
	for _, node := range reply.Nodes {
		name := "Elasticsearch"
		if node.Flavor == "" {
			name = "OpenSearch"
		}
		b.setup.Search = fmt.Sprintf("%s %s (heap %d MiB)", name, node.Version, node.JVM.Mem.Heap>>20)
		if slices.Contains(node.JVM.Arguments, "-XX:TieredStopAtLevel=1") {
			b.setup.Search += " without Java's optimising compiler"
		}
		if node.IP == "127.0.0.1" && b.pids.search == 0 {
			b.pids.search = localProcess(strconv.Itoa(node.Process.ID), "java")
		}
	}
	return err
}

// localProcess returns 0 unless the id is that of such a program here. A container's is not.
func localProcess(id, program string) int {
	pid, err := strconv.Atoi(id)
	if err != nil {
		return 0
	}
	if name, err := procField(fmt.Sprintf("/proc/%d/status", pid), "Name"); err != nil || name != program {
		return 0
	}
	return pid
}
