package searchproxy

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// Write is one action of a _bulk request, with the engine's answer.
type Write struct {
	Op          string `json:"-"` // index, create, update or delete
	Index       string `json:"_index"`
	ID          string `json:"_id"`
	Routing     string `json:"routing"`
	Version     int64  `json:"version"`
	VersionType string `json:"version_type"`
	// Status is the item's HTTP status.
	Status int `json:"-"`
}

type item struct {
	Write
	lines   []byte // the action and its source, as sent
	refusal int    // the status to answer with in the engine's place; 0 to forward
}

func parseBulk(body []byte, defaultIndex string) ([]item, error) {
	var items []item
	for len(body) > 0 {
		line, rest, _ := bytes.Cut(body, []byte("\n"))
		var action map[string]Write
		if err := json.Unmarshal(line, &action); err != nil {
			return nil, fmt.Errorf("bulk action %.200q: %w", line, err)
		}
		if len(action) != 1 {
			return nil, fmt.Errorf("bulk action %.200q: want one operation", line)
		}
		for op, write := range action {
			write.Op = op
			if op != "delete" {
				_, rest, _ = bytes.Cut(rest, []byte("\n"))
			}
			if write.Index == "" {
				write.Index = defaultIndex
			}
			items = append(items, item{Write: write, lines: body[:len(body)-len(rest)]})
		}
		body = rest
	}
	return items, nil
}

type bulkResponse struct {
	Errors bool              `json:"errors"`
	Items  []json.RawMessage `json:"items"`
}

// settle gives each forwarded item its status from the engine's response, and
// returns that response with the refused items put back in their places.
func settle(items []item, response []byte) ([]byte, error) {
	var engine bulkResponse
	if err := json.Unmarshal(response, &engine); err != nil {
		return nil, fmt.Errorf("bulk response: %w", err)
	}
	merged := bulkResponse{Errors: engine.Errors}
	refused := false
	for i := range items {
		it := &items[i]
		if it.refusal != 0 {
			answer, err := refusal(*it)
			if err != nil {
				return nil, err
			}
			refused, merged.Errors, merged.Items = true, true, append(merged.Items, answer)
			continue
		}
		if len(engine.Items) == 0 {
			return nil, fmt.Errorf("bulk response has no item for %q: %.200s", it.ID, response)
		}
		var answer map[string]struct{ Status int }
		if err := json.Unmarshal(engine.Items[0], &answer); err != nil {
			return nil, fmt.Errorf("bulk response item: %w", err)
		}
		it.Status = answer[it.Op].Status
		merged.Items, engine.Items = append(merged.Items, engine.Items[0]), engine.Items[1:]
	}
	if !refused {
		return response, nil
	}
	return json.Marshal(merged)
}

// failure is the engine's form of an error, for a request or for one item.
type failure struct {
	Index  string `json:"_index,omitempty"`
	ID     string `json:"_id,omitempty"`
	Status int    `json:"status"`
	Error  struct {
		Type   string `json:"type"`
		Reason string `json:"reason"`
	} `json:"error"`
}

// errorTypes holds the type that the engine itself gives with each status.
var errorTypes = map[int]string{
	400: "mapper_parsing_exception",
	403: "cluster_block_exception",
	429: "es_rejected_execution_exception",
	503: "unavailable_shards_exception",
}

func newFailure(status int) failure {
	f := failure{Status: status}
	f.Error.Type, f.Error.Reason = "exception", "injected by the test proxy"
	if known, ok := errorTypes[status]; ok {
		f.Error.Type = known
	}
	return f
}

func refusal(it item) (json.RawMessage, error) {
	f := newFailure(it.refusal)
	f.Index, f.ID = it.Index, it.ID
	return json.Marshal(map[string]failure{it.Op: f})
}
