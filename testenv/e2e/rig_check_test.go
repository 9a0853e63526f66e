package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
	"github.com/tidemark/tidemark/testenv/internal/oracle"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
	"github.com/tidemark/tidemark/testenv/internal/trap"
)

// The product's queries, by purpose.
var (
	scanQuery  = regexp.MustCompile(`/\* tidemark:scan \*/`)
	readQuery  = regexp.MustCompile(`/\* tidemark:read \*/`)
	fenceQuery = regexp.MustCompile(`/\* tidemark:fence \*/|binlog\\+_snapshot`)
	// rudeQuery needs no more than SELECT, so grants alone do not rule it out.
	rudeQuery = regexp.MustCompile(`(?i)\bOFFSET\s+\d|\bLIMIT\s+\d+\s*,|\bLOCK\s+TABLES?\b|\bCREATE\s+TEMPORARY\b|\bLOCK IN SHARE MODE\b|\bFOR (SHARE|UPDATE)\b`)
)

func (r *rig) trapQuery(rule mysqlproxy.Rule) *trap.Trap {
	r.Helper()
	t, err := r.mysqlProxy.Arm(rule)
	r.must(err)
	r.traps = append(r.traps, t)
	return t
}

func (r *rig) trapBulk(rule searchproxy.Rule) *trap.Trap {
	r.Helper()
	t, err := r.searchProxy.Arm(rule)
	r.must(err)
	r.traps = append(r.traps, t)
	return t
}

// equal requires the index to hold just what the oracle returns, and gives the
// number of rows. An empty oracle fails: it would agree with doing nothing.
func (r *rig) equal(index, query string) int {
	r.Helper()
	report := r.compare(index, query)
	r.must(report.Err())
	if report.Rows == 0 {
		r.failf("the oracle of %s returns no rows", index)
	}
	return report.Rows
}

func (r *rig) compare(index, query string) oracle.Report {
	r.Helper()
	report, err := oracle.Compare(r.ctx, r.db, query, r.engine, r.alias(index))
	r.must(err)
	return report
}

// untilDocument waits for one document without the barrier, for cases that hold
// up other work.
func (r *rig) untilDocument(index, id, want string) {
	r.Helper()
	r.until(func() error {
		status, body, err := r.engine.Do(r.ctx, http.MethodGet, "/"+r.alias(index)+"/_source/"+url.PathEscape(id), nil)
		if err != nil {
			return err
		}
		if status != http.StatusOK {
			return fmt.Errorf("document %s: status %d: %s", id, status, body)
		}
		return sameJSON(json.RawMessage(want), body)
	})
}

func sameJSON(want, got json.RawMessage) error {
	difference, err := oracle.Diff(want, got)
	if difference != "" {
		return fmt.Errorf("%s\nin %.2000s", difference, got)
	}
	return err
}

// writes returns what the engine has been asked to write to any generation of an
// index, by document.
func (r *rig) writes(index string) map[string][]searchproxy.Write {
	byID := map[string][]searchproxy.Write{}
	for _, write := range r.searchProxy.Writes() {
		if strings.HasPrefix(write.Index+"-", r.alias(index)+"-") {
			byID[write.ID] = append(byID[write.ID], write)
		}
	}
	return byID
}

// writtenOnce requires that just so many documents were written, none of them twice.
func (r *rig) writtenOnce(index string, documents int) {
	r.Helper()
	writes := r.writes(index)
	for id, history := range writes {
		if len(history) != 1 {
			r.failf("document %q was written %d times: %+v", id, len(history), history)
		}
	}
	if len(writes) != documents {
		r.failf("%d documents were written, want %d", len(writes), documents)
	}
}

// checkVersioned holds in every case: whole documents, external versions.
func (r *rig) checkVersioned() error {
	for _, write := range r.searchProxy.Writes() {
		if !slices.Contains([]string{"index", "delete"}, write.Op) || !strings.HasPrefix(write.VersionType, "external") || write.Version <= 0 {
			return fmt.Errorf("not a whole-document write with an external version: %+v", write)
		}
	}
	return nil
}

// checkGoodGuest holds in every case.
func (r *rig) checkGoodGuest() error {
	rude := r.mysqlProxy.Queries(rudeQuery)
	if r.runsRelease { // the first release fenced with a locking read
		rude = slices.DeleteFunc(rude, fenceQuery.MatchString)
	}
	if len(rude) > 0 {
		return fmt.Errorf("a query that a good guest does not send: %.500s", rude[0])
	}
	return nil
}
