// Package format has the names and the mark by which a pipeline knows its indexes, and reads those of every release.
package format

import (
	"fmt"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/variables"
)

// Pipeline is what reading a pipeline's stored data takes.
type Pipeline struct {
	Name string
	// Indexes are the configured definitions, and Variables the values that they refer to.
	Indexes   map[string]model.Definition
	Variables *variables.Values
}

// statePrefix and the pipeline's name make the name of the state index.
const statePrefix = "tidemark-"

func (p Pipeline) StateIndex() string { return statePrefix + p.Name }

// StateAlias takes every write to the state index, with require_alias. The alias
// goes when the index does, so no write can bring the index back without its
// mapping, or reach a stranger's index of that name.
func (p Pipeline) StateAlias() string { return p.StateIndex() + "@write" }

// TooNew is the error for data that a later release wrote.
func TooNew(what string, format int) error {
	return &model.FatalError{Err: fmt.Errorf("%s has format %d, and this release reads up to %d; upgrade Tidemark", what, format, model.NewestFormat)}
}

// LastExpandedFormat is the last whose definitions hold the values of the variables in their SQL.
// They are taken out on load, so the next save leaves them behind.
const LastExpandedFormat = 2

// UpgradeDefinition returns a definition that was stored in a format as this release stores it.
func (p Pipeline) UpgradeDefinition(alias string, stored model.Definition, version int) model.Definition {
	if version > LastExpandedFormat {
		return stored
	}
	return p.Variables.Conceal(stored, p.Indexes[alias])
}
