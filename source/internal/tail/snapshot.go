package tail

import (
	"context"

	"github.com/tidemark/tidemark/source/internal/binlog"
	"github.com/tidemark/tidemark/watermark"
)

// MariaDB moves its snapshot position when a group of commits becomes visible. But a
// rotation and a binlog checkpoint move it too, past commits that are still under way,
// and a late commit puts its old offset beside the new file's name. So a position that
// has passed a transaction proves nothing, unless it is where a commit ends.

// quietAnswers is how often in a row, over about 0.4 s, an idle server must answer
// that nothing has moved.
const quietAnswers = 20

// proof is how far MariaDB's log is known to be visible.
type proof struct {
	to watermark.Coordinates
	// stray is the snapshot position of that moment. Its offset may be of an earlier
	// file, and a later commit may end there by chance.
	stray watermark.Coordinates
}

// snapshotFence waits for the last transaction that was begun. The caller holds f.mu.
func (f *Feed) snapshotFence() wait {
	r := f.reader
	goal := r.commits.lastEnd
	if r.inside || goal.File == "" {
		goal = r.at
	}
	if f.proof.to.File != "" && !f.proof.to.Before(goal) {
		return func(context.Context) error { return nil }
	}
	return func(ctx context.Context) error {
		var last lastGroup
		return f.poll(ctx, "MariaDB has not finished it", func() (bool, error) {
			now, err := f.binlog.CommitState(ctx)
			if err != nil || f.provesVisible(now.Position, goal) {
				return err == nil, err
			}
			if last.head.File == "" {
				last, err = f.findLastGroup(ctx)
				return false, err
			}
			if !last.finished(now) {
				return false, nil
			}
			f.mu.Lock()
			defer f.mu.Unlock()
			if f.proof.to.File == "" || f.proof.to.Before(last.head) {
				f.proof = proof{to: last.head, stray: now.Position}
			}
			return true, nil
		})
	}
}

// provesVisible takes a snapshot position for proof only if a commit ends there, and
// the commits of all earlier files are known to be finished.
func (f *Feed) provesVisible(position, goal watermark.Coordinates) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	end := f.reader.commits.lastEnd
	if position == end && position.File == f.proof.to.File && position != f.proof.stray && f.proof.to.Before(end) {
		f.proof.to = end
	}
	return f.proof.to.File != "" && !f.proof.to.Before(goal)
}

// lastGroup is the last group of commits before a head of the log. Asking for the head
// takes the log's mutex, which a group keeps until the one before it is becoming visible.
// So no other group before that head can be unfinished.
type lastGroup struct {
	head  watermark.Coordinates
	seen  binlog.CommitState
	quiet int
}

func (f *Feed) findLastGroup(ctx context.Context) (last lastGroup, err error) {
	last.head, _, err = f.binlog.Head(ctx)
	if err == nil {
		last.seen, err = f.binlog.CommitState(ctx)
	}
	return last, err
}

// finished is true once any group finishes, since they do so in order. If none does, none
// is under way: all that can keep one waiting is semi-sync, which the server reports.
func (g *lastGroup) finished(now binlog.CommitState) bool {
	g.quiet++
	if now.AwaitsReplica {
		g.quiet = 0
	}
	return now.Groups > g.seen.Groups || g.quiet >= quietAnswers
}
