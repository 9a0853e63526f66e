//go:build bench && linux

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"golang.org/x/sync/errgroup"
)

// ceilingSample is how many documents each shape of request is tried with. With
// a second's worth, noise picks the shape, and a slow one flatters us.
const ceilingSample = 100_000

// shape is the documents in a bulk request, and the requests in flight.
type shape struct{ size, concurrency int }

var shapes = []shape{{500, 4}, {5000, 2}, {5000, 4}, {2000, 4}}

type storedDocument struct {
	ID      string          `json:"_id"`
	Version int64           `json:"_version"`
	Source  json.RawMessage `json:"_source"`
}

// ceiling is a copy of an index that Tidemark made, to be sent straight to _bulk.
type ceiling struct {
	b    *bench
	plan blueprint
	// documents are in the order of their ids, which the index takes fastest.
	documents []storedDocument
	// full is an index that holds them all, once there is one.
	full string
	// epochs is added to each version's epoch, so that every pass outranks the last.
	epochs int64
}

func (o options) ceilingSettings() (settings object, err error) {
	if err := json.Unmarshal([]byte(cmp.Or(o.CeilingSettings, "{}")), &settings); err != nil {
		return nil, fmt.Errorf(`-ceiling-settings must be JSON such as {"index.refresh_interval": "-1"}: %w`, err)
	}
	return settings, nil
}

func (b *bench) ceilingOf(ctx context.Context, of *subject) (*ceiling, error) {
	if of.ceiling != nil {
		return of.ceiling, nil
	}
	p, err := b.standing(ctx, of)
	if err != nil {
		return nil, err
	}
	progress("reading the documents back for the ceiling")
	plan, planErr := b.engine.blueprintOf(ctx, p.name)
	settings, settingsErr := b.ceilingSettings()
	documents, err := b.engine.documents(ctx, p.name)
	if err := errors.Join(planErr, settingsErr, err); err != nil {
		return nil, err
	}
	if len(documents) != of.data.rows {
		return nil, fmt.Errorf("read %d documents from %s, want %d", len(documents), p.name, of.data.rows)
	}
	maps.Copy(plan.Settings, settings)
	slices.SortFunc(documents, func(x, y storedDocument) int { return cmp.Or(len(x.ID)-len(y.ID), cmp.Compare(x.ID, y.ID)) })
	of.ceiling = &ceiling{b: b, plan: plan, documents: documents}
	return of.ceiling, nil
}

// shape is the fastest with the cores that the index has now.
func (c *ceiling) shape(ctx context.Context) (_ shape, err error) {
	chosen := &c.b.sharedShape
	if c.b.isPinned {
		chosen = &c.b.pinnedShape
	}
	if *chosen == (shape{}) {
		*chosen, err = c.fastest(ctx)
	}
	return *chosen, err
}

func (e engine) documents(ctx context.Context, index string) ([]storedDocument, error) {
	var all []storedDocument
	path, request := "/"+index+"/_search?scroll=1m", []byte(`{"size":2000,"version":true,"sort":["_doc"]}`)
	for {
		var page struct {
			Scroll string `json:"_scroll_id"`
			Hits   struct{ Hits []storedDocument }
		}
		if err := e.call(ctx, http.MethodPost, path, request, &page); err != nil {
			return nil, err
		}
		if len(page.Hits.Hits) == 0 {
			return all, e.call(ctx, http.MethodDelete, "/_search/scroll", map[string]string{"scroll_id": page.Scroll}, nil)
		}
		all = append(all, page.Hits.Hits...)
		path, request = "/_search/scroll", fmt.Appendf(nil, `{"scroll":"1m","scroll_id":%q}`, page.Scroll)
	}
}

// send measures the way of ready-made bodies into an index, until they are searchable.
func (c *ceiling) send(ctx context.Context, index string, documents []storedDocument, how shape) (sample, error) {
	const counterBits = 28
	var bodies [][]byte
	var body []byte
	for batch := range slices.Chunk(documents, how.size) {
		body = body[:0]
		for _, d := range batch {
			body = appendPut(body, d.ID, d.Version+c.epochs<<counterBits, d.Source)
		}
		bodies = append(bodies, slices.Clone(body))
	}
	c.epochs++
	s, err := c.b.measure(ctx, len(documents), func(*meter) error {
		group, sending := errgroup.WithContext(ctx)
		group.SetLimit(how.concurrency)
		for _, body := range bodies {
			group.Go(func() error { return c.b.engine.bulk(sending, index, body) })
		}
		if err := group.Wait(); err != nil {
			return err
		}
		return c.b.engine.refresh(ctx, index)
	})
	s.Detail = fmt.Sprintf("%d requests at a time of %d documents", how.concurrency, how.size)
	return s, err
}

// load sends documents to a new index that lasts for the scope.
func (c *ceiling) load(ctx context.Context, in *scope, documents []storedDocument, how shape) (string, sample, error) {
	index, err := c.b.newIndex(ctx, in, c.plan)
	if err != nil {
		return "", sample{}, err
	}
	s, err := c.send(ctx, index, documents, how)
	if err != nil {
		return "", s, err
	}
	return index, s, c.b.engine.requireCount(ctx, index, len(documents))
}

// fastest tries each shape in a load of some of the documents.
func (c *ceiling) fastest(ctx context.Context) (best shape, err error) {
	var bestRate float64
	var tried string
	for _, how := range shapes {
		var attempt scope
		_, s, err := c.load(ctx, &attempt, c.documents[:min(len(c.documents), ceilingSample)], how)
		if err := errors.Join(err, attempt.close(ctx)); err != nil {
			return shape{}, err
		}
		tried += fmt.Sprintf(" %d×%d %.0f/s", how.concurrency, how.size, s.Rate())
		if s.Rate() > bestRate {
			best, bestRate = how, s.Rate()
		}
	}
	progress("shapes tried for the ceiling:%s", tried)
	return best, nil
}

func (b *bench) loadCeiling(of *subject) turnFunc {
	return func(ctx context.Context, turn *scope) (sample, error) {
		c, err := b.ceilingOf(ctx, of)
		if err != nil {
			return sample{}, err
		}
		if of.index.embeds() {
			_, s, err := c.load(ctx, turn, c.documents, embeddedShape)
			return s, err
		}
		how, err := c.shape(ctx)
		if err != nil {
			return sample{}, err
		}
		_, s, err := c.load(ctx, turn, c.documents, how)
		return s, err
	}
}

func (b *bench) overwriteCeiling(ctx context.Context, _ *scope) (sample, error) {
	c, err := b.ceilingOf(ctx, &b.flat)
	if err != nil {
		return sample{}, err
	}
	how, err := c.shape(ctx)
	if err != nil {
		return sample{}, err
	}
	if c.full == "" {
		if c.full, _, err = c.load(ctx, &b.scope, c.documents, how); err != nil {
			return sample{}, err
		}
	}
	s, err := c.send(ctx, c.full, c.documents, how)
	if err != nil {
		return s, err
	}
	return s, b.engine.requireCount(ctx, c.full, b.Rows)
}
