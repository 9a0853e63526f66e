//go:build bench && linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/tidemark/tidemark/testenv/internal/product"
)

// route is the way that documents take.
type route int

const (
	inProcess route = iota
	throughKafka
	// intoKafka has no sink.
	intoKafka
)

// document is YAML of any shape: the benchmark does not depend on the product's types.
type document = map[string]any

// pipeline is one Tidemark configuration. Its name is also its index's alias.
type pipeline struct {
	b     *bench
	name  string
	data  *dataset
	index indexKind
	cli   product.Command
	topic string
	// noAudit keeps a comparison from repairing what the feed missed.
	noAudit bool
	// auditEvery, if set, is verify.interval.
	auditEvery *time.Duration
}

func (b *bench) newPipeline(in *scope, data *dataset, index indexKind) *pipeline {
	name := b.newName()
	in.atEnd(func(ctx context.Context) error { return b.engine.DeleteIndexes(ctx, "*"+name+"*") })
	return &pipeline{b: b, name: name, data: data, index: index, cli: product.Command{Binary: b.binary, Dir: filepath.Join(b.logs, name)}}
}

// configure writes tidemark.yaml. A route with Kafka gets a new topic for the turn.
func (p *pipeline) configure(turn *scope, way route) error {
	var definition document
	if err := yaml.Unmarshal([]byte(p.index.definition), &definition); err != nil {
		return err
	}
	login := p.b.mysql
	config := document{
		"name": p.name,
		"mysql": document{
			"url": "mysql://" + login.Addr + "/" + p.data.name, "time_zone": "UTC",
			"username": login.User, "password": "${" + passwordEnv + "}",
		},
		"elasticsearch": document{"url": p.b.engine.URL},
		"http":          document{"listen": "off"},
		"rebuild":       document{"keep_previous": "1s"}, // or a rebuild would double the writes of later turns
		"indexes":       document{p.name: definition},
	}
	if p.index.embeds() {
		config["embedders"] = p.b.embedders()
	}
	if p.noAudit {
		config["verify"] = document{"interval": 0}
	}
	if p.auditEvery != nil {
		config["verify"] = document{"interval": p.auditEvery.String()}
	}
	p.cli.Env = []string{passwordEnv + "=" + login.Passwd}
	extra, err := p.b.extraConfig()
	if err != nil {
		return err
	}
	if index, given := extra["index"].(document); given {
		overlay(definition, index)
		delete(extra, "index")
	}
	overlay(config, extra)
	if way == inProcess {
		delete(config, "kafka")
	} else {
		p.topic = p.b.newName()
		p.b.broker.dropAtEnd(turn, p.topic)
		kafka := document{"brokers": []string{string(p.b.broker)}, "topic": p.topic, "group": p.topic}
		if way == intoKafka {
			kafka["max_job_backlog"] = 1_000_000_000 // a scan would wait for sinks that never come
		}
		overlay(config, document{"kafka": kafka})
	}
	text, err := yaml.Marshal(config)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(p.cli.Dir, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(p.cli.Dir, "tidemark.yaml"), text, 0o600)
}

// passwordEnv keeps MySQL's password out of the configurations, which stay with the logs.
const passwordEnv = "BENCH_MYSQL_PASSWORD"

func (o options) extraConfig() (extra document, err error) {
	if err := yaml.Unmarshal([]byte(o.ConfigExtra), &extra); err != nil {
		return nil, fmt.Errorf("-config-extra must be YAML such as '{lanes: 8}': %w", err)
	}
	return extra, nil
}

func overlay(base, over document) {
	for key, value := range over {
		baseSection, inBase := base[key].(document)
		if section, isSection := value.(document); inBase && isSection {
			overlay(baseSection, section)
		} else {
			base[key] = value
		}
	}
}

func (p *pipeline) start(turn *scope, args ...string) (*child, error) {
	cmd := exec.Command(string(p.cli.Binary), args...)
	cmd.Dir, cmd.Env = p.cli.Dir, slices.Concat(os.Environ(), p.cli.Env, p.b.profileEnv())
	return startChild(turn, filepath.Join(p.cli.Dir, p.b.newName()+".log"), cmd)
}

// timeCommand measures a command from its start to its exit.
func (p *pipeline) timeCommand(ctx context.Context, turn *scope, args ...string) (sample, error) {
	return p.b.measure(ctx, p.data.rows, func(m *meter) error {
		process, err := p.start(turn, args...)
		if err != nil {
			return err
		}
		m.children = append(m.children, process)
		return process.wait(ctx)
	})
}

// runOnce measures `run --once`.
func (p *pipeline) runOnce(ctx context.Context, turn *scope, way route) (sample, error) {
	if err := p.configure(turn, way); err != nil {
		return sample{}, err
	}
	role := "all"
	if way == intoKafka {
		role = "capture"
	}
	s, err := p.timeCommand(ctx, turn, "run", "--once", "--role", role)
	if err != nil {
		return s, err
	}
	return s, p.requireNoReconcile(ctx)
}

// requireNoReconcile guards against timing other work than was meant.
func (p *pipeline) requireNoReconcile(ctx context.Context) error {
	status, err := p.cli.Status(ctx)
	for _, job := range status.Jobs {
		if job.Kind == "reconcile" {
			return fmt.Errorf("the pipeline has reconciled; the logs in %s say why", p.cli.Dir)
		}
	}
	return err
}

// load measures and checks a new pipeline's first run.
func (p *pipeline) load(ctx context.Context, turn *scope, way route) (sample, error) {
	s, err := p.runOnce(ctx, turn, way)
	if err != nil {
		return s, err
	}
	return s, p.check(ctx, turn, way, p.data.rows)
}

func (p *pipeline) check(ctx context.Context, turn *scope, way route, changed int) error {
	if way != intoKafka {
		return p.b.checkIndex(ctx, p.data, p.index, p.name, p.data.rows, changed)
	}
	return p.b.checkTopic(ctx, turn, p.data, p.topic, func(r record) (string, json.RawMessage, error) {
		return string(r.key), r.value, nil // a mark has no key
	})
}

// rewind edits the stored state of a stopped pipeline, and returns the checkpoint that it
// had. It sets the checkpoint, unless given nil. It forgets the last turn's topic, since
// leaving a topic would cost a reconcile.
func (p *pipeline) rewind(ctx context.Context, checkpoint json.RawMessage) (json.RawMessage, error) {
	var stored struct {
		Format int    `json:"format"`
		Value  object `json:"value"`
	}
	index := "/tidemark-" + p.name
	if err := p.b.engine.call(ctx, http.MethodGet, index+"/_source/state", nil, &stored); err != nil {
		return nil, err
	}
	had := stored.Value["checkpoint"]
	if had == nil || stored.Value["transport"] == nil {
		return nil, errors.New("the stored state is not in the format that the benchmark knows how to rewind")
	}
	stored.Value["transport"] = json.RawMessage("{}")
	if checkpoint != nil {
		stored.Value["checkpoint"] = checkpoint
	}
	return had, p.b.engine.call(ctx, http.MethodPut, index+"/_doc/state", stored, nil)
}

// sync brings a stopped pipeline up to date, and returns its checkpoint.
func (p *pipeline) sync(ctx context.Context, turn *scope) (json.RawMessage, error) {
	if _, err := p.rewind(ctx, nil); err != nil {
		return nil, err
	}
	if _, err := p.runOnce(ctx, turn, inProcess); err != nil {
		return nil, err
	}
	return p.rewind(ctx, nil)
}
