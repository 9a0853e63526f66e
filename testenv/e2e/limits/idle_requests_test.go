package limits

import (
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

// The names are so long that they do not fit in one request's path, like those of hundreds of indexes.
// Every idle request follows a pause, so a slow machine can only lower the count.
func TestIdleRequestsDoNotGrowWithTheIndexes(t *testing.T) {
	rig.InModes(t, []string{"plain", "kafka"}, func(r *rig.Rig) {
		const (
			indexes = 16
			// The slowest check comes every 10 s.
			watched       = 11 * time.Second
			mostPerSecond = 19
		)
		long := strings.Repeat("x", 200)
		r.CreateItems(1)
		r.Exec("ALTER TABLE items ADD ends TIMESTAMP NULL")
		r.Configure(rig.AnyPort + "expiry: {interval: 4s}\nindexes: {" + numbered(indexes, "i#"+long+": {table: items, expires_at: ends, settings: {number_of_replicas: 0}}") + "}")
		d := r.Start("run")
		r.Wait()
		d.UntilMetric("last_success_timestamp_seconds{_i1"+long, float64(time.Now().Unix()+2), 1e12)

		began, before := time.Now(), r.SearchProxy.Requests()
		time.Sleep(watched)
		perSecond := float64(r.SearchProxy.Requests()-before) / time.Since(began).Seconds()
		r.Logf("%.1f requests a second", perSecond)
		if perSecond > mostPerSecond {
			r.Failf("%d idle indexes send %.1f requests a second, want at most %d", indexes, perSecond, mostPerSecond)
		}

		r.Where = "what those requests notice: "
		first := func(index string) string { return r.Alias(index+long) + "-000001" }
		r.EngineSays("true", "PUT", "/"+first("i2")+"/_settings", `{"index.translog.durability": "async"}`)
		d.UntilLogged("corrected settings that can lose documents", 1)
		r.EngineSays("true", "DELETE", "/"+first("i3")+"/_alias/"+r.Alias("i3"+long), "")
		d.UntilLogged("was moved or removed", 1)
		r.EngineSays("true", "POST", "/"+first("i4")+"/_close", "")
		untilCause(r, first("i4")+" takes no writes: it is closed")
		r.EngineSays("true", "DELETE", "/"+first("i5"), "")
		d.UntilLogged("was deleted or replaced", 1)
	})
}
