// Package store keeps a pipeline's records and its failures in the state index.
package store

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/sink/internal/document"
	"github.com/tidemark/tidemark/sink/internal/engine"
	"github.com/tidemark/tidemark/sink/internal/format"
	"github.com/tidemark/tidemark/sink/internal/mapping"
	"github.com/tidemark/tidemark/sink/internal/rawjson"
	"github.com/tidemark/tidemark/sink/internal/rest"
)

// Store implements model.Store.
type Store struct {
	engine    *engine.Client
	documents *document.Client
	pipeline  format.Pipeline
	// assignmentsAreOld is set while the state is an earlier release's, and has several servers.
	assignmentsAreOld atomic.Bool
}

// New returns a pipeline's store.
func New(e *engine.Client, documents *document.Client, pipeline format.Pipeline) *Store {
	return &Store{engine: e, documents: documents, pipeline: pipeline}
}

func (s *Store) foreignState() error {
	return model.Misconfigured("name", "the pipeline would keep its state in %q, which exists and is not Tidemark's; "+
		"choose another name or delete that index", s.pipeline.StateIndex())
}

// Prepare implements model.Store.
func (s *Store) Prepare(ctx context.Context) error {
	index, err := s.Outline(ctx)
	if rest.HasCause(err, rest.IndexNotFound) {
		err = s.createStateIndex(ctx)
		if !rest.HasCause(err, rest.IndexExists) {
			if refused := rest.Refusal(err); refused != nil {
				return cmp.Or(s.engine.TemplateProblem(ctx, "name", s.pipeline.StateIndex(), false),
					model.Misconfigured("name", "the cluster refuses the state index %s: %s", s.pipeline.StateIndex(), refused.Text))
			}
			if err != nil {
				return rest.Wrap(err, "create %s", s.pipeline.StateIndex())
			}
		}
		index, err = s.Outline(ctx)
	}
	if err != nil {
		return err
	}
	// A template's alias would put the state's documents into the application's searches.
	if err := s.engine.DropAliases(ctx, s.pipeline.StateIndex(), index.Aliases, s.pipeline.StateAlias()); err != nil {
		return err
	}
	corrections := index.Settings.Index.Corrections(nil)
	if len(index.Settings.Index.Pipelines()) > 0 {
		corrections[engine.DefaultPipeline], corrections[engine.FinalPipeline] = rawjson.Quoted(engine.NoPipeline), rawjson.Quoted(engine.NoPipeline)
	}
	if _, err := s.engine.Correct(ctx, s.pipeline.StateIndex(), corrections); err != nil {
		return err
	}
	if _, aliased := index.Aliases[s.pipeline.StateAlias()]; aliased {
		return nil
	}
	// A restore may leave aliases out.
	return rest.Wrap(s.engine.UpdateAliases(ctx, []engine.AliasAction{engine.AddAlias(s.pipeline.StateIndex(), s.pipeline.StateAlias(), nil)}), "add alias %s", s.pipeline.StateAlias())
}

// Identity returns a text that changes when the state index is created again or restored.
func (s *Store) Identity(ctx context.Context) (string, error) {
	index, err := s.Outline(ctx)
	return index.Identity(), err
}

// ExistingIndex returns the name of the state index, or "" if there is none. One that is not this pipeline's is an error.
func (s *Store) ExistingIndex(ctx context.Context) (string, error) {
	if _, err := s.Outline(ctx); rest.HasCause(err, rest.IndexNotFound) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return s.pipeline.StateIndex(), nil
}

// Outline fails unless the state index exists and is ours.
func (s *Store) Outline(ctx context.Context) (engine.Outline, error) {
	found, err := s.engine.Outlines(ctx, s.pipeline.StateIndex())
	if err != nil {
		return engine.Outline{}, rest.Wrap(err, "look up %s", s.pipeline.StateIndex())
	}
	if len(found) == 0 {
		return engine.Outline{}, fmt.Errorf("look up %s: the answer from %s is empty", s.pipeline.StateIndex(), s.engine.Address())
	}
	index := found[s.pipeline.StateIndex()]
	mark, err := s.pipeline.MarkOf(s.pipeline.StateIndex(), index.Mappings.Meta)
	if err == nil && (mark == nil || mark.Definition != "") {
		err = s.foreignState()
	}
	return index, err
}

func (s *Store) createStateIndex(ctx context.Context) error {
	meta, err := format.Mark{Pipeline: s.pipeline.Name}.AddTo(nil)
	if err != nil {
		return err
	}
	return s.engine.CreateIndex(ctx, "name", s.pipeline.StateIndex(), engine.Blueprint{
		Settings: rawjson.Object{
			engine.ShardCount:      rawjson.Quoted("1"),
			engine.AutoExpand:      rawjson.Quoted("0-1"),
			engine.GcDeletes:       s.engine.DeleteMemory(),
			engine.DefaultPipeline: rawjson.Quoted(engine.NoPipeline),
			engine.FinalPipeline:   rawjson.Quoted(engine.NoPipeline),
		},
		Mappings: mapping.Mapping{
			Parameters: rawjson.Object{"dynamic": rawjson.Quoted("false"), "_meta": meta},
			Properties: map[string]mapping.Mapping{"generation": mapping.OfType("keyword"), "key": mapping.OfType("keyword"), "value": mapping.Opaque()},
		},
		Aliases: engine.AliasSet{s.pipeline.StateAlias(): {}},
	})
}
