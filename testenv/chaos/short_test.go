//go:build full

package chaos

import "testing"

func TestShortRun(t *testing.T) {
	survive(t, options{
		seed: 27240, faults: 12, faultsPerRound: 6, writes: 10_000, products: 2000, processes: 3, kafka: true,
		servers: 2, orders: 1000, idsNameServer: true, lots: minLots, rebuilds: true,
	})
}
