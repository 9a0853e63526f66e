//go:build browser

package commands

import (
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/fakemodel"
)

func TestPageShowsTheVectorsThatArePending(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{})
	r.CreateItems(3)
	model := r.Model()
	r.Configure(rig.AnyPort + `embedders: {small: {url: "${MODEL_URL}", model: one}}
indexes: {items: {table: items, embeddings: {vector: {text: "{name}"}}}}`)
	b := browse(r, r.Start("run").Site())
	b.sees("verdict", "^In sync$")

	model.Set(fakemodel.Fault{Down: true})
	r.Exec("UPDATE items SET name = CONCAT('new ', id) WHERE id < 3")
	b.sees("indexes", "Vectors pending: 2")
	b.sees("causes", `(?s)wait for a vector: 2; embedders.small: no answer.*Next: check the model's server`)
	b.enter("id", "1")
	b.sees("document", "(?s)This document waits for its vector.*keeps the vector of its earlier text")
	b.photograph("vectors")
	b.fitsAPhone("vectors-phone")

	model.Set(fakemodel.Fault{Refuse: "new 2"})
	r.Answers(3, "", "wait")
	b.do(chromedp.Click("#look-up button", chromedp.ByQuery))
	b.sees("document", "The index equals MySQL")
	b.sees("failures", "no vector for a text")
	b.enter("id", "2")
	b.sees("document", "(?s)The model refused this document's text.*no vector for a text.*tidemark failures retry")
	b.photograph("vectors-refused")
}
