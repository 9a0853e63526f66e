package present

import (
	"fmt"

	"github.com/tidemark/tidemark/internal/cause"
	"github.com/tidemark/tidemark/pipeline"
)

// FewIndexes is the most indexes of one pattern that are shown one by one, with or without the same cause.
const FewIndexes = 5

// FoldCauses lets the first of many indexes of a pattern that have one cause stand for the others.
func FoldCauses(status pipeline.Status) []cause.Cause {
	type kind struct {
		code            cause.Code
		pattern, server string
	}
	kindOf := func(c cause.Cause) kind { return kind{c.Code, status.Indexes[c.Index].Pattern, c.Server} }
	counts, shown := map[kind]int{}, map[kind]bool{}
	for _, c := range status.Causes {
		counts[kindOf(c)]++
	}
	folded := []cause.Cause{}
	for _, c := range status.Causes {
		k := kindOf(c)
		if k.pattern != "" && counts[k] > FewIndexes {
			if shown[k] {
				continue
			}
			shown[k] = true
			c.Index, c.Detail = k.pattern, fmt.Sprintf("%d indexes, of which the first is %s: %s", counts[k], c.Index, c.Detail)
		}
		folded = append(folded, c)
	}
	return folded
}
