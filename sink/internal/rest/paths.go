package rest

import (
	"net/url"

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
