// Package leader stands for the lease, and wires each term from the other packages.
package leader

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/pipeline/internal/apply"
	"github.com/tidemark/tidemark/pipeline/internal/delegate"
	"github.com/tidemark/tidemark/pipeline/internal/generation"
	"github.com/tidemark/tidemark/pipeline/internal/identity"
	"github.com/tidemark/tidemark/pipeline/internal/inbox"
	"github.com/tidemark/tidemark/pipeline/internal/job"
	"github.com/tidemark/tidemark/pipeline/internal/lease"
	"github.com/tidemark/tidemark/pipeline/internal/vector"
	"github.com/tidemark/tidemark/watermark"
)

// Config is what a process leads with.
type Config struct {
	ID      string
	Indexes map[string]model.Definition
	// Started is when Indexes were read.
	Started  time.Time
	Tuning   model.Tuning
	Database model.Database
	Cluster  model.Cluster
	Store    model.Store
	// Transport is nil when events stay in the process.
	Transport model.Transport
	Inbox     *inbox.Inbox
	Sinks     apply.Config
	Embedder  *vector.Embedder
	Notices   *generation.Notices
	Guard     *identity.Guard
	Log       *slog.Logger
}

// Leader leads a pipeline whenever it can.
type Leader struct {
	config Config
	// campaigning admits one campaign. Two would share an id, and so depose each other.
	campaigning *semaphore.Weighted
	candidate   *lease.Candidate
	// chooser is nil unless capture can be spread.
	chooser *delegate.Chooser
	// lastReads is what this process's last term saw of the servers, which it may have failed to store.
	lastReads termReads
	// tookOver is when the process last took a lease that its owner had not given up.
	tookOver time.Time
}

type termReads struct {
	epoch   watermark.Epoch
	servers map[string]model.LastRead
}

// New returns a leader that does nothing until it campaigns.
func New(c Config) *Leader {
	return &Leader{
		config: c, campaigning: semaphore.NewWeighted(1), chooser: newChooser(c),
		candidate: &lease.Candidate{ID: c.ID, Duration: c.Tuning.Lease, Store: c.Store, Traits: job.Traits, Admit: c.Guard.AdmitCandidate, Log: c.Log},
	}
}

// Campaign says how to stand.
type Campaign struct {
	// LocalSink is set if this process also applies Kafka's events.
	LocalSink bool
	// ForgetPosition starts the feed at the server's present.
	ForgetPosition bool
	// Quiet is for a process that is soon gone. It neither says that it stands by, nor captures for another leader.
	Quiet bool
	// Adopting is for a process that takes over names one after another.
	Adopting bool
	// Elected is called at the start of each term.
	Elected func()
}

// Run leads one term after another, until ctx ends or a fault needs an operator.
// While another call of Run is under way, it stands by.
func (l *Leader) Run(ctx context.Context, c Campaign) error {
	if l.campaigning.Acquire(ctx, 1) != nil {
		return nil
	}
	defer l.campaigning.Release(1)
	if l.chooser != nil && !c.Quiet {
		var offer sync.WaitGroup
		offering, stop := context.WithCancel(ctx)
		offer.Go(func() { delegate.Offer(offering, l.chooser.Config) })
		defer offer.Wait()
		defer stop()
	}
	log, pause := l.config.Log, retry.NewBackOff()
	var last *lease.Holder
	for {
		began := time.Now()
		t, err := l.beginTerm(ctx, c)
		if errors.Is(err, errSlowLease) {
			continue
		}
		if err == nil {
			last, c.ForgetPosition = t.lease, false
			c.Elected()
			err = t.run(ctx)
			l.lastReads = termReads{t.lease.Epoch(), t.source.LastReads()}
		}
		if ctx.Err() != nil || model.NeedsOperator(err) {
			if !model.NeedsOperator(err) {
				err = nil
			}
			if last != nil {
				err = errors.Join(err, last.Release(ctx))
			}
			return err
		}
		if t != nil {
			if err := t.lease.SaveLast(ctx); err != nil {
				log.Warn("cannot save before planning again", "error", err)
			}
		}
		switch {
		case errors.Is(err, model.ErrConflict):
		case errors.Is(err, model.ErrReplan), errors.Is(err, watermark.ErrEpochSpent):
			log.Info(err.Error())
		default:
			log.Warn("not leading just now; trying again", "error", err)
		}
		if time.Since(began) > time.Second || model.IsError[*model.AlteredError](err) {
			pause.Reset()
		}
		_ = async.Sleep(ctx, pause.NextBackOff()) // the next round sees that ctx has ended
	}
}

// While a slow claim of the lease is on its way, another process can lead with
// the same epoch and then lose its state. So the claimant takes a second epoch.
const promptLease = 100 * time.Millisecond

var errSlowLease = errors.New("the lease took long to claim")

func (l *Leader) beginTerm(ctx context.Context, c Campaign) (_ *term, err error) {
	config := l.config
	vacancy, err := l.candidate.AwaitVacancy(ctx, c.Quiet)
	if err != nil {
		return nil, err
	}
	vacancy.State.NoteStoppedReading(l.lastReads.epoch, l.lastReads.servers)
	source, err := config.Guard.BeginTerm(ctx, vacancy.State, c.ForgetPosition)
	if err != nil {
		l.reportMySQL(ctx, c, vacancy, err)
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, source.Close())
		}
	}()
	if err := config.Store.Prepare(ctx); err != nil {
		return nil, err
	}
	storeIdentity, err := config.Store.Identity(ctx)
	if err != nil {
		return nil, err
	}
	vacancy.State.NoteStoreIdentity(storeIdentity)
	asked, topic := time.Now(), ""
	if config.Transport != nil {
		topic = config.Transport.Topic()
	}
	clock, err := source.Now(ctx)
	if err != nil {
		l.reportMySQL(ctx, c, vacancy, err)
		return nil, err
	}
	holder, err := l.candidate.Take(ctx, vacancy, topic, clock)
	if err != nil {
		return nil, err
	}
	if vacancy.Owner != "" && vacancy.Owner != config.ID {
		l.tookOver = time.Now()
	}
	if vacancy.Owner != config.ID && time.Since(asked) > promptLease {
		return nil, errSlowLease
	}
	return &term{
		config: config, lease: holder, source: source, chooser: l.chooser,
		localSink: c.LocalSink, adopting: c.Adopting, shortLived: c.Quiet, tookOver: l.tookOver,
	}, nil
}
