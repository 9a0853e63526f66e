package shard

import (
	"context"
	"hash/maphash"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/source/internal/docid"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/watermark"
)

// maxHashes bounds the memory of a search for duplicates, at eight bytes each. More ids take more passes.
const maxHashes = 2 << 20

// Duplicates implements model.Plan. It reads only keys, and may name an id that has just moved, or is filtered out.
func (p *Plan) Duplicates(ctx context.Context, pageSize int, pace func(rows int) error, visit func(ids []string) error) error {
	outlines := map[docid.Outline]bool{}
	for _, s := range p.scanned {
		if s.shared {
			outlines[s.outline] = true
		}
	}
	distinct := slices.Collect(maps.Keys(outlines))
	rivals := lists.Filter(p.readable, func(s *shard) bool {
		return slices.ContainsFunc(distinct, func(o docid.Outline) bool { return o.Overlaps(s.outline) })
	})
	eachID := func(see func(id string) error) error {
		var mu sync.Mutex
		return schema.EachTable(len(rivals), func(i int) error {
			return rivals[i].eachPage(ctx, pageSize, func(rows []watermark.Row) error {
				mu.Lock()
				defer mu.Unlock()
				err := pace(len(rows))
				for at := 0; err == nil && at < len(rows); at++ {
					err = see(rows[at].DocumentID())
				}
				return err
			})
		})
	}
	var found []string
	err := eachRepeated(eachID, maxHashes, func(id string) (err error) {
		found = append(found, id)
		if len(found) == pageSize {
			err, found = visit(found), nil
		}
		return err
	})
	if err != nil || len(found) == 0 {
		return err
	}
	return visit(found)
}

func (s *shard) eachPage(ctx context.Context, pageSize int, visit func([]watermark.Row) error) error {
	for cursor := (watermark.Cursor{Phase: watermark.ByKey}); ; {
		rows, err := s.plan.Scan(ctx, cursor, pageSize)
		if err == nil {
			err = visit(rows)
		}
		if err != nil || len(rows) < pageSize {
			return err
		}
		cursor.After = &rows[len(rows)-1]
	}
}

// eachRepeated visits once each id that eachID gives several times. Each pass takes
// as wide a range of hashes as fits in room.
func eachRepeated(eachID func(see func(string) error) error, room int, visit func(id string) error) error {
	seed := maphash.MakeSeed()
	var hashes []uint64
	for low, high := uint64(0), uint64(0); high != math.MaxUint64; low = high + 1 {
		high, hashes = math.MaxUint64, hashes[:0]
		err := eachID(func(id string) error {
			if hash := maphash.String(seed, id); hash >= low && hash <= high {
				hashes = append(hashes, hash)
			}
			if len(hashes) >= room {
				slices.Sort(hashes)
				high = hashes[room*3/4]
				// One more stays, in case it repeats high.
				hashes = hashes[:room*3/4+2]
			}
			return nil
		})
		if err != nil {
			return err
		}
		slices.Sort(hashes)
		repeated := map[uint64]bool{}
		for i := 1; i < len(hashes); i++ {
			if hashes[i] == hashes[i-1] && hashes[i] <= high {
				repeated[hashes[i]] = true
			}
		}
		if len(repeated) == 0 {
			continue
		}
		err = eachID(func(id string) error {
			hash := maphash.String(seed, id)
			if !repeated[hash] {
				return nil
			}
			delete(repeated, hash)
			return visit(id)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
