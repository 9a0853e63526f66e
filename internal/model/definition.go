// Package model holds the types that every part of Tidemark shares: definitions,
// events, positions, the stored documents, and the interfaces of the servers. It
// has no behaviour. Package pipeline gives the released ones their public names.
package model

import (
	"encoding/json"
	"slices"
)

// Definition says how the documents of one index are made. A generation stores
// the definition that built it, so its JSON form is a stored format.
type Definition struct {
	Selection
	UpdatedAt string          `json:"updated_at,omitempty"`
	ExpiresAt string          `json:"expires_at,omitempty"`
	Settings  json.RawMessage `json:"settings,omitempty"`
	Mappings  json.RawMessage `json:"mappings,omitempty"`

	// Select is a statement whose result takes the place of Table.
	Select string `json:"select,omitempty"`
	// ID is a template over a unique key of the root, or one column's name. Empty is the primary key.
	ID string `json:"id,omitempty"`
	// Fields says how some fields are written, by their dotted paths.
	Fields map[string]FieldForm `json:"fields,omitempty"`
	// Aliases are further aliases of the live generation, as the engine's create request takes them.
	Aliases        json.RawMessage `json:"aliases,omitempty"`
	IngestPipeline string          `json:"ingest_pipeline,omitempty"`
	// Unverified are the dotted paths of fields that comparisons leave alone.
	Unverified []string `json:"unverified,omitempty"`
	// Embeddings are the fields that a model makes from the others, by name.
	Embeddings map[string]Embedding `json:"embeddings,omitempty"`

	// Tables are names or whole-name regular expressions. Each table that they match is a
	// shard, and is read as Table would be, or by Select.
	Tables []string `json:"tables,omitempty"`
	// Sources take the place of the keys that build documents, for an index of several kinds of row.
	Sources []Definition `json:"sources,omitempty"`
	// Servers are the names of the MySQL servers to read. Empty is all.
	Servers []string `json:"servers,omitempty"`
	// Routing is a column of the root, or a template.
	Routing string `json:"routing,omitempty"`

	// Values are those of a for_each that could be taken for syntax if they were written in. Their
	// placeholders stay in the SQL, templates and names of tables, and the plan fills them in as it does a shard's.
	Values  map[string]string `json:"values,omitempty"`
	ForEach Expansion         `json:"for_each,omitzero"`

	// KeptColumns are the columns that a generation was built with, where its selections list none.
	// Only a generation's own definition has them.
	KeptColumns ColumnSets `json:"kept_columns,omitempty"`
	// Bookkeeping is likewise a generation's own.
	Bookkeeping Bookkeeping `json:"bookkeeping,omitempty"`
}

// EachSource returns a whole definition for each of Sources, or else the definition itself.
func (d Definition) EachSource() []Definition {
	if len(d.Sources) == 0 {
		return []Definition{d}
	}
	sources := slices.Clone(d.Sources)
	for i := range sources {
		s := &sources[i]
		s.KeptColumns = d.KeptColumns.ofSource(i + 1)
		s.Mappings, s.ExpiresAt, s.Bookkeeping = d.Mappings, d.ExpiresAt, d.Bookkeeping
		s.Embeddings = d.Embeddings
		if len(s.Servers) == 0 {
			s.Servers = d.Servers
		}
	}
	return sources
}

// Routed reports whether some documents have a routing, so that an id does not tell where its document is.
func (d Definition) Routed() bool {
	return d.Routing != "" || slices.ContainsFunc(d.Sources, Definition.Routed)
}

// FieldForm says how a value is written. At most one of its texts is set.
type FieldForm struct {
	// Split is the separator at which text is cut into an array.
	Split string `json:"split,omitempty"`
	// As is json, hex, uuid, uuid_swapped, unix_time, unix_millis, plain_text, php or utf8.
	As string `json:"as,omitempty"`
	// TimeZone is the zone of a DATETIME that is not in the application's.
	TimeZone string `json:"time_zone,omitempty"`
	// Template adds a field of text, with the root's columns and the shard's names in braces.
	Template string `json:"template,omitempty"`
	// NullIfInvalid gives null for a value that does not fit Split or As. Otherwise its document fails.
	NullIfInvalid bool `json:"null_if_invalid,omitempty"`
}

// Selection picks the rows and fields of one table.
type Selection struct {
	Table    string              `json:"table"`
	Where    string              `json:"where,omitempty"`
	Columns  []string            `json:"columns,omitempty"`
	Exclude  []string            `json:"exclude,omitempty"`
	Computed map[string]Computed `json:"computed,omitempty"`
	Include  map[string]Include  `json:"include,omitempty"`
	// NoColumns leaves every column out. Otherwise no Columns means all that there are when a generation is built.
	NoColumns bool `json:"no_columns,omitempty"`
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

	// Required leaves out a parent that has no match.
	Required bool `json:"required,omitempty"`
	// Flatten puts the row's fields among the parent's. With Key it puts a field there for each key, with Prefix before its name.
	Flatten bool   `json:"flatten,omitempty"`
	Prefix  string `json:"prefix,omitempty"`
	// Distinct leaves repeats out of an array, and makes one array of all the rows' ancestors.
	Distinct bool `json:"distinct,omitempty"`
	// Value takes the place of a row's object, and Key makes an object of the rows.
	// Each is a column, a computed or included field, or SQL.
	Value string `json:"value,omitempty"`
	Key   string `json:"key,omitempty"`
	// Ancestors maps the columns of a row's parent to the row's own. Each row then
	// becomes the array from the top of its tree down to itself.
	Ancestors map[string]string `json:"ancestors,omitempty"`
}

// Link is the table between the two sides of a many-to-many include.
type Link struct {
	Table   string            `json:"table"`
	Join    map[string]string `json:"join"`
	Where   string            `json:"where,omitempty"`
	OrderBy string            `json:"order_by,omitempty"`
	// Columns and Computed are the link's own fields in the included object.
	Columns  []string            `json:"columns,omitempty"`
	Computed map[string]Computed `json:"computed,omitempty"`
}

// HasFields reports whether there is a link, and it adds to the included object.
func (l *Link) HasFields() bool { return l != nil && len(l.Columns)+len(l.Computed) > 0 }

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
	FieldKeyed // an object whose keys come from data
	FieldVector
	FieldSQLTime     // a date or a time as MySQL writes it inside JSON
	FieldBookkeeping // Tidemark's own: searched and stored, but not in _source
	FieldPattern     // stands for the fields that are named by data. Its own name is only for messages
	FieldEmbedding   // a vector that a model makes
)

// Field describes one field of a document.
type Field struct {
	Name string
	Kind FieldKind
	// Type is the index type that the user asked for, if any.
	Type string
	// Fields are those of a FieldObject. A FieldKeyed has one with no name, for its values.
	// So has a FieldPattern, and after that one for each of its fields that has a form of its own.
	Fields []Field
	// Prefix starts the names of a FieldPattern's fields. AlwaysFraction is set if their numbers all have a decimal point.
	Prefix         string
	AlwaysFraction bool
	// Dimensions is the greatest length of a FieldVector, or zero if that is not known.
	Dimensions int
	// BuiltJSON is set if Kind is that of what SQL puts into JSON. Earlier releases only stored such a field.
	BuiltJSON bool
}
