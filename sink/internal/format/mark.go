package format

import (
	"encoding/json"
	"fmt"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/sink/internal/rawjson"
)

// MarkKey is our key in an index's _meta. The others are the user's.
const MarkKey = "tidemark"

// Mark says whose an index is. The JSON inside it is kept as strings, because
// the engine reorders and retypes what it finds in _meta.
type Mark struct {
	Format   int    `json:"format"`
	Pipeline string `json:"pipeline"`
	// Index is the name that the generation was created under, which a copy keeps. Earlier releases stored none.
	Index string `json:"index,omitempty"`
	// Definition built the index. The state index has none.
	Definition string `json:"definition,omitempty"`
	// Databases is what the pipeline follows.
	Databases string `json:"databases,omitempty"`
	// AfterLoading holds the settings that were set aside for a fast load.
	AfterLoading string `json:"after_loading,omitempty"`
	// Aliases holds the aliases that a template gave it while another generation was live.
	Aliases string `json:"aliases,omitempty"`
}

// AddTo returns the JSON of meta with m added, in the newest format.
func (m Mark) AddTo(meta rawjson.Object) (_ json.RawMessage, err error) {
	m.Format = model.NewestFormat
	if meta == nil {
		meta = rawjson.Object{}
	}
	if meta[MarkKey], err = json.Marshal(m); err != nil {
		return nil, err
	}
	return json.Marshal(meta)
}

// DecodeDefinition returns the definition as it was stored.
func (m Mark) DecodeDefinition(index string) (definition model.Definition, _ error) {
	if err := json.Unmarshal([]byte(m.Definition), &definition); err != nil {
		return definition, DamagedMark(index, err)
	}
	return definition, nil
}

// markHead is the part of a mark that says whose it is. It is zero for an index that has none.
type markHead struct {
	Format          int
	Pipeline, Index string
}

func headOf(meta rawjson.Object) (head markHead) {
	if err := json.Unmarshal(meta[MarkKey], &head); err != nil || head.Format < 1 {
		return markHead{}
	}
	return head
}

// IsCopy reports whether the index has its mark from another of this pipeline's.
func (p Pipeline) IsCopy(index string, meta rawjson.Object) bool {
	head := headOf(meta)
	return head.Pipeline == p.Name && head.Index != "" && head.Index != index
}

// BelongsToAnother reports whether a pipeline of another name created the index that has this _meta.
func (p Pipeline) BelongsToAnother(meta rawjson.Object) bool {
	owner := headOf(meta).Pipeline
	return owner != "" && owner != p.Name
}

// MarkOf returns nil unless this pipeline created the index.
func (p Pipeline) MarkOf(index string, meta rawjson.Object) (*Mark, error) {
	head := headOf(meta)
	if head.Pipeline != p.Name || p.IsCopy(index, meta) {
		return nil, nil
	}
	if head.Format > model.NewestFormat {
		return nil, TooNew("index "+index, head.Format)
	}
	var m Mark
	if err := json.Unmarshal(meta[MarkKey], &m); err != nil {
		return nil, DamagedMark(index, err)
	}
	return &m, nil
}

func DamagedMark(index string, err error) error {
	return &model.FatalError{Err: fmt.Errorf("_meta.%s of index %s is damaged; restore it, or delete the index to have it built again: %w", MarkKey, index, err)}
}

// ReadMark adds what a generation's mark says to info. Formats 1 and 2
// store neither the index's name nor the databases, and their definitions hold the values of variables.
func (p Pipeline) ReadMark(alias string, m *Mark, info *model.IndexInfo) error {
	definition, err := m.DecodeDefinition(info.Name)
	if err != nil {
		return err
	}
	info.Definition = new(p.UpgradeDefinition(alias, definition, m.Format))
	info.MayBeCopy = m.Index == ""
	if m.Databases == "" {
		return nil
	}
	if err := json.Unmarshal([]byte(m.Databases), &info.Databases); err != nil {
		return DamagedMark(info.Name, err)
	}
	return nil
}
