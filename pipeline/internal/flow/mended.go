package flow

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/pipeline/internal/target"
)

// MySQL may raise an error for a row that is in no document, such as one that fails a condition which it tests later.
// The change that mends such a row names no document, so the documents that failed are read again without one.

// raisedByMySQL matches the reason of a failure that is MySQL's own error about a value.
var raisedByMySQL = regexp.MustCompile(`^Error \d+ \(\w{5}\): `)

// RaisedByMySQL reports whether the failure is of that kind.
func RaisedByMySQL(f model.Failure) bool { return raisedByMySQL.MatchString(f.Reason) }

// CheckMended writes the documents for which MySQL no longer raises an error, while nobody waits.
func (b *Barrier) CheckMended(ctx context.Context) error {
	const restFactor, maxRest = 50, 10 * time.Minute
	failed, err := b.raisedFailures(ctx, b.Targets.Indexes(), nil)
	if err != nil || len(failed) == 0 {
		return err
	}
	began := time.Now()
	for t, ids := range failed {
		if _, err := b.publishMended(ctx, t, ids, false); err != nil {
			return err
		}
	}
	// Resting keeps a long list from becoming a load on MySQL.
	return async.Sleep(ctx, min(restFactor*time.Since(began), maxRest))
}

// AwaitMended follows AwaitSearchable. It returns once no failure that MySQL raised is listed for the
// indexes, or each that has some has one that MySQL still raises. A wait fails then, whatever the others do.
// If only has ids, the other failures are left alone.
func (b *Barrier) AwaitMended(ctx context.Context, indexes, only []string) error {
	failed, err := retry.Value(ctx, b.Log, "read the failures", func() (map[*target.Target][]string, error) { return b.raisedFailures(ctx, indexes, only) })
	if err != nil || len(failed) == 0 {
		return err
	}
	// A change that names no document has had no fence.
	if err := b.AwaitVisible(ctx); err != nil {
		return err
	}
	var written []string
	for t, ids := range failed {
		count, err := b.publishMended(ctx, t, ids, true)
		if err != nil {
			return err
		}
		if count > 0 {
			written = append(written, t.Index)
		}
	}
	if written == nil {
		return nil
	}
	return b.Flush(ctx, written...)
}

// raisedFailures returns the ids that are listed with an error of MySQL's, for each of the indexes that has any.
func (b *Barrier) raisedFailures(ctx context.Context, indexes, only []string) (map[*target.Target][]string, error) {
	counts, err := b.Store.CountFailures(ctx)
	if err != nil {
		return nil, err
	}
	failed := map[*target.Target][]string{}
	for _, index := range indexes {
		t := b.Targets.Find(index)
		if counts[index] == 0 || !t.Following.Load() {
			continue
		}
		err := b.Store.Failures(ctx, index, func(page []model.Failure) error {
			for _, failure := range page {
				if RaisedByMySQL(failure) && !t.Plan.MayBeDown(failure.ID) && (len(only) == 0 || slices.Contains(only, failure.ID)) {
					failed[t] = append(failed[t], failure.ID)
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return failed, nil
}

var errStillRaised = errors.New("MySQL still raises an error")

// publishMended has the lanes read those of the ids that MySQL now answers for. If hurried, it ends at the first other.
func (b *Barrier) publishMended(ctx context.Context, t *target.Target, ids []string, hurried bool) (count int, _ error) {
	var mended []string
	err := t.Read(ctx, model.Page{IDs: ids}, func(ids []string, documents []model.Document) error {
		for i, document := range documents {
			if !raisedByMySQL.MatchString(document.Failure) {
				mended = append(mended, ids[i])
			} else if hurried {
				return errStillRaised
			}
		}
		return nil
	})
	if err != nil && !errors.Is(err, errStillRaised) {
		return 0, err
	}
	for page := range slices.Chunk(mended, b.PageSize) {
		published := make(chan struct{})
		b.Lanes.AddPage(t, model.Page{IDs: page}, false, func() { close(published) })
		if err := async.Await(ctx, published); err != nil {
			return 0, err
		}
	}
	return len(mended), nil
}
