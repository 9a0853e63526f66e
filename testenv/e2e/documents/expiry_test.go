package documents

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

func TestExpiry(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{})
	found := func(want ...string) error {
		hits, err := r.Engine.Search(r.Ctx, r.Alias("coupons"), `{"sort":["id"]}`)
		var ids []string
		for _, hit := range hits {
			ids = append(ids, hit.ID)
		}
		if err == nil && !slices.Equal(ids, want) {
			return fmt.Errorf("a search finds %q, want %q", ids, want)
		}
		// The engine may cache a count, and no write clears that while Tidemark is down.
		count, countErr := r.Engine.Count(r.Ctx, r.Alias("coupons"))
		if err = errors.Join(err, countErr); err == nil && count != len(want) {
			err = fmt.Errorf("the count is %d, want %d", count, len(want))
		}
		return err
	}
	get := func(id string, want int) error {
		status, body, err := r.Engine.Do(r.Ctx, http.MethodGet, "/"+r.Alias("coupons")+"/_doc/"+id, nil)
		if err == nil && status != want {
			err = fmt.Errorf("GET of %s: status %d, want %d: %s", id, status, want, body)
		}
		return err
	}
	const config = "expiry: {interval: %s}\nindexes: {coupons: {table: coupons, expires_at: ends}}"
	r.Exec(`CREATE TABLE coupons (id INT PRIMARY KEY, ends DATETIME(3));
		INSERT INTO coupons VALUES (1, NULL), (2, '2999-01-01'), (3, '2999-01-01'), (4, '2999-01-01'), (5, '2020-01-01')`)
	r.Configuref(config, "1h")
	d := r.Start("run")
	r.Wait()
	r.Must(found("1", "2", "3", "4"))
	r.Must(get("5", http.StatusNotFound))

	// On a slow machine the time may pass before the rows are read. They are then
	// deleted, which would prove nothing about the alias, so try with longer.
	for seconds := 2; ; seconds *= 2 {
		r.Exec(fmt.Sprintf("UPDATE coupons SET ends = NOW(3) + INTERVAL %d SECOND WHERE id IN (3, 4)", seconds))
		r.Wait()
		if found("1", "2", "3", "4") == nil {
			break
		}
	}
	d.MustStop()
	r.Until(func() error { return found("1", "2") })
	r.Must(get("3", http.StatusOK))

	r.Configuref(config, "1s")
	r.Start("run")
	r.Until(func() error { return get("3", http.StatusNotFound) })
	r.Until(func() error { return get("4", http.StatusNotFound) })
	r.Must(get("1", http.StatusOK))

	r.Exec("UPDATE coupons SET ends = '2999-01-01' WHERE id IN (3, 5)")
	r.Wait()
	r.Must(found("1", "2", "3", "5"))
	r.Tidemark("verify")
}

func TestExpiredDocumentsAreRemovedAtTheConfiguredRate(t *testing.T) {
	t.Parallel()
	const expired = 500
	r := rig.New(t, rig.Setup{})
	r.Exec("CREATE TABLE coupons (id INT PRIMARY KEY, ends DATETIME); INSERT INTO coupons VALUES (0, NULL)")
	const config = "scan: {page_size: 10}\nexpiry: {interval: 1s, max_rows_per_second: %d}\nindexes: {coupons: {table: coupons, expires_at: ends}}"
	r.Configuref(config, 2)
	r.Tidemark("run", "--once")
	var bulk strings.Builder
	for id := 1; id <= expired; id++ {
		fmt.Fprintf(&bulk, "{\"index\": {\"_id\": \"%d\"}}\n{\"ends\": \"2020-01-01T00:00:00Z\"}\n", id)
	}
	generation := r.Alias("coupons") + "-000001"
	r.EngineSays(`"errors":false`, "POST", "/"+generation+"/_bulk?refresh=true", bulk.String())

	d := r.Start("run")
	job := r.UntilJob("expire", func(job rig.ListedJob) bool { return job.Rows > 0 && job.Waiting == "held to 2 rows a second" })
	if job.Rows >= expired {
		r.Failf("all %d documents went before the limit took hold", job.Rows)
	}
	d.MustStop()

	r.Configuref(config, 100_000)
	r.Start("run")
	r.Until(func() error {
		count, err := r.Engine.Count(r.Ctx, generation)
		if err == nil && count != 1 {
			err = fmt.Errorf("the index holds %d documents, want just the one that never expires", count)
		}
		return err
	})
}
