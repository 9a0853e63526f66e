package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

// readAlias watches the busiest and the lately deleted documents as an application
// would, through the alias. It shares no path with the taps.
func (w *world) readAlias(ctx context.Context) error {
	var seen map[string]write
	for sleep(ctx, 200*time.Millisecond) == nil {
		now, err := w.fetch(ctx, w.writer.watched())
		if err != nil {
			// The engine is down, and may lose writes that it showed but never acknowledged.
			w.note("the reader starts afresh: %v", err)
			seen = nil
			continue
		}
		w.report.aliasReads.Add(int64(len(now)))
		for id, is := range now {
			was, known := seen[id]
			if !known && is.deleted {
				delete(now, id) // it may be yet to arrive
			}
			switch kind, detail := regression(was.state, is.state); {
			case was.index != is.index && known && (kind != "" || is.deleted):
				if kind != "" {
					w.report.swapSteps.Add(1)
				}
				delete(now, id)
			case kind != "":
				w.report.violation(kind, 1, fmt.Sprintf("%s/%s %s (read through the alias)", is.index, id, detail))
			}
		}
		seen = now
	}
	if w.report.aliasReads.Load() == 0 && !w.report.failed() {
		return fmt.Errorf("the reader never got a document from %s", w.name)
	}
	return nil
}

func (w *world) fetch(ctx context.Context, ids []string) (map[string]write, error) {
	request, err := json.Marshal(map[string][]string{"ids": ids})
	if err != nil {
		return nil, err
	}
	status, answer, err := w.engine.Do(ctx, http.MethodPost, "/"+w.name+"/_mget", request)
	if err != nil {
		return nil, err
	}
	var reply struct {
		Docs []struct {
			Index  string          `json:"_index"`
			ID     string          `json:"_id"`
			Found  *bool           `json:"found"`
			Source json.RawMessage `json:"_source"`
		}
	}
	if err := json.Unmarshal(answer, &reply); err != nil || status != http.StatusOK {
		return nil, fmt.Errorf("_mget: status %d: %.200s", status, answer)
	}
	documents := make(map[string]write, len(ids))
	for _, doc := range reply.Docs {
		if doc.Found == nil {
			return nil, fmt.Errorf("_mget: %.200s", answer)
		}
		read := write{doc.Index, doc.ID, state{deleted: true}}
		if *doc.Found {
			if read.state, err = parseState(doc.Source); err != nil {
				return nil, err
			}
		}
		documents[doc.ID] = read
	}
	return documents, nil
}
