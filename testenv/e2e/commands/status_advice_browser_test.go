//go:build browser

package commands

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
)

// advice waits for a cause's next step to match, and returns the pattern's groups.
func (b browser) advice(code, pattern string) (groups []string) {
	b.Helper()
	b.Until(func() error {
		var text string
		b.do(chromedp.Evaluate(fmt.Sprintf(`document.querySelector('#causes li[data-key^="%s,"]')?.innerText ?? ""`, code), &text))
		if groups = regexp.MustCompile(`Next: ` + pattern).FindStringSubmatch(text); groups == nil {
			return fmt.Errorf("%s has no next step that matches %s in %q", code, pattern, text)
		}
		return nil
	})
	return groups[1:]
}

// showsOnly waits until the page has just these causes.
func (b browser) showsOnly(codes ...string) {
	b.Helper()
	b.holds(fmt.Sprintf(`[...document.querySelectorAll("#causes li")].map((li) => li.dataset.key.split(",")[0]).join() === %q`, strings.Join(codes, ",")))
}

func (b browser) turnsGreen() {
	b.Helper()
	b.sees("verdict", "^In sync$")
	b.showsOnly()
}

func TestPageLeadsOutOfARenamedColumnAndABlockedRebuild(t *testing.T) {
	rig.InModes(t, []string{"plain", "kafka"}, func(r *rig.Rig) {
		const config = "http: {listen: '%s'}\nindexes: {items: {table: items, columns: [id, %s]}}"
		items := r.Alias("items")
		r.CreateItems(20)
		r.Configuref(config, "127.0.0.1:0", "name")
		d := r.Start("run")
		r.Wait()
		b := browse(r, d.Site())

		r.Exec("ALTER TABLE items CHANGE name title VARCHAR(40) NOT NULL")
		b.advice("index_suspended", ".*change the definition and run tidemark rebuild")
		b.showsOnly("index_suspended")
		b.photograph("suspended")
		r.Configuref(config, strings.TrimPrefix(d.Site(), "http://"), "title") // the open page outlives the restart
		r.Tidemark("rebuild", items)
		b.advice("file_outdated", "restart this process")
		b.showsOnly("file_outdated")
		d.UntilMetric("rebuild_due", 0, 0)
		b.sees("indexes", `(?s)000001\s+previous.*only a rollback needs that restored`)
		b.holds(`document.getElementById("running").innerText === ""`)
		b.photograph("older-file")

		d.MustStop()
		b.sees("verdict", "^Tidemark does not answer")
		b.holds(`!document.getElementById("unanswered").hidden`)
		b.sees("unanswered", "Next: .*tidemark run.*tidemark status")
		b.photograph("stopped")
		r.Answers(0, "Next: start `tidemark run`", "status")
		d = r.Start("run")
		b.turnsGreen()
		b.holds(`document.getElementById("unanswered").hidden`)

		scan := r.TrapQuery(mysqlproxy.Rule{Match: rig.ScanQuery, Action: mysqlproxy.Hold})
		rebuild := r.Launch("rebuild", items)
		r.Must(scan.Await(r.Ctx, 1))
		r.EngineSays("true", "PUT", "/"+items+"-000003/_settings", `{"index.blocks.write": true}`)
		b.sees("verdict", "^A job cannot advance$")
		scan.Release()
		request := b.advice("job_stalled", `PUT (\S+) (\{.*\}), and it goes on by itself`)
		b.showsOnly("job_stalled")
		r.Answers(0, `\[job_stalled\].*since .*\n.*rebuild.*index.blocks.write is set`, "status")
		d.UntilMetric(`cause{code="job_stalled"`, 1, 1)
		d.UntilAnswers("/readyz", 200, "job_stalled")
		b.photograph("blocked-rebuild")
		r.EngineSays("true", "PUT", request[0], request[1])
		rebuild.EndsWith(0, "done")
		b.turnsGreen()
		r.ServedBy("items", 3)
		r.Equal("items", "SELECT id, JSON_OBJECT('id', id, 'title', title) FROM items")
	})
}
