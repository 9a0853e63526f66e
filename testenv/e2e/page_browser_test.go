//go:build browser

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	cdplog "github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
	"github.com/tidemark/tidemark/testenv/internal/shop"
)

// browser is headless Chromium on one process's status page.
type browser struct {
	*rig
	tab context.Context
}

// browse fails the test if the page throws, breaks its own security policy, or
// asks another site for anything.
func (r *rig) browse(site string) browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.WindowSize(1130, 900), chromedp.WSURLReadTimeout(time.Minute))
	process, endProcess := chromedp.NewExecAllocator(r.ctx, options...)
	tab, closeTab := chromedp.NewContext(process)
	var mu sync.Mutex
	var faults []string
	r.Cleanup(func() {
		closeTab()
		endProcess()
		mu.Lock()
		defer mu.Unlock()
		if faults != nil {
			r.Errorf("the page misbehaved: %q", faults)
		}
	})
	chromedp.ListenTarget(tab, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			faults = append(faults, e.ExceptionDetails.Error())
		case *cdplog.EventEntryAdded:
			if e.Entry.Source != cdplog.SourceNetwork && e.Entry.Level == cdplog.LevelError {
				faults = append(faults, e.Entry.Text)
			}
		case *network.EventRequestWillBeSent:
			if url := e.Request.URL; !strings.HasPrefix(url, site) && !strings.HasPrefix(url, "data:") {
				faults = append(faults, "it asked for "+url)
			}
		}
	})
	b := browser{r, tab}
	b.do(chromedp.Navigate(site))
	return b
}

func (b browser) do(actions ...chromedp.Action) {
	b.Helper()
	b.must(chromedp.Run(b.tab, actions...))
}

// sees waits until an element's text matches.
func (b browser) sees(id, pattern string) {
	b.Helper()
	b.until(func() error {
		var text string
		b.do(chromedp.Evaluate(fmt.Sprintf("document.getElementById(%q).innerText", id), &text))
		if !regexp.MustCompile(pattern).MatchString(text) {
			return fmt.Errorf("#%s has no match for %s in %q", id, pattern, text)
		}
		return nil
	})
}

func (b browser) holds(condition string) {
	b.Helper()
	b.until(func() error {
		var holds bool
		b.do(chromedp.Evaluate(condition, &holds))
		if !holds {
			return fmt.Errorf("not so: %s", condition)
		}
		return nil
	})
}

func (b browser) enter(id, text string) {
	b.Helper()
	b.do(chromedp.Evaluate(fmt.Sprintf("document.getElementById(%q).value = ''", id), nil), chromedp.SendKeys(id, text+"\r", chromedp.ByID))
}

// photograph saves the page in TIDEMARK_TEST_SCREENSHOTS, for a person to look at.
func (b browser) photograph(name string) {
	b.Helper()
	if folder := os.Getenv("TIDEMARK_TEST_SCREENSHOTS"); folder != "" {
		var picture []byte
		b.do(chromedp.FullScreenshot(&picture, 100))
		b.must(os.MkdirAll(folder, 0o755))
		b.must(os.WriteFile(filepath.Join(folder, name+".png"), picture, 0o644))
	}
}

// fitsAPhone requires that no cell is hidden or cut off, and that nothing scrolls sideways.
func (b browser) fitsAPhone(photograph string) {
	b.Helper()
	b.do(emulation.SetEmulatedMedia().WithFeatures([]*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}}), chromedp.EmulateViewport(375, 800))
	b.holds(`document.documentElement.scrollWidth <= 375 && [...document.querySelectorAll("td:not(:empty)")].every((cell) =>
		cell.offsetWidth > 0 && cell.getBoundingClientRect().right <= 375 && cell.scrollWidth <= cell.clientWidth)`)
	b.photograph(photograph)
	b.do(emulation.SetEmulatedMedia(), emulation.ClearDeviceMetricsOverride())
}

func TestPageFollowsALoadAndAStuckPartition(t *testing.T) {
	t.Parallel()
	r := newRig(t, setup{kafka: true, limit: 5 * time.Minute})
	catalogue := shop.Catalogue{Products: 2000, Seed: 1}
	r.must(catalogue.Load(r.ctx, r.db))
	r.configure(anyPort + `stall_after: 3s
scan: {max_rows_per_second: 400, page_size: 100}
indexes:
  products:
    table: products
    columns: [id, title, price, stock]
    include: {brand: {table: brands, join: {id: brand_id}, columns: [name]}}`)
	// The load is held half-way, so that it cannot end before the page has seen it move.
	halfWay := r.trapQuery(mysqlproxy.Rule{Match: scanQuery, Action: mysqlproxy.Hold, Skip: 12})
	firstPages := r.trapQuery(mysqlproxy.Rule{Match: scanQuery, Action: mysqlproxy.Hold, Skip: 2})
	d := r.start("run")
	b := r.browse(d.site())
	b.sees("jobs", "snapshot.*running")
	firstPages.Release()
	b.sees("verdict", "^The first load is not done$")
	b.sees("jobs", `snapshot.*running\s+[1-9][\d,]+ of ~[\d,]+ rows, [1-9][\d,]* a second, about \d+ (s|min) left`)
	b.sees("tables", `(?s)\.products\s+Each row is a document.*\.brands\s+brands.id = products.brand_id`)
	b.photograph("first-load")

	// The selection is in a row whose other cells change at each refresh.
	b.do(chromedp.Evaluate(`getSelection().selectAllChildren(document.querySelector("#jobs td:nth-child(3)"))`, nil))
	halfWay.Release()
	b.sees("verdict", "^In sync$")
	b.holds(`getSelection().toString().trim().endsWith("products-000001")`)
	b.do(chromedp.Evaluate(`getSelection().empty()`, nil))
	b.sees("flow", `(?s)MySQL.*Read to.*Leader.*Kafka.*events waiting.*Search cluster`)
	b.holds(`document.querySelector("#lag-chart .series").getTotalLength() > 0`)

	var id string
	r.must(r.db.QueryRowContext(r.ctx, "SELECT MAX(id) FROM products").Scan(&id))
	held := r.trapBulk(searchproxy.Rule{Action: searchproxy.Hold, ID: id})
	r.exec("UPDATE products SET stock = 4321 WHERE id = " + id)
	r.must(held.Await(r.ctx, 1))
	r.until(func() error {
		r.exec("UPDATE products SET stock = stock + 1 WHERE id <= 50") // keeps the other partitions moving
		if printed := r.tidemark("status").Stdout; !strings.Contains(printed, "kafka_partition_stuck") {
			return fmt.Errorf("no partition is stuck in %s", printed)
		}
		return nil
	})
	b.sees("verdict", "^A Kafka partition is stuck$")
	d.showsEverywhere("kafka_partition_stuck", `partition \d+ of topic`)
	b.enter("id", id)
	b.sees("document", `(?s)The index differs.*held up: partition.*Next: read the sinks' logs.*≠ stock\s+4321\s+\d+`)
	b.photograph("stuck")
	held.Release()
	r.wait()
	b.do(chromedp.Click("#look-up button", chromedp.ByQuery))
	b.sees("document", "The index equals MySQL")
}

func TestPageNamesEachOutage(t *testing.T) {
	t.Parallel()
	server, err := testenv.StartMySQL(t.Context(), testenv.MySQLOptions{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	})
	r := newRig(t, setup{server: server, limit: 5 * time.Minute})
	r.createItems(10)
	r.configure(anyPort + itemsIndex + "stall_after: 2s")
	d := r.start("run")
	b := r.browse(d.site())
	b.sees("verdict", "^In sync$")

	settings := "/" + r.alias("items") + "/_settings"
	r.engineSays("true", "PUT", settings, `{"index.blocks.write": true}`)
	r.exec("UPDATE items SET name = 'blocked'")
	b.sees("verdict", "^An index takes no writes$")
	b.sees("causes", `(?s)_items-000001 takes no writes: index.blocks.write is set.*Next: PUT /\S+/_settings`)
	d.showsEverywhere("index_blocked", "index.blocks.write is set")
	b.photograph("blocked")
	r.engineSays("true", "PUT", settings, `{"index.blocks.write": null}`)
	b.sees("verdict", "^In sync$")

	r.must(d.Signal(syscall.SIGSTOP))
	b.sees("verdict", "data is old: it is from ")
	b.holds(`/^Updated ([5-9]|\d\d) s ago/.test(document.getElementById("updated").innerText)`)
	r.must(d.Signal(syscall.SIGCONT))
	b.sees("verdict", "^In sync$")

	r.must(server.Kill())
	b.sees("verdict", "^MySQL is unreachable$")
	b.sees("causes", `Since .* \(\d+ s ago\)`)
	d.showsEverywhere("mysql_unreachable", "MySQL is unreachable")
	b.photograph("mysql")
	r.must(server.Start(r.ctx))
	b.sees("verdict", "^In sync$")

	r.must(r.searchProxy.Close())
	b.sees("verdict", "^The search cluster is unreachable$")
	d.untilMetric(`cause{code="cluster_unreachable"`, 1, 1)
	d.kill()
	b.sees("verdict", "^Tidemark does not answer")
}

func TestPageExplainsFailuresAndDocuments(t *testing.T) {
	t.Parallel()
	r := newRig(t, setup{limit: 5 * time.Minute})
	const markup = "<img src=x onerror=alert(1)>"
	r.exec(`CREATE TABLE items (id VARCHAR(40) PRIMARY KEY, n TEXT, m TEXT, big BIGINT DEFAULT 9007199254740993, shown BOOL DEFAULT TRUE);
		INSERT INTO items (id, n, m, shown) VALUES ('good', '1', '1', TRUE), ('hidden', '1', '1', FALSE), ('wordy', '1', 'one', TRUE),
			('` + markup + `', '` + markup + `', '1', TRUE), ('other', 'it''s', '1', TRUE)`)
	const listen = "http: {listen: '127.0.0.1:0', token: sesame}\n"
	r.configure(listen + "indexes: {items: {table: items, where: shown, mappings: {properties: {n: {type: long}, big: {type: long}}}}, old: {table: items}}")
	r.answers(3, "", "run", "--once")
	r.configure(listen + "indexes: {items: {table: items, where: shown, mappings: {properties: {n: {type: long}, m: {type: long}}}}}")
	b := r.browse(r.start("run").site())
	b.sees("verdict", "^Enter the token")
	b.enter("token", "пароль")
	b.sees("verdict", "^Wrong token")
	b.enter("token", "sesame")
	b.sees("verdict", "^Some documents could not be written$")

	r.answers(1, "more failures", "rebuild", r.alias("items"))
	b.sees("verdict", "^A rebuild has failed$")
	b.sees("causes", `(?s)has more failures \(3\).*has left the configuration.*Next: run tidemark drop \S+_old`)
	r.untilCauses("rebuild_failed", "failed_documents", "rebuild_due", "index_unlisted")
	r.exec("INSERT INTO items (id, n, m) VALUES ('late', '1', 'two')")
	b.sees("failures", `(?s)^\S+000001: live[^\n]*\n[^\n]*\n2\t[^\n]*field \[n\][^\n]*\n+\S+000002: building[^\n]*\n[^\n]*\n2\t[^\n]*late, wordy[^\n]*field \[m\][^\n]*\n2\t[^\n]*field \[n\]`)

	b.enter("id", "hidden")
	b.sees("document", "(?s)This row is filtered out.*where: shown")
	b.enter("id", "nobody")
	b.sees("document", "Neither side has this document")
	b.enter("id", "  good ")
	b.sees("document", `(?s)The index equals MySQL.*ID "good"`)
	r.engineSays("deleted", "DELETE", "/"+r.alias("items")+"/_doc/good", "")
	b.do(chromedp.Click("#look-up button", chromedp.ByQuery))
	b.sees("document", `(?s)The index lacks this document.*tidemark verify \S+ --repair`)
	b.enter("id", markup)
	b.sees("document", "(?s)was rejected.*failed to parse field.*tidemark failures retry.*9007199254740993.*onerror")
	b.holds(`document.querySelector("img") === null`)
	b.photograph("failures")
	b.fitsAPhone("phone")
}
