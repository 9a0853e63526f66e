package compare

import (
	"encoding/json"

	"github.com/tidemark/tidemark/internal/bookkeeping"
	"github.com/tidemark/tidemark/internal/model"
)

// isBookkeeping reports whether a path is that of the bookkeeping field.
func (r rules) isBookkeeping(path string) bool { return r.bookkeeping && path == bookkeeping.Field }

// entryOf returns what a document has in the bookkeeping field.
func (r rules) entryOf(stored model.Stored) (entry bookkeeping.Entry) {
	if r.bookkeeping {
		_, entry = bookkeeping.Detach(stored.Body)
	}
	return entry
}

// covers reports whether the stored value of the bookkeeping field will do for the wanted one. Either may be nil.
func covers(want, stored json.RawMessage) bool {
	var wanted, held bookkeeping.Entry
	readable := (want == nil || json.Unmarshal(want, &wanted) == nil) && (stored == nil || json.Unmarshal(stored, &held) == nil)
	return readable && held.Covers(wanted)
}
