package model

import "strings"

// Dependency is one use of a table by an index's documents: how a change to it leads to them, and what that costs.
// A change costs a read by key unless Reconcile, EveryRoot or Scans says more.
type Dependency struct {
	Table string `json:"table"`
	// Path is the joins that lead from a changed row to its documents. The root has none.
	Path []string `json:"path,omitempty"`
	// Reconcile is set where there is no path, so that a change costs a reconcile.
	Reconcile bool `json:"reconcile,omitempty"`
	// Why says what is in the way of one.
	Why string `json:"why,omitempty"`
	// EveryRoot is set where no predicate ties a row to some of the documents, so that a change rewrites them all.
	EveryRoot bool `json:"every_root,omitempty"`
	// Scans are the tables that are read whole to find the documents, or to build them.
	Scans []TableScan `json:"scans,omitempty"`
	// Cascades are those into the table that MySQL does not log, and that cost more than a change to it does.
	Cascades []Cascade `json:"cascades,omitempty"`
}

// TableScan is a read of a whole table.
type TableScan struct {
	Table string `json:"table"`
	// CreateIndex is the statement that would spare it, or "" if no index on a column could serve the comparison.
	CreateIndex string `json:"create_index,omitempty"`
}

// Cascade is what foreign keys pass on from a table. It costs a search of the index unless Reconcile is set.
type Cascade struct {
	From      string `json:"from"`
	Reconcile bool   `json:"reconcile,omitempty"`
}

// Route says in a few words how a changed row leads to its documents.
func (d Dependency) Route() string {
	switch {
	case d.Reconcile:
		return "No path"
	case d.EveryRoot:
		return "In every document"
	case d.Path == nil:
		return "Each row is a document"
	}
	return strings.Join(d.Path, ", then ")
}

// Cost completes "a change costs".
func (d Dependency) Cost() string {
	if d.Reconcile {
		return strings.TrimSuffix("a reconcile: "+d.Why, ": ")
	}
	cost := d.reads()
	if d.EveryRoot {
		cost = "a rewrite of all documents, if it matters"
	}
	for _, c := range d.Cascades {
		cost += "; " + c.String()
	}
	return cost
}

// String is the line of check and preview.
func (d Dependency) String() string {
	switch {
	case d.Reconcile:
		return d.Table + " has no path to the documents, so a change costs " + d.Cost()
	case d.EveryRoot:
		return d.Table + " is in every document, so a change costs " + d.Cost()
	case d.Path == nil:
		return d.Table + " is the root: each row is a document; a change costs " + d.Cost()
	}
	return d.Table + " is followed by " + d.Route() + "; a change costs " + d.Cost()
}

func (d Dependency) reads() string {
	if len(d.Scans) == 0 {
		return "a read by key"
	}
	scans := make([]string, len(d.Scans))
	for i, scan := range d.Scans {
		scans[i] = scan.String()
	}
	return strings.Join(scans, ", and ")
}

func (s TableScan) String() string {
	if s.CreateIndex == "" {
		return "a scan of " + s.Table + ", which no index on a column would spare"
	}
	return "a scan of " + s.Table + ", which " + s.CreateIndex + " would spare"
}

func (c Cascade) String() string {
	if c.Reconcile {
		return "a cascade from " + c.From + " costs a reconcile, since MySQL does not log its rows and the index cannot find them"
	}
	return "a cascade from " + c.From + " costs a search of the index"
}
