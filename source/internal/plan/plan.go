// Package plan binds a definition to the schema. It compiles it into three things:
// the reads (package join), the shape (render) and the dependencies (watch).
package plan

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/variables"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/join"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/watch"
	"github.com/tidemark/tidemark/source/internal/zone"
	"github.com/tidemark/tidemark/watermark"
)

// Setting is what all the plans of one server share.
type Setting struct {
	Server  *conn.Server
	Catalog *schema.Catalog
	Zone    zone.Zone
	// Polled is whether changes are found by their time, not in the binlog.
	Polled                           bool
	MaxDocumentBytes, MaxArrayLength int

	// Hider keeps the values of the definition's variables out of all that a plan says.
	Hider variables.Hider
	// Shard is set for one of several plans that make up an index.
	Shard Shard
}

// Shard is what tells one of an index's plans from the others.
type Shard struct {
	// Database holds the root, if a pattern found it. Each table with a bare name is then in its parent's database.
	Database string
	// Variables are the names that templates may use beside columns.
	Variables map[string]string
	// Family is the same for the shards of one definition.
	Family string
}

// Plan is one shard's part of a model.Plan.
type Plan struct {
	*watch.Graph
	Shard    Shard
	reader   join.Reader
	shape    string
	fields   []model.Field
	columns  model.ColumnSets
	notices  []model.Finding
	hider    variables.Hider
	scanning atomic.Bool

	// These are what New was given.
	setting    Setting
	alias      string
	definition model.Definition
}

// MisfitError is why a definition does not fit the schema.
type MisfitError struct {
	// error joins a model.ConfigError for each key that does not fit.
	error
	// Findings are those mistakes, and the warnings that were found beside them.
	Findings []model.Finding
}

func (e *MisfitError) Unwrap() error { return e.error }

// New checks a definition against the schema. It returns a MisfitError if they do not fit.
func New(ctx context.Context, setting Setting, alias string, definition model.Definition) (*Plan, error) {
	b := newBinder(setting, alias, definition)
	p, err := b.buildAndHide(ctx)
	if err != nil {
		return nil, err
	}
	if p != nil {
		p.setting, p.alias, p.definition = setting, alias, definition
		return p, nil
	}
	mistakes := lists.Map(b.mistakes, func(mistake *model.ConfigError) error { return mistake })
	findings := lists.Map(b.mistakes, (*model.ConfigError).Finding)
	return nil, &MisfitError{errors.Join(mistakes...), append(findings, b.notices...)}
}

// buildAndHide is build, with the variables' values taken out of the mistakes and the notices.
func (b *binder) buildAndHide(ctx context.Context) (*Plan, error) {
	p, err := b.build(ctx)
	for _, mistake := range b.mistakes {
		mistake.Problem, mistake.Fix = b.Hider.Text(mistake.Problem), b.Hider.Text(mistake.Fix)
	}
	for i, f := range b.notices {
		b.notices[i].Seen, b.notices[i].Fix = b.Hider.Text(f.Seen), b.Hider.Text(f.Fix)
	}
	if p != nil {
		p.hider, p.notices = b.Hider, b.notices
	}
	return p, err
}

// Notices implements model.Plan.
func (p *Plan) Notices() []model.Finding { return p.notices }

// Shape implements model.Plan.
func (p *Plan) Shape() string { return p.shape }

// Fields implements model.Plan.
func (p *Plan) Fields() []model.Field { return p.fields }

// Estimate implements model.Plan.
func (p *Plan) Estimate() int64 { return p.Root().Table.Estimate }

// SetScanning implements model.Plan.
func (p *Plan) SetScanning(scanning bool) { p.scanning.Store(scanning) }

// Scanning is whether a change to the cursor column alone makes a document stale.
func (p *Plan) Scanning() bool { return p.scanning.Load() }

// keysOf returns the encoded keys of those ids that have one, and which ids these are.
func (p *Plan) keysOf(ids []string) (keys []string, places []int) {
	for i, id := range ids {
		if key, ok := p.IDs.EncodedKey(id); ok {
			keys, places = append(keys, key), append(places, i)
		}
	}
	return keys, places
}

// CouldHold reports whether some row could have the id.
func (p *Plan) CouldHold(id string) bool {
	key, ok := p.IDs.EncodedKey(id)
	return ok && p.IDs.Key.Literals(key) != nil
}

// Read implements model.Plan.
func (p *Plan) Read(ctx context.Context, ids []string) ([]model.Document, error) {
	return p.read(ctx, p.reader, ids)
}

// ReadRange is Read for a stretch of a scan by key.
func (p *Plan) ReadRange(ctx context.Context, ids []string) ([]model.Document, error) {
	reader := p.reader
	reader.Ranged = slices.Equal(p.IDs.Key, p.Root().Table.Key)
	return p.read(ctx, reader, ids)
}

// Split implements model.Plan.
func (p *Plan) Split(ctx context.Context, parts int) ([]watermark.Row, error) {
	return p.Root().Scanner.Split(ctx, parts)
}

func (p *Plan) read(ctx context.Context, reader join.Reader, ids []string) ([]model.Document, error) {
	documents, err := p.readByKey(ctx, reader, ids)
	for i := range documents {
		// A failure may name a field by its SQL.
		documents[i].Failure = p.hider.Text(documents[i].Failure)
	}
	return documents, err
}

func (p *Plan) readByKey(ctx context.Context, reader join.Reader, ids []string) ([]model.Document, error) {
	if p.IDs.Plain() {
		return reader.Read(ctx, ids)
	}
	keys, places := p.keysOf(ids)
	found, err := reader.Read(ctx, keys)
	documents := make([]model.Document, len(ids))
	for i, document := range found {
		documents[places[i]] = document
	}
	return documents, err
}

// Absent implements model.Plan.
func (p *Plan) Absent(ctx context.Context, ids []string) ([]string, error) {
	keys, _ := p.keysOf(ids)
	present, err := p.reader.Present(ctx, keys)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		key, ok := p.IDs.EncodedKey(id)
		return ok && present[key]
	}), nil
}

// ScansByTime implements model.Plan.
func (p *Plan) ScansByTime() bool { return p.Root().Scanner.Index != "" }

// Scan implements model.Plan. It goes by the table's key, whichever key the ids have.
func (p *Plan) Scan(ctx context.Context, cursor watermark.Cursor, limit int) ([]watermark.Row, error) {
	scanner, key, more := p.Root().Scanner, p.IDs.Key, ""
	if !p.IDs.Plain() || !slices.Equal(key, p.Root().Table.Key) {
		more = ", " + strings.Join(key.Select(scanner.Alias), ", ")
	}
	rows := make([]watermark.Row, 0, min(int64(limit), p.Estimate()))
	var encoded []byte
	err := scanner.Page(ctx, cursor, limit, more, func(row watermark.Row, cells conn.Row) {
		if more != "" {
			encoded, _ = key.Encode(encoded[:0], cells)
			row.ID = new(p.IDs.ID(string(encoded)))
		}
		rows = append(rows, row)
	})
	return rows, err
}

// Clock implements model.Plan.
func (p *Plan) Clock(ctx context.Context) (watermark.Clock, error) {
	return p.Root().Scanner.Clock(ctx)
}

// Window implements model.Plan.
func (p *Plan) Window(ctx context.Context, span model.Span) (watermark.Cursor, error) {
	return p.Root().Scanner.Window(ctx, span.From, span.To.Add(time.Second))
}

// Queries returns the SQL that reads one document. An include's query is shown
// with FALSE in place of its parents' keys.
func (p *Plan) Queries(id string) (queries []string) {
	keys, _ := p.keysOf([]string{id})
	p.reader.Root.Each(func(s *join.Step) { queries, keys = append(queries, p.hider.Text(s.Query(keys))), nil })
	return queries
}
