//go:build bench && linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/testenv/bench/internal/report"
	"github.com/tidemark/tidemark/testenv/internal/product"
)

// turnFunc takes one turn and checks its result. What it sets up ends with the scope.
type turnFunc = func(context.Context, *scope) (sample, error)

// trial is one contender at one piece of work. Its name is "stage/contender".
type trial struct {
	name string
	data *dataset
	run  turnFunc
}

// stages lists the trials. Those of one stage take turns.
// Nothing writes to the table between the replays of a backlog.
func (b *bench) stages() [][]trial {
	shop, joined, other := b.shop, b.joined.data, product.Binary(b.other)
	return slices.Concat([][]trial{
		{
			{"load/ours-kafka", shop, b.load(shop, flatIndex, throughKafka)},
			{"load/ceiling", shop, b.loadCeiling(&b.flat)},
			{"load/ours", shop, b.loadAndRestart(shop, flatIndex)},
			{"load/other", shop, b.loadBy(other, shop, flatIndex)},
			{"load/verify", shop, b.verify},
			{"load/shards", b.sharded, b.loadAndRestart(b.sharded, shardedIndex)},
		},
		{
			{"pinned/ceiling", shop, b.pinned(b.loadCeiling(&b.flat))},
			{"pinned/ours", shop, b.pinned(b.load(shop, flatIndex, inProcess))},
		},
		{
			{"snapshot/tenth", b.tenth, b.load(b.tenth, flatIndex, intoKafka)},
			{"snapshot/ours", b.large, b.load(b.large, flatIndex, intoKafka)},
			{"snapshot/debezium", b.large, b.debeziumSnapshot},
		},
		{
			{"backlog/ours", shop, b.catchUp(b.Rows, inProcess)},
			{"backlog/ceiling", shop, b.overwriteCeiling},
			{"backlog/ours-kafka", shop, b.catchUp(b.Rows, throughKafka)},
			{"backlog/capture", shop, b.backlogToKafka},
			{"backlog/debezium", shop, b.debeziumBacklog},
		},
		{
			{"latency-1000/ours", shop, b.latency(1000, b.tidemarkFollows)},
			{"latency-1000/debezium", shop, b.latency(1000, b.debeziumFollows)},
		},
		{
			{"latency-100/debezium", shop, b.latency(100, b.debeziumFollows)},
			{"latency-100/ours", shop, b.latency(100, b.tidemarkFollows)},
			{"latency-100/rebuild", shop, b.latencyInRebuild(100)},
		},
		{
			{"hot/ours", shop, b.catchUp(b.HotRows(), throughKafka)},
			{"hot/debezium", shop, b.debeziumCatchUp(b.HotRows())},
		},
		{
			{"joined/statement", joined, b.load(joined, statementIndex, inProcess)},
			{"joined/ours", joined, b.loadToStand(&b.joined, inProcess)},
			{"joined/other", joined, b.loadBy(other, joined, joinedIndex)},
			{"joined/ceiling", joined, b.loadCeiling(&b.joined)},
		},
		{
			{"scale/tenth", b.tenth, b.load(b.tenth, flatIndex, inProcess)},
			{"scale/ours", b.large, b.load(b.large, flatIndex, inProcess)},
		},
		{
			b.everydayTrial("site/tenth", contentSite, b.TenthRows()),
			b.everydayTrial("site/ours", contentSite, b.LargeRows),
		},
		{
			b.everydayTrial("shop/tenth", attributeShop, b.TenthRows()),
			b.everydayTrial("shop/ours", attributeShop, b.LargeRows),
		},
		{
			// The load that the ceiling is copied from also warms the engine's code for vectors.
			{"embedded/ceiling", b.embedded.data, b.loadCeiling(&b.embedded)},
			{"embedded/ours", b.embedded.data, b.loadToStand(&b.embedded, inProcess)},
		},
		{
			{"prices/plain", shop, b.changePrices(&b.flat, false)},
			{"prices/ours", b.embedded.data, b.changePrices(&b.embedded, false)},
			{"prices/texts", b.embedded.data, b.changePrices(&b.embedded, true)},
		},
		{
			{"outage/quarter", b.embeddedQuarter, b.loadInOutage(b.embeddedQuarter)},
			{"outage/ours", b.embedded.data, b.loadInOutage(b.embedded.data)},
		},
		{
			{"writer/ours", shop, b.write(b.tidemarkFollows)},
			{"writer/alone", shop, b.write(nobody)},
			{"writer/debezium", shop, b.write(b.debeziumFollows)},
		},
		// These come after all that start from the same index, which would resume their audit.
		b.backgroundTrials("background-direct", inProcess),
		b.backgroundTrials("background-kafka", throughKafka),
	}, b.readerStages(), b.largeStages())
}

// contest gives each trial its number of rounds, and hands each turn to save. A turn that fails
// is left out, and so are its trial's later ones.
func (b *bench) contest(ctx context.Context, rounds map[string]int, save func(sample) error) error {
	var stages [][]trial
	for _, stage := range b.stages() {
		stage = slices.DeleteFunc(stage, func(t trial) bool { return rounds[t.name] == 0 })
		if len(stage) > 0 {
			stages = append(stages, stage)
		}
	}
	if err := b.prepare(ctx, slices.Concat(stages...)); err != nil {
		return err
	}
	failed := map[string]bool{}
	var failures error
	for _, stage := range stages {
		// Without GTIDs a first load starts by reading the current file, whatever filled it.
		if err := execute(ctx, b.admin, "FLUSH BINARY LOGS"); err != nil {
			return errors.Join(failures, err)
		}
		for _, next := range schedule(stage, rounds) {
			if failed[next.name] {
				continue
			}
			s, err := b.turn(ctx, next.run)
			switch {
			case ctx.Err() != nil:
				return errors.Join(failures, context.Cause(ctx))
			case err != nil:
				progress("%s FAILED: %v", next.name, err)
				failed[next.name], failures = true, errors.Join(failures, fmt.Errorf("%s: %w", next.name, err))
			case next.round == 0:
				progress("%s warm-up: %s", next.name, s)
			default:
				progress("%s %d/%d: %s", next.name, next.round, rounds[next.name], s)
				s.Trial = next.name
				if err := save(s); err != nil {
					return errors.Join(failures, err)
				}
			}
		}
	}
	return failures
}

// scheduled is a trial's turn in a round. Round 0 only warms up.
type scheduled struct {
	trial
	round int
}

// schedule lists a stage's turns. A trial whose ratio gets an interval warms up first, so that
// its first turn starts from the same state as the others.
func schedule(stage []trial, rounds map[string]int) (turns []scheduled) {
	for _, t := range stage {
		if rounds[t.name] >= report.RoundsForInterval {
			turns = append(turns, scheduled{t, 0})
		}
	}
	for round := 1; len(stage) > 0; round++ {
		for _, i := range report.Order(len(stage), round-1) {
			turns = append(turns, scheduled{stage[i], round})
		}
		stage = slices.DeleteFunc(slices.Clone(stage), func(t trial) bool { return rounds[t.name] == round })
	}
	return turns
}

func (b *bench) turn(ctx context.Context, run turnFunc) (sample, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, b.turnTimeout, errors.New("the turn took longer than -turn-timeout"))
	defer cancel()
	var turn scope
	s, err := run(ctx, &turn)
	return s, errors.Join(err, turn.close(ctx))
}
