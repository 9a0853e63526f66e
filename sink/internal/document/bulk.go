package document

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	fastjson "github.com/segmentio/encoding/json"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/plural"
	"github.com/tidemark/tidemark/sink/internal/rest"
	"github.com/tidemark/tidemark/watermark"
)

const (
	// maxBulkBytes bounds a request of several documents. A larger one goes alone.
	maxBulkBytes = 8 << 20
	// actionBytes is the length of an action line without its index and id.
	actionBytes = 100
	// shardWait is how long a write waits for a missing shard. Other indexes' writes wait behind it.
	shardWait = 2 * time.Second
)

var BulkFilter = []string{"items.*.status", "items.*.error", "items.*.result", "items.*._id", "items.*._index"}

// Write implements model.DocumentWriter. After an error some events may have been
// written; sending them again does no harm.
func (c *Client) Write(ctx context.Context, events []model.Event) ([]model.Rejection, error) {
	return c.Bulk(ctx, esapi.BulkRequest{}, events)
}

// bulk is one call's events on their way to the cluster.
type bulk struct {
	*Client
	request    esapi.BulkRequest
	events     []model.Event
	rejections []model.Rejection
	// unexplained has, by index, the places in rejections of the puts that met a server error of no known kind.
	unexplained map[string][]int
}

// Bulk sends events with the options that request has.
func (c *Client) Bulk(ctx context.Context, request esapi.BulkRequest, events []model.Event) ([]model.Rejection, error) {
	request.Timeout, request.FilterPath = min(c.engine.ServerWait(), shardWait), BulkFilter
	b := bulk{Client: c, request: request, events: events, unexplained: map[string][]int{}}
	items, size := make([]int, 0, len(events)), 0
	for i := range events {
		e := &events[i]
		if e.Op != model.Put && e.Op != model.Delete {
			return nil, &model.FatalError{Err: fmt.Errorf("an event for %s has the operation %q, which is not a write", e.Index, e.Op)}
		}
		if problem := eventProblem(e); problem != "" {
			// No document has such an id, so a delete has nothing left to do.
			if e.Op == model.Put {
				b.rejections = append(b.rejections, model.Rejection{Item: i, Verdict: model.Refused, Reason: problem})
			}
			continue
		}
		if size+encodedSize(e) > maxBulkBytes {
			if err := b.send(ctx, items); err != nil {
				return nil, err
			}
			items, size = items[:0], 0
		}
		items, size = append(items, i), size+encodedSize(e)
	}
	if err := b.send(ctx, items); err != nil {
		return nil, err
	}
	if err := b.blamePipelines(ctx); err != nil {
		return nil, err
	}
	slices.SortFunc(b.rejections, func(x, y model.Rejection) int { return cmp.Compare(x.Item, y.Item) })
	return b.rejections, nil
}

func eventProblem(e *model.Event) string {
	if e.Op == model.Put && len(bytes.TrimSpace(e.Body)) == 0 {
		return "the document is empty"
	}
	return idProblem(e.ID)
}

func encodedSize(e *model.Event) int {
	return actionBytes + len(e.Index) + len(e.ID) + len(e.Routing) + len(e.Body)
}

// send writes the events at items, halving the request while it is too large.
func (b *bulk) send(ctx context.Context, items []int) error {
	if len(items) == 0 {
		return nil
	}
	err := b.post(ctx, items)
	switch {
	case !rest.HasStatus(err, http.StatusRequestEntityTooLarge):
		return err
	case len(items) == 1:
		b.rejections = append(b.rejections, model.Rejection{Item: items[0], Verdict: model.Refused, Reason: fmt.Sprintf(
			"the document of %d bytes is too large for http.max_content_length or for a proxy: %v", len(b.events[items[0]].Body), err)})
		return nil
	}
	if err := b.send(ctx, items[:len(items)/2]); err != nil {
		return err
	}
	return b.send(ctx, items[len(items)/2:])
}

type bulkBuffers struct {
	request []byte
	answer  bytes.Buffer
	reply   BulkReply
}

var bufferPool = sync.Pool{New: func() any { return new(bulkBuffers) }}

func (b *bulk) post(ctx context.Context, items []int) error {
	buffers := bufferPool.Get().(*bulkBuffers)
	index := b.events[items[0]].Index
	buffers.request = appendBulk(buffers.request[:0], index, b.events, items)
	buffers.answer.Reset()
	request := b.request
	request.Index, request.Body = url.PathEscape(index), bytes.NewReader(buffers.request)
	if err := b.engine.Exchange(ctx, request, &buffers.answer, 0); err != nil {
		return err
	}
	if err := b.judge(buffers.answer.Bytes(), &buffers.reply, items); err != nil {
		return err
	}
	// Only an answer to every item proves that net/http is done with the body.
	if cap(buffers.request) <= 2*maxBulkBytes {
		bufferPool.Put(buffers)
	}
	return nil
}

// appendBulk appends the body of a request to index's _bulk endpoint.
func appendBulk(out []byte, index string, events []model.Event, items []int) []byte {
	size := 0
	for _, i := range items {
		size += encodedSize(&events[i])
	}
	out = slices.Grow(out, size)
	for _, i := range items {
		e := &events[i]
		if e.Op == model.Delete {
			out = append(out, `{"delete":{"_id":`...)
		} else {
			out = append(out, `{"index":{"_id":`...)
		}
		out = fastjson.AppendEscape(out, e.ID, 0)
		if e.Index != index {
			out = fastjson.AppendEscape(append(out, `,"_index":`...), e.Index, 0)
		}
		if e.Routing != "" {
			out = fastjson.AppendEscape(append(out, `,"routing":`...), e.Routing, 0)
		}
		out = strconv.AppendUint(append(out, `,"version":`...), uint64(e.Version), 10)
		out = append(out, `,"version_type":"external_gte"}}`+"\n"...)
		if e.Op == model.Put {
			out = appendLine(out, e.Body)
		}
	}
	return out
}

// appendLine keeps a document on one line. In JSON a raw newline is only ever
// white space, but here it would start the next action.
func appendLine(out, document []byte) []byte {
	for {
		line, rest, more := bytes.Cut(document, []byte{'\n'})
		out = append(out, line...)
		if !more {
			return append(out, '\n')
		}
		out, document = append(out, ' '), rest
	}
}

type BulkReply struct {
	Items []struct {
		Index  ItemResult `json:"index"`
		Delete ItemResult `json:"delete"`
	} `json:"items"`
}

type ItemResult struct {
	Status int         `json:"status"`
	Error  *rest.Cause `json:"error"`
	Result string      `json:"result"`
	// Index and ID are where the document went, which an ingest pipeline can change.
	Index string `json:"_index"`
	ID    string `json:"_id"`
}

// judge adds a rejection for each item that the answer does not show as done.
func (b *bulk) judge(answer []byte, reply *BulkReply, items []int) error {
	// Decoding keeps what it does not overwrite, such as an earlier success.
	clear(reply.Items[:cap(reply.Items)])
	reply.Items = reply.Items[:0]
	if err := b.engine.Decode(answer, reply); err != nil {
		return err
	}
	if len(reply.Items) != len(items) {
		return fmt.Errorf("the cluster answered %d of %s", len(reply.Items), plural.Of(len(items), "write"))
	}
	for n, i := range items {
		result, deleting := reply.Items[n].Index, b.events[i].Op == model.Delete
		if deleting {
			result = reply.Items[n].Delete
		}
		diverted := ""
		if !deleting && b.request.RequireAlias == nil { // the answer names the index behind an alias
			diverted = diversion(b.events[i].Index, b.events[i].ID, result.Index, result.ID)
		}
		switch {
		case result.Status == 0:
			return fmt.Errorf("the cluster's answer has no status for write %d of %d", n+1, len(items))
		case result.Result == ResultDropped:
			b.rejections = append(b.rejections, model.Rejection{Item: i, Verdict: model.Refused, Dropped: true, Reason: "an ingest pipeline dropped the document"})
		case diverted != "":
			b.rejections = append(b.rejections, model.Rejection{Item: i, Verdict: model.Refused, Reason: diverted})
		case !result.Succeeded(deleting):
			rejection := result.Rejection(i)
			b.rejections = append(b.rejections, rejection)
			if index := b.events[i].Index; !deleting && result.Status == http.StatusInternalServerError && rejection.Verdict == model.TryAgain {
				b.unexplained[index] = append(b.unexplained[index], len(b.rejections)-1)
			}
		}
	}
	return nil
}

// Succeeded tells a missing document from a missing index by the error: both are 404.
func (r ItemResult) Succeeded(deleting bool) bool {
	return r.Error == nil && (r.Status == http.StatusOK || r.Status == http.StatusCreated || deleting && r.Status == http.StatusNotFound)
}

func (r ItemResult) Rejection(item int) model.Rejection {
	rejection := model.Rejection{Item: item, Verdict: model.TryAgain, Reason: rest.Shorten(r.Error.String(), rest.MaxReasonBytes)}
	switch {
	case r.Error == nil:
		rejection.Reason = "status " + strconv.Itoa(r.Status) + " with no reason"
	case r.Status == http.StatusConflict:
		// Without the winner's version, nobody can tell that losing was right.
		if current, ok := currentVersion(r.Error.Reason); ok {
			rejection.Verdict, rejection.Current = model.Superseded, current
		}
	case r.Status == http.StatusRequestEntityTooLarge || r.Error.BlamesRequest(r.Status) || r.Error.FromProcessor(r.Status):
		rejection.Verdict = model.Refused
		if strings.Contains(r.Error.Reason, "immense term") {
			rejection.Reason = termTooLong + rejection.Reason
		}
	}
	return rejection
}

// termTooLong is mostly about OpenSearch's flat_object, which takes no ignore_above.
const termTooLong = "a value is too long to be a keyword; leave it out with where or computed, or give its field another type under mappings: "

// currentVersion reads the last mention, because the reason starts with the user's id.
func currentVersion(reason string) (watermark.Version, bool) {
	const marker = "current version ["
	at := strings.LastIndex(reason, marker)
	if at < 0 {
		return 0, false
	}
	digits, _, _ := strings.Cut(reason[at+len(marker):], "]")
	version, err := strconv.ParseUint(digits, 10, 63)
	return watermark.Version(version), err == nil
}
