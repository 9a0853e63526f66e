package sink

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/sink/internal/rest"
	"github.com/tidemark/tidemark/watermark"
)

func conflict(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, model.ErrConflict) {
		t.Fatalf("got %v, want ErrConflict", err)
	}
}

func (r *rig) failures(index string) (all []model.Failure) {
	r.t.Helper()
	must(r.t, r.Store.Failures(r.ctx, index, func(page []model.Failure) error {
		all = append(all, page...)
		return nil
	}))
	return all
}

func (r *rig) counts() map[string]int {
	r.t.Helper()
	counts, err := r.Store.CountFailures(r.ctx)
	must(r.t, err)
	return counts
}

func failure(index, id string, version watermark.Version) []model.Failure {
	return []model.Failure{{Index: index, ID: id, Version: version, Reason: "because", Time: time.Unix(1e9, 0).UTC()}}
}

func TestStateAndInboxAreCompareAndSet(t *testing.T) {
	r := newRig(t)
	var starts errgroup.Group
	for range 3 {
		starts.Go(func() error { return r.Store.Prepare(r.ctx) })
	}
	must(t, starts.Wait())
	equal(t, r.settings(r.pipeline.StateIndex(), "number_of_shards", "auto_expand_replicas"), "1,0-1")

	want := model.State{Revision: 1<<63 + 1, LastNumbers: map[string]int{"": 1, "a.b": 2, "a": 3}}
	must(t, r.Store.State().Save(r.ctx, want, model.Stamp{}))
	conflict(t, r.Store.State().Save(r.ctx, model.State{}, model.Stamp{}))
	got, first, err := r.Store.State().Load(r.ctx)
	must(t, err)
	equal(t, got, want)
	must(t, r.Store.State().Save(r.ctx, model.State{Revision: 2}, first))
	conflict(t, r.Store.State().Save(r.ctx, model.State{Revision: 3}, first))

	_, stamp, err := r.Store.Inbox().Load(r.ctx)
	must(t, err)
	equal(t, stamp, model.Stamp{})
	posted := model.Inbox{Requests: []model.Request{{ID: "1", Action: model.AskWait}}}
	must(t, r.Store.Inbox().Save(r.ctx, posted, stamp))
	conflict(t, r.Store.Inbox().Save(r.ctx, model.Inbox{}, stamp))
	inbox, _, err := r.Store.Inbox().Load(r.ctx)
	must(t, err)
	equal(t, inbox, posted)
	equal(t, r.counts(), map[string]int{})
}

func TestDeletedStateIndexComesBackWhole(t *testing.T) {
	r := newRig(t)
	must(t, r.Store.State().Save(r.ctx, model.State{Revision: 1}, model.Stamp{}))
	_, old, err := r.Store.State().Load(r.ctx)
	must(t, err)
	r.http("DELETE", "/"+r.pipeline.StateIndex(), "")

	state, stamp, err := r.Store.State().Load(r.ctx)
	must(t, err)
	equal(t, state, model.State{})
	equal(t, stamp, model.Stamp{})
	equal(t, r.failures("i"), nil)
	equal(t, r.counts(), map[string]int{})
	must(t, r.Store.ClearFailures(r.ctx, failure("i", "1", 8)))
	equal(t, r.http("GET", "/"+r.pipeline.StateIndex()+"*", ""), "{}")

	conflict(t, r.Store.State().Save(r.ctx, model.State{Revision: 2}, old))
	must(t, r.Store.Prepare(r.ctx))
	for _, lost := range []string{"", "/_alias/" + r.pipeline.StateAlias()} {
		r.http("DELETE", "/"+r.pipeline.StateIndex()+lost, "")
		must(t, r.Store.RecordFailures(r.ctx, failure("Two-Words", "1", 8)))
		equal(t, r.counts(), map[string]int{"Two-Words": 1})
	}
}

func TestForeignStateIndexIsNeverWritten(t *testing.T) {
	r := newRig(t)
	r.http("PUT", "/"+r.pipeline.StateIndex()+"/_doc/state?refresh=true", `{"generation":"theirs"}`)
	_, _, err := r.Store.State().Load(r.ctx)
	misconfigured(t, err, "name", r.pipeline.StateIndex())
	_, err = r.Store.CountFailures(r.ctx)
	misconfigured(t, err, "name")
	misconfigured(t, r.Store.Prepare(r.ctx), "name")
	misconfigured(t, r.Store.Inbox().Save(r.ctx, model.Inbox{}, model.Stamp{}), "name")
	misconfigured(t, r.Store.RecordFailures(r.ctx, failure("i", "1", 8)), "name")
	equal(t, troubles(t, r.Checker.Check(r.ctx, nil, nil)), "error elasticsearch state index")
	must(t, r.Cluster.Refresh(r.ctx, []string{r.pipeline.StateIndex()}))
	contains(t, r.http("GET", "/"+r.pipeline.StateIndex()+"*/_count", ""), `"count":1,`)
}

func TestNewerFormatsAreRefused(t *testing.T) {
	r := newRig(t)
	must(t, r.Store.Prepare(r.ctx))
	r.http("PUT", "/"+r.pipeline.StateIndex()+"/_doc/state?refresh=true", `{"format":4,"generation":"i","key":"k","value":[]}`)
	_, _, err := r.Store.State().Load(r.ctx)
	fatal(t, err, "format 4", "upgrade")
	fatal(t, r.Store.Failures(r.ctx, "i", func([]model.Failure) error { return nil }), "format 4")
	r.http("PUT", "/"+r.pipeline.StateIndex()+"/_mapping", `{"_meta":{"tidemark":{"format":4,"pipeline":"`+r.pipeline.Name+`"}}}`)
	fatal(t, r.Store.Prepare(r.ctx), "format 4")
}

func TestUnreachableStateIsNotMissingState(t *testing.T) {
	r := newRig(t)
	r.http("PUT", "/"+r.pipeline.StateIndex()+"?wait_for_active_shards=0", `{"settings":{"routing.allocation.require._name":"no such node"}}`)
	for _, c := range []*Client{r.Client, fake(t, always(404, "<html>no such page")), fake(t, always(200, "{}"))} {
		_, _, err := c.Store.State().Load(r.ctx)
		temporary(t, err)
		_, err = c.Store.CountFailures(r.ctx)
		temporary(t, err)
	}
	temporary(t, fake(t, always(200, "{}")).Store.State().Save(r.ctx, model.State{}, model.Stamp{}))
}

func TestFailuresYieldOnlyToEqualOrHigherVersions(t *testing.T) {
	r := newRig(t)
	for _, id := range []string{"1", "", "\xff", strings.Repeat("long", 700)} {
		must(t, r.Store.RecordFailures(r.ctx, failure("i", id, 1<<62+16)))
		must(t, r.Store.RecordFailures(r.ctx, failure("i", id, 1<<62+8)))
		must(t, r.Store.ClearFailures(r.ctx, failure("i", id, 1<<62+8)))
		equal(t, r.failures("i"), failure("i", id, 1<<62+16))
		must(t, r.Store.ClearFailures(r.ctx, slices.Repeat(r.failures("i"), 2)))
		must(t, r.Store.RecordFailures(r.ctx, failure("i", id, 1<<62+8)))
		equal(t, r.counts(), map[string]int{})
		must(t, r.Store.RecordFailures(r.ctx, failure("i", id, 1<<62+24)))
		equal(t, r.counts(), map[string]int{"i": 1})
		must(t, r.Store.ClearFailures(r.ctx, failure("i", id, 1<<62+32)))
		equal(t, r.failures("i"), nil)
	}
}

func TestFailuresCanBeClearedWhileTheyAreVisited(t *testing.T) {
	r := newRig(t)
	all := failure("other", "0", 8)
	all[0].Reason = strings.Repeat("字", 5000)
	const many = 1001 // more than two pages
	for i := range many {
		all = append(all, failure("i", strconv.Itoa(i), 8)...)
	}
	must(t, r.Store.RecordFailures(r.ctx, all))
	equal(t, r.counts(), map[string]int{"i": many, "other": 1})
	equal(t, len(r.failures("i")), many)
	must(t, r.Store.Failures(r.ctx, "i", func(page []model.Failure) error { return r.Store.ClearFailures(r.ctx, page) }))
	equal(t, r.counts(), map[string]int{"other": 1})
	equal(t, r.failures("other")[0].Reason, strings.Repeat("字", rest.MaxReasonBytes/3)+"…")
}
