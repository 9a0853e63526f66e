//go:build bench && linux

package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"time"
)

var tuning = map[string]string{
	"key.converter":                      "org.apache.kafka.connect.json.JsonConverter",
	"key.converter.schemas.enable":       "false",
	"value.converter":                    "org.apache.kafka.connect.json.JsonConverter",
	"value.converter.schemas.enable":     "false",
	"max.batch.size":                     "8192",
	"max.queue.size":                     "32768",
	"poll.interval.ms":                   "5",
	"tombstones.on.delete":               "false",
	"include.schema.changes":             "false",
	"extended.headers.enabled":           "false",
	"database.ssl.mode":                  "disabled", // as Tidemark's connections are
	"producer.override.compression.type": "lz4",
	"producer.override.batch.size":       "524288",
	"producer.override.linger.ms":        "5",
}

// forLatency is laid over the tuning when a turn is about latency, not throughput.
var forLatency = map[string]string{"poll.interval.ms": "1", "producer.override.linger.ms": "0"}

// connector is one turn's Debezium connector. Its topic has one partition, as it has one task.
type connector struct {
	*worker
	path, topic string
	kafka       kafkaClient
	lastChecked time.Time
}

// newConnector returns a stopped connector that will stream from a position, or with none
// take a snapshot.
func (b *bench) newConnector(ctx context.Context, turn *scope, d *dataset, from *position, extra map[string]string) (*connector, error) {
	w, err := b.warmWorker(ctx)
	if err != nil {
		return nil, err
	}
	host, port, err := net.SplitHostPort(b.mysql.Addr)
	if err != nil {
		return nil, err
	}
	name := b.newName()
	config := map[string]string{
		"connector.class":       "io.debezium.connector.mysql.MySqlConnector",
		"database.hostname":     host,
		"database.port":         port,
		"database.user":         b.mysql.User,
		"database.password":     b.mysql.Passwd,
		"database.server.id":    strconv.Itoa(1<<20 + rand.IntN(1<<30)),
		"database.include.list": d.name,
		"table.include.list":    d.name + ".products",
		"topic.prefix":          name,
		// These only spare it work, and leave the server's other users alone.
		"snapshot.locking.mode":                                     "none",
		"schema.history.internal":                                   "io.debezium.relational.history.MemorySchemaHistory",
		"schema.history.internal.store.only.captured.databases.ddl": "true",
		"schema.history.internal.skip.unparseable.ddl":              "true",
	}
	maps.Copy(config, tuning)
	maps.Copy(config, extra)
	if from != nil {
		config["snapshot.mode"] = "recovery" // reads the tables' definitions and no rows
	}
	c := &connector{worker: w, path: "/connectors/" + name, topic: name + "." + d.name + ".products", kafka: b.broker.client(turn)}
	b.broker.dropAtEnd(turn, name)
	b.broker.dropAtEnd(turn, c.topic)
	if err := errors.Join(c.kafka.create(ctx, name, 1), c.kafka.create(ctx, c.topic, 1)); err != nil {
		return nil, err
	}
	if err := w.api.call(ctx, http.MethodPost, "/connectors", document{"name": name, "config": config, "initial_state": "STOPPED"}, nil); err != nil {
		return nil, err
	}
	turn.atEnd(func(ctx context.Context) error { return w.api.call(ctx, http.MethodDelete, c.path, nil, nil) })
	if from != nil {
		offsets := document{"offsets": []document{{"partition": document{"server": name}, "offset": from}}}
		if err := w.api.call(ctx, http.MethodPatch, c.path+"/offsets", offsets, nil); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// start returns once the task runs.
func (c *connector) start(ctx context.Context) error {
	if err := c.api.call(ctx, http.MethodPut, c.path+"/resume", nil, nil); err != nil {
		return err
	}
	return until(ctx, func() (bool, error) { return c.taskRuns(ctx) })
}

func (c *connector) taskRuns(ctx context.Context) (bool, error) {
	type part struct{ State, Trace string }
	var status struct {
		Connector part
		Tasks     []part
	}
	if err := c.api.call(ctx, http.MethodGet, c.path+"/status", nil, &status); err != nil {
		return false, errors.Join(err, c.alive())
	}
	for _, p := range append(status.Tasks, status.Connector) {
		if p.State == "FAILED" {
			return false, fmt.Errorf("the connector failed: %.3000s", p.Trace)
		}
	}
	return len(status.Tasks) == 1 && status.Tasks[0].State == "RUNNING", nil
}

// await waits for done, and gives up if the connector fails.
func (c *connector) await(ctx context.Context, done func() (bool, error)) error {
	return until(ctx, func() (bool, error) {
		if time.Since(c.lastChecked) > 2*time.Second {
			c.lastChecked = time.Now()
			if _, err := c.taskRuns(ctx); err != nil {
				return false, err
			}
		}
		return done()
	})
}

// timeConnector measures from the moment when the task runs to the end of finish.
func (b *bench) timeConnector(ctx context.Context, c *connector, rows int, finish func() error) (sample, error) {
	if err := b.settle(ctx); err != nil {
		return sample{}, err
	}
	if err := c.start(ctx); err != nil {
		return sample{}, err
	}
	m, err := b.startMeter(ctx, c.child)
	if err != nil {
		return sample{}, err
	}
	if err := finish(); err != nil {
		return sample{}, err
	}
	return m.stop(ctx, rows)
}

func (b *bench) debeziumToKafka(ctx context.Context, turn *scope, d *dataset, from *position) (sample, error) {
	c, err := b.newConnector(ctx, turn, d, from, nil)
	if err != nil {
		return sample{}, err
	}
	s, err := b.timeConnector(ctx, c, d.rows, func() error {
		return c.await(ctx, func() (bool, error) {
			ends, err := c.kafka.ends(ctx, c.topic)
			return err == nil && ends[0] >= int64(d.rows), err
		})
	})
	if err != nil {
		return s, err
	}
	return s, b.checkTopic(ctx, turn, d, c.topic, decodeChange)
}

func (b *bench) debeziumSnapshot(ctx context.Context, turn *scope) (sample, error) {
	return b.debeziumToKafka(ctx, turn, b.large, nil)
}

func (b *bench) debeziumBacklog(ctx context.Context, turn *scope) (sample, error) {
	log, err := b.backlogOver(ctx, turn, b.Rows)
	if err != nil {
		return sample{}, err
	}
	return b.debeziumToKafka(ctx, turn, b.shop, &log.start)
}

func (b *bench) debeziumCatchUp(span int) turnFunc {
	return func(ctx context.Context, turn *scope) (sample, error) {
		log, err := b.backlogOver(ctx, turn, span)
		if err != nil {
			return sample{}, err
		}
		c, err := b.newConnector(ctx, turn, b.shop, &log.start, nil)
		if err != nil {
			return sample{}, err
		}
		sink, err := b.startBulkLoop(ctx, turn, c)
		if err != nil {
			return sample{}, err
		}
		s, err := b.timeConnector(ctx, c, b.Rows, func() error { return sink.awaitSearchable(ctx, b.Rows) })
		if err != nil {
			return s, err
		}
		return s, b.checkIndex(ctx, b.shop, flatIndex, sink.index, span, span)
	}
}
