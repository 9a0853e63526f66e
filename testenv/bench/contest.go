//go:build bench && linux

package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/testenv/internal/product"
)

// trial is one contender at one piece of work. Its name is "stage/contender".
type trial struct {
	name string
	// run takes one turn and checks its result. What it sets up ends with the scope.
	run func(context.Context, *scope) (sample, error)
}

// stages lists the trials. Those of one stage take turns. Stages that leave the table as
// it is come first, and nothing writes to it between the replays of a backlog.
func (b *bench) stages() [][]trial {
	return [][]trial{
		{
			{"load/ours", b.load(&b.flat, inProcess)},
			{"load/other", b.loadOnce(flatIndex, product.Binary(b.other))},
			{"load/ceiling", b.loadCeiling(&b.flat)},
			{"load/ours-kafka", b.load(&b.flat, throughKafka)},
			{"load/ours-by-key", b.loadByKey(flatIndex, inProcess)},
			{"load/ours-kafka-by-key", b.loadByKey(flatIndex, throughKafka)},
			{"load/ours-large", b.loadLarge(inProcess)},
		},
		{
			{"joined/ours", b.load(&b.joined, inProcess)},
			{"joined/statement", b.loadOnce(statementIndex, b.binary)},
			{"joined/other", b.loadOnce(joinedIndex, product.Binary(b.other))},
			{"joined/ceiling", b.loadCeiling(&b.joined)},
			{"joined/ours-by-key", b.loadByKey(joinedIndex, inProcess)},
		},
		{
			{"snapshot/ours", b.snapshotToKafka},
			{"snapshot/tuned", b.debeziumSnapshot(tuned)},
			{"snapshot/ours-by-key", b.loadByKey(flatIndex, intoKafka)},
			{"snapshot/default", b.debeziumSnapshot(stock)},
			{"snapshot/ours-large", b.loadLarge(intoKafka)},
		},
		{{"shards/many", b.loadAndRestart(shardedIndex)}, {"shards/one", b.loadAndRestart(flatIndex)}},
		{{"verify/ours", b.verify}},
		{{"sinks/1", b.sinks(1)}, {"sinks/2", b.sinks(2)}, {"sinks/3", b.sinks(3)}},
		{
			{"backlog/ours", b.catchUp(b.Rows, inProcess)},
			{"backlog/ceiling", b.overwriteCeiling},
			{"backlog/ours-kafka", b.catchUp(b.Rows, throughKafka)},
			{"backlog/ours-capture", b.backlogToKafka},
			{"backlog/tuned-capture", b.debeziumBacklog(tuned)},
			{"backlog/default-capture", b.debeziumBacklog(stock)},
		},
		{{"hot/ours-kafka", b.catchUp(b.HotRows, throughKafka)}, {"hot/tuned", b.debeziumCatchUp(b.HotRows)}},
		b.latencyTrials(100),
		append(b.latencyTrials(1000), trial{"latency-1000/alone", b.write(1000, nobody)}),
		{{"writer/alone", b.write(0, nobody)}, {"writer/ours", b.write(0, b.tidemarkFollows)}, {"writer/tuned", b.write(0, b.debeziumFollows(tuned))}},
		{{"rebuild/100", b.latencyInRebuild(100)}, {"rebuild/1000", b.latencyInRebuild(1000)}},
	}
}

// contest runs the trials that the scenarios need, each once for all of them. A trial that
// fails costs only the scenarios that need it.
func (b *bench) contest(ctx context.Context, pending []scenario) error {
	var needed []string
	for _, s := range pending {
		needed = append(needed, s.trials()...)
	}
	if err := b.prepare(ctx, slices.Contains(needed, "joined/ours")); err != nil {
		return err
	}
	samples := map[string][]sample{}
	var failures []error
	for _, stage := range b.stages() {
		stage = slices.DeleteFunc(stage, func(t trial) bool { return !slices.Contains(needed, t.name) })
		for round := range b.Runs {
			for _, t := range stage {
				if len(samples[t.name]) < round {
					continue
				}
				s, err := b.turn(ctx, t)
				if ctx.Err() != nil {
					return errors.Join(append(failures, context.Cause(ctx))...)
				} else if err != nil {
					progress("%s FAILED: %v", t.name, err)
					failures = append(failures, fmt.Errorf("%s: %w", t.name, err))
					continue
				}
				progress("%s %d/%d: %s", t.name, round+1, b.Runs, s)
				samples[t.name] = append(samples[t.name], s)
			}
			slices.Reverse(stage)
		}
		var err error
		if pending, err = b.reportFinished(pending, samples); err != nil {
			return err
		}
	}
	for _, s := range pending {
		failures = append(failures, fmt.Errorf("scenario %s has no result", s.name))
	}
	return errors.Join(failures...)
}

func (b *bench) turn(ctx context.Context, t trial) (sample, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, b.turnTimeout, errors.New("the turn took longer than -turn-timeout"))
	defer cancel()
	var turn scope
	s, err := t.run(ctx, &turn)
	return s, errors.Join(err, turn.close(ctx))
}

// settle keeps what an earlier turn left behind, merges and garbage, off the next one's clock.
func (b *bench) settle(ctx context.Context) error {
	runtime.GC()
	return b.engine.awaitMerges(ctx, b.id+"*")
}

func (b *bench) reportFinished(pending []scenario, samples map[string][]sample) (rest []scenario, err error) {
	for _, s := range pending {
		r := result{Scenario: s.name, Time: time.Now().UTC().Truncate(time.Second), Setup: b.setup, Options: b.options, Samples: map[string][]sample{}}
		for _, name := range s.trials() {
			if len(samples[name]) == b.Runs {
				r.Samples[name] = samples[name]
			}
		}
		if len(r.Samples) < len(s.trials()) {
			rest = append(rest, s)
			continue
		}
		for _, c := range s.comparisons {
			r.Rows = append(r.Rows, c.evaluate(samples))
		}
		var table strings.Builder
		writeTable(&table, r.Rows)
		fmt.Printf("\n%s\n", &table)
		if err := publish(b.out, r); err != nil {
			return nil, err
		}
	}
	return rest, nil
}
