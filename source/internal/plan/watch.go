package plan

import (
	"context"
	"slices"

	"github.com/tidemark/tidemark/pipeline"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// Watch says what a change to a row of one table means for a plan.
type Watch struct {
	Table            *schema.Table
	Inserts, Deletes bool
	// Updates are the columns whose change matters. AnyUpdate stands in for
	// them where the table cannot be read.
	Updates   schema.Key
	AnyUpdate bool
	// Cursor matters too while the plan is Scanning. It may be nil.
	Cursor *schema.Column
	// Old are tried in turn on the row as it was, until the row's image has the
	// columns of one; New likewise on the row as it is. Old ends in a request to reconcile.
	Old, New []*Effect
}

// Effect is what the values of some columns say about stale documents. With
// none of its last three fields set, they are document ids.
type Effect struct {
	Columns schema.Key
	// Lookup and Holders lack only their values.
	Lookup    *pipeline.Lookup
	Holders   *pipeline.Holders
	Reconcile string
}

// Watches returns all that can make the plan's documents stale.
func (p *Plan) Watches() []*Watch { return p.watches }

func (p *Plan) addWatches(ctx context.Context) error {
	for _, s := range p.steps {
		p.watches = append(p.watches, s.ownWatch())
		if err := p.watchMerges(ctx, s); err != nil {
			return err
		}
	}
	for _, s := range p.steps {
		for _, foreignKey := range s.table.ForeignKeys {
			if err := p.watchCascade(ctx, s, foreignKey); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *step) ownWatch() *Watch {
	w := &Watch{Table: s.table, Inserts: true, Deletes: true, Updates: s.used}
	unknown := &Effect{Reconcile: "a change to " + s.table.Name.String() + " was logged without the columns that lead to its documents"}
	if s.parent == nil {
		w.Cursor = s.scanner.column
		w.Old = []*Effect{{Columns: s.table.Key}, unknown}
		w.New = w.Old
		return w
	}
	// With binlog_row_image=MINIMAL there may be only the key to go by.
	byJoin := s.byJoin(s.join)
	w.Old, w.New = []*Effect{byJoin}, []*Effect{byJoin}
	if s.join.Zoned() {
		// No image is taken to have these columns. They tell that the row has moved.
		w.Old[0] = &Effect{Columns: s.withSources(nil, s.join)}
	}
	if key := s.table.Key; len(key) > 0 {
		w.New = append(w.New, s.byColumns(key, key))
		if held := s.held(key, key); held != nil {
			w.Old = append(w.Old, held)
		}
	}
	w.Old, w.New = append(w.Old, unknown), append(w.New, unknown)
	return w
}

// byJoin finds the documents whose rows join the step on the values of source.
func (s *step) byJoin(source schema.Key) *Effect {
	if s.parent.parent == nil && s.joinsIntegers() && slices.Equal(s.parentJoin, s.parent.table.Key) {
		return &Effect{Columns: source}
	}
	return &Effect{Columns: source, Lookup: &pipeline.Lookup{Step: s.path}}
}

// byColumns finds the documents of the step's rows whose columns now have the values of source.
func (s *step) byColumns(columns, source schema.Key) *Effect {
	return &Effect{Columns: source, Lookup: &pipeline.Lookup{Step: s.path, Columns: columns.Names()}}
}

// held finds the documents that show a row of the step whose columns had the
// values of source. It is nil unless they all hold that value as an integer.
func (s *step) held(columns, source schema.Key) *Effect {
	if len(columns) != 1 || !columns.Integers() {
		return nil
	}
	path := s.pathOf(columns[0])
	if below := s.shownBy(columns); path == nil && below != nil {
		path = below.pathOf(below.join[0])
	}
	if path == nil {
		return nil
	}
	return &Effect{Columns: source, Holders: &pipeline.Holders{Field: path}}
}

func (s *step) pathOf(c *schema.Column) []string {
	for _, f := range s.fields {
		if f.column == c && c.Kind == schema.Integer && !f.boolean {
			return append(slices.Clone(s.fieldPath), f.name)
		}
	}
	return nil
}

// shownBy returns a step that is joined on the step's columns, and whose row is
// in every document that a row with a value there makes a difference to.
func (s *step) shownBy(columns schema.Key) *step {
	for _, below := range s.joined {
		if slices.Equal(below.parentJoin, columns) && (s.link || below.alwaysShown()) {
			return below
		}
	}
	return nil
}

// alwaysShown is whether each parent row with a value to join on shows one row
// of the step. Only a foreign key says that the row exists.
func (s *step) alwaysShown() bool {
	return !s.link && s.single() && s.where == "" && slices.ContainsFunc(s.parent.table.ForeignKeys, func(fk schema.ForeignKey) bool {
		return fk.Parent == s.table.Name && samePairs(s.parentJoin, s.join, fk.Columns, s.table.Lookup(fk.Referenced))
	})
}
