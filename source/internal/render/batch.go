package render

import (
	"bytes"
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
		if value != nil {
			value = n.valueFor(r.key)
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
		if f == n.LateValue {
			r.late = slices.Clone(cells[i])
			continue
		}
		if len(object) > len("{") {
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
func (b *Batch) object(dst []byte, n *Node, r Row) ([]byte, error) {
	return b.objectAmong(dst, n, r, &objectNames{node: n})
}

// objectAmong takes the names of the object in which the row's fields end up.
func (b *Batch) objectAmong(dst []byte, n *Node, r Row, names *objectNames) (_ []byte, err error) {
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
		switch {
		case child.NamedByData:
			dst, err = b.namedByData(dst, child, rows, names)
		case child.Flattened != nil:
			dst, err = b.flattened(dst, child, rows, names)
		default:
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

func (b *Batch) flattened(dst []byte, n *Node, rows []Row, names *objectNames) (_ []byte, err error) {
	if len(rows) == 0 {
		for _, name := range n.Flattened {
			dst = append(appendLabel(dst, name), "null"...)
		}
		return dst, nil
	}
	before := len(dst)
	dst = appendComma(dst)
	opening := len(dst)
	if dst, err = b.objectAmong(dst, n, rows[0], names); err != nil {
		return nil, err
	}
	if len(dst) == opening+len("{}") {
		return dst[:before], nil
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
	case n.Distinct:
		return b.distinct(dst, n, rows)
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

// distinct appends one array of the rows, each after its ancestors if the node has them. It drops what reads the same as something before it.
func (b *Batch) distinct(dst []byte, n *Node, rows []Row) ([]byte, error) {
	dst = append(dst, '[')
	seen := map[string]bool{}
	for _, joined := range rows {
		path, err := pathTo(n, joined)
		if err != nil {
			return nil, err
		}
		for _, r := range path {
			start := len(dst)
			if dst, err = b.value(dst, n, r); err != nil {
				return nil, err
			}
			if seen[string(dst[start:])] {
				dst = dst[:start]
			} else {
				seen[string(dst[start:])], dst = true, append(dst, ',')
			}
		}
	}
	return append(bytes.TrimSuffix(dst, []byte(",")), ']'), nil
}

// element appends what stands for one joined row.
func (b *Batch) element(dst []byte, n *Node, r Row) ([]byte, error) {
	if !n.Ancestors {
		return b.value(dst, n, r)
	}
	path, err := pathTo(n, r)
	if err != nil {
		return nil, err
	}
	return b.array(dst, n, path, b.value)
}

// pathTo returns the rows from the top of a tree down to r.
func pathTo(n *Node, r Row) ([]Row, error) {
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
	return path, nil
}

func (b *Batch) value(dst []byte, n *Node, r Row) ([]byte, error) {
	if n.ValueMember == "" {
		return b.object(dst, n, r)
	}
	var member []byte
	var err error
	if n.LateValue != nil {
		member, err = n.valueFor(r.key).appendValue(nil, r.late)
	} else {
		member, err = b.member(n, r, n.ValueMember)
	}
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
