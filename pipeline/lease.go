package pipeline

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/watermark"
)

// keeper holds the leader's working copy of the state and saves it. Saving is
// what renews the lease.
type keeper struct {
	options *Options
	owner   string
	epoch   watermark.Epoch

	saving chan struct{} // holds the one save in progress, so revisions rise
	saved  uint64        // the last revision known to be stored

	// restores counts the times that the stored state was found to have gone back.
	restores atomic.Int64

	mu      sync.Mutex
	state   State
	renewed time.Time // when the last successful save was begun
	// published reports the transport's offsets. They are read under mu, so
	// they cover everything that the state calls confirmed.
	published func() TransportState
}

// awaitVacancy returns the state once its lease is free, expired or our own.
// Expiry is judged on our own clock, by the state not changing.
func (n *Node) awaitVacancy(ctx context.Context, quiet bool) (State, Stamp, error) {
	o := n.options
	var (
		watched   Stamp
		since     = time.Now()
		announced string
	)
	for {
		var state State
		var stamp Stamp
		failed := false
		err := Retry(ctx, o.Log, "read the pipeline's state", func() (err error) {
			state, stamp, err = o.Store.LoadState(ctx)
			failed = failed || err != nil
			return err
		})
		if err != nil {
			return state, stamp, err
		}
		if state.Epoch != n.newestEpoch {
			n.wentBack, n.newestEpoch = state.Epoch < n.newestEpoch, max(n.newestEpoch, state.Epoch)
		}
		// The leader could not renew while the store was down either.
		if stamp != watched || failed {
			watched, since = stamp, time.Now()
		}
		lease, unchanged := state.Lease, time.Since(since)
		longDead := !lease.alive() && unchanged > 2*renewalInterval(lease.Duration)
		// The leader of a state that was lost writes on until stillOwner asks again.
		lostLeader := state.Epoch < n.newestEpoch && unchanged < o.Lease/2
		if !lostLeader && (lease.Owner == "" || lease.Owner == n.id || unchanged > lease.Duration || longDead) {
			return state, stamp, nil
		}
		if announced != lease.Owner && !quiet && !lostLeader {
			announced = lease.Owner
			o.Log.Info("standing by: another process holds the lease", "leader", lease.Owner)
		}
		if err := sleep(ctx, 200*time.Millisecond); err != nil {
			return state, stamp, err
		}
	}
}

func renewalInterval(lease time.Duration) time.Duration { return min(time.Second, lease/4) }

// takeLease starts a new epoch. It returns ErrConflict if someone was quicker.
func takeLease(ctx context.Context, o *Options, owner string, state State, stamp Stamp, clock time.Time) (*keeper, error) {
	state.Epoch = watermark.NextEpoch(max(state.Epoch, state.Floor), clock)
	state.Revision++
	if state.Lease.Owner != owner {
		state.Health.takeOver()
	}
	state.Lease = Lease{Owner: owner, RenewedAt: time.Now(), Duration: o.Lease}
	topic := ""
	if o.Transport != nil {
		topic = o.Transport.Topic()
	}
	if state.Transport.Topic != topic {
		if state.Transport.Topic != "" {
			state.doubtAll("Kafka topic " + state.Transport.Topic + " is no longer used and may hold unwritten events")
		}
		state.Transport = TransportState{Topic: topic, Since: state.Epoch}
	}
	began := time.Now()
	if err := o.Store.SaveState(ctx, state, stamp); err != nil {
		return nil, err
	}
	return &keeper{
		options: o, owner: owner, epoch: state.Epoch, state: state,
		saving: make(chan struct{}, 1), saved: state.Revision, renewed: began,
	}, nil
}

// with runs use on the working state, which it must not keep.
func (k *keeper) with(use func(*State)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	use(&k.state)
}

func (k *keeper) snapshot() State {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.state.clone()
}

// save stores the working state, trying until it succeeds or the lease is lost.
func (k *keeper) save(ctx context.Context) error {
	return Retry(ctx, k.options.Log, "save the pipeline's state", func() error { return k.saveOnce(ctx, k.owner) })
}

// saveOnce reads before it writes: that settles whether a save whose answer
// was lost went through, and notices a state that was deleted or restored.
func (k *keeper) saveOnce(ctx context.Context, nextOwner string) error {
	select {
	case k.saving <- struct{}{}:
		defer func() { <-k.saving }()
	case <-ctx.Done():
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, max(k.options.Lease/2, 2*time.Second))
	defer cancel()
	began := time.Now()
	stored, stamp, err := k.options.Store.LoadState(ctx)
	switch {
	case err != nil:
		return err
	case stamp == Stamp{}:
		return fmt.Errorf("the stored state has gone: %w", errDeposed)
	case stored.Lease.Owner != k.owner || stored.Epoch != k.epoch:
		return errDeposed
	}
	k.mu.Lock()
	if stored.Revision < k.saved {
		k.state.doubtAll("the state index was restored from a backup")
		k.restores.Add(1)
	}
	if k.published != nil {
		k.state.Transport.Ends = k.published().Ends
	}
	k.state.Revision = max(k.saved, stored.Revision) + 1
	k.state.Lease = Lease{Owner: nextOwner, RenewedAt: began, Duration: k.options.Lease}
	state := k.state.clone()
	k.mu.Unlock()
	if err := k.options.Store.SaveState(ctx, state, stamp); err != nil {
		return err
	}
	k.saved = state.Revision
	k.with(func(*State) { k.renewed = began })
	return nil
}

// renew saves at intervals. An unreachable store does not end it, so capture
// goes on filling Kafka; epochs make that harmless if another has taken over.
func (k *keeper) renew(ctx context.Context) error {
	for {
		if err := sleep(ctx, renewalInterval(k.options.Lease)); err != nil {
			return err
		}
		if err := k.save(ctx); err != nil {
			return err
		}
		if k.restores.Load() > 0 {
			// A new epoch has the sinks read the list of failures again.
			return replan("the state index was restored from a backup")
		}
	}
}

// stillOwner returns once it is certain that nobody else holds the lease.
func (k *keeper) stillOwner(ctx context.Context) error {
	k.mu.Lock()
	age := time.Since(k.renewed)
	k.mu.Unlock()
	if age < k.options.Lease/2 {
		return nil
	}
	return k.save(ctx)
}

// finish saves what was confirmed and, if asked, frees the lease.
func (k *keeper) finish(ctx context.Context, release bool) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	next := k.owner
	if release {
		next = ""
	}
	var last error
	err := Retry(ctx, k.options.Log, "save the pipeline's state", func() error {
		last = k.saveOnce(ctx, next)
		return last
	})
	if err == nil || errors.Is(err, errDeposed) {
		return nil
	}
	return fmt.Errorf("saving the final position (the next run repeats some work): %w", last)
}
