package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// injector returns once its fault has been made and mended.
type injector func(*world, context.Context, dice) error

// kind is a kind of fault.
type kind struct {
	name string
	// weight is how many times the kind is in the deck.
	weight int
	inject injector
}

// fault is one planned use of a kind.
type fault struct {
	kind
	after time.Duration // from the start of its round
	seed  uint64
}

const (
	heldCommit   = "commit held"
	lateBulk     = "bulk delivered late"
	harmfulDDL   = "DDL, harmful"
	indexDeleted = "index deleted"
	restored     = "generation restored"
)

var (
	everyday = []kind{
		{"process killed", 4, onMember((*member).crash)},
		{"process stopped", 3, onMember((*member).restart)},
		{"process frozen", 4, onMember((*member).freeze)},
		{"MySQL link cut", 2, onMySQLLink(links.cut)},
		{"MySQL link slow", 2, onMySQLLink(links.slow)},
		{"MySQL link silent", 2, onMySQLLink(links.silence)},
		{"index link cut", 2, onIndexLink(links.cut)},
		{"index link slow", 2, onIndexLink(links.slow)},
		{"index link silent", 2, onIndexLink(links.silence)},
		{heldCommit, 5, onMySQL((*world).holdCommit)},
		{lateBulk, 2, (*world).deliverLate},
		{"DDL, harmless", 3, (*world).alterHarmlessly},
	}
	mistakes = []kind{
		{"another database", 2, (*world).useAnotherDatabase},
		{"stale file", 1, (*world).useStaleFile},
		{restored, 1, (*world).restoreGeneration},
		{"table locked", 1, (*world).lockTable},
		{"document exploded", 1, (*world).explodeDocument},
	}
	shardChanges = []kind{{"shard created or dropped", 5, onMySQL((*world).toggleShard)}}
	kafkaFaults  = []kind{
		{"Kafka leaders moved", 2, (*world).moveLeaders},
		{"Kafka link cut", 1, onKafkaLink(links.cut)},
		{"Kafka link slow", 1, onKafkaLink(links.slow)},
		{"Kafka link silent", 1, onKafkaLink(links.silence)},
	}
	// fullPasses rewrite documents wholesale, and would hide a loss. So they only
	// begin a round, when the index has just been found equal.
	fullPasses = []kind{
		{name: indexDeleted, inject: (*world).deleteIndex},
		{name: harmfulDDL, inject: (*world).alterHarmfully},
		{name: "replay", inject: (*world).replay},
	}
	mysqlRestarts = []kind{
		{name: "MySQL killed", inject: restartMySQL(server.Kill)},
		{name: "MySQL restarted", inject: restartMySQL(server.Stop)},
	}
	failovers = []kind{
		{name: "MySQL switched over", inject: failOver(switchOver, false)},
		{name: "MySQL switched over, address first", inject: failOver(switchOver, true)},
		{name: "MySQL failed over", inject: failOver(crash, false)},
		{name: "MySQL failed over, address first", inject: failOver(crash, true)},
	}
	engineRestarts = []kind{
		{name: "data node killed", inject: restartEngine((*engine).anyDataNode, server.Kill)},
		{name: "data node restarted", inject: restartEngine((*engine).anyDataNode, server.Stop)},
		{name: "master node killed", inject: restartEngine((*engine).master, server.Kill)},
	}
	kafkaRestarts = []kind{
		{name: "Kafka killed", inject: restartKafka(server.Kill)},
		{name: "Kafka restarted", inject: restartKafka(server.Stop)},
	}
)

// deck deals every card before it repeats one, so a long run misses no kind.
type deck struct {
	dice
	all, left []kind
}

func (d *deck) draw() kind {
	if len(d.left) == 0 {
		for _, k := range d.all {
			d.left = append(d.left, slices.Repeat([]kind{k}, max(k.weight, 1))...)
		}
		d.Shuffle(len(d.left), func(i, j int) { d.left[i], d.left[j] = d.left[j], d.left[i] })
	}
	card := d.left[0]
	d.left = d.left[1:]
	return card
}

// cycle is the number of rounds after which the costly faults repeat their places.
const cycle = 12

// slot is the place in a round of a costly fault, and the deck that it comes from.
type slot struct {
	*deck
	// The slot is used in the rounds whose number, modulo cycle, is listed.
	rounds []int
	// at is how far into the round it comes, from 0 to 1.
	at float64
}

// planRounds gives the costly kinds fixed places, which keeps a run's length steady. They come early, so
// that the others overlap them, and so that a reconcile which they cause hides little.
func planRounds(o options) ([][]fault, error) {
	d := dice{rand.New(rand.NewPCG(o.seed, 2))}
	deckOf := func(kinds []kind) *deck { return &deck{dice: d, all: kinds} }
	common := deckOf(slices.Concat(everyday, mistakes))
	slots := []slot{{deckOf(fullPasses), []int{1}, 0}, {deckOf(mysqlRestarts), []int{0, 7}, 0.5}}
	if o.orders > 0 {
		common.all = slices.Concat(common.all, shardChanges)
	}
	if o.articles > 0 {
		common.all = slices.Concat(common.all, modelFaults)
	}
	if o.replica {
		slots = append(slots, slot{deckOf(failovers), []int{0, 2, 3, 5, 6, 8, 9, 11}, 0.3})
	}
	if o.clusters {
		slots = append(slots, slot{deckOf(engineRestarts), []int{0, 4, 8}, 0.02})
	}
	if o.clusters && o.kafka {
		common.all = slices.Concat(common.all, kafkaFaults)
		slots = append(slots, slot{deckOf(kafkaRestarts), []int{1, 4, 7, 10}, 0.4})
	}
	if len(o.only) > 0 {
		known := common.all
		for _, s := range slots[1:] {
			known = slices.Concat(known, s.all)
		}
		common.all, slots = nil, nil
		for _, name := range o.only {
			i := slices.IndexFunc(known, func(k kind) bool { return k.name == name })
			if i < 0 {
				return nil, fmt.Errorf("this run cannot be limited to the fault %q", name)
			}
			common.all = append(common.all, known[i])
		}
	}
	var rounds [][]fault
	for left := o.faults; left > 0; left -= o.faultsPerRound {
		faults := make([]fault, min(left, o.faultsPerRound))
		var after time.Duration
		for i := range faults {
			from := common
			if at := slices.IndexFunc(slots, func(s slot) bool {
				return i == int(s.at*float64(len(faults))) && slices.Contains(s.rounds, len(rounds)%cycle)
			}); at >= 0 {
				from = slots[at].deck
			}
			after += d.between(0, 2*o.faultGap())
			faults[i] = fault{kind: from.draw(), after: after, seed: d.Uint64()}
		}
		rounds = append(rounds, faults)
	}
	return rounds, nil
}
