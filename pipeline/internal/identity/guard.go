// Package identity keeps a pipeline to its databases. The state records what the pipeline follows, and
// a process leads, stands by or asks for a change only if its own databases continue those.
package identity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

const (
	// answerLimit is how long the servers have to say who they are.
	answerLimit = 5 * time.Second
	// commandPatience is how long a command waits for a replica to catch up, or a leader to notice a failover.
	commandPatience = 20 * time.Second
	lookInterval    = 500 * time.Millisecond
	// A leader that reads on so many times after we saw another server is not about to fail over. The first may be old news.
	advancesOfAHealthyLeader = 3
)

var errNotAsked = errors.New("it was not asked")

// Guard is one process's check.
type Guard struct {
	// ID is the process's name in the lease, and Aliases are its indexes.
	ID       string
	Aliases  []string
	Database model.Database
	Cluster  model.Cluster
	Store    model.Store
	Log      *slog.Logger

	readerAdmitted atomic.Bool
	leftOut        sync.Once

	mu sync.Mutex
	// admitted is the last record that the process was seen to continue, and reached has the servers that it then found.
	admitted model.Databases
	reached  map[string]string
}

// AdmitCommand returns nil if a command may change the pipeline. It needs no MySQL if the addresses are the recorded ones.
func (g *Guard) AdmitCommand(ctx context.Context) error {
	began := time.Now()
	return g.await(ctx, func(doubt Pair, _ model.Lease) (bool, error) {
		switch {
		case doubt.Verdict == Down:
			return true, nil
		case doubt.Verdict == Unreachable:
			return true, fmt.Errorf("%s: %s: %w", doubt.Now.Key(), doubt.Difference(), doubt.Now.Err)
		}
		return time.Since(began) > commandPatience, doubt.refusal()
	})
}

// AdmitCandidate returns nil once a process may stand by, or nobody leads. BeginTerm then decides whether it may lead.
func (g *Guard) AdmitCandidate(ctx context.Context) error {
	var announce sync.Once
	return g.await(ctx, func(doubt Pair, lease model.Lease) (bool, error) {
		if !g.ledByAnother(lease) {
			return true, nil
		}
		announce.Do(func() { g.Log.Info("waiting to see whether this is the leader's database: " + doubt.Difference()) })
		return model.NeedsOperator(doubt.Now.Err), doubt.Now.Err
	})
}

// AdmitReader is for work that needs no MySQL of its own, as a wait's or a sink's. It refuses only what is certainly another database.
func (g *Guard) AdmitReader(ctx context.Context) error {
	if g.readerAdmitted.Load() {
		return nil
	}
	doc, err := g.load(ctx)
	if err != nil {
		return err
	}
	record := stored(doc)
	c := g.compare(record, doc.Checkpoint, g.unasked(record))
	if c.Worst.Verdict == Unreachable {
		c = g.compare(record, doc.Checkpoint, g.ask(ctx, record))
	}
	if c.Worst.Verdict == Other {
		return c.Refusal()
	}
	g.readerAdmitted.Store(true)
	return nil
}

// await looks until the process is admitted or refused, or until giveUp, which is told each doubt, ends it with an outcome.
func (g *Guard) await(ctx context.Context, giveUp func(Pair, model.Lease) (bool, error)) error {
	var (
		judged model.Databases
		// checkpoint stays as first seen, or a replica that is always a little behind would never hold it.
		checkpoint model.Position
		readTo     time.Time
		advances   int
	)
	for {
		doc, err := g.load(ctx)
		if err != nil {
			return err
		}
		record, err := g.record(ctx, doc)
		if err != nil || len(record.Followed) == 0 || g.isAdmitted(record) {
			return err
		}
		if !record.Equal(judged) {
			judged, checkpoint, advances = record, doc.Checkpoint, -1
		}
		c, led := g.compare(record, checkpoint, g.unasked(record)), g.ledByAnother(doc.Lease)
		if c.Worst.Verdict == Down && !led { // whichever server has the address is the pipeline's
			return c.Refusal()
		}
		c = g.compare(record, checkpoint, g.ask(ctx, record))
		// A missing server is reported last: the way on for that must not be offered to another database.
		switch verdict := c.Worst.Verdict; {
		case ctx.Err() != nil:
			return ctx.Err()
		case verdict == Continues && len(c.Missing) == 0:
			g.admit(record, c.Next)
			return nil
		case verdict == Continues, verdict == Other, verdict == Failover && !led:
			return c.Refusal()
		case verdict == Failover:
			if now := leaderReadTo(doc.Health, c.Worst.Was.Name); advances < 0 || now.After(readTo) {
				readTo, advances = now, advances+1
			}
			if advances >= advancesOfAHealthyLeader {
				return c.Worst.refusal()
			}
		}
		if ended, outcome := giveUp(c.Worst, doc.Lease); ended {
			return cmp.Or(outcome, c.Refusal())
		}
		if err := async.Sleep(ctx, lookInterval); err != nil {
			return err
		}
	}
}

// leaderReadTo returns a time that moves only while the leader reads the server of that name.
func leaderReadTo(health model.Health, name string) time.Time {
	if health.Servers != nil {
		for _, server := range *health.Servers {
			if server.Name == name {
				return server.ReadTo
			}
		}
	}
	if health.ReadTo.After(health.SyncedTo) {
		return health.ReadTo
	}
	return health.SyncedTo
}

// BeginTerm connects, and puts the databases in the state's record, unless they are not the pipeline's.
// It judges the very connections that the term is to use. With forget, it drops the position once that has served as proof.
func (g *Guard) BeginTerm(ctx context.Context, s *state.State, forget bool) (model.Source, error) {
	doc := s.Document()
	record, err := g.record(ctx, doc)
	if err != nil {
		return nil, err
	}
	if err := g.compare(record, doc.Checkpoint, g.unasked(record)).Refusal(); err != nil {
		return nil, err
	}
	if forget {
		s.ForgetPosition()
	}
	g.Database.LeaveOut(record.Removed)
	source, err := g.Database.Connect(ctx, s.ResumePosition())
	if refusal, answered := errors.AsType[*model.RefusalError](err); answered && !refusal.Login {
		// Connect would wait for ever for an unrelated server to catch up.
		if mismatch := g.compare(record, doc.Checkpoint, g.ask(ctx, record)).Refusal(); mismatch != nil {
			return nil, mismatch
		}
	}
	if err != nil {
		return nil, err
	}
	found, err := source.Identify(ctx)
	c := g.compare(record, doc.Checkpoint, found)
	if err == nil {
		err = c.Refusal()
	}
	if err == nil && c.Worst.Verdict > Failover {
		err = &model.RefusalError{Err: errors.New(c.Worst.Difference())}
	}
	if err != nil {
		return nil, errors.Join(err, source.Close())
	}
	if len(c.Returning) > 0 {
		g.leftOut.Do(func() {
			g.Log.Warn("leaving out servers that `tidemark apply` has removed; take them out of this file, or apply it", "servers", c.Returning)
		})
	}
	s.NoteDatabases(c.Next)
	g.admit(c.Next, c.Next)
	return source, nil
}

// Compare asks the servers, and says how they differ from the record.
func (g *Guard) Compare(ctx context.Context) (Comparison, error) {
	doc, err := g.load(ctx)
	if err != nil {
		return Comparison{}, err
	}
	record, err := g.record(ctx, doc)
	if err != nil {
		return Comparison{}, err
	}
	return g.compare(record, doc.Checkpoint, g.ask(ctx, record)), ctx.Err()
}

func (g *Guard) compare(record model.Databases, checkpoint model.Position, found []model.Identification) Comparison {
	g.mu.Lock()
	reached := maps.Clone(g.reached)
	g.mu.Unlock()
	c := compare(record, checkpoint, found, reached)
	for _, id := range g.Database.Configured() {
		if slices.Contains(record.Removed, id.Name) {
			c.Returning = append(c.Returning, id.Name)
		}
	}
	return c
}

// unasked is what the configuration alone shows.
func (g *Guard) unasked(record model.Databases) (found []model.Identification) {
	for _, id := range g.Database.Configured() {
		if !slices.Contains(record.Removed, id.Name) {
			found = append(found, model.Identification{DatabaseID: id, Err: errNotAsked})
		}
	}
	return found
}

func (g *Guard) ask(ctx context.Context, record model.Databases) []model.Identification {
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	g.Database.LeaveOut(record.Removed)
	return g.Database.Identify(ctx)
}

func (g *Guard) load(ctx context.Context) (model.State, error) {
	return retry.Value(ctx, g.Log, "read the pipeline's state", func() (model.State, error) {
		doc, _, err := g.Store.State().Load(ctx)
		return doc, err
	})
}

func (g *Guard) ledByAnother(lease model.Lease) bool {
	return state.Alive(lease) && lease.Owner != g.ID
}

func (g *Guard) isAdmitted(record model.Databases) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.admitted.Equal(record)
}

func (g *Guard) admit(record, own model.Databases) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.admitted, g.reached = record, map[string]string{}
	for _, id := range own.Followed {
		g.reached[id.Name] = id.Server
	}
}
