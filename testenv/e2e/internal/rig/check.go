package rig

import (
	"encoding/json"
	"errors"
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
	ScanQuery  = regexp.MustCompile(`/\* tidemark:scan \*/`)
	ReadQuery  = regexp.MustCompile(`/\* tidemark:read \*/`)
	FenceQuery = regexp.MustCompile(`/\* tidemark:fence \*/|binlog\\+_snapshot`)
	// rudeQuery needs no more than SELECT, so grants alone do not rule it out.
	rudeQuery = regexp.MustCompile(`(?i)\bOFFSET\s+\d|\bLIMIT\s+\d+\s*,|\bLOCK\s+TABLES?\b|\bCREATE\s+TEMPORARY\b|\bLOCK IN SHARE MODE\b|\bFOR (SHARE|UPDATE)\b`)
)

func (r *Rig) TrapQuery(rule mysqlproxy.Rule) *trap.Trap {
	r.Helper()
	t, err := r.MySQLProxy.Arm(rule)
	r.Must(err)
	r.Traps = append(r.Traps, t)
	return t
}

func (r *Rig) TrapBulk(rule searchproxy.Rule) *trap.Trap {
	r.Helper()
	t, err := r.SearchProxy.Arm(rule)
	r.Must(err)
	r.Traps = append(r.Traps, t)
	return t
}

// Equal requires the index to hold just what the oracle returns, and gives the
// number of rows. An empty oracle fails: it would agree with doing nothing.
func (r *Rig) Equal(index, query string) int {
	r.Helper()
	report := r.Compare(index, query)
	r.Must(report.Err())
	if report.Rows == 0 {
		r.Failf("the oracle of %s returns no rows", index)
	}
	return report.Rows
}

func (r *Rig) Compare(index, query string) oracle.Report {
	r.Helper()
	report, err := oracle.Compare(r.Ctx, r.DB, query, r.Engine, r.Alias(index))
	r.Must(err)
	return report
}

// UntilDocument waits for one document without the barrier, for cases that hold
// up other work.
func (r *Rig) UntilDocument(index, id, want string) {
	r.Helper()
	r.Until(func() error {
		status, body, err := r.Engine.Do(r.Ctx, http.MethodGet, "/"+r.Alias(index)+"/_source/"+url.PathEscape(id), nil)
		if err != nil {
			return err
		}
		if status != http.StatusOK {
			return fmt.Errorf("document %s: status %d: %s", id, status, body)
		}
		return SameJSON(json.RawMessage(want), body)
	})
}

func SameJSON(want, got json.RawMessage) error {
	difference, err := oracle.Diff(want, got)
	if difference != "" {
		return fmt.Errorf("%s\nin %.2000s", difference, got)
	}
	return err
}

// Writes returns what the engine has been asked to write to any generation of an
// index, by document.
func (r *Rig) Writes(index string) map[string][]searchproxy.Write {
	byID := map[string][]searchproxy.Write{}
	for _, write := range r.SearchProxy.Writes() {
		if strings.HasPrefix(write.Index+"-", r.Alias(index)+"-") {
			byID[write.ID] = append(byID[write.ID], write)
		}
	}
	return byID
}

// WrittenOnce requires that just so many documents were written, none of them twice.
func (r *Rig) WrittenOnce(index string, documents int) {
	r.Helper()
	writes := r.Writes(index)
	for id, history := range writes {
		if len(history) != 1 {
			r.Failf("document %q was written %d times: %+v", id, len(history), history)
		}
	}
	if len(writes) != documents {
		r.Failf("%d documents were written, want %d", len(writes), documents)
	}
}

// checkVersioned holds in every case: whole documents, external versions.
func (r *Rig) checkVersioned() error {
	for _, write := range r.SearchProxy.Writes() {
		if !slices.Contains([]string{"index", "delete"}, write.Op) || !strings.HasPrefix(write.VersionType, "external") || write.Version <= 0 {
			return fmt.Errorf("not a whole-document write with an external version: %+v", write)
		}
	}
	return nil
}

// checkGoodGuest holds in every case.
func (r *Rig) checkGoodGuest() error {
	rude := r.MySQLProxy.Queries(rudeQuery)
	if r.RunsRelease { // the first release fenced with a locking read
		rude = slices.DeleteFunc(rude, FenceQuery.MatchString)
	}
	if len(rude) > 0 {
		return fmt.Errorf("a query that a good guest does not send: %.500s", rude[0])
	}
	return nil
}

func (r *Rig) Holds(complaint, query string) error {
	var holds bool
	if err := r.DB.QueryRowContext(r.Ctx, query).Scan(&holds); err != nil || holds {
		return err
	}
	return errors.New(complaint)
}

// EngineSays sends a request past the product, and requires success and a match.
func (r *Rig) EngineSays(pattern, method, path, body string) {
	r.Helper()
	status, response, err := r.Engine.Do(r.Ctx, method, path, []byte(body))
	r.Must(err)
	if status/100 != 2 || !regexp.MustCompile(pattern).Match(response) {
		r.Failf("%s %s: status %d, want a match for %s in %.2000s", method, path, status, pattern, response)
	}
}

// ServedBy requires the alias to lead to that generation alone.
func (r *Rig) ServedBy(index string, generation int) {
	r.Helper()
	r.EngineSays(fmt.Sprintf(`^\{"%s-%06d":\{"aliases":\{"%[1]s":\{\}\}\}\}$`, r.Alias(index), generation), "GET", "/_alias/"+r.Alias(index), "")
}

// UntilDeleted waits for the engine to lose a real index.
func (r *Rig) UntilDeleted(index string) {
	r.Helper()
	r.Until(func() error {
		status, _, err := r.Engine.Do(r.Ctx, "GET", "/"+r.Alias(index), nil)
		if err == nil && status != 404 {
			err = fmt.Errorf("%s still answers with status %d", index, status)
		}
		return err
	})
}
