package rig

import (
	"context"
	"fmt"

	"github.com/tidemark/tidemark/testenv/internal/fakemodel"
)

// Model returns the case's stand-in for an embedding server, whose address the product has as ${MODEL_URL}.
func (r *Rig) Model() *fakemodel.Server {
	if r.model == nil {
		r.model = fakemodel.Start()
		r.CLI.Env = append(r.CLI.Env, "MODEL_URL="+r.model.URL())
		r.AtEnd(func(context.Context) error {
			r.model.Close()
			if empty := r.model.Counts().Empty; empty > 0 {
				return fmt.Errorf("the model was sent empty text %d times", empty)
			}
			return nil
		})
	}
	return r.model
}
