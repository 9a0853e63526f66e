package sink

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"unicode/utf8"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/tidemark/tidemark/internal/model"
)

const failuresPage = 500

type storedFailure struct {
	model.Failure
	// RawID is set when the id is not UTF-8, which JSON would alter.
	RawID []byte `json:"raw_id,omitempty"`
}

// failureKey is a hash, because the id may be the very reason for the failure.
func failureKey(f model.Failure) string {
	sum := sha256.Sum256([]byte(f.Index + "/" + f.ID))
	return "failure-" + hex.EncodeToString(sum[:20])
}

// RecordFailures implements model.Store.
func (c *Client) RecordFailures(ctx context.Context, failures []model.Failure) error {
	events := make([]model.Event, len(failures))
	for i, f := range failures {
		stored := storedFailure{Failure: f}
		stored.Reason = shorten(f.Reason, maxReasonBytes)
		if !utf8.ValidString(f.ID) {
			stored.RawID = []byte(f.ID)
		}
		key := failureKey(f)
		body, err := json.Marshal(record[storedFailure]{Format: model.NewestFormat, Generation: f.Index, Key: key, Value: stored})
		if err != nil {
			return wrap(err, "encode a failure")
		}
		events[i] = model.Event{Op: model.Put, Index: c.stateAlias(), ID: key, Version: f.Version, Body: body}
	}
	err := c.writeFailures(ctx, events)
	if err != nil {
		// The index or its alias may have gone, and a sink has no leader to wait for.
		if err := c.Prepare(ctx); err != nil {
			return err
		}
		err = c.writeFailures(ctx, events)
	}
	return wrap(err, "record failures in %s", c.stateIndex())
}

func (c *Client) writeFailures(ctx context.Context, events []model.Event) error {
	rejections, err := c.write(ctx, esapi.BulkRequest{RequireAlias: new(true), Refresh: "true"}, events)
	for _, rejection := range rejections {
		if rejection.Verdict != model.Superseded {
			return errors.New(rejection.Reason)
		}
	}
	return err
}

// ClearFailures implements model.Store.
func (c *Client) ClearFailures(ctx context.Context, failures []model.Failure) error {
	for page := range slices.Chunk(failures, failuresPage) {
		if err := c.clearFailures(ctx, page); err != nil && !hasCause(err, indexNotFound) {
			return wrap(err, "clear failures in %s", c.stateIndex())
		}
	}
	return nil
}

// clearFailures compares the versions itself and deletes just the records that
// it saw. A delete with an external version would create a missing index, even
// with require_alias.
func (c *Client) clearFailures(ctx context.Context, failures []model.Failure) error {
	keys := make([]string, len(failures))
	for i, f := range failures {
		keys[i] = failureKey(f)
	}
	records, err := c.get(ctx, c.stateIndex(), keys, fetchOptions{})
	if err != nil {
		return err
	}
	var body bytes.Buffer
	deleting := map[string]bool{}
	for i, r := range records {
		if *r.Found && r.Version <= failures[i].Version && !deleting[r.ID] {
			deleting[r.ID] = true
			fmt.Fprintf(&body, `{"delete":{"_id":%s,"if_primary_term":%d,"if_seq_no":%d}}`+"\n", quoted(r.ID), r.Term, r.Sequence)
		}
	}
	if len(deleting) == 0 {
		return nil
	}
	var reply bulkReply
	request := esapi.BulkRequest{Index: url.PathEscape(c.stateIndex()), Body: &body, Refresh: "true", Timeout: c.serverWait(), FilterPath: bulkFilter}
	if err := c.call(ctx, request, &reply); err != nil {
		return err
	}
	if len(reply.Items) != len(deleting) {
		return fmt.Errorf("the cluster answered %d of %d deletes", len(reply.Items), len(deleting))
	}
	for i, item := range reply.Items {
		if !item.Delete.succeeded(true) {
			return errors.New(item.Delete.rejection(i).Reason)
		}
	}
	return nil
}

// Failures implements model.Store. visit may clear or record failures.
func (c *Client) Failures(ctx context.Context, index string, visit func([]model.Failure) error) error {
	search := searchBody{
		Query: &query{Terms: map[string][]string{"generation": {index}}},
		Size:  failuresPage, Source: true, Sort: []map[string]string{{"key": "asc"}},
	}
	for {
		reply, err := c.searchState(ctx, search)
		hits := reply.Hits.Hits
		if err != nil || len(hits) == 0 {
			return err
		}
		page := make([]model.Failure, len(hits))
		for i, h := range hits {
			stored, err := decodeRecord[storedFailure](c, h.ID, h.Source)
			if err != nil {
				return err
			}
			page[i] = stored.Failure
			if stored.RawID != nil {
				page[i].ID = string(stored.RawID)
			}
		}
		if err := visit(page); err != nil || len(hits) < failuresPage {
			return err
		}
		search.After = hits[len(hits)-1].Sort
	}
}

// CountFailures implements model.Store.
func (c *Client) CountFailures(ctx context.Context) (map[string]int, error) {
	reply, err := c.searchState(ctx, searchBody{
		Aggregations: json.RawMessage(`{"generations":{"terms":{"field":"generation","size":10000}}}`),
	})
	if err != nil {
		return nil, err
	}
	counts := map[string]int{}
	if missing := reply.Shards.Total == 0; missing {
		return counts, nil
	}
	var found struct {
		Generations struct {
			Buckets []struct {
				Key   string
				Count int `json:"doc_count"`
			}
		}
	}
	if err := c.decode(reply.Aggregations, &found); err != nil {
		return nil, wrap(err, "count the failures in %s", c.stateIndex())
	}
	for _, bucket := range found.Generations.Buckets {
		counts[bucket.Key] = bucket.Count
	}
	return counts, nil
}

// searchState finds nothing in a missing index.
func (c *Client) searchState(ctx context.Context, search searchBody) (searchReply, error) {
	var reply searchReply
	preference, err := c.freshCopies(ctx, c.stateIndex())
	if err == nil {
		reply, err = c.search(ctx, c.stateIndex(), preference, search)
	}
	if hasCause(err, indexNotFound) {
		return searchReply{}, nil
	}
	if refusal(err) != nil {
		if _, err := c.stateOutline(ctx); err != nil {
			return reply, err
		}
	}
	return reply, wrap(err, "read the failures in %s", c.stateIndex())
}
