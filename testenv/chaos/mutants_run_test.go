//go:build chaos

package chaos

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tidemark/tidemark/testenv/internal/product"
)

// The unpatched build gets the same runs, so only the patch explains a failure.
func TestMutants(t *testing.T) {
	o := options{
		seed: cmp.Or(*seedFlag, 1), faults: 8, faultsPerRound: 4, writes: 6000, products: 2000, processes: 2, servers: 1,
		kafka: *kafkaFlag, only: []string{heldCommit, lateBulk},
	}
	sharded := o
	sharded.servers, sharded.orders = 2, minOrders
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			o := o
			if m.needsOrders {
				o = sharded
			}
			binary := filepath.Join(t.TempDir(), "tidemark")
			m.build(t, "-o", binary, "github.com/tidemark/tidemark/cmd/tidemark")
			o.binary = product.Binary(binary)
			r := play(t, o, startBackends(t, o))
			if !slices.ContainsFunc(m.caughtAs, func(v violation) bool { return r.violations[v] > 0 }) {
				t.Fatalf("the run found none of %q", m.caughtAs)
			}
			if err := os.RemoveAll(r.logs); err != nil {
				t.Error(err)
			}
		})
	}
	t.Run("unpatched", func(t *testing.T) { survive(t, o) })
	t.Run("unpatched with orders", func(t *testing.T) { survive(t, sharded) })
}
