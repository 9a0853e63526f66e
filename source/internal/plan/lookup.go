package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/pipeline"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/watermark"
)

func (p *Plan) selectKeys(ctx context.Context, query string) (ids []string, err error) {
	var spelled []byte
	err = p.Server.Query(ctx, query, func(row conn.Row) error {
		spelled, _ = p.root.table.Key.Spell(spelled[:0], row)
		ids = append(ids, string(spelled))
		return nil
	})
	return ids, err
}

// Absent implements pipeline.Plan.
func (p *Plan) Absent(ctx context.Context, ids []string) ([]string, error) {
	s, key := p.root, p.root.table.Key
	query := "SELECT /* tidemark:absent */ " + strings.Join(key.Select(s.alias), ", ") + " FROM " + s.from() +
		s.table.ByKey() + " WHERE " + key.In(key.Of(s.alias), ids)
	if s.where != "" {
		query += " AND " + s.where
	}
	present, err := p.selectKeys(ctx, query)
	if err != nil {
		return nil, err
	}
	slices.Sort(present)
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		_, found := slices.BinarySearch(present, id)
		return found
	}), nil
}

// Resolve implements pipeline.Plan. It ignores every where, since a row that a
// filter now rejects may be the one that a document must lose.
func (p *Plan) Resolve(ctx context.Context, lookup pipeline.Lookup, cursor *watermark.Cursor, limit int) ([]string, error) {
	at := slices.IndexFunc(p.steps, func(s *step) bool { return s.path == lookup.Step })
	if at < 0 {
		return nil, fmt.Errorf("%w: no include is called %q", pipeline.ErrReplan, lookup.Step)
	}
	s, alias := p.steps[at], "t0"
	var condition string
	if len(lookup.Columns) == 0 {
		condition = s.pairs().ParentsOf(s.parent.table, alias, lookup.Values)
		s = s.parent
	} else if columns := s.table.Lookup(lookup.Columns); columns != nil {
		condition = columns.In(columns.Of(alias), lookup.Values)
	} else {
		return nil, &pipeline.RowError{Err: errors.New("a column of the lookup has gone")}
	}
	tables, depth := s.table.Name.SQL()+" AS "+alias, 0
	for ; s.parent != nil; s = s.parent {
		depth++
		above := "t" + strconv.Itoa(depth)
		tables += " JOIN " + s.parent.table.Name.SQL() + " AS " + above + s.on(alias, s.parentJoin.Of(above))
		alias = above
	}
	key := p.root.table.Key
	if cursor != nil && cursor.After != nil {
		after, err := literalsOf(key, cursor.After.Key)
		if err != nil {
			return nil, err
		}
		condition += " AND " + key.Beyond(alias, after, false)
	}
	query := "SELECT /* tidemark:lookup */ " + strings.Join(key.Select(alias), ", ") + " FROM " + tables + " WHERE " + condition
	// Without a cursor the feed is waiting. Ids may then repeat, since MySQL would
	// read every match to group them, whatever the limit.
	if cursor != nil {
		if depth > 0 {
			query += " GROUP BY " + key.Order(alias, false)
		}
		query += " ORDER BY " + key.Order(alias, false)
	}
	return p.selectKeys(ctx, query+" LIMIT "+strconv.Itoa(limit))
}

func literalsOf(key schema.Key, spelled string) ([]string, error) {
	literals := key.Literals(spelled)
	if literals == nil {
		return nil, &pipeline.FatalError{Err: fmt.Errorf("a stored cursor stands at %q, which is not a value of (%s); cancel its job",
			spelled, strings.Join(key.Names(), ", "))}
	}
	return literals, nil
}
