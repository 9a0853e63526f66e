package scan

import (
	"context"
	"fmt"
	"math/big"

	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/watermark"
)

// Split cuts the span from the lowest key to the highest into equal parts. It returns
// no place unless the key is one integer, since only MySQL knows the order of any other.
func (s Scanner) Split(ctx context.Context, parts int) (places []watermark.Row, _ error) {
	key := s.table.Key
	if len(key) != 1 || !key.Integers() {
		return nil, nil
	}
	column := key[0].Of(s.Alias)
	query := fmt.Sprintf("SELECT /* tidemark:split */ MIN(%s), MAX(%[1]s) FROM %s AS %s WHERE %s", column, s.table.Name.SQL(), s.Alias, s.server.Guard())
	err := s.server.Query(ctx, query, func(row conn.Row) error {
		places = evenPlaces(string(row[0]), string(row[1]), parts)
		return nil
	})
	return places, err
}

// evenPlaces takes "" for the keys of an empty table.
func evenPlaces(lowest, highest string, parts int) (places []watermark.Row) {
	place, hasLowest := new(big.Int).SetString(lowest, 10)
	step, hasHighest := new(big.Int).SetString(highest, 10)
	if !hasLowest || !hasHighest {
		return nil
	}
	step.Div(step.Sub(step, place), big.NewInt(int64(parts)))
	for len(places) < parts-1 && step.Sign() > 0 {
		places = append(places, watermark.Row{Key: place.Add(place, step).String()})
	}
	return places
}
