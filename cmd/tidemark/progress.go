package main

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/cmd/tidemark/internal/present"
	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/plural"
)

const (
	redrawInterval = 200 * time.Millisecond
	// A job is logged often at first, when someone is likely to be watching.
	firstLogAfter, longestLogGap = 2 * time.Second, 30 * time.Second
	barWidth                     = 20
	// Below this many columns the bar gives its room to the figures.
	columnsForBar = 100
)

// progress shows open jobs: as a bar on a terminal, and as log lines otherwise.
type progress struct {
	console *console
	log     *slog.Logger
	bar     bool
	meters  map[string]*meter
	drawn   time.Time
}

func (a *app) newProgress() *progress {
	return &progress{console: a.stderr, log: a.log, bar: a.stderr.columns != nil && !a.config.Log.JSON, meters: map[string]*meter{}}
}

// showJobs shows the progress of the pipeline's jobs until stop is called.
func (a *app) showJobs(ctx context.Context) (stop func()) {
	p := a.newProgress()
	stopPolling := async.Every(ctx, time.Second, func(ctx context.Context) {
		status, err := a.pipeline.Node().Status(ctx)
		if err != nil {
			// The pipeline warns of the same fault.
			a.log.Debug("cannot read the jobs' progress", "error", err)
			return
		}
		p.show(time.Now(), status.Jobs...)
	})
	return func() {
		stopPolling()
		p.clear()
	}
}

func (p *progress) showJob(job model.Job) { p.show(time.Now(), job.Status()) }

func (p *progress) clear() { p.console.draw("") }

func (p *progress) show(now time.Time, all ...model.JobStatus) {
	jobs := slices.DeleteFunc(slices.Clone(all), func(job model.JobStatus) bool { return !present.IsOpen(job) })
	maps.DeleteFunc(p.meters, func(id string, _ *meter) bool {
		return !slices.ContainsFunc(jobs, func(job model.JobStatus) bool { return job.ID == id })
	})
	for _, job := range jobs {
		m := p.meters[job.ID]
		if m == nil {
			m = &meter{logAt: now.Add(firstLogAfter), logGap: firstLogAfter}
			p.meters[job.ID] = m
		}
		m.Record(now, present.ProgressOf(job).Done)
		if !p.bar && !now.Before(m.logAt) {
			m.logGap = min(2*m.logGap, longestLogGap)
			m.logAt = now.Add(m.logGap)
			p.logJob(job, m.Rate())
		}
	}
	switch {
	case len(jobs) == 0:
		p.clear()
	case p.bar && now.Sub(p.drawn) >= redrawInterval:
		// There is one line, so it goes to a job that is moving.
		job := jobs[max(0, slices.IndexFunc(jobs, func(job model.JobStatus) bool { return p.meters[job.ID].Rate() > 0 }))]
		line := progressLine(job, p.meters[job.ID].Rate(), p.console.columns() >= columnsForBar)
		if len(jobs) > 1 {
			line += fmt.Sprintf("  (+%d more)", len(jobs)-1)
		}
		p.console.draw(line)
		p.drawn = now
	}
}

func (p *progress) logJob(job model.JobStatus, rate float64) {
	attrs := []slog.Attr{
		slog.String("kind", string(job.Kind)), slog.String("index", job.Index), slog.Int64("rows", job.Rows),
		slog.Int64("rows_per_second", int64(math.Ceil(rate))),
	}
	if job.Total > 0 {
		attrs = append(attrs, slog.Int64("total", job.Total))
	}
	if job.ToList > 0 {
		attrs = append(attrs, slog.Int64("listed", job.Listed), slog.Int64("to_list", job.ToList))
	}
	if left, known := present.TimeLeft(job, rate); known {
		attrs = append(attrs, slog.String("left", left.String()))
	}
	if why := whyWaiting(job); why != "" {
		attrs = append(attrs, slog.String("note", why))
	}
	if job.ID != "" {
		attrs = append(attrs, slog.String("job", job.ID))
	}
	p.log.LogAttrs(context.Background(), slog.LevelInfo, "progress", attrs...)
}

func progressLine(job model.JobStatus, rate float64, withBar bool) string {
	parts := []string{string(job.Kind) + " " + job.Index}
	pass := present.ProgressOf(job)
	if job.Total > 0 {
		// The total is an estimate, so only the job's end means 100%.
		percent := 99
		if pass.Expected > 0 {
			percent = int(100 * pass.Done / pass.Expected)
		}
		share := fmt.Sprintf("%d%%", percent)
		if filled := percent * barWidth / 100; withBar {
			share = "[" + strings.Repeat("=", filled) + ">" + strings.Repeat(" ", barWidth-filled-1) + "] " + share
		}
		parts = append(parts, share)
	}
	if job.ToList > 0 {
		parts = append(parts, pass.Text)
	} else {
		parts = append(parts, plural.Of(job.Rows, "row"))
	}
	if rate > 0 {
		parts = append(parts, plural.Of(int64(math.Ceil(rate)), "row")+"/s")
	}
	if left, known := present.TimeLeft(job, rate); known {
		parts = append(parts, left.String()+" left")
		if pass.Then != "" {
			parts = append(parts, "then "+pass.Then)
		}
	}
	if why := whyWaiting(job); why != "" {
		parts = append(parts, printable(why))
	}
	return strings.Join(parts, "  ")
}

func whyWaiting(job model.JobStatus) string {
	switch {
	case job.WouldRemove > 0:
		return fmt.Sprintf("stopped before removing %s documents, until `tidemark jobs resume %s --force`", present.Grouped(job.WouldRemove), job.ID)
	case job.State == model.JobPaused:
		return "paused until `tidemark jobs resume " + job.ID + "`"
	case job.Waiting != "":
		return "waiting: " + job.Waiting
	}
	return ""
}

// meter is a job's rate, and when it is next logged.
type meter struct {
	present.Meter
	logAt  time.Time
	logGap time.Duration
}
