// Package plan binds a definition to the schema. A plan builds documents, scans
// for their keys, and says which changes to which tables make them stale.
package plan

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/tidemark/tidemark/pipeline"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// Setting is what all the plans of one server share.
type Setting struct {
	Server  *conn.Server
	Catalog *schema.Catalog
	Zone    Zone
	// Polled is whether changes are found by their time, not in the binlog.
	Polled                           bool
	MaxDocumentBytes, MaxArrayLength int
}

// Plan implements pipeline.Plan.
type Plan struct {
	Setting
	root *step
	// steps holds every step, parents first.
	steps    []*step
	expiry   *field
	watches  []*Watch
	polls    []*Poll
	notices  []pipeline.Finding
	mistakes []*pipeline.ConfigError
	scanning atomic.Bool
}

// step is one table's part in a document. A link table is a step without fields.
type step struct {
	// path names the step in stored lookups; key names it in the configuration.
	path, key string
	table     *schema.Table
	// alias is the table's own name, so that users' SQL may qualify columns with it.
	alias  string
	parent *step
	// join are the step's columns that equal parentJoin, which are its parent's.
	join, parentJoin schema.Key
	link             bool
	// joined are the steps whose parent this is.
	joined []*step
	// merges are the MERGE tables through which its table can be written.
	merges []*schema.Table

	// name is the include's field, and fieldPath the way to it in a document.
	name      string
	label     []byte
	fieldPath []string
	many      bool
	where     string
	orderBy   string
	fields    []*field
	includes  []*step

	// used are the columns that a document depends on; filtering, those of them
	// that decide which rows it holds.
	used, filtering schema.Key
	scanner         Scanner
	// selectList is what the step's query selects after its reference.
	selectList string
}

// New checks a definition against the schema. A pipeline.ConfigError names the
// key that does not fit.
func New(ctx context.Context, setting Setting, alias string, definition pipeline.Definition) (*Plan, error) {
	p := &Plan{Setting: setting}
	if err := p.tolerate(p.build(ctx, alias, definition)); err != nil {
		return nil, err
	}
	var mistakes []error
	for _, mistake := range p.mistakes {
		mistakes = append(mistakes, mistake)
	}
	if mistakes != nil {
		return nil, errors.Join(mistakes...)
	}
	return p, nil
}

func (p *Plan) build(ctx context.Context, alias string, definition pipeline.Definition) error {
	mapping, err := parseMapping(definition.Mappings)
	if err != nil {
		return pipeline.Misconfigured("indexes."+alias+".mappings", "it is not a mapping: %v", err)
	}
	if p.root, err = p.addStep(ctx, &step{key: "indexes." + alias}, definition.Table); err != nil {
		return err
	}
	if err := p.bind(ctx, p.root, definition.Selection, mapping); err != nil {
		return err
	}
	// What follows needs all the fields and steps.
	if err := p.bindCursors(definition.UpdatedAt); err != nil || p.mistakes != nil {
		return err
	}
	if err := p.bindExpiry(definition.ExpiresAt, mapping); err != nil {
		return err
	}
	if err := p.checkZoned(); err != nil {
		return err
	}
	if err := p.tryQueries(ctx); err != nil {
		return err
	}
	if p.Polled {
		return p.addPolls()
	}
	return p.addWatches(ctx)
}

func (p *Plan) notice(key, fix, format string, args ...any) {
	finding := pipeline.Finding{Severity: pipeline.Warning, Subject: key, Seen: fmt.Sprintf(format, args...), Fix: fix}
	if !slices.Contains(p.notices, finding) {
		p.notices = append(p.notices, finding)
	}
}

// Notices implements pipeline.Plan.
func (p *Plan) Notices() []pipeline.Finding { return p.notices }

// Shape implements pipeline.Plan. It is stored: a release that computes it
// otherwise costs every index one reconcile.
func (p *Plan) Shape() string {
	hash := sha256.New()
	for _, s := range p.steps {
		key, used := s.shaping()
		fmt.Fprintf(hash, "%q %q %q\n", s.path, s.table.Name, key.Names())
		// Writes through a MERGE table were missed until it was known.
		for _, merge := range s.merges {
			fmt.Fprintf(hash, "merge %q\n", merge.Name)
		}
		// The first release gave these keys wrong ids, and these joins wrong rows.
		if slices.ContainsFunc(key, (*schema.Column).Respelled) || slices.ContainsFunc(s.pairs(), schema.Pair.Inexact) {
			fmt.Fprintln(hash, "exact")
		}
		var columns []string
		for _, c := range used {
			zone := ""
			if c.Zoned() {
				zone = "generated in " + p.Zone.name
			} else if c.Kind == schema.Datetime {
				zone = p.Zone.name
			}
			columns = append(columns, fmt.Sprintf("%q %q %q %q %q", c.Name, c.Type, c.Collation, c.Generation, zone))
		}
		for _, f := range s.fields {
			columns = append(columns, fmt.Sprintf("%q%s", f.name, f.conversions))
		}
		slices.Sort(columns)
		fmt.Fprintln(hash, columns)
	}
	return hex.EncodeToString(hash.Sum(nil)[:12])
}

// Fields implements pipeline.Plan.
func (p *Plan) Fields() []pipeline.Field { return p.root.describe() }

func (s *step) describe() (fields []pipeline.Field) {
	for _, f := range s.fields {
		fields = append(fields, pipeline.Field{Name: f.name, Kind: f.kind(), Type: f.indexType})
	}
	for _, include := range s.includes {
		fields = append(fields, pipeline.Field{Name: include.name, Kind: pipeline.FieldObject, Fields: include.describe()})
	}
	return fields
}

// Estimate implements pipeline.Plan.
func (p *Plan) Estimate() int64 { return p.root.table.Estimate }

// SetScanning implements pipeline.Plan.
func (p *Plan) SetScanning(scanning bool) { p.scanning.Store(scanning) }

// Scanning is whether a change to the cursor column alone makes a document stale.
func (p *Plan) Scanning() bool { return p.scanning.Load() }

// Queries returns the SQL that reads one document. An include's query is shown
// with FALSE in place of its parents' keys.
func (p *Plan) Queries(id string) (queries []string) {
	for _, s := range p.steps {
		switch {
		case s == p.root:
			queries = append(queries, s.query([]string{id}))
		case !s.link:
			queries = append(queries, s.query(nil))
		}
	}
	return queries
}

func (s *step) use(columns ...*schema.Column) {
	s.used = s.withSources(s.used, columns)
}

// withSources adds columns to set, and the columns that they are generated from.
func (s *step) withSources(set, columns schema.Key) schema.Key {
	for _, c := range columns {
		if !slices.Contains(set, c) {
			set = s.withSources(append(set, c), generatedFrom(s.table, c))
		}
	}
	return set
}
