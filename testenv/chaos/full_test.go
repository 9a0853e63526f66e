//go:build chaos

package chaos

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv"
)

var (
	seedFlag      = flag.Uint64("seed", 0, "the first seed; 0 picks one")
	seedsFlag     = flag.Int("seeds", 3, "how many seeds to run, one after another")
	mariaDBFlag   = flag.Int("mariadb-seeds", 1, "how many further seeds to run on MariaDB, with constant rotation of the binlog and no replica")
	faultsFlag    = flag.Int("faults", 336, "how many faults to inject for each seed")
	roundFlag     = flag.Int("round", 28, "how many faults come between two quiet points")
	writesFlag    = flag.Int("writes", 60_000, "how many row changes to commit for each seed, at least")
	productsFlag  = flag.Int("products", 2000, "the size of the catalogue")
	processesFlag = flag.Int("processes", 3, "how many processes to run")
	lanesFlag     = flag.Int("lanes", 0, "the lanes of each process; 0 leaves the default")
	serversFlag   = flag.Int("servers", 2, "how many MySQL servers to follow")
	replicaFlag   = flag.Bool("replica", true, "give the last server a replica, and fail over between them")
	ordersFlag    = flag.Int("orders", 1000, "the size of the sharded index; 0 leaves it out")
	lotsFlag      = flag.Int("lots", 1000, "the size of the indexes with a statement and with the clock; 0 leaves them out")
	articlesFlag  = flag.Int("articles", 1000, "the size of the index with embeddings; 0 leaves it out")
	rebuildsFlag  = flag.Bool("rebuilds", true, "keep a rebuild under way")
	kafkaFlag     = flag.Bool("kafka", true, "go through Kafka")
	sharedFlag    = flag.Bool("shared", false, "use the shared broker and engine, and leave out the faults in them")
	keepFlag      = flag.Bool("keep", false, "keep the logs of a run that passes")
	onlyFlag      = flag.String("only", "", "inject only these kinds of fault, with + between them")
)

func TestFullRun(t *testing.T) {
	o := options{
		seed: cmp.Or(*seedFlag, 1+rand.Uint64N(1_000_000)), binary: build(t),
		faults: *faultsFlag, faultsPerRound: *roundFlag, writes: *writesFlag,
		products: *productsFlag, orders: *ordersFlag, lots: *lotsFlag, articles: *articlesFlag, processes: *processesFlag, lanes: *lanesFlag, servers: *serversFlag,
		kafka: *kafkaFlag, clusters: !*sharedFlag, replica: *replicaFlag, rebuilds: *rebuildsFlag, keepLogs: *keepFlag,
		only: strings.FieldsFunc(*onlyFlag, func(r rune) bool { return r == '+' }),
	}
	b, faults := startBackends(t, o), map[string]int{}
	var compared, unmended int
	for i := range *seedsFlag + *mariaDBFlag {
		if i == *seedsFlag {
			o.mariaDB, o.replica = true, false
		}
		o.idsNameServer = o.seed%2 == 0 && o.servers > 1
		passed := t.Run(fmt.Sprint("seed ", o.seed), func(t *testing.T) {
			r := play(t, o, b)
			for name, n := range r.faults {
				faults[name] += n
			}
			compared, unmended = compared+r.generations, unmended+r.unmended
			if err := r.verdict(); err != nil {
				t.Error(err)
			}
		})
		o.seed++
		if !passed && !b.whole() {
			t.Fatal("the run broke off with a node down, so no further seed is run")
		}
	}
	var sum strings.Builder
	tabulate(&sum, "faults of all seeds", faults)
	t.Log(sum.String())
	mended := fmt.Sprintf("%d of %d comparisons followed a reconcile or a replay, which could hide a loss", compared-unmended, compared)
	if 4*(compared-unmended) >= compared {
		t.Error(mended + "; that must be under a quarter")
	} else {
		t.Log(mended)
	}
}

func (b backends) whole() bool {
	return !slices.ContainsFunc(b.engine.nodes, func(n *testenv.Search) bool { return n.PID() == 0 }) &&
		!slices.ContainsFunc(b.brokers.nodes, func(n *testenv.Kafka) bool { return n.PID() == 0 })
}
