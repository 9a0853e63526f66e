package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// kind is a kind of fault. inject returns once the fault has been made and mended.
type kind struct {
	name string
	// weight is how many times the kind is in the deck.
	weight int
	inject func(*world, context.Context, dice) error
}

// fault is one planned use of a kind.
type fault struct {
	kind
	after time.Duration // from the start of its round
	seed  uint64
}

const (
	heldCommit = "commit held"
	lateBulk   = "bulk delivered late"
	harmfulDDL = "DDL, harmful"
)

var (
	everyday = []kind{
		{"process killed", 4, onMember((*member).crash)},
		{"process stopped", 3, onMember((*member).restart)},
		{"process frozen", 4, onMember((*member).freeze)},
		{"MySQL link cut", 2, onMySQLLink((*link).cut)},
		{"MySQL link slow", 2, onMySQLLink((*link).slow)},
		{"MySQL link silent", 2, onMySQLLink((*link).silence)},
		{"index link cut", 2, onIndexLink((*link).cut)},
		{"index link slow", 2, onIndexLink((*link).slow)},
		{"index link silent", 2, onIndexLink((*link).silence)},
		{heldCommit, 5, onMySQL((*world).holdCommit)},
		{lateBulk, 2, (*world).deliverLate},
		{"DDL, harmless", 3, (*world).alterHarmlessly},
	}
	shardChanges = []kind{{"shard created or dropped", 5, onMySQL((*world).toggleShard)}}
	kafkaLinks   = []kind{
		{"Kafka link cut", 1, onKafkaLink((*link).cut)},
		{"Kafka link slow", 1, onKafkaLink((*link).slow)},
		{"Kafka link silent", 1, onKafkaLink((*link).silence)},
	}
	// fullPasses rewrite documents wholesale, and would hide a loss. So they only
	// begin a round, when the index has just been found equal.
	fullPasses = []kind{
		{name: "rebuild", inject: (*world).rebuild},
		{name: harmfulDDL, inject: (*world).alterHarmfully},
		{name: "replay", inject: (*world).replay},
	}
	mysqlRestarts = []kind{
		{name: "MySQL killed", inject: restartMySQL(server.Kill)},
		{name: "MySQL restarted", inject: restartMySQL(server.Stop)},
	}
	engineRestarts = []kind{
		{name: "engine killed", inject: restartEngine(server.Kill)},
		{name: "engine restarted", inject: restartEngine(server.Stop)},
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

// planRounds gives the costly kinds fixed rounds, which keeps a run's length steady.
func planRounds(o options) ([][]fault, error) {
	d := dice{rand.New(rand.NewPCG(o.seed, 2))}
	common, passes := &deck{dice: d, all: everyday}, &deck{dice: d, all: fullPasses}
	databases, jvms := &deck{dice: d, all: mysqlRestarts}, &deck{dice: d, all: engineRestarts}
	if o.kafka && o.ownJVMs {
		common.all, jvms.all = slices.Concat(everyday, kafkaLinks), slices.Concat(engineRestarts, kafkaRestarts)
	}
	if o.orders > 0 {
		common.all = slices.Concat(common.all, shardChanges)
	}
	if len(o.only) > 0 {
		known := slices.Concat(common.all, mysqlRestarts)
		if o.ownJVMs {
			known = append(known, jvms.all...)
		}
		common.all = nil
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
		n, faults := len(rounds), make([]fault, min(left, o.faultsPerRound))
		var after time.Duration
		for i := range faults {
			from := common
			switch {
			case len(o.only) > 0:
			case i == 0 && n%4 == 1:
				from = passes
			case i == len(faults)/2 && n%4 == 0:
				from = databases
			case i == len(faults)/2 && n%8 == 2 && o.ownJVMs:
				from = jvms
			}
			after += d.between(0, 2*faultGap)
			faults[i] = fault{kind: from.draw(), after: after, seed: d.Uint64()}
		}
		rounds = append(rounds, faults)
	}
	return rounds, nil
}
