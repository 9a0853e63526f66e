package apply

import (
	"context"
	"math/rand/v2"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/watermark"
)

// shardedID is one id on two shards. A slot with no body is a delete that the shard remembers.
type shardedID struct {
	slots [2]model.Stored
	// busy says whether to turn a write away.
	busy func() bool
}

func (s *shardedID) slot(routing string) *model.Stored { return &s.slots[routing[0]%2] }

func (*shardedID) ShardRoutings(context.Context, string) ([]string, error) {
	return []string{"0", "1"}, nil
}

func (s *shardedID) Copies(_ context.Context, _ string, ids, routings []string, _ model.FetchOptions) ([][]model.Copy, error) {
	copies := make([][]model.Copy, len(ids))
	for i := range ids {
		for _, via := range routings {
			if stored := *s.slot(via); stored.Body != nil {
				copies[i] = append(copies[i], model.Copy{Stored: stored, Via: via})
			}
		}
	}
	return copies, nil
}

func (s *shardedID) Write(_ context.Context, events []model.Event) (rejections []model.Rejection, _ error) {
	for i, e := range events {
		switch slot := s.slot(e.Routing); {
		case s.busy():
			rejections = append(rejections, model.Rejection{Item: i, Verdict: model.TryAgain})
		case slot.Version > e.Version:
			rejections = append(rejections, model.Rejection{Item: i, Verdict: model.Superseded, Current: slot.Version})
		default:
			*slot = model.Stored{Body: e.Body, Version: e.Version, Routing: e.Routing}
		}
	}
	return rejections, nil
}

// apply repeats an event until it is done with, as a sink does.
func (s *shardedID) apply(t *testing.T, e model.Event) {
	for {
		rejections, err := route(t.Context(), s, []model.Event{e}, map[string]bool{e.Index: true}, func(context.Context) error { return nil })
		switch {
		case err != nil:
			t.Fatal(err)
		case len(rejections) == 0:
			return
		case rejections[0].Verdict == model.TryAgain:
		case rejections[0].Current.IssuedBy(e.Version.Epoch()):
			return
		default:
			t.Fatalf("%+v lost to version %d, which passes for a stranger's", e, rejections[0].Current)
		}
	}
}

func TestOnlyTheNewestRoutingHasACopyHoweverEventsAreRepeated(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	index := &shardedID{busy: func() bool { return random.IntN(4) == 0 }}
	stamper := watermark.NewStamper(1)
	var history []model.Event
	for range 2000 {
		version, err := stamper.Next()
		if err != nil {
			t.Fatal(err)
		}
		newest := model.Event{Op: model.Delete, Index: "a", ID: "1", Version: version}
		if random.IntN(4) > 0 {
			newest.Op, newest.Body, newest.Routing = model.Put, []byte("{}"), string(rune('a'+random.IntN(4)))
		}
		history = append(history, newest)
		index.apply(t, newest)
		index.apply(t, history[max(0, len(history)-1-random.IntN(4))])

		for _, slot := range index.slots {
			if slot.Body != nil && (slot.Version != version || slot.Routing != newest.Routing) {
				t.Fatalf("after %+v, the index has %+v", newest, slot)
			}
		}
		if newest.Op == model.Put && index.slot(newest.Routing).Body == nil {
			t.Fatalf("after %+v, the index has no copy", newest)
		}
	}
}

func TestOldCopyEditedUpToThePutsVersionIsNotTakenForThePut(t *testing.T) {
	for name, before := range map[string]watermark.Version{"before the look": 16, "after the look": 8} {
		index := &shardedID{}
		*index.slot("a") = model.Stored{Body: []byte("{}"), Version: before, Routing: "a"}
		index.busy = func() bool {
			index.slot("a").Version = 16
			return false
		}
		put := model.Event{Op: model.Put, Index: "a", ID: "1", Version: 16, Body: []byte("{}"), Routing: "b"}
		rejections, err := route(t.Context(), index, []model.Event{put}, map[string]bool{"a": true}, func(context.Context) error { return nil })
		if err != nil || len(rejections) != 1 || rejections[0].Verdict != model.Superseded {
			t.Errorf("edited %s: got %+v and %v, want the put to have lost", name, rejections, err)
		}
	}
}
