package tail

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/binlog"
	"github.com/tidemark/tidemark/source/internal/plan"
	"github.com/tidemark/tidemark/watermark"
)

// GapError says why the log cannot give the changes of a past time, for any of the plans.
type GapError string

func (e GapError) Error() string { return string(e) }

// History visits the changes of a past time. It reads on to the log's end,
// because only that shows whether the columns were then as they are now.
func (t *Tail) History(ctx context.Context, plans []*plan.Plan, span model.Span, from model.Position, visit func(model.Changes) error) error {
	head, _, err := t.binlog.Head(ctx)
	if err != nil {
		return err
	}
	if from.Server != t.server.Identity || from.File == "" && (!from.UsesGTIDs || !t.usesGTIDs) {
		file, oldest, err := t.fileAt(ctx, span.From)
		if err != nil {
			return err
		}
		if file == "" {
			return GapError("the binlog reaches back only to " + oldest.UTC().Format(time.RFC3339))
		}
		from = model.Position{Server: t.server.Identity, Coordinates: watermark.Coordinates{File: file, Offset: binlog.FirstOffset}}
	}
	r, err := t.newReader(plans, from)
	if err != nil {
		return err
	}
	r.span = &span
	err = (&pastReader{reader: r, head: head, visit: visit}).run(ctx)
	if errors.Is(err, binlog.ErrUnreadable) {
		return GapError(err.Error())
	}
	return err
}

// fileAt returns the last file that was begun before a time, or else when the
// oldest was begun.
func (t *Tail) fileAt(ctx context.Context, at time.Time) (file string, oldest time.Time, err error) {
	files, err := t.binlog.Files(ctx)
	for err == nil && len(files) > 0 {
		middle := len(files) / 2
		if oldest, err = t.binlog.Created(ctx, files[middle]); err != nil {
			return "", oldest, fmt.Errorf("opening %s: %w", files[middle], err)
		}
		// Its time is cut to the second.
		if oldest.Add(time.Second).After(at) {
			files = files[:middle]
		} else {
			file, files = files[middle], files[middle+1:]
		}
	}
	return file, oldest, err
}
