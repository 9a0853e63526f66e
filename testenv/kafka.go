package testenv

import (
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
}

// Kafka is one Apache Kafka broker that is its own KRaft controller.
type Kafka struct {
	server
	listeners map[string]string
}

// ListenerAddr is the host:port of one of the options' Listeners.
func (k *Kafka) ListenerAddr(protocol string) string { return k.listeners[protocol] }

// StartKafka starts a new, empty broker and waits until it can lead partitions.
func StartKafka(ctx context.Context, opts KafkaOptions) (*Kafka, error) {
	java, classPath, err := installKafka(ctx)
	if err != nil {
		return nil, err
	}
	k := &Kafka{}
	k.ready = k.ping
	err = k.firstStart(ctx, "Kafka", 2+len(opts.Listeners), func() error {
		k.listeners = map[string]string{}
		for i, protocol := range opts.Listeners {
			k.listeners[protocol] = k.ports[2+i].addr()
		}
		config := k.path("server.properties")
		err := writeSettings(config, k.properties(opts), func(key, value string) string {
			return key + "=" + strings.NewReplacer(`\`, `\\`, "\n", `\n`).Replace(value)
		})
		if err != nil {
			return err
		}
		k.command = func() *exec.Cmd {
			return exec.Command(java.java(), "-Xms128m", "-Xmx512m", "-XX:+ExitOnOutOfMemoryError", compilerOption(),
				"-Djava.net.preferIPv4Stack=true",
				"-Djava.io.tmpdir="+k.dir.path, // compression libraries unpack themselves there
				"-Dorg.slf4j.simpleLogger.showDateTime=true",
				"-cp", classPath, "kafka.Kafka", config)
		}
		_, err = runTool(ctx, java.java(), "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", classPath,
			"kafka.tools.StorageTool", "format", "--cluster-id="+newClusterID(), "--config", config)
		return err
	})
	if err != nil {
		return nil, err
	}
	return k, nil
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

func (k *Kafka) properties(opts KafkaOptions) map[string]string {
	controller := k.ports[1].addr()
	properties := map[string]string{
		"process.roles":                  "broker,controller",
		"node.id":                        "1",
		"controller.quorum.voters":       "1@" + controller,
		"controller.listener.names":      "CONTROLLER",
		"listeners":                      "PLAINTEXT://" + k.addr + ",CONTROLLER://" + controller,
		"advertised.listeners":           "PLAINTEXT://" + k.addr,
		"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
		"log.dirs":                       k.path("data"),

		// There is only one broker.
		"offsets.topic.replication.factor":         "1",
		"transaction.state.log.replication.factor": "1",
		"transaction.state.log.min.isr":            "1",

		// The first consumer group would otherwise wait for 50 partitions, and each one for 3 s.
		"offsets.topic.num.partitions":     "1",
		"group.initial.rebalance.delay.ms": "0",
		// The stock 128 MiB would take a quarter of the heap.
		"log.cleaner.dedupe.buffer.size": "8388608",
	}
	for protocol, addr := range k.listeners {
		properties["listeners"] += "," + protocol + "://" + addr
		properties["advertised.listeners"] += "," + protocol + "://" + addr
		properties["listener.security.protocol.map"] += "," + protocol + ":" + protocol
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
	if len(brokers) == 0 {
		return errors.New("no broker is registered")
	}
	return nil
}
