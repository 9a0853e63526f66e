package watermark

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func TestCoordinatesRisePast4GiBAndFile999999(t *testing.T) {
	forSeeds(t, func(r *rand.Rand) {
		var walk []Coordinates
		for file := 999_998; file <= 1_000_001; file++ {
			at, offset := Coordinates{File: fmt.Sprintf("binlog.%06d", file), Offset: 4}, uint64(4)
			for offset < 9<<30 {
				walk = append(walk, at)
				offset += 1 + r.Uint64N(1<<30) // an event is at most 1 GiB
				at = at.Advance(uint32(offset))
				if at.Offset != offset {
					t.Errorf("advanced to %v, want offset %d", at, offset)
				}
			}
		}
		for range 100 {
			i, j := r.IntN(len(walk)), r.IntN(len(walk))
			if got := walk[i].Before(walk[j]); got != (i < j) {
				t.Errorf("%v before %v is %v", walk[i], walk[j], got)
			}
		}
	})
}
