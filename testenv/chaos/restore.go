package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"

	"github.com/tidemark/tidemark/testenv/internal/poll"
)

// backup is an old copy of the products' first generation. It is kept
// here, because the nodes of a cluster share no folder for snapshots.
type backup struct {
	// busy is held while the generation is back, or the live one is being deleted.
	busy       sync.Mutex
	generation string
	// mappings is the body that creates the index, and bulk the one that fills it.
	mappings, bulk []byte
}

// backUpAndRetire copies the first generation, and rebuilds until Tidemark has deleted it.
func (w *world) backUpAndRetire(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	x, b := w.indexes[0], &w.backup
	b.generation = x.generations[0]
	answer, err := w.engine.ask(ctx, http.MethodGet, "/"+b.generation+"/_mapping")
	if err != nil {
		return err
	}
	var found map[string]json.RawMessage
	if err := json.Unmarshal(answer, &found); err != nil {
		return err
	}
	b.mappings = found[b.generation]
	if b.bulk, err = w.engine.export(ctx, b.generation); err != nil {
		return err
	}
	for range 2 {
		if err := w.runJob(ctx, "rebuild", x); err != nil {
			return err
		}
	}
	return poll.Until(ctx, func() error {
		status, _, err := w.engine.data[0].Do(ctx, http.MethodGet, "/"+b.generation, nil)
		if err == nil && status != http.StatusNotFound {
			err = fmt.Errorf("%s has not been deleted", b.generation)
		}
		return err
	})
}

// noteGenerations follows rebuilds that came after a quiet point.
func (w *world) noteGenerations(ctx context.Context, x *index) error {
	status, err := w.operator.Status(ctx)
	x.generations = nil
	for _, g := range status.Indexes[x.alias].Generations {
		x.generations = append(x.generations, g.Index)
	}
	return err
}

// export returns up to 10,000 documents of an index, with their versions, as the body of a bulk request.
func (e *engine) export(ctx context.Context, index string) (bulk []byte, _ error) {
	answer, err := e.ask(ctx, http.MethodGet, "/"+index+"/_search?size=10000&version=true")
	if err != nil {
		return nil, err
	}
	var found struct {
		Hits struct {
			Hits []struct {
				ID      string          `json:"_id"`
				Version int64           `json:"_version"`
				Source  json.RawMessage `json:"_source"`
			}
		}
	}
	err = json.Unmarshal(answer, &found)
	for _, hit := range found.Hits.Hits {
		bulk = fmt.Appendf(bulk, `{"index": {"_id": %q, "version": %d, "version_type": "external"}}`+"\n%s\n", hit.ID, hit.Version, hit.Source)
	}
	return bulk, err
}

// restore starts afresh if another fault breaks it off.
func (b *backup) restore(ctx context.Context, e *engine) error {
	return poll.Until(ctx, func() error {
		if _, err := e.ask(ctx, http.MethodDelete, "/"+b.generation+"?ignore_unavailable=true"); err != nil {
			return err
		}
		if err := e.send(ctx, http.MethodPut, "/"+b.generation, b.mappings); err != nil {
			return err
		}
		return e.send(ctx, http.MethodPost, "/"+b.generation+"/_bulk?refresh=true", b.bulk)
	})
}

func (e *engine) send(ctx context.Context, method, path string, body []byte) error {
	status, answer, err := e.data[0].Do(ctx, method, path, body)
	if err == nil && status != http.StatusOK {
		err = fmt.Errorf("%s %s: status %d: %.300s", method, path, status, answer)
	}
	return err
}

// restoreGeneration brings the retired generation back with its alias, as a snapshot does, until Tidemark has taken the alias from it.
func (w *world) restoreGeneration(ctx context.Context, _ dice) error {
	b, alias := &w.backup, w.indexes[0].alias
	b.busy.Lock()
	defer b.busy.Unlock()
	servedByAnother := func() error {
		answer, err := w.engine.ask(ctx, http.MethodGet, "/_alias/"+alias)
		if err != nil {
			return err
		}
		var holders map[string]json.RawMessage
		if err := json.Unmarshal(answer, &holders); err != nil || len(holders) == 1 && holders[b.generation] == nil {
			return err
		}
		return fmt.Errorf("the alias is on %s", answer)
	}
	if err := poll.Until(ctx, servedByAnother); err != nil {
		return err
	}
	if err := b.restore(ctx, w.engine); err != nil {
		return err
	}
	if _, err := w.engine.ask(ctx, http.MethodPut, "/"+b.generation+"/_alias/"+alias); err != nil {
		return err
	}
	if err := poll.Until(ctx, servedByAnother); err != nil {
		return err
	}
	_, err := w.engine.ask(ctx, http.MethodDelete, "/"+b.generation+"?ignore_unavailable=true")
	return err
}
