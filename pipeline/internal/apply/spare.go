package apply

import (
	"bytes"
	"context"
	"hash/maphash"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/target"
	"github.com/tidemark/tidemark/watermark"
)

const (
	// A comparison only saves work. After one that fails, or takes longer than
	// comparePatience, the sink writes everything for compareRest.
	comparePatience = 3 * time.Second
	compareRest     = 5 * time.Second
	// maxComparedBytes bounds the documents that one request asks for.
	maxComparedBytes = 2 << 20
	// storageMaxAge is how long a sink goes by what it knows of an index's ingest pipelines and _source.
	storageMaxAge = time.Minute
)

// sparer takes the writes that would change nothing out of a sink's batches. The package's README gives the reasons for its rules.
type sparer struct {
	config  Config
	memory  memory
	budgets budgets

	restUntil time.Time
	// verbatim is whether the index stores documents as they are sent. That was so at storageRead.
	verbatim    bool
	storageRead time.Time
}

func newSparer(c Config) *sparer {
	return &sparer{config: c, memory: memory{c.Recent, maphash.MakeSeed()}, budgets: budgets{}}
}

// candidate is an event that may need no write.
type candidate struct {
	model.Event
	// repeats is set if the event has the content of the last write, whose version is last.
	repeats bool
	last    watermark.Version
}

// needsBody reports whether only the stored document can tell.
func (c candidate) needsBody() bool { return c.Op == model.Put && !c.repeats }

// isDone reports whether the index is as the event would leave it.
func (c candidate) isDone(stored model.Stored, g *model.Generation) bool {
	switch {
	case c.Op == model.Delete:
		return stored.Body == nil
	case stored.Body == nil, stored.Routing != c.Routing, len(stored.Strays) > 0:
		return false
	case c.repeats:
		return stored.Version == c.last // another program's edit raises it
	case g.Definition.Bookkeeping != "":
		return sameRewritten(c.Body, stored.Body)
	}
	return bytes.Equal(stored.Body, c.Body)
}

// spare removes the events that need no write from a batch of which nothing has been sent.
func (s *sparer) spare(ctx context.Context, b *batch, f filter, listed func(model.Event) bool) {
	maySpare := func(e model.Event) bool { return e.Origin.Sparing != model.SpareNone && !e.Redelivered }
	if time.Now().Before(s.restUntil) || !slices.ContainsFunc(b.pending, maySpare) {
		return
	}
	g, doubt := f.doubtOf(b.pending[0].Index)
	var candidates []candidate
	for _, e := range b.pending {
		if !maySpare(e) || listed(e) {
			continue
		}
		switch last, known, same := s.memory.recall(e); {
		case same: // that write has passed any that were left on their way
			candidates = append(candidates, candidate{e, true, last})
		case known, doubt.covers(e.ID):
		case e.Op == model.Delete, e.Origin.Sparing == model.SpareAny:
			s.budgets.add(e, 1)
			candidates = append(candidates, candidate{Event: e})
		}
	}
	if len(candidates) == 0 {
		return
	}
	done := map[string]bool{}
	err := s.compare(ctx, target.New(g, nil, s.config.Cluster, 0, s.config.Log), candidates, done)
	if err != nil {
		s.config.Log.Debug("cannot compare documents with the index, so they are written", "index", g.Index(), "error", err)
		s.restUntil = time.Now().Add(compareRest)
	}
	var spared []model.Event
	b.pending = slices.DeleteFunc(b.pending, func(e model.Event) bool {
		if done[e.ID] {
			spared = append(spared, e)
		}
		return done[e.ID]
	})
	s.config.Counters.Work.AddEach(spared, model.TableWork{Spared: 1})
	b.advanced = time.Now()
}

// compare adds the ids that need no write to done. It goes in rounds, because what one spares pays for the next.
func (s *sparer) compare(ctx context.Context, t *target.Target, candidates []candidate, done map[string]bool) error {
	if slices.ContainsFunc(candidates, candidate.needsBody) {
		if err := s.readStorage(ctx, t); err != nil {
			return err
		}
	}
	if !s.verbatim {
		candidates = slices.DeleteFunc(candidates, candidate.needsBody)
	}
	for {
		var round []candidate
		size := 0
		candidates = slices.DeleteFunc(candidates, func(c candidate) bool {
			if len(round) > 0 && c.needsBody() != round[0].needsBody() || size > maxComparedBytes || !c.repeats && !s.budgets.spend(c.Event) {
				return false
			}
			if round = append(round, c); c.needsBody() {
				size += len(c.Body)
			}
			return true
		})
		if len(round) == 0 {
			return nil
		}
		if err := s.compareRound(ctx, t, round, done); err != nil {
			return err
		}
	}
}

func (s *sparer) compareRound(ctx context.Context, t *target.Target, round []candidate, done map[string]bool) error {
	ids, fetch := make([]string, len(round)), t.FetchVersions
	for i, c := range round {
		ids[i] = c.ID
	}
	if round[0].needsBody() {
		fetch = t.FetchOnce
	}
	ctx, cancel := context.WithTimeout(ctx, comparePatience)
	defer cancel()
	stored, err := fetch(ctx, ids)
	if err != nil {
		return err
	}
	for i, c := range round {
		if !c.isDone(stored[i], &t.Generation) {
			continue
		}
		done[c.ID] = true
		s.memory.note(c.Event, stored[i].Version)
		s.budgets.add(c.Event, spareReward)
	}
	return nil
}

// readStorage finds out whether _source shows what was sent. An ingest pipeline that doubles a price
// has made 10 of 5, which must not pass for a new price of 10.
func (s *sparer) readStorage(ctx context.Context, t *target.Target) error {
	if time.Since(s.storageRead) < storageMaxAge {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, comparePatience)
	defer cancel()
	storage, err := s.config.Cluster.Storage(ctx, t.Index)
	if err != nil {
		return err
	}
	s.verbatim, s.storageRead = len(storage.Pipelines)+len(storage.Includes)+len(storage.Excludes)+len(storage.Vectors) == 0, time.Now()
	return nil
}

// overtake returns the later of a document's two events, to stand for both. It is written unless they say the same
// and both may be spared: the earlier may be a repair's, and may be delivered again, when only a higher version keeps it out.
func overtake(earlier, later model.Event) model.Event {
	same := earlier.Op == later.Op && earlier.Routing == later.Routing && bytes.Equal(earlier.Body, later.Body)
	if !same || earlier.Origin.Sparing == model.SpareNone || earlier.Redelivered {
		later.Origin.Sparing = model.SpareNone
	}
	return later
}

// doubt is the documents of an index for which a write may be on its way.
type doubt struct {
	all bool
	// reported are sorted lists of ids.
	reported [][]string
}

func (f filter) doubtOf(index string) (g model.Generation, d doubt) {
	g = *f.generations[index]
	d.all = time.Now().Before(g.InDoubtUntil)
	for _, w := range f.lateWrites {
		if w.Index == index {
			d.all, d.reported = d.all || len(w.IDs) == 0, append(d.reported, w.IDs)
		}
	}
	return g, d
}

func (d doubt) covers(id string) bool {
	return d.all || slices.ContainsFunc(d.reported, func(ids []string) bool {
		_, found := slices.BinarySearch(ids, id)
		return found
	})
}
