//go:build chaos

package chaos

import (
	"cmp"
	"flag"
	"math/rand/v2"
	"strings"
	"testing"
)

var (
	seedFlag      = flag.Uint64("seed", 0, "the seed; 0 picks one")
	faultsFlag    = flag.Int("faults", 300, "how many faults to inject")
	roundFlag     = flag.Int("round", 10, "how many faults come between two quiet points")
	writesFlag    = flag.Int("writes", 1_000_000, "how many row changes to commit, at least")
	productsFlag  = flag.Int("products", 20_000, "the size of the catalogue")
	processesFlag = flag.Int("processes", 3, "how many processes to run")
	serversFlag   = flag.Int("servers", 2, "how many MySQL servers to run")
	ordersFlag    = flag.Int("orders", 10_000, "the size of the sharded index; 0 leaves it out")
	serverIDsFlag = flag.Bool("server-ids", false, "put {_server} in the orders' ids, so that capture spreads")
	kafkaFlag     = flag.Bool("kafka", true, "go through Kafka")
	sharedFlag    = flag.Bool("shared", false, "use the shared broker and engine, and leave out the faults in them")
	keepFlag      = flag.Bool("keep", false, "keep the logs of a run that passes")
	onlyFlag      = flag.String("only", "", "inject only these kinds of fault, with + between them")
)

func TestFullRun(t *testing.T) {
	survive(t, options{
		seed:   cmp.Or(*seedFlag, 1+rand.Uint64N(1_000_000)),
		faults: *faultsFlag, faultsPerRound: *roundFlag, writes: *writesFlag,
		products: *productsFlag, processes: *processesFlag, kafka: *kafkaFlag, ownJVMs: !*sharedFlag, keepLogs: *keepFlag,
		servers: *serversFlag, orders: *ordersFlag, idsNameServer: *serverIDsFlag,
		only: strings.FieldsFunc(*onlyFlag, func(r rune) bool { return r == '+' }),
	})
}
