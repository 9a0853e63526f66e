package simulation

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/watermark"
)

// gcDeletes is how long the index remembers a delete's version. Like the real
// setting, it must exceed the longest freeze.
const gcDeletes = 10 * time.Second

type cluster struct {
	indexes  map[string]*index
	aliased  string
	identity int
}

type index struct {
	identity   int
	definition *model.Definition
	databases  model.Databases
	// Searches see only what was refreshed, and nothing refreshes by itself.
	documents, searchable map[string]document
	sequence              int64
	blocked               bool
}

type document struct {
	body     []byte // nil once deleted
	row      row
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
	if c.aliased == name {
		c.aliased = ""
	}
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
	old, next := in.documents[e.ID], document{version: e.Version, written: time.Now()}
	if e.Op == model.Put {
		if err := json.Unmarshal(e.Body, &next.row); err != nil || next.row.Flaw != sound {
			return &model.Rejection{Verdict: model.Refused, Reason: "mapping error"}
		}
		next.body, next.reached = e.Body, next.row.Commit
	}
	if old.version > e.Version && (old.body != nil || time.Since(old.written) < gcDeletes) {
		return &model.Rejection{Verdict: model.Superseded, Current: old.version}
	}
	if e.Op == model.Delete {
		var deleted bool
		next.reached, deleted = c.table.firstAbsence(e.ID, old.reached)
		if !deleted {
			c.violate("%s/%s went backwards: deleted, though it has existed since commit %d", e.Index, e.ID, old.reached)
		}
	} else if next.reached < old.reached {
		c.violate("%s/%s went backwards: from commit %d to %d", e.Index, e.ID, old.reached, next.reached)
	}
	if c.verbose {
		c.note("  %s: %s %s/%s of commit %d, epoch %d", c.name, e.Op, e.Index, e.ID, next.reached, e.Version.Epoch())
	}
	in.sequence++
	next.sequence = in.sequence
	in.documents[e.ID] = next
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
	stored := make([]model.Stored, len(ids))
	return stored, c.on(ctx, "Fetch", name, func(in *index) error {
		var size int64
		for i, id := range ids {
			d := in.documents[id]
			if d.body == nil {
				continue
			}
			stored[i] = model.Stored{Body: d.body, Version: d.version}
			if options.WithoutBodies {
				stored[i].Body = []byte("{}")
			}
			size += int64(len(stored[i].Body))
		}
		if options.MaxBytes > 0 && size > options.MaxBytes {
			return model.ErrBatchTooLarge
		}
		return nil
	})
}

// ShardRoutings returns one routing, since an index has one shard.
func (c clusterClient) ShardRoutings(ctx context.Context, name string) ([]string, error) {
	return []string{"0"}, c.on(ctx, "ShardRoutings", name, unchanged)
}

func (c clusterClient) Copies(ctx context.Context, name string, ids, routings []string, options model.FetchOptions) ([][]model.Copy, error) {
	stored, err := c.Fetch(ctx, name, ids, options)
	copies := make([][]model.Copy, len(ids))
	for i, s := range stored {
		if s.Body != nil {
			copies[i] = []model.Copy{{Stored: s, Via: routings[0]}}
		}
	}
	return copies, err
}

func (c clusterClient) List(ctx context.Context, name string, filter model.Filter, cursor model.ListCursor, limit int) (ids []string, _ model.ListCursor, err error) {
	err = c.on(ctx, "List", name, func(in *index) error {
		for id, d := range in.searchable {
			if d.body != nil && d.sequence > cursor.Sequence && (filter.Holders == nil || slices.Contains(filter.Holders.Values, strconv.Itoa(d.row.Tag))) {
				ids = append(ids, id)
			}
		}
		slices.SortFunc(ids, func(a, b string) int { return cmp.Compare(in.searchable[a].sequence, in.searchable[b].sequence) })
		cursor.Done = len(ids) < limit
		if !cursor.Done {
			ids = ids[:limit]
			cursor.Sequence = in.searchable[ids[limit-1]].sequence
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

func (c clusterClient) Refresh(ctx context.Context, names []string) error {
	for _, name := range names {
		if err := c.on(ctx, "Refresh", name, func(in *index) error { in.searchable = maps.Clone(in.documents); return nil }); err != nil {
			return err
		}
	}
	return nil
}

func (c clusterClient) Describe(ctx context.Context, _ string) (infos []model.IndexInfo, err error) {
	err = c.call(ctx, search, "Describe", func() error {
		for _, name := range slices.Sorted(maps.Keys(c.cluster.indexes)) {
			in := c.cluster.indexes[name]
			infos = append(infos, model.IndexInfo{Name: name, Identity: strconv.Itoa(in.identity), HasAlias: name == c.cluster.aliased, Definition: in.definition, Databases: in.databases})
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
		c.cluster.aliased = g.Index()
		if c.damage == 0 {
			c.checkSearchable(c.vouched, "after the alias moved")
		}
		return nil
	})
}

func (c clusterClient) DeleteIndex(ctx context.Context, name string) error {
	return c.call(ctx, search, "DeleteIndex", func() error {
		c.note("%s deletes %s", c.name, name)
		if name == c.cluster.aliased && c.damage == 0 {
			c.violate("%s was deleted while it had the alias", name)
		}
		c.cluster.drop(name)
		return nil
	})
}

// checkSearchable holds the alias to what a wait promises for a commit.
func (w *world) checkSearchable(commit int, when string) {
	name := w.cluster.aliased
	in := w.cluster.indexes[name]
	if in == nil {
		w.violate("%s there is no alias", when)
		return
	}
	for _, id := range w.table.ids() {
		want, key := w.table.at(id, commit), documentKey{name, id}
		covers := func(d document) bool {
			if d.body != nil {
				return d.row.Commit >= want.Commit
			}
			_, absent := w.table.firstAbsence(id, commit)
			return absent
		}
		// A failure is cleared when the write that mends it is made, not refreshed.
		_, listed := w.store.failures[key]
		if !listed && !covers(in.searchable[id]) && (!w.store.everListed[key] || !covers(in.documents[id])) {
			w.violate("%s a search of %s/%s misses commit %d; it finds %s", when, name, id, want.Commit, in.searchable[id].body)
		}
	}
}

// checkEqual holds an index to a table that has stopped changing.
func (w *world) checkEqual(name string) {
	for _, id := range w.table.ids() {
		want, got := w.table.latest(id), w.cluster.indexes[name].documents[id]
		if _, listed := w.store.failures[documentKey{name, id}]; want.exists && want.Flaw != sound {
			if !listed {
				w.violate("at the end %s/%s is neither written nor listed as a failure", name, id)
			}
		} else if want.exists != (got.body != nil) || want.exists && got.row.Commit != want.Commit {
			w.violate("at the end %s/%s is %q, and the table has %+v", name, id, got.body, want)
		}
	}
}
