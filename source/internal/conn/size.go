package conn

import (
	"errors"
	"sync/atomic"
)

// Size is how many rows or keys one kind of query can take within the server's
// limits. The zero Size has met no limit.
type Size struct{ limit atomic.Int64 }

// Of returns how many of the wanted to ask for.
func (s *Size) Of(wanted int) int {
	if limit := int(s.limit.Load()); limit > 0 {
		return min(limit, wanted)
	}
	return wanted
}

// Shrink reports whether a query for asked, which returned err, is worth
// repeating with fewer, and then halves the size.
func (s *Size) Shrink(asked int, err error) bool {
	if asked <= 1 || !OverLimit(err) {
		return false
	}
	s.limit.Store(int64(asked / 2))
	return true
}

// Grow notes that a query got through so many. It grows slowly, since each
// step too far wastes a query.
func (s *Size) Grow(got int) { s.limit.CompareAndSwap(int64(got), int64(got+got/16+1)) }

// InParts runs query on at most so many keys at a time, and on fewer if its
// text would be too long. Such a query is not sent, so no row comes twice.
func InParts(keys []string, most int, query func([]string) error) error {
	for len(keys) > 0 {
		part := keys[:min(most, len(keys))]
		switch err := query(part); {
		case errors.Is(err, ErrTooLong) && len(part) > 1:
			most = len(part) / 2
		case err != nil:
			return err
		default:
			keys = keys[len(part):]
		}
	}
	return nil
}
