// Package model holds the types that every part of Tidemark shares: definitions,
// events, positions, the stored documents, and the interfaces of the servers. It
// has no behaviour. Package pipeline gives the released ones their public names.
package model

import "encoding/json"

// Definition says how the documents of one index are made. A generation stores
// the definition that built it, so its JSON form is a stored format.
type Definition struct {
	Selection
	UpdatedAt string          `json:"updated_at,omitempty"`
	ExpiresAt string          `json:"expires_at,omitempty"`
	Settings  json.RawMessage `json:"settings,omitempty"`
	Mappings  json.RawMessage `json:"mappings,omitempty"`
}

// Selection picks the rows and fields of one table.
type Selection struct {
	Table    string              `json:"table"`
	Where    string              `json:"where,omitempty"`
	Columns  []string            `json:"columns,omitempty"`
	Exclude  []string            `json:"exclude,omitempty"`
	Computed map[string]Computed `json:"computed,omitempty"`
	Include  map[string]Include  `json:"include,omitempty"`
}

// Computed is a field made by SQL over its row's own columns.
type Computed struct {
	SQL string `json:"sql"`
	// Type is the field's type in the index; empty derives it from the SQL.
	Type string `json:"type,omitempty"`
}

// Include embeds rows of another table.
type Include struct {
	Selection
	// Join maps this table's columns to the parent's, or to the link table's.
	Join    map[string]string `json:"join"`
	Through *Link             `json:"through,omitempty"`
	Many    bool              `json:"many,omitempty"`
	OrderBy string            `json:"order_by,omitempty"`
}

// Link is the table between the two sides of a many-to-many include.
type Link struct {
	Table string            `json:"table"`
	Join  map[string]string `json:"join"`
}

// FieldKind is what a field holds, as far as its mapping is concerned.
type FieldKind int

// The kinds of field.
const (
	FieldInteger  FieldKind = iota // fits a signed 64-bit integer
	FieldUnsigned                  // needs all 64 bits
	FieldNumber
	FieldBoolean
	FieldKeyword // matched whole
	FieldString  // short: searched by word and matched whole
	FieldText    // long: searched by word
	FieldDate
	FieldBinary
	FieldPoint
	FieldOpaque // any JSON: stored, not searched
	FieldObject
)

// Field describes one field of a document.
type Field struct {
	Name string
	Kind FieldKind
	// Type is the index type that the user asked for, if any.
	Type   string
	Fields []Field // of a FieldObject
}
