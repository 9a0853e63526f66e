package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/tidemark/tidemark/testenv/internal/product"
)

// listedJob is an entry of `jobs list --json`.
type listedJob struct {
	ID, Kind, State, Cause, Waiting string
	Rows                            int
	Report                          verifyReport
}

// verifyReport is one index's part of `verify --json`.
type verifyReport struct {
	Checked, Missing, Stale, Orphaned int
	Samples                           []struct{ ID, Kind string }
}

// untilJob polls until the newest job of a kind is as wanted.
func (r *rig) untilJob(kind string, wanted func(listedJob) bool) (newest listedJob) {
	r.Helper()
	r.until(func() error {
		var list struct{ Jobs []listedJob }
		r.must(json.Unmarshal([]byte(r.tidemark("jobs", "list", "--json").Stdout), &list))
		for _, job := range list.Jobs {
			if job.Kind == kind {
				newest = job
			}
		}
		if newest.ID == "" || !wanted(newest) {
			return fmt.Errorf("the newest %s job is %+v", kind, newest)
		}
		return nil
	})
	return newest
}

func waitsFor(why string) func(listedJob) bool {
	return func(job listedJob) bool { return strings.Contains(job.Waiting, why) }
}

// launch starts a command that will end by itself.
func (r *rig) launch(args ...string) *daemon {
	r.Helper()
	d := r.start(args...)
	d.ending.Store(true)
	return d
}

// answers requires a command's exit status, and a match in its output or log.
func (r *rig) answers(code int, pattern string, args ...string) {
	r.Helper()
	result, err := r.cli.Run(r.ctx, args...)
	r.must(err)
	r.answered(result, code, pattern)
}

func (r *rig) answered(result product.Result, code int, pattern string) {
	r.Helper()
	if output := result.Stdout + result.Stderr; result.ExitCode != code || !regexp.MustCompile(pattern).MatchString(output) {
		r.failf("exit status %d, want %d and a match for %s in:\n%s", result.ExitCode, code, pattern, abridge(output))
	}
}

// endsWith is answers for a command that was launched.
func (d *daemon) endsWith(code int, pattern string) product.Result {
	d.r.Helper()
	result, err := d.Wait(d.r.ctx)
	d.r.must(err)
	d.r.answered(result, code, pattern)
	return result
}

// engineSays sends a request past the product, and requires success and a match.
func (r *rig) engineSays(pattern, method, path, body string) {
	r.Helper()
	status, response, err := r.engine.Do(r.ctx, method, path, []byte(body))
	r.must(err)
	if status/100 != 2 || !regexp.MustCompile(pattern).Match(response) {
		r.failf("%s %s: status %d, want a match for %s in %.2000s", method, path, status, pattern, response)
	}
}

// servedBy requires the alias to lead to that generation alone.
func (r *rig) servedBy(index string, generation int) {
	r.Helper()
	r.engineSays(fmt.Sprintf(`^\{"%s-%06d":\{"aliases":\{"%[1]s":\{\}\}\}\}$`, r.alias(index), generation), "GET", "/_alias/"+r.alias(index), "")
}

// untilDeleted waits for the engine to lose a real index.
func (r *rig) untilDeleted(index string) {
	r.Helper()
	r.until(func() error {
		status, _, err := r.engine.Do(r.ctx, "GET", "/"+r.alias(index), nil)
		if err == nil && status != 404 {
			err = fmt.Errorf("%s still answers with status %d", index, status)
		}
		return err
	})
}
