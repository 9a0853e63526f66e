package watch

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/scan"
	"github.com/tidemark/tidemark/source/internal/schema"
)

const (
	// The first page of a scan tests a predicate so many times. Later ones go by how long that took.
	firstPageTests = 10_000
	maxPageRows    = 100_000
	// A page should take no longer than pageTime, nor than that share of the time that a query may take.
	pageTime  = 100 * time.Millisecond
	pageShare = 10
	// A page's end is worked out from its first key only if about one number in so many has a row.
	sparsestKeys = 8
)

// span is the keys after one, up to and with another. Each is encoded, or nil for no bound.
type span struct{ after, through *string }

func (s span) condition(key schema.Key, alias string) (string, error) {
	condition := "TRUE"
	for i, bound := range []*string{s.after, s.through} {
		if bound == nil {
			continue
		}
		literals, err := scan.Literals(key, *bound)
		if err != nil {
			return "", err
		}
		condition += []string{" AND (", " AND NOT ("}[i] + key.Beyond(alias, literals, false) + ")"
	}
	return condition, nil
}

// scan is keysOfAny in order, for rows that no index leads to. Each query reads one page of their table,
// and tests a predicate so many times on each row.
func (w *walk) scan(ctx context.Context, sets []rows, tests int, after *string, limit int) (keys []string, _ error) {
	size, aim := max(1, firstPageTests/tests), min(pageTime, w.Server.MaxQueryTime/pageShare)
	// Only a page that was full says that a larger one would do.
	for growing := true; len(keys) < limit; {
		page, full, err := w.nextPage(ctx, sets[0].use, after, size, growing)
		if err != nil {
			return nil, err
		}
		began := time.Now()
		found, err := w.keysOfAny(ctx, sets, page, true, limit-len(keys))
		if conn.OverLimit(err) && size > 1 {
			size = max(1, size/pageShare)
			continue
		}
		keys, after = append(keys, found...), page.through
		if err != nil || after == nil {
			return keys, err
		}
		// A busy server is slow for the smallest page too, so a page shrinks only when it nears the limit.
		took := time.Since(began)
		if took < aim/2 && full {
			size = min(2*size, maxPageRows)
		} else if took > w.Server.MaxQueryTime/(pageShare/2) {
			size = max(1, size/2)
		}
		growing = took < aim/2 && size < maxPageRows
	}
	return keys, nil
}

// nextPage returns the span of at most so many rows after a key. Counting them costs as much as
// testing them, so that is done only if the page must be full, or the keys leave no other way.
func (w *walk) nextPage(ctx context.Context, u *Use, after *string, size int, fill bool) (page span, full bool, err error) {
	if key := w.keyOf(u); !fill && len(key) == 1 && key.Integers() && slices.Equal(key, u.Table.Key) {
		page, dense, err := w.pageOfNumbers(ctx, u, after, size)
		if dense || err != nil {
			return page, false, err
		}
	}
	page, err = w.page(ctx, u, after, size)
	return page, true, err
}

// pageOfNumbers returns the span of so many numbers from the next key on, if the table has rows for enough of them.
func (w *walk) pageOfNumbers(ctx context.Context, u *Use, after *string, size int) (page span, dense bool, err error) {
	page, r := span{after: after}, rowsOf(u, func(string) string { return "" })
	if r.condition, err = page.condition(u.Table.Key, r.alias); err != nil {
		return page, false, err
	}
	query := fmt.Sprintf("SELECT /* tidemark:lookup */ MIN(%s), MAX(%[1]s) FROM %s WHERE %s AND %s", u.Table.Key[0].Of(r.alias), r.tables, r.condition, w.Server.Guard())
	err = w.Server.QueryColumns(ctx, query, func(row conn.Row) error {
		lowest, errLowest := strconv.ParseInt(string(row[0]), 10, 64)
		highest, errHighest := strconv.ParseInt(string(row[1]), 10, 64)
		width := uint64(highest - lowest)
		dense = errLowest == nil && errHighest == nil && width/sparsestKeys < uint64(max(u.Table.Estimate, int64(size)))
		if dense && width >= uint64(size) {
			page.through = new(strconv.FormatInt(lowest+int64(size)-1, 10))
		}
		return nil
	})
	return page, dense, err
}

// page returns the span of so many of a use's rows after a key. The last has no end.
func (w *walk) page(ctx context.Context, u *Use, after *string, size int) (span, error) {
	page, key := span{after: after}, w.keyOf(u)
	r := rowsOf(u, func(string) string { return "" })
	var err error
	if r.condition, err = page.condition(key, r.alias); err != nil {
		return page, err
	}
	query := r.query(key, w.Server.Guard()) + " ORDER BY " + key.Order(r.alias, false) + " LIMIT " + strconv.Itoa(size)
	err = w.Server.Query(ctx, query, func(row conn.Row) error {
		size--
		if size == 0 {
			encoded, _ := key.Encode(nil, row)
			page.through = new(string(encoded))
		}
		return nil
	})
	return page, err
}
