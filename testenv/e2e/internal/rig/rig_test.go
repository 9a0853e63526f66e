package rig

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
	"github.com/tidemark/tidemark/testenv/internal/search"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
	"github.com/tidemark/tidemark/testenv/internal/shop"
)

func TestMain(m *testing.M) { Main(m) }

// These test the instruments. Every other case is only as good as they are.

func TestHarnessOracleFindsEachKindOfDifference(t *testing.T) {
	InModes(t, []string{"plain"}, func(r *Rig) {
		r.CreateItems(3)
		for id, name := range map[int]string{1: "old", 2: "edited", 9: "old"} {
			path := fmt.Sprintf("/%s/_doc/%d?refresh", r.Alias("items"), id)
			status, body, err := r.Engine.Do(r.Ctx, http.MethodPut, path, fmt.Appendf(nil, `{"id":%d,"name":%q}`, id, name))
			if err != nil || status != http.StatusCreated {
				r.Failf("PUT %s: %d %s %v", path, status, body, err)
			}
		}
		report := r.Compare("items", ItemsOracle)
		slices.Sort(report.Samples)
		want := []string{`"2": $.name is "edited", want "old"`, `"3": missing`, `"9": orphaned`}
		if report.Err() == nil || report.Rows != 3 || !slices.Equal(report.Samples, want) {
			r.Failf("got %+v, want 3 rows and %q", report, want)
		}
	})
}

func TestHarnessSearchProxyFailsOnlyTheChosenItem(t *testing.T) {
	InModes(t, []string{"plain"}, func(r *Rig) {
		r.TrapBulk(searchproxy.Rule{Action: searchproxy.FailItems, Status: 429, ID: "2"})
		var request []byte
		for id := 1; id <= 3; id++ {
			request = fmt.Appendf(request, `{"index":{"_id":"%d","version":5,"version_type":"external"}}`+"\n{}\n", id)
		}
		path := "/" + r.Alias("items") + "/_bulk?refresh"
		_, body, err := search.Client{URL: r.SearchProxy.URL()}.Do(r.Ctx, http.MethodPost, path, request)
		r.Must(err)
		var response struct {
			Errors bool
			Items  []struct{ Index struct{ Status int } }
		}
		r.Must(json.Unmarshal(body, &response))
		if got := fmt.Sprint(response); got != "{true [{{201}} {{429}} {{201}}]}" {
			r.Failf("the response is %s", body)
		}
		r.WrittenOnce("items", 2)
		r.Equal("items", "SELECT 1, '{}' UNION SELECT 3, '{}'")
	})
}

func TestHarnessMySQLProxyBreaksOnlyTheChosenQuery(t *testing.T) {
	InModes(t, []string{"plain"}, func(r *Rig) {
		r.CreateItems(3)
		db := r.Open(fmt.Sprintf("%s:%s@tcp(%s)/%[1]s", r.ID, r.Password, r.MySQLProxy.Addr()))
		read := func(action mysqlproxy.Action) (names []string, err error) {
			rows, err := db.QueryContext(r.Ctx, "SELECT name FROM items /* "+string(action)+" */")
			if err != nil {
				return nil, err
			}
			defer func() { err = errors.Join(err, rows.Close()) }()
			for rows.Next() {
				var name string
				if err := rows.Scan(&name); err != nil {
					return nil, err
				}
				names = append(names, name)
			}
			return names, rows.Err()
		}
		rule := func(action mysqlproxy.Action) mysqlproxy.Rule {
			return mysqlproxy.Rule{Action: action, Match: regexp.MustCompile(" " + string(action) + " "), Skip: 1, Times: 1}
		}
		for action, rowsBeforeError := range map[mysqlproxy.Action]int{mysqlproxy.Fail: 0, mysqlproxy.Cut: 0, mysqlproxy.CutReply: 1} {
			r.TrapQuery(rule(action))
			for attempt, want := range []int{3, rowsBeforeError, 3} {
				names, err := read(action)
				if len(names) != want || (err != nil) != (attempt == 1) {
					r.Failf("%s, attempt %d: %d rows, want %d (error: %v)", action, attempt, len(names), want, err)
				}
				var refusal *mysql.MySQLError
				if attempt == 1 && errors.As(err, &refusal) != (action == mysqlproxy.Fail) {
					r.Failf("%s gave the wrong kind of error: %v", action, err)
				}
			}
		}
		// A held query sees a change made meanwhile; a held reply does not.
		for action, want := range map[mysqlproxy.Action]string{mysqlproxy.Hold: "new", mysqlproxy.HoldReply: "old"} {
			r.Exec("UPDATE items SET name = 'old'")
			held := r.TrapQuery(mysqlproxy.Rule{Action: action, Match: rule(action).Match})
			var names []string
			done := make(chan error, 1)
			go func() {
				var err error
				names, err = read(action)
				done <- err
			}()
			r.Must(held.Await(r.Ctx, 1))
			r.Exec("UPDATE items SET name = 'new'")
			held.Release()
			r.Must(<-done)
			if !slices.Equal(names, []string{want, want, want}) {
				r.Failf("%s: read %q, want %s", action, names, want)
			}
		}
	})
}

func TestHarnessShopFollowsItsSeed(t *testing.T) {
	t.Parallel()
	// What MySQL stamps with the time of day is no part of the seed.
	const digest = `WITH o (id, doc) AS (` + shop.JoinedOracle + `) SELECT SUM(CRC32(CONCAT(id, JSON_REMOVE(doc, '$.updated_at')))) FROM o`
	generate := func(seed uint64) (loaded, changed []byte) {
		r := New(t, Setup{})
		read := func() (sum []byte) {
			r.Must(r.DB.QueryRowContext(r.Ctx, digest).Scan(&sum))
			return sum
		}
		catalogue := shop.Catalogue{Products: 200, Seed: seed, Joined: true}
		r.Must(catalogue.Load(r.Ctx, r.DB))
		loaded = read()
		writer := catalogue.Writer(r.DB)
		for range 150 {
			r.Must(writer.Step(r.Ctx))
		}
		return loaded, read()
	}
	loaded, changed := generate(1)
	loadedAgain, changedAgain := generate(1)
	other, _ := generate(2)
	if !bytes.Equal(loaded, loadedAgain) || !bytes.Equal(changed, changedAgain) {
		t.Errorf("one seed gave %s then %s, and %s then %s", loaded, changed, loadedAgain, changedAgain)
	}
	if bytes.Equal(loaded, changed) || bytes.Equal(loaded, other) {
		t.Errorf("the writer (%s) or another seed (%s) left the catalogue as %s", changed, other, loaded)
	}
}
