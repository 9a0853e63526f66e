package render

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
)

const (
	arenaChunk = 64 << 10
	// MaxAncestors is the most levels that a tree may have.
	MaxAncestors = 100
)

var errNoRouting = errors.New("its routing is NULL or empty; give the row a value, or leave it out with where")

// Limits bound one document.
type Limits struct{ MaxDocumentBytes, MaxArrayLength int }

// TooLarge is the failure of a document past MaxDocumentBytes.
func (l Limits) TooLarge() error {
	return fmt.Errorf("the document is larger than limits.max_document_bytes (%d); raise that, or exclude its large columns", l.MaxDocumentBytes)
}

// Batch renders documents into memory that they share.
type Batch struct {
	Limits
	// Now is the time by which documents have expired.
	Now            time.Time
	arena, scratch []byte
}

// Row renders the values of the node's Read fields, which cells starts with.
func (b *Batch) Row(n *Node, cells conn.Row) (r Row) {
	write := func(dst []byte, f *Field, value []byte) []byte {
		dst, err := f.appendValue(dst, value)
		if err != nil {
			r.failure = err
		}
		return dst
	}
	value, next := n.Value, len(n.Fields)
	if value != nil {
		next = 1
	}
	if n.Key != nil {
		r.key = b.keep(asKey(write(b.scratch[:0], n.Key, cells[next])))
		r.keyless = len(r.key) == 0 && r.failure == nil
		if own := n.valueByKey[string(r.key)]; own != nil {
			value = own
		}
	}
	if value != nil {
		r.json = b.keep(write(b.scratch[:0], value, cells[0]))
		return r
	}
	if n.Routing != nil {
		r.routing = string(cells[next])
		if r.routing == "" {
			r.failure = errNoRouting
		}
	}
	object := append(b.scratch[:0], '{')
	for i, f := range n.Fields {
		if i > 0 {
			object = append(object, ',')
		}
		object = write(append(object, f.label...), f, cells[i])
		if f == n.Expiry {
			// The value's fraction is not read, so it may be up to a second later.
			instant, ok := f.instant(cells[i])
			r.expired = ok && instant.Add(time.Second).Before(b.Now)
		}
	}
	if len(n.Children) == 0 {
		object = append(object, '}')
	} else {
		r.Groups = make([]*Group, len(n.Children))
	}
	r.json = b.keep(object)
	return r
}

// asKey turns a JSON value into a key. A null gives none.
func asKey(value []byte) []byte {
	switch {
	case len(value) == 0 || string(value) == "null":
		return value[:0]
	case value[0] == '"':
		return value
	}
	return appendString(nil, value)
}

// keep copies a scratch buffer to the shared memory.
func (b *Batch) keep(text []byte) []byte {
	b.scratch = text
	if len(text) > cap(b.arena)-len(b.arena) {
		b.arena = make([]byte, 0, max(len(text), min(arenaChunk, 4*cap(b.arena))))
	}
	start := len(b.arena)
	b.arena = append(b.arena, text...)
	return b.arena[start:len(b.arena):len(b.arena)]
}

// Document assembles a root row with all that it includes. It also returns the bytes that this took.
func (b *Batch) Document(root *Node, r Row) (_ model.Document, size int) {
	if r.expired {
		return model.Document{Expired: true}, 0
	}
	body := r.json
	if len(root.Children) > 0 || r.failure != nil {
		object, err := b.object(b.scratch[:0], root, r)
		if err != nil {
			return model.Document{Failure: err.Error()}, 0
		}
		body, size = b.keep(object), len(object)
	}
	if len(body) > b.MaxDocumentBytes {
		return model.Document{Failure: b.TooLarge().Error()}, size
	}
	return model.Document{Body: body, Routing: r.routing}, size
}

// object appends a row with its children. Its error, like those below, fails the document.
func (b *Batch) object(dst []byte, n *Node, r Row) (_ []byte, err error) {
	if r.failure != nil {
		return nil, r.failure
	}
	dst = append(dst, r.json...)
	if len(dst) > b.MaxDocumentBytes {
		return nil, b.TooLarge()
	}
	if r.Groups == nil {
		return dst, nil
	}
	for i, child := range n.Children {
		var rows []Row
		if g := r.Groups[i]; g != nil && g.TooMany {
			return nil, fmt.Errorf("%s has more rows than limits.max_array_length (%d); raise that, or narrow the include with where", child.Path, b.MaxArrayLength)
		} else if g != nil {
			rows = g.Rows
		}
		if child.Flattened != nil {
			dst, err = b.flattened(dst, child, rows)
		} else {
			dst, err = b.include(appendLabel(dst, child.Name), child, rows)
		}
		if err != nil {
			return nil, err
		}
	}
	return append(dst, '}'), nil
}

func appendComma(object []byte) []byte {
	if object[len(object)-1] == '{' {
		return object
	}
	return append(object, ',')
}

func appendLabel(object []byte, name string) []byte {
	return append(appendString(appendComma(object), []byte(name)), ':')
}

func (b *Batch) flattened(dst []byte, n *Node, rows []Row) (_ []byte, err error) {
	if len(rows) == 0 {
		for _, name := range n.Flattened {
			dst = append(appendLabel(dst, name), "null"...)
		}
		return dst, nil
	}
	dst = appendComma(dst)
	opening := len(dst)
	if dst, err = b.object(dst, n, rows[0]); err != nil {
		return nil, err
	}
	return slices.Delete(dst[:len(dst)-1], opening, opening+1), nil
}

func (b *Batch) include(dst []byte, n *Node, rows []Row) ([]byte, error) {
	if n.Keyed() {
		return b.keyed(dst, n, rows)
	}
	return b.rows(dst, n, rows)
}

func (b *Batch) rows(dst []byte, n *Node, rows []Row) ([]byte, error) {
	switch {
	case n.Many:
		return b.array(dst, n, rows, b.element)
	case len(rows) > 0:
		return b.element(dst, n, rows[0])
	case n.Ancestors:
		return append(dst, "[]"...), nil
	}
	return append(dst, "null"...), nil
}

func (b *Batch) array(dst []byte, n *Node, rows []Row, each func([]byte, *Node, Row) ([]byte, error)) (_ []byte, err error) {
	dst = append(dst, '[')
	for i, r := range rows {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, err = each(dst, n, r); err != nil {
			return nil, err
		}
	}
	return append(dst, ']'), nil
}

// element appends what stands for one joined row.
func (b *Batch) element(dst []byte, n *Node, r Row) ([]byte, error) {
	if !n.Ancestors {
		return b.value(dst, n, r)
	}
	path := []Row{r}
	var passed []*Group
	for above := r.Parent; above != nil && len(above.Rows) > 0; above = above.Rows[0].Parent {
		if slices.Contains(passed, above) {
			return nil, fmt.Errorf("the ancestors of %s form a loop; correct the rows' parents", n.Path)
		}
		if len(path) == MaxAncestors {
			return nil, fmt.Errorf("%s has more than %d levels of ancestors, or a loop among them; correct the rows' parents", n.Path, MaxAncestors)
		}
		path, passed = append(path, above.Rows[0]), append(passed, above)
	}
	slices.Reverse(path)
	return b.array(dst, n, path, b.value)
}

func (b *Batch) value(dst []byte, n *Node, r Row) ([]byte, error) {
	if n.ValueMember == "" {
		return b.object(dst, n, r)
	}
	member, err := b.member(n, r, n.ValueMember)
	if err == nil && len(dst)+len(member) > b.MaxDocumentBytes {
		err = b.TooLarge()
	}
	return append(dst, member...), err
}

func (b *Batch) member(n *Node, r Row, name string) ([]byte, error) {
	object, err := b.object(nil, n, r)
	if err != nil {
		return nil, err
	}
	var members map[string]json.RawMessage
	err = json.Unmarshal(object, &members)
	return members[name], err
}

// keyed appends the rows by their keys, in the order in which those first come. A row with no key is left out.
func (b *Batch) keyed(dst []byte, n *Node, rows []Row) (_ []byte, err error) {
	var keys []string
	byKey := map[string][]Row{}
	for _, r := range rows {
		key := r.key
		if n.KeyMember != "" {
			key, err = b.member(n, r, n.KeyMember)
			key = asKey(key)
		}
		switch {
		case err != nil:
			return nil, err
		case r.keyless || len(key) == 0 && r.failure == nil:
			continue
		case byKey[string(key)] == nil:
			keys = append(keys, string(key))
		case !n.Many:
			return nil, fmt.Errorf("%s has two rows for the key %.100s; remove one, narrow the include with where, or set many: true", n.Path, key)
		}
		byKey[string(key)] = append(byKey[string(key)], r)
	}
	dst = append(dst, '{')
	for _, key := range keys {
		if dst, err = b.rows(append(append(appendComma(dst), key...), ':'), n, byKey[key]); err != nil {
			return nil, err
		}
	}
	return append(dst, '}'), nil
}
