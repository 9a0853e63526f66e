// Package render is the shape of documents: how rows become JSON. It knows nothing
// of the queries that give the rows.
package render

import (
	"cmp"
	"strings"
)

// Node says how the rows of one table are written.
type Node struct {
	// Name is the include's field, and Path names the include in messages.
	Name, Path string
	// Fields and Children make a row's object.
	Fields   []*Field
	Children []*Node

	Many bool
	// Distinct leaves repeats out of an array, and makes one array of all the rows' ancestors.
	Distinct bool
	// Ordered is set if the definition says which row comes first. That one then wins its key.
	Ordered bool
	// Flattened is set if the row's fields join the parent's. It names all that do not come from data.
	Flattened []string
	// NamedByData is set if each key becomes a field of the parent, with Prefix before its name.
	NamedByData bool
	Prefix      string
	// Reserved are the names in the row's object that no key may take.
	Reserved map[string]bool
	// Ancestors makes each row an array from the top of its tree down to itself.
	Ancestors bool
	// Value takes the place of a row's object.
	Value *Field
	// Key makes one object of the rows.
	Key *Field
	// ValueMember and KeyMember are used instead where one of the two is a field of the row's object.
	ValueMember, KeyMember string
	// LateValue is a Value that waits for KeyMember, which may choose its form. It is read as one of Fields.
	LateValue *Field
	// Expiry is the field whose time removes the document.
	Expiry *Field
	// Routing is read with a root's fields, and is not one of them.
	Routing *Field

	// valueByKey takes the place of Value for some keys, which it has as JSON.
	valueByKey map[string]*Field
}

// SetValueFor has the rows of one key, as documents show it, written by another field than Value.
func (n *Node) SetValueFor(key string, value *Field) {
	if n.valueByKey == nil {
		n.valueByKey = map[string]*Field{}
	}
	n.valueByKey[string(appendString(nil, []byte(key)))] = value
}

// valueFor returns the field that writes the value of a key.
func (n *Node) valueFor(key []byte) *Field {
	return cmp.Or(n.valueByKey[string(key)], n.Value, n.LateValue)
}

// IsKeyField reports whether a dotted path below the node is that of its key, or of a field inside that.
func (n *Node) IsKeyField(path string) bool {
	if n.Key != nil {
		return path == n.Key.Name
	}
	return path == n.KeyMember || strings.HasPrefix(path, n.KeyMember+".")
}

// Keyed reports whether the rows become one object.
func (n *Node) Keyed() bool { return n.Key != nil || n.KeyMember != "" }

// KeepsEveryRow is false where only the first row of a parent is written.
func (n *Node) KeepsEveryRow() bool { return n.Many || n.Keyed() }

// Read returns the fields whose values Batch.Row takes, in order.
func (n *Node) Read() []*Field {
	fields := n.Fields
	if n.Value != nil {
		fields = []*Field{n.Value}
	}
	if n.Key != nil {
		return append(fields[:len(fields):len(fields)], n.Key)
	}
	if n.Routing != nil {
		return append(fields[:len(fields):len(fields)], n.Routing)
	}
	return fields
}

// Row is one row, rendered as far as it can be without others.
type Row struct {
	// Groups holds the rows of each child, or nil where nothing can join.
	Groups []*Group
	// Parent holds the row above this one in its tree, or is nil.
	Parent *Group

	// json is the value, or the object. That lacks its closing brace if the node has children.
	json, key []byte
	// late is MySQL's text for the node's LateValue.
	late    []byte
	routing string
	expired bool
	// keyless is set if the node's Key is null.
	keyless bool
	// failure is why a value of the row cannot be written.
	failure error
}

// Size is about how many bytes the row holds.
func (r Row) Size() int { return len(r.json) + len(r.key) + len(r.late) + RowOverhead }

// RowOverhead is about what holding a row costs beyond its JSON.
const RowOverhead = 128

// Group is the rows that belong to one parent.
type Group struct {
	Rows []Row
	// TooMany is set, and Rows empty, once there are more than an array may have.
	TooMany bool
}
