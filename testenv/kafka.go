package testenv

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/segmentio/kafka-go"
)

const kafkaVersion = "4.4.0"

//go:embed kafka-pom.xml
var kafkaPOM []byte

// KafkaOptions choose a broker.
type KafkaOptions struct {
	// Properties are added to server.properties, and win over those set here.
	Properties map[string]string
	// Listeners are further ones, each named after its protocol, such as SASL_SSL.
	Listeners []string
	// Advertised is the host:port to which clients are sent, such as a proxy's. Empty means the broker's own.
	Advertised string
}

// Kafka is one Apache Kafka broker that is also a KRaft controller.
type Kafka struct {
	server
	id        int // 0 for a broker that the environment names
	listeners map[string]string
}

// A broker's ports. Those of the options' Listeners follow.
const (
	controllerPort = 1 + iota
	replicationPort
	kafkaPorts
)

// ListenerAddr is the host:port of one of the options' Listeners.
func (k *Kafka) ListenerAddr(protocol string) string { return k.listeners[protocol] }

// StartKafka starts a new, empty broker and waits until it can lead partitions.
func StartKafka(ctx context.Context, opts KafkaOptions) (*Kafka, error) {
	brokers, err := StartKafkaCluster(ctx, opts)
	if err != nil {
		return nil, err
	}
	return brokers[0], nil
}

// StartKafkaCluster starts a new, empty cluster with a broker for each of the options. Their ids count from 1.
func StartKafkaCluster(ctx context.Context, each ...KafkaOptions) ([]*Kafka, error) {
	java, classPath, err := installKafka(ctx)
	if err != nil {
		return nil, err
	}
	brokers, nodes, clusterID := make([]*Kafka, len(each)), make([]node, len(each)), newClusterID()
	for i, opts := range each {
		k := &Kafka{id: i + 1}
		k.ready = k.ping
		brokers[i], nodes[i] = k, node{&k.server, kafkaPorts + len(opts.Listeners), func() error {
			return k.format(ctx, java, classPath, clusterID, opts, brokers)
		}}
	}
	if err := startTogether(ctx, "Kafka", nodes...); err != nil {
		return nil, err
	}
	return brokers, nil
}

func (k *Kafka) format(ctx context.Context, java jdk, classPath, clusterID string, opts KafkaOptions, cluster []*Kafka) error {
	k.listeners = map[string]string{}
	for i, protocol := range opts.Listeners {
		k.listeners[protocol] = k.ports[kafkaPorts+i].addr()
	}
	config := k.path("server.properties")
	err := writeSettings(config, k.properties(opts, cluster), func(key, value string) string {
		return key + "=" + strings.NewReplacer(`\`, `\\`, "\n", `\n`).Replace(value)
	})
	if err != nil {
		return err
	}
	k.command = func() *exec.Cmd {
		return exec.Command(java.java(), slices.Concat(nodeOptions(len(cluster)), []string{
			"-Xms128m", "-Xmx512m", "-XX:+ExitOnOutOfMemoryError", compilerOption(),
			"-Djava.net.preferIPv4Stack=true",
			"-Djava.io.tmpdir=" + k.dir.path, // compression libraries unpack themselves there
			"-Dorg.slf4j.simpleLogger.showDateTime=true",
			"-cp", classPath, "kafka.Kafka", config,
		})...)
	}
	_, err = runTool(ctx, java.java(), "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", classPath,
		"kafka.tools.StorageTool", "format", "--cluster-id="+clusterID, "--config", config)
	return err
}

func installKafka(ctx context.Context) (java jdk, classPath string, err error) {
	if java, err = findJava(ctx, 17); err != nil {
		return jdk{}, "", err
	}
	dir, err := cached(ctx, "kafka-"+kafkaVersion, func(dir string) error {
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
		pom := filepath.Join(dir, "pom.xml")
		if err := os.WriteFile(pom, kafkaPOM, 0o644); err != nil {
			return err
		}
		return runMaven(ctx, "copy-dependencies", "--strict-checksums", "--file", pom, "-Dkafka.version="+kafkaVersion,
			"-DincludeScope=runtime", "-DoutputDirectory="+filepath.Join(dir, "libs"))
	})
	return java, filepath.Join(dir, "libs", "*"), err
}

func (k *Kafka) properties(opts KafkaOptions, cluster []*Kafka) map[string]string {
	var voters []string
	for _, other := range cluster {
		voters = append(voters, fmt.Sprintf("%d@%s", other.id, other.ports[controllerPort].addr()))
	}
	replicas := min(len(cluster), 3)
	properties := map[string]string{
		"process.roles":                  "broker,controller",
		"node.id":                        strconv.Itoa(k.id),
		"controller.quorum.voters":       strings.Join(voters, ","),
		"controller.listener.names":      "CONTROLLER",
		"listeners":                      "PLAINTEXT://" + k.addr + ",CONTROLLER://" + k.ports[controllerPort].addr(),
		"advertised.listeners":           "PLAINTEXT://" + cmp.Or(opts.Advertised, k.addr),
		"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
		"log.dirs":                       k.path("data"),

		"offsets.topic.replication.factor":         strconv.Itoa(replicas),
		"transaction.state.log.replication.factor": strconv.Itoa(replicas),
		"transaction.state.log.min.isr":            strconv.Itoa(max(1, replicas-1)),

		// The first consumer group would otherwise wait for 50 partitions, and each one for 3 s.
		"offsets.topic.num.partitions":     "1",
		"group.initial.rebalance.delay.ms": "0",
		// The stock 128 MiB would take a quarter of the heap.
		"log.cleaner.dedupe.buffer.size": "8388608",
	}
	listen := func(name, protocol, addr string) {
		properties["listeners"] += "," + name + "://" + addr
		properties["advertised.listeners"] += "," + name + "://" + addr
		properties["listener.security.protocol.map"] += "," + name + ":" + protocol
	}
	for protocol, addr := range k.listeners {
		listen(protocol, protocol, addr)
	}
	if len(cluster) > 1 { // the brokers do not go through their clients' proxy
		listen("REPLICATION", "PLAINTEXT", k.ports[replicationPort].addr())
		properties["inter.broker.listener.name"] = "REPLICATION"
	}
	maps.Copy(properties, opts.Properties)
	return properties
}

func newClusterID() string {
	var id [16]byte
	rand.Read(id[:])
	return base64.RawURLEncoding.EncodeToString(id[:])
}

func attachKafka(ctx context.Context, addr string) (*Kafka, error) {
	k := &Kafka{}
	k.ready = k.ping
	if err := k.attach(ctx, "Kafka", addr, EnvKafka); err != nil {
		return nil, err
	}
	return k, nil
}

// ping asks for the brokers, because a broker is listed only once the controller lets it lead.
func (k *Kafka) ping(ctx context.Context) error {
	conn, err := kafka.DialContext(ctx, "tcp", k.addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	deadline, _ := ctx.Deadline()
	if err := conn.SetDeadline(deadline); err != nil {
		return err
	}
	brokers, err := conn.Brokers()
	if err != nil {
		return fmt.Errorf("list the brokers: %w", err)
	}
	if !slices.ContainsFunc(brokers, func(b kafka.Broker) bool { return b.ID == k.id || k.id == 0 }) {
		return errors.New("the broker is not registered")
	}
	return nil
}
