package lease

import (
	"context"
	"log/slog"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/pipeline/internal/state"
	"github.com/tidemark/tidemark/watermark"
)

// Candidate is one process's standing for the lease, across its terms.
type Candidate struct {
	ID       string
	Duration time.Duration
	Store    model.Store
	Traits   func(model.JobKind) state.Traits
	// Admit fails if the process may not stand by. It is asked once for each leader.
	Admit func(context.Context) error
	Log   *slog.Logger

	// newestEpoch is the highest that was seen stored.
	newestEpoch watermark.Epoch
	// wentBack is set from a sight of an older state until there is a newer epoch.
	wentBack bool
}

// Vacancy is a stored state whose lease may be taken.
type Vacancy struct {
	State *state.State
	// Owner is who held the lease last, or "" if it was given up.
	Owner string
	stamp model.Stamp
}

// AwaitVacancy returns once the lease is free, expired or our own. Expiry is judged
// on our own clock, by the state not changing. Unless quiet, it logs whom it waits for.
func (c *Candidate) AwaitVacancy(ctx context.Context, quiet bool) (Vacancy, error) {
	var (
		watched   model.Stamp
		since     = time.Now()
		announced string
	)
	for {
		var doc model.State
		var stamp model.Stamp
		failed := false
		err := retry.Do(ctx, c.Log, "read the pipeline's state", func() (err error) {
			doc, stamp, err = c.Store.State().Load(ctx)
			failed = failed || err != nil
			return err
		})
		if err != nil {
			return Vacancy{}, err
		}
		if doc.Epoch != c.newestEpoch {
			c.wentBack, c.newestEpoch = doc.Epoch < c.newestEpoch, max(c.newestEpoch, doc.Epoch)
		}
		// The leader could not renew while the store was down either.
		if stamp != watched || failed {
			watched, since = stamp, time.Now()
		}
		lease, unchanged := doc.Lease, time.Since(since)
		longDead := !state.Alive(lease) && unchanged > 2*renewalInterval(lease.Duration)
		// The leader of a state that was lost writes on until StillOwner asks again.
		lostLeader := doc.Epoch < c.newestEpoch && unchanged < c.Duration/2
		if !lostLeader && (lease.Owner == "" || lease.Owner == c.ID || unchanged > lease.Duration || longDead) {
			s := state.New(doc, c.Traits)
			if c.wentBack {
				s.NoteRestore(c.newestEpoch)
			}
			return Vacancy{State: s, Owner: lease.Owner, stamp: stamp}, nil
		}
		if announced != lease.Owner && !quiet && !lostLeader {
			if err := c.Admit(ctx); err != nil {
				return Vacancy{}, err
			}
			announced = lease.Owner
			c.Log.Info("standing by: another process holds the lease", "leader", lease.Owner)
		}
		if err := async.Sleep(ctx, 200*time.Millisecond); err != nil {
			return Vacancy{}, err
		}
	}
}

// Take starts a new epoch, whose events go to topic. clock is MySQL's. It returns
// ErrConflict if someone was quicker.
func (c *Candidate) Take(ctx context.Context, v Vacancy, topic string, clock time.Time) (*Holder, error) {
	v.State.TakeLease(c.ID, c.Duration, clock)
	v.State.UseTopic(topic)
	began, doc := time.Now(), v.State.Document()
	if err := c.Store.State().Save(ctx, doc, v.stamp); err != nil {
		return nil, err
	}
	c.newestEpoch, c.wentBack = doc.Epoch, false
	return &Holder{
		owner: c.ID, duration: c.Duration, store: c.Store, log: c.Log, epoch: doc.Epoch,
		saving: semaphore.NewWeighted(1), saved: doc.Revision, state: v.State, renewed: began,
	}, nil
}

func renewalInterval(lease time.Duration) time.Duration { return min(time.Second, lease/4) }
