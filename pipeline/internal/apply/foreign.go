package apply

import (
	"context"
	"fmt"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/watermark"
)

// A document's events reach one sink, in the order of their versions. So a write can
// rightly lose only if it is a repeat, or if a later leader or sink has taken over. Any other
// winner is foreign, whatever its version looks like: each edit that another program makes
// adds one, and so reaches versions that a leader has issued for other documents.

// reportForeignVersions tells the leader when a write lost to a foreign version.
// The change is then missing until a higher epoch reconciles.
func (s *Sink) reportForeignVersions(ctx context.Context, sent []model.Event, rejections []model.Rejection, stillOwner func(context.Context) error) error {
	var stored *model.State
	var highest *model.Rejection
	for i, r := range rejections {
		e := sent[r.Item]
		if r.Verdict != model.Superseded || r.Current <= e.Overtaken {
			continue
		}
		if stored == nil {
			loaded, _, err := s.config.Store.State().Load(ctx)
			if err != nil {
				return err
			}
			stored = &loaded
		}
		switch {
		case r.Current.FarAbove(e.Version) && r.Current.IssuedBy(stored.Epoch): // a later leader wrote it
		case r.Current.Epoch() < s.reported: // the reconcile that was asked for comes after this event, and wins
		case r.Current.Epoch() >= watermark.MaxEpoch/2:
			rejections[i].Verdict = model.Refused // passing it would use up our versions
		case highest == nil || r.Current > highest.Current:
			highest = &rejections[i]
		}
	}
	if highest == nil {
		return nil
	}
	// A sink that has been replaced loses to its successor, which judges the event again.
	if err := stillOwner(ctx); err != nil {
		return err
	}
	e := sent[highest.Item]
	cause := fmt.Sprintf("document %q in %s has version %d, which no leader issued for it", e.ID, e.Index, highest.Current)
	if err := s.config.Inbox.ReportLoss(ctx, cause, highest.Current.Epoch()); err != nil {
		return err
	}
	s.reported = stored.Epoch
	return nil
}
