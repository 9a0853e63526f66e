//go:build browser

package commands

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

// keepWriting repeats a statement until the function that it returns is called.
func keepWriting(r *rig.Rig, statement string) (stop func()) {
	ctx, cancel := context.WithCancel(r.Ctx)
	var writer sync.WaitGroup
	writer.Go(func() {
		for tick := time.Tick(300 * time.Millisecond); ctx.Err() == nil; <-tick {
			if _, err := r.DB.ExecContext(ctx, statement); err != nil && ctx.Err() == nil {
				r.Errorf("%s: %v", statement, err)
			}
		}
	})
	stop = func() {
		cancel()
		writer.Wait()
	}
	r.Cleanup(stop)
	return stop
}

// costlySince waits for the cause costly_changes to name the table, and returns when it began.
func costlySince(r *rig.Rig, table string) (since time.Time) {
	r.Helper()
	r.Until(func() error {
		var status struct {
			Causes []struct {
				Code, Table string
				Since       time.Time
			}
		}
		r.Must(json.Unmarshal([]byte(r.Tidemark("status", "--json").Stdout), &status))
		if c := status.Causes; len(c) != 1 || c[0].Code != "costly_changes" || c[0].Table != table {
			return fmt.Errorf("the causes are %+v", c)
		}
		since = status.Causes[0].Since
		return nil
	})
	return since
}

func TestPageNamesTheTableThatKeepsCausingReconciles(t *testing.T) {
	rig.InModes(t, []string{"plain", "kafka"}, func(r *rig.Rig) {
		const config = rig.AnyPort + "stall_after: 3s\nindexes: {items: {select: 'SELECT items.id, r.v FROM items LEFT JOIN %s r ON r.id = items.id'}}"
		r.CreateItems(20)
		r.Exec("CREATE TABLE rates (id INT PRIMARY KEY, v INT); INSERT INTO rates VALUES (1, 0)")
		r.Configuref(config, "(SELECT id, v FROM rates ORDER BY id LIMIT 2)")
		d := r.Start("run")
		r.Wait()
		b := browse(r, d.Site())
		stopWriting := keepWriting(r, "UPDATE rates SET v = v + 1")
		since := costlySince(r, r.ID+".rates")
		b.sees("verdict", "^Costly changes keep an index behind$")
		b.sees("causes", `changes to \S+\.rates have caused \d+ reconcile jobs .* LIMIT`)
		r.Check(0, "rates.*=> "+b.advice("costly_changes", `(keep such changes rare, or compare [^;]*); .*run tidemark apply`)[0])
		b.sees("tables", `\.rates\s+No path\s+a reconcile: it is under LIMIT`)
		const counts = `\.rates\s+[1-9]\d*\s+0(\s+[1-9][\d,]*){4}`
		b.sees("work", counts)
		r.Answers(0, `(?s)\[costly_changes\].*`+counts, "status", r.Alias("items"))
		d.UntilMetric(`cause{code="costly_changes"`, 1, 1)
		d.UntilMetric(`table_reconciles_total{table="`+r.ID+`.rates`, 2, 1e6)
		b.photograph("costly")
		b.fitsAPhone("costly-phone")

		// DDL starts a new term. The paused job keeps the series going, however long that takes.
		r.Until(func() error {
			result, err := r.CLI.Run(r.Ctx, "jobs", "pause", r.UntilJob("reconcile", func(rig.ListedJob) bool { return true }).ID)
			if err == nil && result.ExitCode != 0 {
				err = fmt.Errorf("the job was not paused: %s", result.Stderr)
			}
			return err
		})
		r.Exec("ALTER TABLE rates ADD unused INT")
		d.UntilLogged("leading", 2)
		r.Tidemark(strings.Fields(b.advice("job_paused", `run tidemark (jobs resume \d+)`)[0])...)
		if later := costlySince(r, r.ID+".rates"); !later.Equal(since) {
			r.Errorf("the reconciles began at %s, and in the next term at %s", since, later)
		}

		r.Configuref(config, "rates")
		r.Tidemark("apply")
		b.turnsGreen()
		stopWriting()
		r.Wait()
		r.Equal("items", "SELECT items.id, JSON_OBJECT('id', items.id, 'v', v) FROM items LEFT JOIN rates USING (id)")
	})
}
