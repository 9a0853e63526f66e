package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark/tidemark/watermark"
)

const (
	// refusalTries is how often the index may refuse a document before it is listed.
	refusalTries = 2
	stateMaxAge  = time.Second
)

// applier is the sink of one lane or partition. It alone writes its documents,
// so it can know which of them are listed as failures without asking each time.
type applier struct {
	*Options
	counters *counters
	view     stateView
	// failing holds, for each generation seen, the ids that have a failure.
	// It is read again in each epoch, since a restore may have changed the list.
	failing   map[string]map[string]struct{}
	epoch     watermark.Epoch
	inherited inheritance
}

// stateView returns a state by which it is safe to drop events that it does not accept.
type stateView func(ctx context.Context, events []Event) (*State, error)

type documentKey struct{ index, id string }

func newApplier(o *Options, c *counters, view stateView) *applier {
	return &applier{Options: o, counters: c, view: view, failing: map[string]map[string]struct{}{}}
}

// storedView keeps a copy of the stored state for a moment. It never lets the
// copy drop an event: a leader adds generations after it has stored its epoch.
func storedView(o *Options) stateView {
	var state *State
	var loaded time.Time
	return func(ctx context.Context, events []Event) (*State, error) {
		epoch := events[len(events)-1].Version.Epoch()
		if state != nil && epoch <= state.Epoch && time.Since(loaded) < stateMaxAge && !slices.ContainsFunc(events, unwanted(o, state)) {
			return state, nil
		}
		fresh, _, err := o.Store.LoadState(ctx)
		if err != nil {
			return nil, err
		}
		if fresh.Epoch < epoch {
			if fresh.Lease.alive() {
				if err := report(ctx, o, Request{Cause: "Kafka holds events from a later epoch than the leader's", Above: epoch}); err != nil {
					return nil, err
				}
			}
			return nil, fmt.Errorf("the stored state is older than an event of epoch %d; waiting for a leader to renew it", epoch)
		}
		state, loaded = &fresh, time.Now()
		return state, nil
	}
}

// Apply implements Sink.
func (a *applier) Apply(ctx context.Context, events []Event, stillOwner func(context.Context) error) error {
	if len(events) == 0 {
		return nil
	}
	if epoch := events[len(events)-1].Version.Epoch(); epoch != a.epoch {
		a.epoch = epoch
		clear(a.failing)
	}
	pending := latestOnly(events)
	refusals := map[documentKey]int{}
	late := suspects{}
	var failed, mended []Failure
	err := Retry(ctx, a.Log, "write to the index", func() error {
		state, err := a.view(ctx, events)
		if err != nil {
			return err
		}
		pending = slices.DeleteFunc(pending, unwanted(a.Options, state))
		for _, g := range state.Generations {
			if err := a.loadFailing(ctx, g.Index()); err != nil {
				return err
			}
		}
		pending = slices.DeleteFunc(pending, func(e Event) bool {
			if e.Op == Fail {
				failed = append(failed, failureOf(e, string(e.Body)))
			}
			return e.Op == Fail
		})
		if len(pending) == 0 {
			return nil
		}
		if err := stillOwner(ctx); err != nil {
			return err
		}
		rejections, err := a.write(ctx, pending, stillOwner, late)
		if err != nil {
			return err
		}
		if err := a.reportForeignVersions(ctx, pending, rejections); err != nil {
			return err
		}
		var again []Event
		var cause error
		tally := a.counters.tally()
		for i, e := range pending {
			if len(rejections) == 0 || rejections[0].Item != i {
				tally.of(e.Index).count(e.Op)
				if _, listed := a.failing[e.Index][e.ID]; listed {
					mended = append(mended, failureOf(e, ""))
				}
				continue
			}
			rejection, key := rejections[0], documentKey{e.Index, e.ID}
			rejections = rejections[1:]
			if rejection.Verdict == Refused {
				refusals[key]++
			}
			switch {
			case rejection.Verdict == Superseded:
				tally.of(e.Index).duplicates.Add(1)
			case refusals[key] >= refusalTries:
				failed = append(failed, failureOf(e, rejection.Reason))
			default:
				again, cause = append(again, e), errors.New(e.Index+": "+rejection.Reason)
			}
		}
		pending = again
		return cause
	})
	if err := cmp.Or(err, a.reportLate(ctx, late)); err != nil {
		return err
	}
	return a.updateFailures(ctx, failed, mended)
}

// latestOnly keeps each document's last event. The result is the caller's to change.
func latestOnly(events []Event) []Event {
	if events[0].Version == events[len(events)-1].Version {
		return slices.Clone(events)
	}
	place := make(map[documentKey]int, len(events))
	latest := make([]Event, 0, len(events))
	for _, e := range events {
		key := documentKey{e.Index, e.ID}
		switch i, seen := place[key]; {
		case !seen:
			place[key] = len(latest)
			latest = append(latest, e)
		case e.Version >= latest[i].Version:
			latest[i] = e
		}
	}
	return latest
}

// unwanted matches the events that must not be written: a write would create a
// retired index again, and what else is dropped is owed a reconcile.
func unwanted(o *Options, state *State) func(Event) bool {
	current := map[string]bool{}
	for _, g := range state.Generations {
		current[g.Index()] = g.Paused == "" && (o.Transport == nil || state.Transport.Topic == o.Transport.Topic())
	}
	return func(e Event) bool { return !current[e.Index] || e.Version.Epoch() < state.Transport.Since }
}

func (a *applier) loadFailing(ctx context.Context, index string) error {
	if a.failing[index] != nil {
		return nil
	}
	ids := map[string]struct{}{}
	err := a.Store.Failures(ctx, index, func(page []Failure) error {
		for _, failure := range page {
			ids[failure.ID] = struct{}{}
		}
		return nil
	})
	if err == nil {
		a.failing[index] = ids
	}
	return err
}

// reportForeignVersions tells the leader when a write lost to a version that no
// leader issued. The change is then missing until a higher epoch reconciles.
func (a *applier) reportForeignVersions(ctx context.Context, sent []Event, rejections []Rejection) error {
	var state *State
	var highest *Rejection
	for i, r := range rejections {
		if r.Verdict != Superseded || r.Current.IssuedBy(sent[r.Item].Version.Epoch()) {
			continue
		}
		if state == nil {
			loaded, _, err := a.Store.LoadState(ctx)
			if err != nil {
				return err
			}
			state = &loaded
		}
		switch {
		case r.Current.IssuedBy(state.Epoch):
		case r.Current.Epoch() >= watermark.MaxEpoch/2:
			rejections[i].Verdict = Refused // outbidding it would use up our versions
		case highest == nil || r.Current > highest.Current:
			highest = &rejections[i]
		}
	}
	if highest == nil {
		return nil
	}
	e := sent[highest.Item]
	return report(ctx, a.Options, Request{
		Cause: fmt.Sprintf("document %q in %s has version %d, which no leader issued", e.ID, e.Index, highest.Current),
		Above: highest.Current.Epoch(),
	})
}

// ReportGap implements Sink.
func (a *applier) ReportGap(ctx context.Context, reason string) error {
	return report(ctx, a.Options, Request{Cause: reason})
}

func failureOf(e Event, reason string) Failure {
	return Failure{Index: e.Index, ID: e.ID, Version: e.Version, Reason: reason, Time: time.Now().UTC()}
}

func (a *applier) updateFailures(ctx context.Context, failed, mended []Failure) error {
	if len(failed) > 0 {
		if err := Retry(ctx, a.Log, "list failed documents", func() error { return a.Store.RecordFailures(ctx, failed) }); err != nil {
			return err
		}
		first := failed[0]
		a.Log.Error("documents could not be written; see `tidemark failures list`",
			"count", len(failed), "index", first.Index, "id", first.ID, "reason", first.Reason)
		for _, failure := range failed {
			a.failing[failure.Index][failure.ID] = struct{}{}
			a.counters.of(failure.Index).failed.Add(1)
		}
	}
	if len(mended) == 0 {
		return nil
	}
	if err := Retry(ctx, a.Log, "clear failures", func() error { return a.Store.ClearFailures(ctx, mended) }); err != nil {
		return err
	}
	for _, failure := range mended {
		delete(a.failing[failure.Index], failure.ID)
	}
	return nil
}
