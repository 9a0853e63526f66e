package config

import "github.com/tidemark/tidemark/internal/model"

// Limits on what a file may list. Past them, checking and planning would take minutes.
const (
	maxIndexes = 500
	// maxColumns holds for each index's columns, computed fields and the like, and maxParts for its includes, sources and aliases.
	maxColumns = 2000
	maxParts   = 256
	// maxEntryNames holds for the entries of one for_each.
	maxEntryNames = 64
	// maxAddresses holds for the cluster's nodes, and for Kafka's brokers.
	maxAddresses = 64
)

// size is what an index names, with all its sources and includes.
type size struct{ columns, includes int }

func (s *size) addDefinition(d model.Definition) {
	s.addSelection(d.Selection)
	for _, source := range d.Sources {
		s.addDefinition(source)
	}
}

func (s *size) addSelection(selection model.Selection) {
	s.columns += len(selection.Columns) + len(selection.Computed)
	s.includes += len(selection.Include)
	for _, include := range selection.Include {
		s.addSelection(include.Selection)
		if link := include.Through; link != nil {
			s.columns += len(link.Columns) + len(link.Computed)
		}
	}
}

// checkSize records a mistake if an index is past a limit.
func checkSize(index *section, d model.Definition) {
	var s size
	s.addDefinition(d)
	for _, count := range []struct {
		what      string
		has, most int
	}{
		{"columns and computed fields", s.columns, maxColumns},
		{"entries under fields", len(d.Fields), maxColumns},
		{"entries under unverified", len(d.Unverified), maxColumns},
		{"includes", s.includes, maxParts},
		{"sources", len(d.Sources), maxParts},
		{"aliases", len(index.get("aliases").children), maxParts},
	} {
		if count.has > count.most {
			index.fail("it has %d %s, and an index may have %d; remove some, or split the index", count.has, count.what, count.most)
		}
	}
}
