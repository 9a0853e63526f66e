//go:build browser

package commands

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
	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
	"github.com/tidemark/tidemark/testenv/internal/shop"
)

// browser is headless Chromium on one process's status page.
type browser struct {
	*rig.Rig
	tab context.Context
}

// browse fails the test if the page throws, breaks its own security policy, or
// asks another site for anything.
func browse(r *rig.Rig, site string) browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.WindowSize(1130, 900), chromedp.WSURLReadTimeout(time.Minute))
	process, endProcess := chromedp.NewExecAllocator(r.Ctx, options...)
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
	b.Must(chromedp.Run(b.tab, actions...))
}

// sees waits until an element's text matches.
func (b browser) sees(id, pattern string) {
	b.Helper()
	b.Until(func() error {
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
	b.Until(func() error {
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
		b.Must(os.MkdirAll(folder, 0o755))
		b.Must(os.WriteFile(filepath.Join(folder, name+".png"), picture, 0o644))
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
	r := rig.New(t, rig.Setup{Kafka: true, Limit: 5 * time.Minute})
	catalogue := shop.Catalogue{Products: 2000, Seed: 1}
	r.Must(catalogue.Load(r.Ctx, r.DB))
	r.Configure(rig.AnyPort + `stall_after: 3s
scan: {max_rows_per_second: 400, page_size: 100}
indexes:
  products:
    table: products
    columns: [id, title, price, stock]
    include: {brand: {table: brands, join: {id: brand_id}, columns: [name]}}`)
	// The load is held half-way, so that it cannot end before the page has seen it move.
	halfWay := r.TrapQuery(mysqlproxy.Rule{Match: rig.ScanQuery, Action: mysqlproxy.Hold, Skip: 12})
	firstPages := r.TrapQuery(mysqlproxy.Rule{Match: rig.ScanQuery, Action: mysqlproxy.Hold, Skip: 2})
	d := r.Start("run")
	b := browse(r, d.Site())
	b.sees("jobs", "snapshot.*running")
	firstPages.Release()
	b.sees("verdict", "^The first load is not done$")
	b.sees("jobs", `snapshot.*running\s+[1-9][\d,]+ of ~[\d,]+ rows, [1-9][\d,]* a second, about \d+ (s|min) left`)
	b.sees("tables", `(?s)\.products\s+Each row is a document.*\.brands\s+brands.id = products.brand_id\s+a (read by key|scan of)`)
	b.photograph("first-load")

	// The selection is in a row whose other cells change at each refresh.
	b.do(chromedp.Evaluate(`getSelection().selectAllChildren(document.querySelector("#jobs td:nth-child(3)"))`, nil))
	halfWay.Release()
	b.sees("verdict", "^In sync$")
	b.holds(`getSelection().toString().trim().endsWith("products-000001")`)
	b.do(chromedp.Evaluate(`getSelection().empty()`, nil))
	b.sees("flow", `(?s)MySQL.*Read to.*Leader.*Kafka.*events? waiting.*Search cluster`)
	b.holds(`document.querySelector("#lag-chart .series").getTotalLength() > 0`)

	var id string
	r.Must(r.DB.QueryRowContext(r.Ctx, "SELECT MAX(id) FROM products").Scan(&id))
	held := r.TrapBulk(searchproxy.Rule{Action: searchproxy.Hold, ID: id})
	r.Exec("UPDATE products SET stock = 4321 WHERE id = " + id)
	r.Must(held.Await(r.Ctx, 1))
	r.Until(func() error {
		r.Exec("UPDATE products SET stock = stock + 1 WHERE id <= 50") // keeps the other partitions moving
		if printed := r.Tidemark("status").Stdout; !strings.Contains(printed, "kafka_partition_stuck") {
			return fmt.Errorf("no partition is stuck in %s", printed)
		}
		return nil
	})
	b.sees("verdict", "^A Kafka partition is stuck$")
	showsEverywhere(d, "kafka_partition_stuck", `partition \d+ of topic`)
	b.enter("id", id)
	b.sees("document", `(?s)The index differs.*held up: partition.*Next: read the sinks' logs.*≠ stock\s+4321\s+\d+`)
	b.photograph("stuck")
	held.Release()
	r.Wait()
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
	r := rig.New(t, rig.Setup{Server: server, Limit: 5 * time.Minute})
	r.CreateItems(10)
	r.Configure(rig.AnyPort + rig.ItemsIndex + "stall_after: 2s")
	d := r.Start("run")
	b := browse(r, d.Site())
	b.sees("verdict", "^In sync$")

	settings := "/" + r.Alias("items") + "/_settings"
	r.EngineSays("true", "PUT", settings, `{"index.blocks.write": true}`)
	r.Exec("UPDATE items SET name = 'blocked'")
	b.sees("verdict", "^An index takes no writes$")
	b.sees("causes", `(?s)_items-000001 takes no writes: index.blocks.write is set.*Next: PUT /\S+/_settings`)
	showsEverywhere(d, "index_blocked", "index.blocks.write is set")
	b.photograph("blocked")
	r.EngineSays("true", "PUT", settings, `{"index.blocks.write": null}`)
	b.sees("verdict", "^In sync$")

	r.Must(d.Signal(syscall.SIGSTOP))
	b.sees("verdict", "data is old: it is from ")
	b.holds(`/^Updated ([5-9]|\d\d) s ago/.test(document.getElementById("updated").innerText)`)
	r.Must(d.Signal(syscall.SIGCONT))
	b.sees("verdict", "^In sync$")

	r.Must(server.Kill())
	b.sees("verdict", "^MySQL is unreachable$")
	b.sees("causes", `Since .* \(\d+ s ago\)`)
	showsEverywhere(d, "mysql_unreachable", "MySQL is unreachable")
	b.photograph("mysql")
	r.Must(server.Start(r.Ctx))
	b.sees("verdict", "^In sync$")

	r.Must(r.SearchProxy.Close())
	b.sees("verdict", "^The search cluster is unreachable$")
	d.UntilMetric(`cause{code="cluster_unreachable"`, 1, 1)
	d.MustKill()
	b.sees("verdict", "^Tidemark does not answer")
}

func TestPageExplainsFailuresAndDocuments(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{Limit: 5 * time.Minute})
	const markup = "<img src=x onerror=alert(1)>"
	r.Exec(`CREATE TABLE items (id VARCHAR(40) PRIMARY KEY, n TEXT, m TEXT, big BIGINT DEFAULT 9007199254740993, shown BOOL DEFAULT TRUE);
		INSERT INTO items (id, n, m, shown) VALUES ('good', '1', '1', TRUE), ('hidden', '1', '1', FALSE), ('wordy', '1', 'one', TRUE),
			('` + markup + `', '` + markup + `', '1', TRUE), ('other', 'it''s', '1', TRUE)`)
	const listen = "http: {listen: '127.0.0.1:0', token: sesame}\n"
	r.Configure(listen + "indexes: {items: {table: items, where: shown, mappings: {properties: {n: {type: long}, big: {type: long}}}}, old: {table: items}}")
	r.Answers(3, "", "run", "--once")
	r.Configure(listen + "indexes: {items: {table: items, where: shown, mappings: {properties: {n: {type: long}, m: {type: long}}}}}")
	b := browse(r, r.Start("run").Site())
	b.sees("verdict", "^Enter the token")
	b.enter("token", "пароль")
	b.sees("verdict", "^Wrong token")
	b.enter("token", "sesame")
	b.sees("verdict", "^Some documents could not be written$")

	r.Answers(1, "more failures", "rebuild", r.Alias("items"))
	b.sees("verdict", "^A rebuild has failed$")
	b.sees("causes", `(?s)has more failures \(3\).*has left the configuration.*Next: run tidemark drop \S+_old`)
	r.UntilCauses("rebuild_failed", "failed_documents", "rebuild_due", "index_unlisted")
	r.Exec("INSERT INTO items (id, n, m) VALUES ('late', '1', 'two')")
	b.sees("failures", `\tlate\tbuilding\t.*field \[m\].*'two'.*\n.*\tother\tlive, building\t.*field \[n\].*\n.*\twordy\tbuilding\t.*field \[m\].*'one'`)
	b.sees("flow", "Failed documents: 4$")

	b.enter("id", "hidden")
	b.sees("document", "(?s)This row is filtered out.*where:\\s+shown")
	b.enter("id", "nobody")
	b.sees("document", "Neither side has this document")
	b.enter("id", "  good ")
	b.sees("document", `(?s)The index equals MySQL.*ID "good"`)
	r.EngineSays("deleted", "DELETE", "/"+r.Alias("items")+"/_doc/good", "")
	b.do(chromedp.Click("#look-up button", chromedp.ByQuery))
	b.sees("document", `(?s)The index lacks this document.*tidemark verify \S+ --repair`)
	b.enter("id", markup)
	b.sees("document", "(?s)was rejected.*failed to parse field.*tidemark failures retry.*9007199254740993.*onerror")
	b.holds(`document.querySelector("img") === null`)
	b.photograph("failures")
	b.fitsAPhone("phone")
}
