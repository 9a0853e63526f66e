package simulation

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/watermark"
)

// gcDeletes is how long the index remembers a delete's version. Like the real
// setting, it must exceed the longest freeze.
const gcDeletes = 10 * time.Second

type cluster struct {
	indexes map[string]*index
	// aliased has the index that each alias leads to.
	aliased  map[string]string
	identity int
	// storage is what every index claims to do to its documents.
	storage model.Storage
}

type index struct {
	identity   int
	definition *model.Definition
	databases  model.Databases
	// The keys come from copyKey. Searches see only what was refreshed, and nothing refreshes by itself.
	documents, searchable map[string]document
	sequence              int64
	blocked               bool
}

type document struct {
	body     []byte // nil once deleted
	row      row
	routing  string
	version  watermark.Version
	sequence int64
	written  time.Time
	// reached is the commit that the document is known to have reached.
	reached int
}

var errNoIndex = errors.New("no such index")

func (c *cluster) create(name string, definition *model.Definition) {
	c.identity++
	c.indexes[name] = &index{identity: c.identity, definition: definition, documents: map[string]document{}}
}

func (c *cluster) drop(name string) {
	delete(c.indexes, name)
	if c.serves(name) {
		delete(c.aliased, aliasOf(name))
	}
}

func (c *cluster) serves(name string) bool { return c.aliased[aliasOf(name)] == name }

func aliasOf(index string) string {
	alias, _, _ := strings.Cut(index, "-")
	return alias
}

type clusterClient struct{ *process }

func (c clusterClient) on(ctx context.Context, call, name string, serve func(*index) error) error {
	return c.call(ctx, search, call, func() error {
		if c.cluster.indexes[name] == nil {
			return errNoIndex
		}
		return serve(c.cluster.indexes[name])
	})
}

func (c clusterClient) Write(ctx context.Context, events []model.Event) (rejections []model.Rejection, err error) {
	err = c.call(ctx, search, "Write", func() error {
		if cut := c.cutNextWrite; cut != nil {
			c.cutNextWrite = nil
			cut(cutWrite{c, slices.Clone(events)})
			return errNetwork
		} else if c.cutOff {
			return errNetwork
		}
		for i, e := range events {
			if rejection := c.write(e); rejection != nil {
				rejection.Item = i
				rejections = append(rejections, *rejection)
			}
		}
		return nil
	})
	return rejections, err
}

func (c clusterClient) write(e model.Event) *model.Rejection {
	if c.chance(c.flakiness) {
		return &model.Rejection{Verdict: model.TryAgain, Reason: "too many requests"}
	}
	if c.cluster.indexes[e.Index] == nil {
		c.cluster.create(e.Index, nil)
	}
	in := c.cluster.indexes[e.Index]
	if in.blocked {
		return &model.Rejection{Verdict: model.TryAgain, Reason: "blocked"}
	}
	key := copyKey(e.ID, e.Routing)
	old, next := in.documents[key], document{version: e.Version, routing: e.Routing, written: time.Now()}
	if e.Op == model.Put {
		if err := json.Unmarshal(e.Body, &next.row); err != nil || next.row.Flaw != sound {
			return &model.Rejection{Verdict: model.Refused, Reason: "mapping error"}
		}
		next.body = e.Body
	}
	if old.version > e.Version && (old.body != nil || time.Since(old.written) < gcDeletes) {
		return &model.Rejection{Verdict: model.Superseded, Current: old.version}
	}
	if e.Op == model.Delete && e.Routing != "" && (old.body == nil || newest(in.documents, e.ID).version > e.Version) {
		next.reached = old.reached // the document is on another shard
	} else if e.Op == model.Delete {
		var deleted bool
		next.reached, deleted = c.table.firstAbsence(e.ID, old.reached)
		if !deleted {
			c.violate("%s/%s went backwards: deleted, though it has existed since commit %d", e.Index, e.ID, old.reached)
		}
	} else {
		var forwards bool
		if next.reached, forwards = c.table.firstShowing(e.ID, next.row, old.reached); !forwards {
			c.violate("%s/%s went backwards: from commit %d to %d", e.Index, e.ID, old.reached, next.row.Commit)
		}
	}
	if c.verbose {
		c.note("  %s: %s %s/%s of commit %d, epoch %d", c.name, e.Op, e.Index, e.ID, next.reached, e.Version.Epoch())
	}
	in.sequence++
	next.sequence = in.sequence
	in.documents[key] = next
	return nil
}

func (c clusterClient) Blocks(ctx context.Context, names []string) (map[string]model.Block, error) {
	blocks := map[string]model.Block{}
	return blocks, c.call(ctx, search, "Blocks", func() error {
		for _, name := range names {
			if in := c.cluster.indexes[name]; in != nil && in.blocked {
				blocks[name] = model.Block{Cause: "blocked"}
			}
		}
		return nil
	})
}

func (c clusterClient) Fetch(ctx context.Context, name string, ids []string, options model.FetchOptions) ([]model.Stored, error) {
	copies, err := c.Copies(ctx, name, ids, []string{""}, options)
	stored := make([]model.Stored, len(ids))
	for i, found := range copies {
		if len(found) > 0 {
			stored[i] = found[0].Stored
		}
	}
	return stored, err
}

func (c clusterClient) List(ctx context.Context, name string, filter model.Filter, cursor model.ListCursor, limit int) (ids []string, _ model.ListCursor, err error) {
	err = c.on(ctx, "List", name, func(in *index) error {
		for id, d := range in.searchable {
			unneeded := slices.ContainsFunc(filter.Unneeded, func(r model.SequenceRange) bool { return r.From <= d.sequence && d.sequence < r.To })
			if d.body != nil && !unneeded && d.sequence > cursor.Sequence && (filter.KeySearch == nil || slices.Contains(filter.KeySearch.Values, strconv.Itoa(d.row.Tag))) {
				ids = append(ids, id)
			}
		}
		slices.SortFunc(ids, func(a, b string) int { return cmp.Compare(in.searchable[a].sequence, in.searchable[b].sequence) })
		cursor.Done = len(ids) < limit
		if !cursor.Done {
			ids = ids[:limit]
			cursor.Sequence = in.searchable[ids[limit-1]].sequence
		}
		for i := range ids {
			ids[i] = strings.TrimSuffix(ids[i], onSecondShard)
		}
		return nil
	})
	return ids, cursor, err
}

func (c clusterClient) Count(ctx context.Context, name string) (count int64, err error) {
	err = c.on(ctx, "Count", name, func(in *index) error {
		for _, d := range in.searchable {
			if d.body != nil {
				count++
			}
		}
		return nil
	})
	return count, err
}

func (c clusterClient) TakeCensus(ctx context.Context, name string, width int) (census model.Census, err error) {
	err = c.on(ctx, "TakeCensus", name, func(in *index) error {
		in.searchable = maps.Clone(in.documents)
		census = model.Census{End: in.sequence + 1, Width: int64(width), Documents: make([]int64, in.sequence/int64(width)+1)}
		for _, d := range in.searchable {
			if d.body != nil {
				census.Documents[d.sequence/census.Width]++
			}
		}
		return nil
	})
	return census, err
}

func (c clusterClient) NextSequence(ctx context.Context, name string) (next int64, err error) {
	err = c.on(ctx, "NextSequence", name, func(in *index) error { next = in.sequence + 1; return nil })
	return next, err
}

func (c clusterClient) Refresh(ctx context.Context, names []string) error {
	for _, name := range names {
		if err := c.on(ctx, "Refresh", name, func(in *index) error { in.searchable = maps.Clone(in.documents); return nil }); err != nil {
			return err
		}
	}
	return nil
}

func (c clusterClient) Describe(ctx context.Context, alias string) (infos []model.IndexInfo, err error) {
	err = c.call(ctx, search, "Describe", func() error {
		for _, name := range slices.Sorted(maps.Keys(c.cluster.indexes)) {
			if aliasOf(name) != alias {
				continue
			}
			in := c.cluster.indexes[name]
			infos = append(infos, model.IndexInfo{Name: name, Identity: strconv.Itoa(in.identity), HasAlias: c.cluster.serves(name), Definition: in.definition, Databases: in.databases})
		}
		return nil
	})
	return infos, err
}

func (c clusterClient) Create(ctx context.Context, g model.Generation, _ []model.Field) error {
	return c.call(ctx, search, "Create", func() error {
		if c.cluster.indexes[g.Index()] != nil {
			return errors.New("the index already exists")
		}
		c.note("%s creates %s", c.name, g.Index())
		c.cluster.create(g.Index(), &g.Definition)
		return nil
	})
}

func (c clusterClient) AddFields(ctx context.Context, g model.Generation, _ []model.Field) error {
	return c.on(ctx, "AddFields", g.Index(), unchanged)
}

func (c clusterClient) FinishLoading(ctx context.Context, g model.Generation) error {
	return c.on(ctx, "FinishLoading", g.Index(), unchanged)
}

func (c clusterClient) PointAlias(ctx context.Context, g model.Generation, _ bool) error {
	return c.on(ctx, "PointAlias", g.Index(), func(*index) error {
		c.note("%s points the alias at %s", c.name, g.Index())
		c.cluster.aliased[g.Alias] = g.Index()
		if c.damage == 0 {
			c.checkSearchable(g.Alias, c.promised[g.Alias], "after the alias moved")
		}
		return nil
	})
}

func (c clusterClient) DeleteIndex(ctx context.Context, name string) error {
	return c.call(ctx, search, "DeleteIndex", func() error {
		c.note("%s deletes %s", c.name, name)
		if c.cluster.serves(name) && c.damage == 0 {
			c.violate("%s was deleted while it had the alias", name)
		}
		c.cluster.drop(name)
		return nil
	})
}
