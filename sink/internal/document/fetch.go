package document

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"unicode/utf8"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/tidemark/tidemark/internal/bookkeeping"
	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/plural"
	"github.com/tidemark/tidemark/sink/internal/rest"
	"github.com/tidemark/tidemark/watermark"
)

type Doc struct {
	ID string `json:"_id"`
	// Found is nil only when there is an error.
	Found    *bool
	Error    *rest.Cause
	Version  watermark.Version `json:"_version"`
	Term     int               `json:"_primary_term"`
	Sequence int               `json:"_seq_no"`
	Source   json.RawMessage   `json:"_source"`
	Routing  string            `json:"_routing"`
	Fields   storedFields
}

func (d Doc) stored() model.Stored {
	stored := model.Stored{Body: d.Source, Version: d.Version, Sequence: int64(d.Sequence)}
	if d.Term == 0 { // terms count from 1
		stored.Sequence = -1
	}
	return stored
}

// storedFields are the members of the bookkeeping field. The engine gives each as a list.
type storedFields struct {
	Keys     []int64               `json:"_tidemark.keys"`
	Vectors  []bookkeeping.Vectors `json:"_tidemark.vectors"`
	Pending  []int64               `json:"_tidemark.pending"`
	Backfill []int64               `json:"_tidemark.backfill"`
}

var storedFieldNames = []string{
	"_routing", bookkeeping.Path(bookkeeping.KeysMember), bookkeeping.Path(bookkeeping.VectorsMember),
	bookkeeping.Path(bookkeeping.PendingMember), bookkeeping.Path(bookkeeping.BackfillMember),
}

func (f storedFields) entry() bookkeeping.Entry {
	entry := bookkeeping.Entry{Keys: f.Keys, Pending: cmp.Or(f.Pending...), Backfill: cmp.Or(f.Backfill...)}
	if len(f.Vectors) > 0 {
		entry.Vectors = f.Vectors[0]
	}
	return entry
}

// GetOptions says how much of the documents to read, and on which shards.
type GetOptions struct {
	model.FetchOptions
	// routings has one for each id, or is nil.
	routings []string
}

// mgetBody names documents by their ids, or by those and their routings.
type mgetBody struct {
	IDs  []string   `json:"ids,omitempty"`
	Docs []routedID `json:"docs,omitempty"`
}

type routedID struct {
	ID      string `json:"_id"`
	Routing string `json:"routing"`
}

func newMgetBody(ids, routings []string) mgetBody {
	if routings == nil {
		return mgetBody{IDs: ids}
	}
	docs := make([]routedID, len(ids))
	for i, id := range ids {
		docs[i] = routedID{id, routings[i]}
	}
	return mgetBody{Docs: docs}
}

// Fetch implements model.DocumentReader.
func (c *Client) Fetch(ctx context.Context, index string, ids []string, options model.FetchOptions) ([]model.Stored, error) {
	possible := lists.Filter(ids, func(id string) bool { return idProblem(id) == "" })
	documents, err := c.Get(ctx, index, possible, GetOptions{FetchOptions: options})
	if err != nil {
		return nil, rest.Wrap(err, "read from %s", index)
	}
	stored := make([]model.Stored, len(ids))
	for i, id := range ids {
		if idProblem(id) != "" {
			continue
		}
		if d := documents[0]; *d.Found {
			stored[i] = d.stored()
		}
		documents = documents[1:]
	}
	return stored, nil
}

// Get returns one document for each id, in order, refreshed or not.
func (c *Client) Get(ctx context.Context, index string, ids []string, options GetOptions) ([]Doc, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	body, err := rest.JSONBody(newMgetBody(ids, options.routings))
	if err != nil {
		return nil, err
	}
	// No filter_path: the engine would parse each _source and round its numbers.
	request := esapi.MgetRequest{Index: url.PathEscape(index), Body: body, Realtime: new(true)}
	if options.WithoutBodies {
		request.Source = []string{"false"}
		if options.routings != nil { // or some engines read no stored field at all
			request.StoredFields = []string{"_routing"}
		}
	}
	if options.Bookkeeping && !options.WithoutBodies {
		request.Source, request.StoredFields = []string{"true"}, storedFieldNames
	}
	var answer bytes.Buffer
	if err := c.engine.Exchange(ctx, request, &answer, options.MaxBytes); err != nil {
		return nil, err
	}
	var reply struct{ Docs []Doc }
	if err := c.engine.Decode(answer.Bytes(), &reply); err != nil {
		return nil, err
	}
	if len(reply.Docs) != len(ids) {
		return nil, fmt.Errorf("the cluster answered for %d of %s", len(reply.Docs), plural.Of(len(ids), "document"))
	}
	for i, d := range reply.Docs {
		switch {
		case d.Error.HasType(rest.IndexNotFound):
			return nil, &rest.StatusError{Status: http.StatusNotFound, Cause: d.Error, Text: d.Error.String()}
		case d.Error != nil:
			return nil, fmt.Errorf("document %q: %s", ids[i], d.Error)
		case d.ID != ids[i] || d.Found == nil:
			return nil, fmt.Errorf("the cluster's answer does not say whether document %q exists", ids[i])
		case options.WithoutBodies:
			reply.Docs[i].Source = json.RawMessage("{}")
		case *d.Found && len(d.Source) == 0:
			return nil, fmt.Errorf("document %q has no _source; an index template disabled it, which a rebuild overrides", ids[i])
		case *d.Found && options.Bookkeeping:
			source, _ := bookkeeping.Detach(d.Source) // Serverless leaves it in
			reply.Docs[i].Source = bookkeeping.Attach(source, d.Fields.entry())
		}
	}
	return reply.Docs, nil
}

const maxIDBytes = 512

// idProblem says why no document can have id. Sent, it would fail the whole request.
func idProblem(id string) string {
	switch {
	case id == "":
		return "the document id is empty, which the index does not allow"
	case len(id) > maxIDBytes:
		return "the document id is too long: " + strconv.Itoa(len(id)) + " bytes, where the index allows 512"
	case !utf8.ValidString(id):
		return "the document id is not valid UTF-8"
	}
	return ""
}
