// Package bookkeeping is the one field of a document that is Tidemark's own. The index can search it and
// gives it back as stored fields, but leaves it out of _source. Everywhere else it is the last member of a
// document's body, so whatever writes, hashes or compares bodies takes it along.
package bookkeeping

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"math"
	"slices"

	fastjson "github.com/segmentio/encoding/json"
)

const (
	// Field is the object's name in documents and mappings.
	Field = "_tidemark"

	// These are the names of Entry's members in it.
	KeysMember     = "keys"
	VectorsMember  = "vectors"
	PendingMember  = "pending"
	BackfillMember = "backfill"

	// AnyKey stands for keys that could not be listed. Every search for a key finds it too.
	AnyKey int64 = math.MinInt64
)

// Entry is what one document has in the field.
type Entry struct {
	// Keys are those of the rows from which a foreign key can cascade into the document, each as Key gives it, in order.
	Keys []int64 `json:"keys,omitempty"`

	Vectors Vectors `json:"vectors,omitzero"`
	// Pending is set while some vector is missing or of an earlier text. It is when that began, in Unix milliseconds.
	Pending int64 `json:"pending,omitempty"`
	// Backfill repeats Pending if a job wrote the texts, and not a live change.
	Backfill int64 `json:"backfill,omitempty"`
}

func (e Entry) isEmpty() bool { return len(e.Keys) == 0 && e.Vectors.IsZero() }

// Path is the dotted path of a member.
func Path(member string) string { return Field + "." + member }

// KeysPath is where a search finds Entry.Keys.
func KeysPath() []string { return []string{Field, KeysMember} }

// Key hashes the encoded value of some columns, which the definition may leave out on purpose. It is a stored
// format. A number matches none of the words and prefixes of a search over all fields, as text could.
func Key(columns, value string) int64 {
	sum := sha256.Sum256([]byte(columns + "\x00" + value))
	return int64(binary.BigEndian.Uint64(sum[:]) >> 1)
}

// Covers reports whether a search finds a document that has e whenever it would find one that has wanted,
// and both are for the same texts. A key that is no longer needed costs at most one write.
func (e Entry) Covers(wanted Entry) bool {
	if e.Vectors.Texts != wanted.Vectors.Texts {
		return false
	}
	held := slices.Sorted(slices.Values(e.Keys))
	return slices.Contains(held, AnyKey) || !slices.ContainsFunc(wanted.Keys, func(key int64) bool {
		_, found := slices.BinarySearch(held, key)
		return !found
	})
}

const label = `"` + Field + `":`

// Attach returns a JSON object with the entry as its last member. An empty entry is left out.
func Attach(body []byte, e Entry) []byte {
	if e.isEmpty() {
		return body
	}
	entry, _ := json.Marshal(e) // numbers and strings always encode
	members, comma := bytes.TrimSpace(bytes.TrimSuffix(bytes.TrimSpace(body), []byte("}"))), ","
	if len(members) == len("{") {
		comma = ""
	}
	return slices.Concat(members, []byte(comma+label), entry, []byte("}"))
}

// Detach undoes Attach.
func Detach(body []byte) (rest []byte, e Entry) {
	if !bytes.Contains(body, []byte(label)) { // many times faster than a search from the end that finds nothing
		return body, Entry{}
	}
	at := bytes.LastIndex(body, []byte(label))
	// What follows a member of an inner object is more than one value.
	if fastjson.Unmarshal(body[at+len(label):len(body)-1], &e) != nil || e.isEmpty() {
		return body, Entry{}
	}
	return slices.Concat(bytes.TrimSuffix(body[:at], []byte(",")), []byte("}")), e
}
