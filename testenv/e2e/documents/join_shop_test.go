package documents

import (
	"math/rand/v2"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/shop"
)

const joinedShop = rig.ShortLease + "indexes: {products: " + shop.JoinedIndex + "}\n"

// churnJoinedShop stops and kills Tidemark, in turn, while a writer changes every table.
func churnJoinedShop(r *rig.Rig, seed uint64, restarts int) {
	catalogue := shop.Catalogue{Products: 400, Seed: seed, Joined: true}
	r.Must(catalogue.Load(r.Ctx, r.DB))
	r.Configure(joinedShop)
	writer := catalogue.Writer(r.DB)
	write := func(transactions int) {
		for range transactions {
			r.Must(writer.Step(r.Ctx))
		}
	}
	random := rand.New(rand.NewPCG(seed, 2))
	d := r.Start("run")
	write(50)
	r.Wait()
	for restart := range restarts {
		// The process ends with the last of these in flight.
		write(20 + random.IntN(80))
		if restart%2 == 0 {
			d.MustKill()
		} else {
			d.MustStop()
		}
		write(random.IntN(100))
		d = r.Start("run")
		// Compared each time, since later changes would cover up a missed one.
		r.Wait()
		r.Equal("products", shop.JoinedOracle)
	}
	// A reconcile would cover one up too, and the shop's cascades need none.
	for _, job := range r.Status().Jobs {
		if job.Kind == "reconcile" {
			r.Failf("job %s is a reconcile", job.ID)
		}
	}
}
