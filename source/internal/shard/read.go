package shard

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/adapt"
	"github.com/tidemark/tidemark/watermark"
)

const (
	// maxBatchBytes bounds a batch of several documents, as each shard's plan bounds its own part.
	maxBatchBytes = 3 << 20
	// The shards are asked one after another, so a row that moves can slip past one round.
	roundsToBeAbsent = 2
	maxRounds        = 5
)

// batch is one call of Read.
type batch struct {
	ids       []string
	documents []model.Document
	bytes     int
	// read is how one shard is asked.
	read func(*adapt.Plan, context.Context, []string) ([]model.Document, error)
}

// Read implements model.Plan. Each document comes from one view of one shard.
func (p *Plan) Read(ctx context.Context, ids []string) ([]model.Document, error) {
	return p.read(ctx, &batch{ids: ids, read: (*adapt.Plan).Read}, make([]*shard, len(ids)))
}

// ReadRange implements model.Plan.
func (p *Plan) ReadRange(ctx context.Context, page model.Page) ([]model.Document, error) {
	holders := make([]*shard, len(page.IDs))
	for i, name := range page.Shards {
		if s := p.byName[name]; s != nil && s.plan != nil {
			holders[i] = s
		}
	}
	return p.read(ctx, &batch{ids: page.IDs, read: (*adapt.Plan).ReadRange}, holders)
}

// read asks only holders[i] for an id, if that is set.
func (p *Plan) read(ctx context.Context, b *batch, holders []*shard) ([]model.Document, error) {
	b.documents = make([]model.Document, len(b.ids))
	known := map[*shard][]int{}
	var sought []int
	for i, id := range b.ids {
		holder, candidates := holders[i], 1
		if holder == nil {
			holder, candidates = p.candidates(id)
		}
		if candidates == 1 {
			known[holder] = append(known[holder], i)
		} else if candidates > 1 {
			sought = append(sought, i)
		}
	}
	if err := b.readEach(ctx, known); err != nil {
		return nil, err
	}
	b.read = (*adapt.Plan).Read // ids whose shard must be sought are no range
	if err := p.seek(ctx, b, sought); err != nil {
		return nil, err
	}
	p.noteGaps(b)
	p.keepDigits(b.documents)
	return b.documents, nil
}

// candidates counts the readable shards that could hold an id, and returns one of them.
func (p *Plan) candidates(id string) (one *shard, count int) {
	for g := range p.owners.of(id) {
		if len(g.readable) > 0 {
			one, count = g.readable[0], count+len(g.readable)
		}
	}
	return one, count
}

func (b *batch) readEach(ctx context.Context, placesOf map[*shard][]int) error {
	for s, places := range placesOf {
		documents, err := b.read(s.plan, ctx, pick(b.ids, places))
		if err != nil {
			return err
		}
		for i, document := range documents {
			b.documents[places[i]], b.bytes = document, b.bytes+len(document.Body)
		}
		if b.bytes > maxBatchBytes && len(places) < len(b.ids) {
			return model.ErrBatchTooLarge
		}
	}
	return nil
}

func pick(ids []string, places []int) []string {
	return lists.Map(places, func(place int) string { return ids[place] })
}

func absent(d model.Document) bool { return d.Body == nil && !d.Expired && d.Failure == "" }

// seek reads the ids that several shards could hold. One that is still on the move after
// maxRounds counts as absent, and its last move comes through the feed.
func (p *Plan) seek(ctx context.Context, b *batch, places []int) error {
	misses := map[int]int{}
	for round := 0; round < maxRounds && len(places) > 0; round++ {
		holders := map[int][]*shard{}
		err := p.probe(ctx, b.ids, places, func(place int, s *shard) bool {
			holders[place] = append(holders[place], s)
			return true
		})
		if err != nil {
			return err
		}
		sole := map[*shard][]int{}
		for _, place := range places {
			switch found := holders[place]; len(found) {
			case 0:
				misses[place]++
			case 1:
				misses[place], sole[found[0]] = 0, append(sole[found[0]], place)
			default:
				slices.SortFunc(found, func(a, b *shard) int { return strings.Compare(a.name, b.name) })
				b.documents[place].Failure = fmt.Sprintf("several shards hold this id: %s; delete all but one of the rows, or give id a part that names the shard", names(found))
			}
		}
		if err := b.readEach(ctx, sole); err != nil {
			return err
		}
		places = slices.DeleteFunc(places, func(place int) bool { return !absent(b.documents[place]) || misses[place] == roundsToBeAbsent })
	}
	return nil
}

// probe asks each shard that could hold the ids at places. It looks no further for one once found returns false.
func (p *Plan) probe(ctx context.Context, ids []string, places []int, found func(place int, in *shard) (goOn bool)) error {
	placesOf := map[*group][]int{}
	for _, place := range places {
		for g := range p.owners.of(ids[place]) {
			placesOf[g] = append(placesOf[g], place)
		}
	}
	for g, open := range placesOf {
		for i, first := 0, int(g.lastHit.Load()); i < len(g.readable) && len(open) > 0; i++ {
			at := (first + i) % len(g.readable)
			s := g.readable[at]
			present, err := s.present(ctx, pick(ids, open))
			if err != nil {
				return err
			}
			if len(present) > 0 {
				g.lastHit.Store(int64(at))
				open = slices.DeleteFunc(open, func(place int) bool { return present[ids[place]] && !found(place, s) })
			}
		}
	}
	return nil
}

// present may change ids.
func (s *shard) present(ctx context.Context, ids []string) (map[string]bool, error) {
	if !s.plan.IDs.Plain() {
		ids = slices.DeleteFunc(ids, func(id string) bool { return !s.plan.CouldHold(id) })
	}
	lacking, err := s.plan.Absent(ctx, ids)
	if err != nil || len(lacking) == len(ids) {
		return nil, err
	}
	present := map[string]bool{}
	for _, id := range ids {
		present[id] = true
	}
	for _, id := range lacking {
		delete(present, id)
	}
	return present, nil
}

// noteGaps keeps a shard that cannot be asked from being taken for one that lacks the row.
func (p *Plan) noteGaps(b *batch) {
	for i := 0; i < len(b.ids) && len(p.gaps) > 0; i++ {
		if gap := p.gapFor(b.ids[i]); gap != nil && absent(b.documents[i]) {
			b.documents[i].Unknown = gap.whyUnknown()
		}
	}
}

func (p *Plan) gapFor(id string) *shard {
	gap := p.owners.gapFor(id)
	if gap != nil && gap.down {
		p.missed()
	}
	return gap
}

// MayBeDown implements model.Plan.
func (p *Plan) MayBeDown(id string) bool {
	gap := p.owners.gapFor(id)
	return gap != nil && gap.down
}

func (s *shard) whyUnknown() string {
	if s.down {
		return "server " + s.Server + " may hold it, and is down"
	}
	return fmt.Sprintf("%s may hold it, and cannot be read: %v", s.name, s.problem)
}

// Absent implements model.Plan. It may return the id of a row on the move.
func (p *Plan) Absent(ctx context.Context, ids []string) ([]string, error) {
	var places []int
	for i, id := range ids {
		if (p.concerned == nil || p.concerned.gapFor(id) != nil) && p.gapFor(id) == nil {
			places = append(places, i)
		}
	}
	held := map[int]bool{}
	err := p.probe(ctx, ids, places, func(place int, _ *shard) bool {
		held[place] = true
		return false
	})
	return pick(ids, slices.DeleteFunc(places, func(place int) bool { return held[place] })), err
}

// Resolve implements model.Plan. A shard that has gone or cannot be read gets a job of its own.
func (p *Plan) Resolve(ctx context.Context, lookup model.Lookup, cursor *watermark.Cursor, limit int) ([]string, error) {
	if s := p.byName[lookup.Shard]; s != nil && s.plan != nil {
		return s.plan.Resolve(ctx, lookup, cursor, limit)
	}
	p.PassOver()
	return nil, nil
}
