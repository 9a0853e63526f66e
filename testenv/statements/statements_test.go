// Package statements follows random SELECTs through the binlog, with a map as the index.
// See "Random statements" in testenv/README.md.
package statements

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"strings"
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
	seeds     = flag.Uint64("seeds", 3, "how many seeds to run, of 102 statements each")
	statement = flag.Int("statement", 0, "follow only the statement with this number, from 1, and show what each change costs it")
	rounds    = flag.Int("rounds", 16, "how many rounds of transactions each seed has")
)

const (
	statementsPerSeed = 100
	// roundLimit turns a hang into a failure.
	roundLimit = 5 * time.Minute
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

func TestRandomStatements(t *testing.T) {
	total := newTally()
	t.Cleanup(func() { total.judge(t) })
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			r := &run{T: t, tally: total, seed: seed, generator: randomsql.New(seed)}
			defer func() {
				if t.Failed() || *statement > 0 {
					t.Logf("the tables and their changes:\n%s;", strings.Join(r.history, ";\n"))
				}
			}()
			r.connect()
			r.load(r.draw())
			feed := r.follow()
			for range *rounds {
				r.play(feed, r.generator.Round())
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
	seed      uint64
	generator *randomsql.Generator
	// plain has fewer optimisations than db, and minimal logs MINIMAL row images.
	db, plain, minimal *sql.DB
	source             model.Source
	indexes            []*index
	// history is all the SQL so far, and latest that of the present round.
	history, latest []string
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
		r.Logf("statement %d: %v", i.number, err)
	} else if err != nil {
		r.Errorf("after %s:\n%v\ndefinition: %s\noracle: %s\n%s", cmp.Or(strings.Join(r.latest, "; "), "the load"), err, i.Definition, i.Oracle, r.again(i))
	}
}

func (r *run) again(i *index) string {
	return fmt.Sprintf("to run it alone: make statements SEEDS=1 ARGS='-seed %d -statement %d'", r.seed, i.number)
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
	minimal := config.Clone()
	minimal.Params["binlog_row_image"] = "'MINIMAL'"
	r.minimal, err = sql.Open("mysql", minimal.FormatDSN())
	r.must(err)
	config.Params["optimizer_switch"] = "'semijoin=off,materialization=off,derived_merge=off'"
	config.Params["sql_mode"] = "REPLACE(@@sql_mode, 'ONLY_FULL_GROUP_BY', '')"
	r.plain, err = sql.Open("mysql", config.FormatDSN())
	r.must(err)
	r.Cleanup(func() { r.must(errors.Join(r.db.Close(), r.plain.Close(), r.minimal.Close())) })
	database, err := source.New(map[string]source.Options{"": {
		Network: config.Net, Address: config.Addr, User: config.User, Password: config.Passwd, Database: name,
		MaxDocumentBytes: 1 << 20, MaxArrayLength: 1 << 20, Log: slog.New(slog.DiscardHandler),
	}})
	r.must(err)
	r.source, err = database.Connect(r.Context(), model.Position{})
	r.must(err)
	r.Cleanup(func() { r.must(r.source.Close()) })
}

// draw creates the seed's tables and views, and returns its statements.
func (r *run) draw() (all []randomsql.Index) {
	for range statementsPerSeed {
		all = append(all, r.generator.Index())
	}
	all = append(all, r.generator.NotIn(), r.generator.NotIn())
	var err error
	r.history, err = r.generator.Create(r.Context(), r.db)
	r.must(err)
	for _, ddl := range r.history {
		if strings.HasPrefix(ddl, "CREATE VIEW") {
			_, err = r.plain.ExecContext(r.Context(), randomsql.Plain(ddl))
			r.must(err)
		}
	}
	return all
}

// load plans the statements, and reads all their documents.
func (r *run) load(all []randomsql.Index) {
	for at, drawn := range all {
		if *statement > 0 && *statement != at+1 {
			continue
		}
		i := r.newIndex(drawn, at+1)
		var err error
		r.count(&r.statements)
		var definition model.Definition
		r.must(json.Unmarshal([]byte(i.Definition), &definition))
		if i.plan, err = r.source.Plan(r.Context(), "random", definition.ForNewIndex()); err != nil {
			if _, own := r.db.ExecContext(r.Context(), i.Oracle); own != nil {
				r.count(&r.unsure)
				r.Logf("MySQL cannot run it either (%v): %s", own, i.Oracle)
				continue
			}
			if strings.Contains(err.Error(), "with a column of a binary collation") {
				r.count(&r.unsure)
				r.Logf("refused, since MySQL may get it wrong: %v", err)
				continue
			}
			r.count(&r.refused)
			r.Errorf("refused: %v\ndefinition: %s\n%s", err, i.Definition, r.again(i))
			continue
		}
		r.countPaths(i.plan.Dependencies())
		if *statement > 0 {
			r.Logf("definition: %s\n%v", i.Definition, i.plan.Dependencies())
		}
		r.indexes = append(r.indexes, i)
		r.try(i, func() error { return errors.Join(i.reconcile(r.Context()), i.check(r.Context())) })
	}
}

func (r *run) newIndex(drawn randomsql.Index, number int) *index {
	return &index{Index: drawn, number: number, db: r.db, plain: r.plain, held: map[string]string{}, bodies: map[string][]byte{}}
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
