package statements

import (
	"context"
	"maps"
	"slices"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/testenv/internal/randomsql"
)

// play commits a round's transactions, and requires each index to be right once it has read what the feed names.
// What the feed makes of a transaction is looked up and read only after the next one has committed.
func (r *run) play(feed model.Feed, round randomsql.Round) {
	ctx, cancel := context.WithTimeout(r.Context(), roundLimit)
	defer cancel()
	before, costs := make([]map[string]string, len(r.indexes)), make([]cost, len(r.indexes))
	for at, i := range r.indexes {
		before[at], costs[at] = maps.Clone(i.held), cost{read: map[string]bool{}}
	}
	apply := func(taken []model.Stale) {
		for at, stale := range taken {
			i := r.indexes[at]
			if *statement > 0 {
				r.Logf("after %q the feed names %+v", r.latest, stale)
			}
			r.try(i, func() error { return i.apply(ctx, stale, &costs[at]) })
		}
	}
	r.latest = nil
	var changes []randomsql.Change
	var waiting []model.Stale
	for _, size := range round.Sizes {
		changes = append(changes, r.commit(ctx, round, size)...)
		apply(waiting)
		waiting = r.take(ctx, feed)
	}
	apply(waiting)
	r.history = append(r.history, r.latest...)

	roots := map[string][]string{}
	for at, i := range r.indexes {
		if !slices.ContainsFunc(changes, i.MayFeel) {
			continue
		}
		r.try(i, func() error { return i.check(ctx) })
		if i.failed {
			continue
		}
		if _, known := roots[i.Roots]; !known {
			roots[i.Roots] = r.ids(ctx, i.Roots)
		}
		r.countRound(round, costs[at], differing(before[at], i.held), roots[i.Roots])
	}
}

func (r *run) commit(ctx context.Context, round randomsql.Round, size int) []randomsql.Change {
	writer, begin := r.db, "BEGIN"
	if round.Minimal {
		writer, begin = r.minimal, "BEGIN /* with MINIMAL row images */"
	}
	changes, err := r.generator.Transact(ctx, writer, round, size)
	r.must(err)
	r.latest = append(r.latest, begin)
	for _, change := range changes {
		r.latest = append(r.latest, change.SQL)
	}
	r.latest = append(r.latest, "COMMIT")
	return changes
}

// take returns nothing, or what has become stale in each index.
func (r *run) take(ctx context.Context, feed model.Feed) []model.Stale {
	r.must(feed.CatchUp(ctx, true))
	taken := feed.Take()
	if taken.Fence != nil {
		r.must(taken.Fence(ctx))
	}
	return taken.Stale
}

func (r *run) ids(ctx context.Context, query string) (ids []string) {
	rows, err := r.db.QueryContext(ctx, query)
	r.must(err)
	defer rows.Close()
	for rows.Next() {
		var id string
		r.must(rows.Scan(&id))
		ids = append(ids, id)
	}
	r.must(rows.Err())
	return ids
}

// differing counts the documents that came, went or changed.
func differing(before, after map[string]string) (count int) {
	either := maps.Clone(before)
	maps.Copy(either, after)
	for id := range either {
		if before[id] != after[id] {
			count++
		}
	}
	return count
}
