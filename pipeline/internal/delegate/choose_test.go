package delegate

import (
	"context"
	"errors"
	"maps"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
)

type delegatesStore struct {
	model.DelegateRecords
	listed model.Delegates
}

func (s *delegatesStore) Delegates() model.Record[model.Delegates] { return s }

func (s *delegatesStore) Load(context.Context) (model.Delegates, model.Stamp, error) {
	return s.listed, model.Stamp{}, nil
}

func (s *delegatesStore) Save(_ context.Context, listed model.Delegates, _ model.Stamp) error {
	s.listed = listed
	return nil
}

func TestDeposedLeaderCannotReplaceItsSuccessorsChoice(t *testing.T) {
	for _, chosen := range []map[string]string{nil, {"east": "new"}} {
		store := &delegatesStore{}
		chooser := Chooser{Config: Config{Store: store}}
		if err := chooser.Announce(t.Context(), 20, chosen); err != nil {
			t.Fatal(err)
		}
		err := chooser.Announce(t.Context(), 10, map[string]string{"east": "old"})
		if !errors.Is(err, model.ErrDeposed) || store.listed.Epoch != 20 || !maps.Equal(store.listed.Chosen, chosen) {
			t.Errorf("after the choice %v, got %v and %+v", chosen, err, store.listed)
		}
	}
}
