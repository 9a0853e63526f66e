package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/tidemark/tidemark/testenv/internal/search"
)

// address is what a GET takes. Each routing leads to one shard, whose copy must not go backwards.
type address struct {
	ID      string `json:"_id"`
	Routing string `json:"routing,omitempty"`
}

// readAlias watches the busiest and the lately deleted documents as an application
// would, through the alias. It shares no path with the taps.
func (w *world) readAlias(ctx context.Context, x *index) error {
	var seen map[address]write
	var outages int64
	reads, node := 0, 0
	for sleep(ctx, 500*time.Millisecond) == nil {
		// It keeps to one node's copies, because another's may not have a write yet.
		now, err := w.fetch(ctx, w.engine.data[node], x)
		if err != nil {
			w.note("the reader of %s starts afresh: %.200v", x.alias, err)
			seen, node = nil, (node+1)%len(w.engine.data)
			continue
		}
		// A node that ends may have shown writes that were never acknowledged.
		if latest := w.engine.outages.Load(); latest != outages {
			seen, outages = nil, latest
			continue
		}
		w.report.aliasReads.Add(int64(len(now)))
		reads += len(now)
		for at, is := range now {
			was, known := seen[at]
			if known && is.deleted && was.index == is.index && x.mayReturn(at.ID) {
				now[at] = was // it must not come back older
				continue
			}
			if !known && is.deleted {
				delete(now, at) // it may be yet to arrive
			}
			switch kind, detail := regression(was.state, is.state); {
			case was.index != is.index && known && (kind != "" || is.deleted):
				if kind != "" {
					w.report.swapSteps.Add(1)
				}
				delete(now, at)
			case kind != "":
				w.report.violation(kind, 1, fmt.Sprintf("%s/%s %s (read through the alias)", is.index, at.ID, detail))
			}
		}
		seen = now
	}
	if reads == 0 && !w.report.failed() {
		return fmt.Errorf("the reader never got a document from %s", x.alias)
	}
	return nil
}

func (w *world) fetch(ctx context.Context, node search.Client, x *index) (map[address]write, error) {
	var asked []address
	for _, id := range x.watched() {
		if len(x.routings) == 0 {
			asked = append(asked, address{ID: id})
		}
		for _, routing := range x.routings {
			asked = append(asked, address{id, routing})
		}
	}
	request, err := json.Marshal(map[string][]address{"docs": asked})
	if err != nil {
		return nil, err
	}
	status, answer, err := node.Do(ctx, http.MethodPost, "/"+x.alias+"/_mget?preference=_local", request)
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
	if err := json.Unmarshal(answer, &reply); err != nil || status != http.StatusOK || len(reply.Docs) != len(asked) {
		return nil, fmt.Errorf("_mget: status %d: %.200s", status, answer)
	}
	documents := make(map[address]write, len(asked))
	for i, doc := range reply.Docs {
		if doc.Found == nil {
			return nil, fmt.Errorf("_mget: %.200s", answer)
		}
		read := write{index: doc.Index, id: doc.ID, state: state{deleted: true}}
		if *doc.Found {
			if read.state, err = parseState(doc.Source); err != nil {
				return nil, err
			}
		}
		documents[asked[i]] = read
	}
	return documents, nil
}
