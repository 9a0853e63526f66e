package e2e

import (
	"math/rand/v2"

	"github.com/tidemark/tidemark/testenv/internal/shop"
)

const joinedShop = shortLease + "indexes: {products: " + shop.JoinedIndex + "}\n"

// churnJoinedShop stops and kills Tidemark, in turn, while a writer changes every table.
func (r *rig) churnJoinedShop(seed uint64, restarts int) {
	catalogue := shop.Catalogue{Products: 400, Seed: seed, Joined: true}
	r.must(catalogue.Load(r.ctx, r.db))
	r.configure(joinedShop)
	writer := catalogue.Writer(r.db)
	write := func(transactions int) {
		for range transactions {
			r.must(writer.Step(r.ctx))
		}
	}
	random := rand.New(rand.NewPCG(seed, 2))
	d := r.start("run")
	write(50)
	r.wait()
	for restart := range restarts {
		// The process ends with the last of these in flight.
		write(20 + random.IntN(80))
		if restart%2 == 0 {
			d.kill()
		} else {
			d.stop()
		}
		write(random.IntN(100))
		d = r.start("run")
		// Compared each time, since later changes would cover up a missed one.
		r.wait()
		r.equal("products", shop.JoinedOracle)
	}
	// A reconcile would cover one up too, and the shop's cascades need none.
	for _, job := range r.status().Jobs {
		if job.Kind == "reconcile" {
			r.failf("job %s is a reconcile", job.ID)
		}
	}
}
