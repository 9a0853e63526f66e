package store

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

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/plural"
	"github.com/tidemark/tidemark/sink/internal/document"
	"github.com/tidemark/tidemark/sink/internal/rawjson"
	"github.com/tidemark/tidemark/sink/internal/rest"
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
func (s *Store) RecordFailures(ctx context.Context, failures []model.Failure) error {
	events := make([]model.Event, len(failures))
	for i, f := range failures {
		stored := storedFailure{Failure: f}
		stored.Reason = rest.Shorten(f.Reason, rest.MaxReasonBytes)
		if !utf8.ValidString(f.ID) {
			stored.RawID = []byte(f.ID)
		}
		key := failureKey(f)
		body, err := json.Marshal(record[storedFailure]{Format: model.NewestFormat, Generation: f.Index, Key: key, Value: stored})
		if err != nil {
			return rest.Wrap(err, "encode a failure")
		}
		events[i] = model.Event{Op: model.Put, Index: s.pipeline.StateAlias(), ID: key, Version: f.Version, Body: body}
	}
	err := s.writeFailures(ctx, events)
	if err != nil {
		// The index or its alias may have gone, and a sink has no leader to wait for.
		if err := s.Prepare(ctx); err != nil {
			return err
		}
		err = s.writeFailures(ctx, events)
	}
	return rest.Wrap(err, "record failures in %s", s.pipeline.StateIndex())
}

func (s *Store) writeFailures(ctx context.Context, events []model.Event) error {
	rejections, err := s.documents.Bulk(ctx, esapi.BulkRequest{RequireAlias: new(true), Refresh: "true"}, events)
	for _, rejection := range rejections {
		if rejection.Verdict != model.Superseded {
			return errors.New(rejection.Reason)
		}
	}
	return err
}

// ClearFailures implements model.Store.
func (s *Store) ClearFailures(ctx context.Context, failures []model.Failure) error {
	for page := range slices.Chunk(failures, failuresPage) {
		if err := s.clearFailures(ctx, page); err != nil && !rest.HasCause(err, rest.IndexNotFound) {
			return rest.Wrap(err, "clear failures in %s", s.pipeline.StateIndex())
		}
	}
	return nil
}

// clearFailures compares the versions itself and deletes just the records that
// it saw. A delete with an external version would create a missing index, even
// with require_alias.
func (s *Store) clearFailures(ctx context.Context, failures []model.Failure) error {
	keys := lists.Map(failures, failureKey)
	records, err := s.documents.Get(ctx, s.pipeline.StateIndex(), keys, document.GetOptions{})
	if err != nil {
		return err
	}
	var body bytes.Buffer
	deleting := map[string]bool{}
	for i, r := range records {
		if *r.Found && r.Version <= failures[i].Version && !deleting[r.ID] {
			deleting[r.ID] = true
			fmt.Fprintf(&body, `{"delete":{"_id":%s,"if_primary_term":%d,"if_seq_no":%d}}`+"\n", rawjson.Quoted(r.ID), r.Term, r.Sequence)
		}
	}
	if len(deleting) == 0 {
		return nil
	}
	var reply document.BulkReply
	request := esapi.BulkRequest{Index: url.PathEscape(s.pipeline.StateIndex()), Body: &body, Refresh: "true", Timeout: s.engine.ServerWait(), FilterPath: document.BulkFilter}
	if err := s.engine.Call(ctx, request, &reply); err != nil {
		return err
	}
	if len(reply.Items) != len(deleting) {
		return fmt.Errorf("the cluster answered %d of %s", len(reply.Items), plural.Of(len(deleting), "delete"))
	}
	for i, item := range reply.Items {
		if !item.Delete.Succeeded(true) {
			return errors.New(item.Delete.Rejection(i).Reason)
		}
	}
	return nil
}

// Failures implements model.Store. visit may clear or record failures.
func (s *Store) Failures(ctx context.Context, index string, visit func([]model.Failure) error) error {
	search := document.SearchBody{
		Query: &document.Query{Terms: map[string][]string{"generation": {index}}},
		Size:  failuresPage, Source: true, Sort: []map[string]string{{"key": "asc"}},
	}
	for {
		reply, err := s.searchState(ctx, search)
		hits := reply.Hits.Hits
		if err != nil || len(hits) == 0 {
			return err
		}
		page := make([]model.Failure, len(hits))
		for i, h := range hits {
			r, err := decodeRecord[storedFailure](s, h.ID, h.Source)
			if err != nil {
				return err
			}
			stored := r.Value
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
func (s *Store) CountFailures(ctx context.Context) (map[string]int, error) {
	reply, err := s.searchState(ctx, document.SearchBody{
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
	if err := s.engine.Decode(reply.Aggregations, &found); err != nil {
		return nil, rest.Wrap(err, "count the failures in %s", s.pipeline.StateIndex())
	}
	for _, bucket := range found.Generations.Buckets {
		counts[bucket.Key] = bucket.Count
	}
	return counts, nil
}

// searchState finds nothing in a missing index.
func (s *Store) searchState(ctx context.Context, search document.SearchBody) (document.SearchReply, error) {
	var reply document.SearchReply
	preference, err := s.engine.FreshCopies(ctx, s.pipeline.StateIndex())
	if err == nil {
		reply, err = s.documents.Search(ctx, s.pipeline.StateIndex(), preference, search)
	}
	if rest.HasCause(err, rest.IndexNotFound) {
		return document.SearchReply{}, nil
	}
	if rest.Refusal(err) != nil {
		if _, err := s.Outline(ctx); err != nil {
			return reply, err
		}
	}
	return reply, rest.Wrap(err, "read the failures in %s", s.pipeline.StateIndex())
}
