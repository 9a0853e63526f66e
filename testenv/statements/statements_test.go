// Package statements follows random SELECTs through the binlog, with a map as the index.
// See "Random statements" in testenv/README.md.
package statements

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source"
	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/internal/randomsql"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Uint64("seeds", 3, "how many seeds to run, of 100 statements each")
	changes   = flag.Int("changes", 18, "how many rows each seed changes")
)

const (
	statementsPerSeed = 100
	// semiJoinSeed has a subquery in an ON that MySQL 8.4.2 gets wrong as a semi-join. Smaller cases get another plan.
	semiJoinSeed = 83
	// stepLimit turns a hang into a failure.
	stepLimit = 5 * time.Minute
)

func TestMain(m *testing.M) {
	// The heap is small, and collecting it would take half of the time.
	debug.SetGCPercent(1000)
	code := m.Run()
	if err := testenv.CloseShared(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// tally counts what was tested.
type tally struct {
	sync.Mutex
	statements, refused, fallbacks, unsure int
	// altered counts the times that a change altered a statement's result, and reconciled those with a reconcile.
	altered, reconciled int
}

func (t *tally) count(counter *int) {
	t.Lock()
	defer t.Unlock()
	*counter++
}

func TestRandomStatements(t *testing.T) {
	total := &tally{}
	t.Cleanup(func() {
		t.Logf("%d statements: %d refused, %d (%.1f%%) with a table that needs the fallback, %d with two results in MySQL, or none; "+
			"changes altered a result %d times, %d of them with a reconcile",
			total.statements, total.refused, total.fallbacks, 100*float64(total.fallbacks)/float64(total.statements), total.unsure, total.altered, total.reconciled)
		if 50*total.unsure > total.statements {
			t.Error("over 2% of the statements had no result to compare with")
		}
		// A reconcile would hide a path that is too narrow.
		if 2*total.reconciled >= total.altered {
			t.Error("half of the altered results or more were reconciled")
		}
	})
	var chosen []uint64
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		chosen = append(chosen, seed)
	}
	if *firstSeed == 1 && !slices.Contains(chosen, semiJoinSeed) {
		chosen = append(chosen, semiJoinSeed)
	}
	for _, seed := range chosen {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			r := &run{T: t, tally: total, generator: randomsql.New(seed)}
			defer func() {
				if t.Failed() {
					t.Logf("the tables and their changes:\n%s;", strings.Join(r.history, ";\n"))
				}
			}()
			r.connect()
			r.load()
			feed := r.follow()
			for range *changes {
				r.step(feed)
			}
			for _, i := range r.indexes {
				r.try(i, func() error { return i.settled(t.Context()) })
			}
		})
	}
}

// run is that of one seed.
type run struct {
	*testing.T
	*tally
	generator *randomsql.Generator
	db, plain *sql.DB
	source    model.Source
	indexes   []*index
	history   []string
}

func (r *run) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// try reports an index's first fault, and leaves it alone after that.
func (r *run) try(i *index, work func() error) {
	if i.failed {
		return
	}
	err := work()
	i.failed = err != nil
	if errors.Is(err, errTwoResults) {
		r.count(&r.unsure)
		r.Logf("%v: %s", err, i.Oracle)
	} else if err != nil {
		r.Errorf("after %s:\n%v\ndefinition: %s\noracle: %s", r.history[len(r.history)-1], err, i.Definition, i.Oracle)
	}
}

func (r *run) connect() {
	server, err := testenv.SharedMySQL(r.Context())
	r.must(err)
	name := "statements" + strings.ToLower(rand.Text()[:10])
	admin, err := sql.Open("mysql", server.DSN(""))
	r.must(err)
	_, err = admin.ExecContext(r.Context(), "CREATE DATABASE "+name)
	r.must(err)
	r.Cleanup(func() {
		_, err := admin.ExecContext(context.Background(), "DROP DATABASE "+name)
		r.must(errors.Join(err, admin.Close()))
	})
	config, err := mysql.ParseDSN(server.DSN(name))
	r.must(err)
	config.Params = map[string]string{"group_concat_max_len": "1048576"}
	r.db, err = sql.Open("mysql", config.FormatDSN())
	r.must(err)
	config.Params["optimizer_switch"] = "'semijoin=off,materialization=off,derived_merge=off'"
	r.plain, err = sql.Open("mysql", config.FormatDSN())
	r.must(err)
	r.Cleanup(func() { r.must(errors.Join(r.db.Close(), r.plain.Close())) })
	database, err := source.New(map[string]source.Options{"": {
		Network: config.Net, Address: config.Addr, User: config.User, Password: config.Passwd, Database: name,
		MaxDocumentBytes: 1 << 20, MaxArrayLength: 1 << 20, Log: slog.New(slog.DiscardHandler),
	}})
	r.must(err)
	r.source, err = database.Connect(r.Context(), model.Position{})
	r.must(err)
	r.Cleanup(func() { r.must(r.source.Close()) })
}

// load plans the statements, and reads all their documents.
func (r *run) load() {
	var all []*index
	for range statementsPerSeed {
		all = append(all, &index{Index: r.generator.Index(), db: r.db, plain: r.plain, held: map[string]string{}, bodies: map[string][]byte{}})
	}
	var err error
	r.history, err = r.generator.Create(r.Context(), r.db)
	r.must(err)
	for _, ddl := range r.history {
		if strings.HasPrefix(ddl, "CREATE VIEW") {
			_, err = r.db.ExecContext(r.Context(), randomsql.Plain(ddl))
			r.must(err)
		}
	}
	for _, i := range all {
		r.count(&r.statements)
		var definition model.Definition
		r.must(json.Unmarshal([]byte(i.Definition), &definition))
		if i.plan, err = r.source.Plan(r.Context(), "random", definition); err != nil {
			if _, own := r.db.ExecContext(r.Context(), i.Oracle); own != nil {
				r.count(&r.unsure)
				r.Logf("MySQL cannot run it either (%v): %s", own, i.Oracle)
				continue
			}
			r.count(&r.refused)
			r.Errorf("refused: %v\ndefinition: %s", err, i.Definition)
			continue
		}
		if slices.ContainsFunc(i.plan.(explainer).Dependencies(), func(d model.Dependency) bool { return d.Reconcile }) {
			r.count(&r.fallbacks)
		}
		r.indexes = append(r.indexes, i)
		r.try(i, func() error { return errors.Join(i.reconcile(r.Context()), i.check(r.Context())) })
	}
}

func (r *run) follow() model.Feed {
	var plans []model.Plan
	for _, i := range r.indexes {
		plans = append(plans, i.plan)
	}
	feed, err := r.source.Follow(r.Context(), model.Position{}, plans, nil)
	r.must(err)
	ended := make(chan error)
	go func() { ended <- feed.Run(r.Context()) }()
	r.Cleanup(func() { <-ended })
	return feed
}

// step changes one row, and requires each index to be right once it has read what the feed names.
func (r *run) step(feed model.Feed) {
	ctx, cancel := context.WithTimeout(r.Context(), stepLimit)
	defer cancel()
	change, err := r.generator.Change(ctx, r.db)
	r.must(err)
	r.history = append(r.history, change.SQL)
	r.must(feed.CatchUp(ctx, true))
	taken := feed.Take()
	if taken.Fence != nil {
		r.must(taken.Fence(ctx))
	}
	for at, i := range r.indexes {
		if !i.MayFeel(change) {
			continue
		}
		var stale model.Stale
		if taken.Stale != nil {
			stale = taken.Stale[at]
		}
		r.try(i, func() error {
			before := maps.Clone(i.held)
			reconcile, err := i.apply(ctx, stale)
			if reconcile { // it has no path to test, so the oracle stands in for it
				clear(i.bodies)
				i.held, err = i.plainDocuments(ctx)
			} else if err == nil {
				err = i.check(ctx)
			}
			if !maps.Equal(before, i.held) {
				r.count(&r.altered)
				if reconcile {
					r.count(&r.reconciled)
				}
			}
			return err
		})
	}
}
