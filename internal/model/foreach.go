package model

// Entry is one item of a for_each: its values by name. A nil value is NULL.
type Entry map[string]*string

// Expansion says what for_each made a definition from. It changes no document. It is stored with
// the definition, so that a process can go by the entries that were applied without running a select.
type Expansion struct {
	// Pattern is the index's name as the configuration has it, with its placeholders.
	Pattern string `json:"pattern,omitempty"`
	// Select and Entry are set if the index is a row of a select.
	Select string `json:"select,omitempty"`
	Entry  Entry  `json:"entry,omitempty"`
	// Sources has the rows of each select among the sources, by its SQL.
	Sources map[string][]Entry `json:"sources,omitempty"`
}

// Selected reports whether the definition depends on the result of a select.
func (e Expansion) Selected() bool { return e.Select != "" || len(e.Sources) > 0 }

// EntryQuery is the select of a for_each.
type EntryQuery struct {
	// Key is its place in the configuration.
	Key string
	// SQL and Values are as in a Definition.
	SQL    string
	Values map[string]string
	// Limit is the most rows to read.
	Limit int
}
