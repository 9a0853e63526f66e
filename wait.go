package tidemark

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline"
)

// Wait returns when the leader, in this process or another, has made searchable
// all that was committed before the call. An empty index means every index,
// and the pattern of a for_each all of its own. In poll mode that leaves out what polling cannot see, such as hard deletes.
// Concurrent calls share their work, so a program may wait after every write.
func (p *Pipeline) Wait(ctx context.Context, index string) error {
	return p.WaitFor(ctx, index, WaitOptions{})
}

// Reconcile is Wait with a comparison of every document, so it leaves nothing out.
func (p *Pipeline) Reconcile(ctx context.Context, index string) error {
	return p.WaitFor(ctx, index, WaitOptions{Reconcile: true})
}

// WaitOptions says what a wait covers. The zero value is that of Wait.
type WaitOptions struct {
	// Reconcile also compares every document.
	Reconcile bool
	// SkipEmbeddings does not wait for pending vectors.
	SkipEmbeddings bool
	// IDs, if there are any, are the only documents of the index whose failures fail the wait. It waits for as much as without them.
	IDs []string
}

// Check returns a ConfigError unless the options go with a wait for the index.
func (o WaitOptions) Check(index string) error {
	switch {
	case len(o.IDs) > 0 && index == "":
		return model.Misconfigured("", "a wait for ids needs their index; name it too")
	case slices.Contains(o.IDs, ""):
		return model.Misconfigured("", "an id to wait for is empty; give the document's _id")
	}
	return nil
}

// waitScope is what a wait asks for. Concurrent waits with one scope share a request to the leader, whatever their IDs.
type waitScope struct {
	index                     string
	reconcile, skipEmbeddings bool
	// reread is the request's ids, quoted.
	reread string
}

// WaitFor is Wait with options.
func (p *Pipeline) WaitFor(ctx context.Context, index string, options WaitOptions) error {
	if err := options.Check(index); err != nil {
		return err
	}
	p, err := p.Applied(ctx)
	if err != nil {
		return err
	}
	request := model.Request{Action: model.AskWait, Alias: index, Reconcile: options.Reconcile, SkipEmbeddings: options.SkipEmbeddings}
	if index != "" {
		named, err := p.node.Named(index)
		if err != nil {
			return err
		}
		if named[0] != index {
			request.Alias, request.Only = "", named
		}
	}
	own, err := p.passBarrier(ctx, index, request, options.IDs)
	if err == nil && len(own.Mendable) > 0 {
		// The leader stops reading such documents again at the first that still fails, which may have been another.
		request.Reconcile, request.Reread = false, own.Mendable
		own, err = p.passBarrier(ctx, index, request, options.IDs)
	}
	if err != nil || len(own.IDs) == 0 {
		return err
	}
	failed := strings.Join(lists.Map(own.IDs, strconv.Quote), ", ")
	if own.Joined != "" {
		return fmt.Errorf("%w: %s. No document has the id %q; if that is a list, give each id by itself", ErrFailedDocuments, failed, own.Joined)
	}
	return fmt.Errorf("%w: %s; see `tidemark failures list %s`", ErrFailedDocuments, failed, index)
}

// passBarrier returns the failures among the ids. With no ids, any failure is an error.
func (p *Pipeline) passBarrier(ctx context.Context, index string, request model.Request, ids []string) (own pipeline.OwnFailures, _ error) {
	scope := waitScope{index, request.Reconcile, request.SkipEmbeddings, fmt.Sprintf("%q", request.Reread)}
	err := p.waits.Do(ctx, scope, func(ctx context.Context) error {
		if _, err := p.node.Ask(ctx, request); err != nil {
			return err
		}
		return p.CheckFailures(ctx, index)
	})
	if len(ids) == 0 || !errors.Is(err, ErrFailedDocuments) {
		return own, err
	}
	err = insist(ctx, func(ctx context.Context) (err error) {
		own, err = p.node.FailedAmong(ctx, index, ids)
		return err
	})
	if err != nil {
		return own, fmt.Errorf("read the failed documents: %w", err)
	}
	return own, nil
}
