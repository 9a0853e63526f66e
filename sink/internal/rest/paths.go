package rest

import (
	"net/url"
	"slices"
	"sort"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
)

// maxPathBytes leaves room under the engine's 4 KiB for the rest of a request's first line.
const maxPathBytes = 3000

// InPath escapes index names, which esapi puts into the URL as they are.
func InPath(names ...string) []string {
	return lists.Map(names, url.PathEscape)
}

// FittingPath splits names into lists that each fit in the path of one request.
func FittingPath(names []string) (batches [][]string) {
	size := maxPathBytes
	for _, name := range names {
		length := len(url.PathEscape(name + "*,"))
		size += length
		if size > maxPathBytes {
			batches, size = append(batches, nil), length
		}
		batches[len(batches)-1] = append(batches[len(batches)-1], name)
	}
	return batches
}

// Covering returns patterns that fit in the path of one request, and between them match all that begins with
// one of the names. Names are cut as short as that takes, so the caller must pick its own from the answer.
func Covering(names []string) []string {
	longest := 0
	for _, name := range names {
		longest = max(longest, len(name))
	}
	cutTo := func(length int) []string {
		cut := lists.Map(names, func(name string) string {
			return strings.ToValidUTF8(name[:min(length, len(name))], "") + "*"
		})
		slices.Sort(cut)
		return slices.Compact(cut)
	}
	return cutTo(sort.Search(longest, func(length int) bool { return len(FittingPath(cutTo(length+1))) > 1 }))
}
