package plan

import (
	"context"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/bookkeeping"
	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/join"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/watch"
)

// bindWatches works out what the binlog is read for, and which keys the documents keep for that.
func (b *binder) bindWatches(ctx context.Context) (err error) {
	if err := b.graph.AskIfCascadesAreLogged(ctx); err != nil {
		return err
	}
	if b.mayKeepKeys() && (b.definition.Bookkeeping == model.BookkeepingKept || !b.graph.CascadesLogged()) {
		if b.keys, err = b.graph.KeepKeys(ctx, b.mayAdmit()); err != nil {
			return err
		}
	}
	if b.keys != nil {
		b.revise(b.keys.Shape())
	}
	return b.graph.AddWatches(ctx)
}

// bindFormerIDs sees to it that a poll can find the document that a row had under another id.
func (b *binder) bindFormerIDs() {
	switch {
	case !b.graph.HidesFormerIDs():
	case b.mayKeepKeys():
		b.keys = b.graph.KeepOwnKeys()
		b.revise(b.keys.Shape())
	default:
		key := strings.Join(b.graph.UniqueInID.Names(), " and ")
		b.warn(b.key+".id", "make "+key+" a field", "no search finds a document by %s, so when a row's id changes, its old document waits for the next reconcile", key)
	}
}

func (b *binder) mayKeepKeys() bool {
	_, taken := b.parts[0].member(bookkeeping.Field)
	// An ingest pipeline may change the field, so no search of it would be trusted.
	return b.definition.Bookkeeping != "" && !taken && b.definition.IngestPipeline == ""
}

func (b *binder) hasBookkeeping() bool {
	return b.keys != nil || b.definition.Bookkeeping == model.BookkeepingKept ||
		b.definition.Bookkeeping == model.BookkeepingIfNeeded && len(b.definition.Embeddings) > 0
}

// fields returns those of the index.
func (b *binder) fields() []model.Field {
	if !b.hasBookkeeping() {
		return b.parts[0].members
	}
	return append(slices.Clip(b.parts[0].members), model.Field{Name: bookkeeping.Field, Kind: model.FieldBookkeeping})
}

// mayAdmit looks at the root and its required includes. No other part decides whether there is a document.
func (b *binder) mayAdmit() watch.MayAdmit {
	root := b.parts[0]
	inRootStatement := func(*watch.Use, schema.Key) bool { return true }
	if root.statement != nil {
		joined := lists.FlatMap(root.step.Required, func(s *join.Step) []string { return s.Join.Parents().Names() })
		inRootStatement = root.statement.Presence(b.graph.Root(), append(joined, root.use.Filtering.Names()...)).MayAdmit
	}
	return func(u *watch.Use, nulled schema.Key) bool {
		if u == b.graph.Root() && nulled == nil {
			return false
		}
		for _, p := range b.parts {
			inStatement := p.statement != nil && slices.Contains(p.statement.Uses, u)
			switch {
			case inStatement && p == root:
				return inRootStatement(u, nulled)
			case inStatement || u.Key == p.key+".where" && p.use != u:
				return isRequired(p.step)
			case p.use == u:
				return isRequired(p.step) && slices.ContainsFunc(nulled, func(c *schema.Column) bool { return slices.Contains(u.Filtering, c) })
			}
		}
		// It is in a subquery of a computed field or an order.
		return b.definition.ExpiresAt != ""
	}
}

// isRequired reports whether there is no document without a row of the step.
func isRequired(s *join.Step) bool {
	return s.Parent == nil || slices.Contains(s.Parent.Required, s) && isRequired(s.Parent)
}
