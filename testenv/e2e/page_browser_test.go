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
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	cdplog "github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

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
		if b.do(chromedp.Evaluate(condition, &holds)); !holds {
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

func TestPageShowsThePipeline(t *testing.T) {
	r := newRig(t, setup{kafka: true, limit: 5 * time.Minute})
	catalogue := shop.Catalogue{Products: 8000, Seed: 1}
	r.must(catalogue.Load(r.ctx, r.db))
	r.configure(anyPort + "stall_after: 5s\nscan: {max_rows_per_second: 500, page_size: 250}\nindexes: {products: {table: products, columns: [id, title, price, stock]}}")
	d := r.start("run")
	b := r.browse(d.site())
	b.sees("verdict", "The snapshot of .*products is running")
	b.sees("jobs", `snapshot.*running\s+[1-9][\d,]+ of ~`)
	stopWriting := catalogue.Writer(r.db).Start(r.ctx, 20)
	b.sees("rate-now", "^[1-9]")
	b.sees("verdict", "^In sync$")
	b.sees("flow", `(?s)MySQL.*Binlog kept for 30 days.*Capture.*Kafka.*events waiting.*Index`)
	b.holds(`document.querySelector("#lag-chart .series").getTotalLength() > 0`)
	rebuild := r.launch("rebuild", r.alias("products"))
	b.sees("jobs", `rebuild.*running\s+[4-7],\d+ of ~`)
	b.sees("indexes", `(?s)000001\s+live.*000002\s+building`)
	b.photograph("in-sync")
	rebuild.endsWith(0, "done")
	r.must(stopWriting())
	r.wait()

	held := r.trapBulk(searchproxy.Rule{Action: searchproxy.Hold})
	r.exec("UPDATE products SET stock = 4321 WHERE id >= 7990")
	b.sees("verdict", "Stalled at applying events from Kafka")
	var id string
	r.must(r.db.QueryRowContext(r.ctx, "SELECT MAX(id) FROM products").Scan(&id))
	b.enter("id", id)
	b.sees("document", `(?s)The index differs.*≠ stock\s+4321\s+\d+\s+title`)
	b.photograph("stalled")
	held.Release()
	b.sees("verdict", "^In sync$")
	b.enter("id", id)
	b.sees("document", "The index equals MySQL")

	d.stop()
	b.sees("verdict", "Tidemark does not answer")
}

func TestPageNeedsTheTokenAndKeepsTextAsText(t *testing.T) {
	r := newRig(t, setup{limit: 5 * time.Minute})
	const markup = "<img src=x onerror=alert(1)>"
	r.exec("CREATE TABLE items (id VARCHAR(40) PRIMARY KEY, n TEXT, big BIGINT); INSERT INTO items VALUES ('" + markup + "', '" + markup + "', 9007199254740993)")
	r.configure("http: {listen: '127.0.0.1:0', token: sesame}\nindexes: {items: {table: items, mappings: {properties: {n: {type: long}}}}}")
	b := r.browse(r.start("run").site())
	b.sees("verdict", "Enter http.token")
	b.enter("token", "wrong")
	b.sees("verdict", "That token is not")
	b.enter("token", "sesame")
	b.sees("verdict", "has failed documents: 1")
	b.sees("failures", regexp.QuoteMeta(markup)+".*failed to parse field")
	b.enter("id", markup)
	b.sees("document", "(?s)Missing from the index.*9007199254740993.*onerror")
	b.holds(`document.querySelector("img") === null`)
	b.do(emulation.SetEmulatedMedia().WithFeatures([]*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}}), chromedp.EmulateViewport(420, 800))
	b.holds("document.documentElement.scrollWidth <= 420")
	b.photograph("phone")
}
