package poll

import (
	"encoding/binary"
	"hash/maphash"
	"maps"
	"time"

	"github.com/tidemark/tidemark/source/internal/watch"
)

// maxRemembered bounds all polls together, at about 15 MB. A row that is not
// remembered is merely written again.
const maxRemembered = 400_000

// seen holds the last state of each row in a poll's overlap, by a hash of its key.
type seen struct {
	hash maphash.Hash
	rows map[uint64]state
}

// state covers a row's content as well as its time, since two changes can share a time.
type state struct {
	fingerprint uint64
	unixTime    int64
}

func (s *seen) fingerprint(row watch.PolledRow) (key, content uint64) {
	s.hash.Reset()
	// Writing to a hash never fails.
	_, _ = s.hash.WriteString(row.Key)
	key = s.hash.Sum64()
	trailer := append(make([]byte, 0, 128), row.Time...)
	for _, cell := range row.Content {
		size := len(cell)
		if cell == nil {
			size = -1
		}
		trailer = binary.AppendVarint(trailer, int64(size))
		_, _ = s.hash.Write(cell)
	}
	_, _ = s.hash.Write(trailer)
	return key, s.hash.Sum64()
}

// forgetBefore drops the rows that no round will read again.
func (s *seen) forgetBefore(from time.Time) {
	maps.DeleteFunc(s.rows, func(_ uint64, row state) bool { return row.unixTime < from.Unix() })
}
