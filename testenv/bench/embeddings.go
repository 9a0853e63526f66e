//go:build bench && linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/testenv/internal/fakemodel"
	"github.com/tidemark/tidemark/testenv/internal/shop"
)

const (
	modelName  = "stand-in"
	dimensions = 384
	// textEvery is how many changes there are for each one of a text.
	textEvery = 100
)

var (
	embeddedIndex = indexKind{`{table: products, embeddings: {vector: {text: "{title}\n{description}"}}}`, shop.FlatOracle}
	// embeddedShape has about the bytes of the flat documents' best. Their larger ones would be more than the engine accepts at once.
	embeddedShape = shape{500, 4}
)

func (k indexKind) embeds() bool { return k == embeddedIndex }

func (b *bench) embedders() document {
	return document{"small": document{"url": b.model.URL(), "model": modelName, "dimensions": dimensions}}
}

// withoutVector requires that a document has the vector of its own text, and returns the rest of it.
func withoutVector(source json.RawMessage) (json.RawMessage, error) {
	var members object
	var product struct {
		Title, Description string
		Vector             []float32
	}
	if err := errors.Join(json.Unmarshal(source, &members), json.Unmarshal(source, &product)); err != nil {
		return nil, err
	}
	if !slices.Equal(product.Vector, fakemodel.Vector(modelName, strings.TrimSpace(product.Title+"\n"+product.Description), dimensions)) {
		return nil, errors.New("it lacks the vector of its text")
	}
	delete(members, "vector")
	return json.Marshal(members)
}

// changePrices catches up on a new price for every product. With texts, one in textEvery also gets a new title.
func (b *bench) changePrices(of *subject, texts bool) turnFunc {
	return func(ctx context.Context, turn *scope) (sample, error) {
		p, err := b.standing(ctx, of)
		if err != nil {
			return sample{}, err
		}
		if _, err := p.sync(ctx, turn); err != nil {
			return sample{}, err
		}
		change := "price = price + 1, updated_at = updated_at"
		if texts {
			change += fmt.Sprintf(", title = IF(id %% %d = 0, CONCAT('%s ', id), title)", textEvery, b.newName())
		}
		for first := 1; first <= of.data.rows; first += b.TransactionRows {
			if err := execute(ctx, of.data.db, fmt.Sprintf("UPDATE products SET %s WHERE id BETWEEN %d AND %d", change, first, first+b.TransactionRows-1)); err != nil {
				return sample{}, err
			}
		}
		before := b.model.Counts().Texts
		s, err := p.runOnce(ctx, turn, inProcess)
		if err != nil {
			return s, err
		}
		s.Texts = b.model.Counts().Texts - before
		s.Detail = fmt.Sprintf("%d texts embedded", s.Texts)
		if !texts && s.Texts > 0 {
			return s, fmt.Errorf("new prices had %d texts embedded", s.Texts)
		}
		return s, p.check(ctx, turn, inProcess, of.data.rows)
	}
}

// loadInOutage loads every document while the model is down, and measures until they all have their vectors.
func (b *bench) loadInOutage(data *dataset) turnFunc {
	return func(ctx context.Context, turn *scope) (sample, error) {
		p := b.newPipeline(turn, data, embeddedIndex)
		if err := p.configure(turn, inProcess); err != nil {
			return sample{}, err
		}
		b.model.Set(fakemodel.Fault{Down: true})
		defer b.model.Set(fakemodel.Fault{})
		s, err := b.measure(ctx, data.rows, func(m *meter) error {
			leader, err := p.start(turn, "run")
			if err != nil {
				return err
			}
			m.children = append(m.children, leader)
			if err := p.wait(ctx, leader, "--skip-embeddings"); err != nil {
				return err
			}
			if err := b.engine.requireCount(ctx, p.name, data.rows); err != nil {
				return err
			}
			b.model.Set(fakemodel.Fault{})
			return p.wait(ctx, leader)
		})
		if err != nil {
			return s, err
		}
		return s, p.check(ctx, turn, inProcess, data.rows)
	}
}
