package chaos

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/tidemark/tidemark/testenv/internal/search"
)

// tap stands between a process and the engine, and tells the history of every write
// that the engine accepts. Polling would miss a wrong state that is soon overwritten.
type tap struct {
	*world
	sender    *member // nil for the operator
	node      search.Client
	transport *http.Transport
}

// heldBulk is a request that is stuck on its way, whatever becomes of its sender.
type heldBulk struct {
	sender             *member
	writes             []write
	released, answered chan struct{}
}

func (h *heldBulk) deliver() {
	close(h.released)
	<-h.answered
}

func (w *world) openTap(sender *member, node search.Client) (addr string) {
	t := &tap{world: w, sender: sender, node: node, transport: &http.Transport{MaxIdleConnsPerHost: 16}}
	server := httptest.NewServer(t)
	w.atEnd(func() error {
		server.CloseClientConnections()
		server.Close()
		t.transport.CloseIdleConnections()
		return nil
	})
	return server.Listener.Addr().String()
}

func (t *tap) ServeHTTP(out http.ResponseWriter, req *http.Request) {
	if err := t.relay(out, req); err != nil {
		// A broken connection on either side is a fault, and is passed on as one.
		panic(http.ErrAbortHandler)
	}
}

func (t *tap) relay(out http.ResponseWriter, req *http.Request) error {
	if t.sender != nil {
		t.sender.requests.Add(1)
	}
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return err
	}
	index, endpoint, _ := strings.Cut(strings.TrimPrefix(req.URL.Path, "/"), "/")
	if req.Method == http.MethodDelete && endpoint == "" {
		t.history.retire(index)
	}
	var writes []write
	if endpoint == "_bulk" && strings.HasPrefix(index, t.name) {
		if writes, err = parseBulk(index, body); err != nil {
			t.report.violation(unreadable, 1, err.Error())
			return err
		}
		if query := req.URL.Query(); query.Has("filter_path") {
			query.Set("filter_path", query.Get("filter_path")+",items.*._seq_no,items.*._primary_term")
			req.URL.RawQuery = query.Encode()
		}
	}
	if writes != nil && t.sender != nil {
		held := &heldBulk{t.sender, writes, make(chan struct{}), make(chan struct{})}
		defer close(held.answered)
		select {
		case t.heldBulks <- held:
			<-held.released
		default:
		}
	}
	status, header, answer, err := t.forward(req, body)
	if err != nil {
		return err
	}
	if writes != nil && status == http.StatusOK {
		if err := t.record(writes, answer); err != nil {
			t.report.violation(unreadable, 1, err.Error())
		}
	}
	if endpoint == "_doc/state" && req.Method != http.MethodGet && status/100 == 2 {
		t.leader.Store(t.sender)
		if err := t.jobs.read(body); err != nil {
			t.report.violation(unreadable, 1, err.Error())
		}
	}
	if strings.HasPrefix(endpoint, "_doc/outcome-") && req.Method != http.MethodGet && status/100 == 2 && t.sender != nil {
		t.sender.reported.Store(time.Now().UnixNano())
		t.report.delegateAnswers.Add(1)
	}
	maps.Copy(out.Header(), header)
	out.WriteHeader(status)
	_, err = out.Write(answer)
	return err
}

func (t *tap) forward(in *http.Request, body []byte) (status int, header http.Header, answer []byte, err error) {
	// The engine finishes a request whose sender has died, so the record must too.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(in.Context()), patience)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, in.Method, t.node.URL+in.URL.RequestURI(), bytes.NewReader(body))
	if err != nil {
		return 0, nil, nil, err
	}
	req.Header = in.Header.Clone()
	req.Header.Set("Accept-Encoding", "identity")
	res, err := t.transport.RoundTrip(req)
	if err != nil {
		return 0, nil, nil, err
	}
	answer, err = io.ReadAll(res.Body)
	return res.StatusCode, res.Header, answer, errors.Join(err, res.Body.Close())
}

func parseBulk(index string, body []byte) ([]write, error) {
	type target struct {
		Index   string `json:"_index"`
		ID      string `json:"_id"`
		Version int64  `json:"version"`
	}
	var writes []write
	for len(body) > 0 {
		var line []byte
		var action struct{ Index, Delete *target }
		line, body, _ = bytes.Cut(body, []byte("\n"))
		err := json.Unmarshal(line, &action)
		to, next := action.Delete, write{index: index, state: state{deleted: true}}
		if action.Index != nil {
			line, body, _ = bytes.Cut(body, []byte("\n"))
			to = action.Index
			next.state, err = parseState(line)
		}
		if err != nil || to == nil {
			return nil, errors.Join(fmt.Errorf("not a write of a document: %.200s", line), err)
		}
		next.id, next.version = to.ID, to.Version
		if to.Index != "" {
			next.index = to.Index
		}
		writes = append(writes, next)
	}
	return writes, nil
}

func (t *tap) record(writes []write, answer []byte) error {
	type outcome struct {
		Status   int    `json:"status"`
		Sequence *int64 `json:"_seq_no"`
		Term     int64  `json:"_primary_term"`
	}
	var reply struct {
		Items []struct{ Index, Delete outcome }
	}
	if err := json.Unmarshal(answer, &reply); err != nil || len(reply.Items) != len(writes) {
		return errors.Join(fmt.Errorf("not an answer to %d writes: %.200s", len(writes), answer), err)
	}
	for i, w := range writes {
		result := reply.Items[i].Index
		if w.deleted {
			result = reply.Items[i].Delete
		}
		// A delete that found nothing (404) changed nothing: its row may be yet to commit.
		if result.Status/100 != 2 {
			continue
		}
		if result.Sequence == nil {
			return fmt.Errorf("an accepted write has no _seq_no: %.200s", answer)
		}
		if result.Term > 1 {
			t.report.laterTermWrites.Add(1)
		}
		switch x := t.indexOf(w.index); {
		case x == nil:
			return fmt.Errorf("a write to %s, which is no index of the run", w.index)
		case w.deleted && x.mayReturn(w.id):
		case len(x.routings) > 0:
			t.history.accept(w, w.version)
		default:
			t.history.accept(w, *result.Sequence)
		}
	}
	return nil
}
