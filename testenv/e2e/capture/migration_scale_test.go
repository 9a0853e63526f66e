//go:build scale

package capture

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/poll"
)

// A migration alters one of 1,024 shards a second, for a minute. Each second another shard has a live change.
func TestScaleLiveChangesDuringAMigration(t *testing.T) {
	const shards, alters = 1024, 60
	r := rig.New(t, rig.Setup{Direct: true, Limit: 10 * time.Minute})
	oracle := createShards(r, shards)
	r.Configure(shardedOrders)
	d := r.Start("run")
	r.Wait()

	delays := make([]time.Duration, alters)
	var arrivals errgroup.Group
	second := time.NewTicker(time.Second)
	defer second.Stop()
	for i := range alters {
		<-second.C
		changed := fmt.Sprintf("orders_%d", shards-1-i)
		r.Exec(fmt.Sprintf("ALTER TABLE orders_%d ADD note INT; UPDATE %s SET total = 7", i, changed))
		committed := time.Now()
		arrivals.Go(func() error {
			defer func() { delays[i] = time.Since(committed).Round(10 * time.Millisecond) }()
			return poll.Until(r.Ctx, func() error {
				_, body, err := r.Engine.Do(r.Ctx, http.MethodGet, "/"+r.Alias("orders")+"/_source/"+changed+":1", nil)
				if err == nil && !strings.Contains(string(body), `"total":7`) {
					return fmt.Errorf("%s is still %s", changed, body)
				}
				return err
			})
		})
	}
	r.Must(arrivals.Wait())
	r.Logf("delays in order: %v", delays)
	slices.Sort(delays)
	r.Logf("median %s, longest %s; %d terms", delays[alters/2], delays[alters-1], strings.Count(d.Log(), "leading"))
	r.Wait()
	r.Equal("orders", oracle)
}
