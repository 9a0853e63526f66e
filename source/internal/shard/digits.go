package shard

import (
	"sync"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/digits"
	"github.com/tidemark/tidemark/source/internal/render"
)

// keepDigits is done here, and not by a shard's plan, because one source's fields decide how another's are mapped.
func (p *Plan) keepDigits(documents []model.Document) {
	// Once an index has the bookkeeping field, all its shards are planned with it.
	if len(p.readable) == 0 || model.BookkeepingOf(p.readable[0].plan.Fields()) == "" {
		return
	}
	index := sync.OnceValue(func() digits.Index {
		mapping, _ := render.ParseMapping(p.sources[0].Mappings) // no shard would have a plan if this failed
		return digits.Index{Fields: p.Fields(), Mapping: mapping}
	})
	for i := range documents {
		d := &documents[i]
		var err error
		if d.Body, err = digits.Keep(d.Body, index); err != nil {
			*d = model.Document{Failure: p.hider.Text(err.Error())}
		}
	}
}
