package documents

import (
	"context"
	"database/sql"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/oracle"
	"github.com/tidemark/tidemark/testenv/internal/randomshop"
	"github.com/tidemark/tidemark/testenv/internal/search"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of random definitions")
	seeds     = flag.Uint64("seeds", 2, "how many seeds of random definitions to run")
	steps     = flag.Int("steps", 6, "how many transactions each seed of random definitions makes")
)

const indexesPerSeed = 6

// TestRandomDefinitions changes random rows under random definitions, and after each
// transaction finds every index equal to its oracle.
func TestRandomDefinitions(t *testing.T) {
	t.Parallel()
	total := &tally{}
	results := make(chan tally, *seeds)
	t.Cleanup(func() {
		for len(results) > 0 {
			total.add(<-results)
		}
		t.Logf("in all: %v", total)
		// A reconcile would hide a path that is too narrow. One seed alone may have many.
		if total.definitions >= 4*indexesPerSeed && 3*total.reconciled > total.altered {
			t.Errorf("more than a third of the altered indexes were reconciled")
		}
	})
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		mode := []string{"plain", "kafka", "minimal", "poll"}[seed%4]
		t.Run(fmt.Sprintf("%d_%s", seed, mode), func(t *testing.T) {
			t.Parallel()
			p := &property{Rig: rig.New(t, rig.Setup{Kafka: mode == "kafka", Limit: 10 * time.Minute}), mode: mode, shop: randomshop.New(seed)}
			p.run()
			t.Log(&p.tally)
			results <- p.tally
		})
	}
}

// tally counts what was tested.
type tally struct {
	definitions, transactions, changes int
	// altered counts, over all transactions, the indexes whose documents were no longer the
	// same, and reconciled those of them that had a reconcile.
	altered, reconciled        int
	replays, replaysReconciled int
}

func (t *tally) add(other tally) {
	t.definitions += other.definitions
	t.transactions += other.transactions
	t.changes += other.changes
	t.altered += other.altered
	t.reconciled += other.reconciled
	t.replays += other.replays
	t.replaysReconciled += other.replaysReconciled
}

func (t *tally) String() string {
	return fmt.Sprintf("%d definitions; %d changes in %d transactions altered an index %d times, %d of them with a reconcile; %d replays, %d of them by a reconcile",
		t.definitions, t.changes, t.transactions, t.altered, t.reconciled, t.replays, t.replaysReconciled)
}

// property is the run of one seed.
type property struct {
	*rig.Rig
	tally
	mode    string
	shop    *randomshop.Shop
	conn    *sql.Conn
	leader  *rig.Daemon
	indexes []*randomIndex
	// history has the statements so far, for the report of a failure.
	history []string
}

type randomIndex struct {
	randomshop.Index
	name string
	// loaded are its documents before any change, and latest those of the last check.
	loaded, latest map[string]string
	// written are the loaded documents with the field that _source leaves out.
	written    map[string]string
	reconciles int
}

func (p *property) run() {
	created := p.setUp()
	p.leader = p.Start("run")
	p.Wait()
	for _, index := range p.indexes {
		p.check(index)
		index.loaded, index.written = index.latest, p.withHiddenKeys(index)
	}
	// Reconciles are counted from the log.
	if want := "kind=snapshot index=" + p.Alias(p.indexes[0].name); !strings.Contains(p.leader.Log(), want) {
		p.Failf("the log does not name jobs as in %q", want)
	}
	// A replay that met the CREATE TABLEs would reconcile. The binlog's times are whole seconds.
	began := created.Truncate(time.Second).Add(2 * time.Second)
	time.Sleep(time.Until(began))
	for step := range *steps {
		if change := p.shop.Change; step%3 == 2 {
			p.step(change, change, change, change, change)
		} else {
			p.step(p.shop.Sweep, change)
		}
	}
	p.replay(began)
	// These mostly wait, so they run together.
	commands := []*rig.Daemon{p.Launch("rebuild", p.Alias(p.indexes[0].name))}
	for _, index := range p.indexes[1:] {
		commands = append(commands, p.Launch("verify", p.Alias(index.name)))
	}
	for _, command := range commands {
		command.EndsWith(0, "")
	}
	p.ServedBy(p.indexes[0].name, 2)
	p.check(p.indexes[0])
	p.step(p.shop.Sweep, p.shop.Change)
}

// setUp returns when the tables were made.
func (p *property) setUp() time.Time {
	p.Exec(p.shop.Schema)
	created := time.Now()
	p.conn = p.Session()
	settings, mode := "SET group_concat_max_len = 1 << 24", "binlog"
	switch p.mode {
	case "minimal":
		settings += ", binlog_row_image = MINIMAL"
	case "poll":
		mode = "poll"
	}
	_, err := p.conn.ExecContext(p.Ctx, settings)
	p.Must(err)
	p.transact(func(tx *sql.Tx) { p.Must(p.shop.Load(p.Ctx, tx)) })
	config := fmt.Sprintf("mysql: {mode: %s, time_zone: %q}\nhttp: {listen: '127.0.0.1:0'}\nindexes:\n", mode, randomshop.Zone)
	for p.definitions < indexesPerSeed {
		index := &randomIndex{Index: p.shop.Index(), name: fmt.Sprint("random", p.definitions)}
		if len(p.expected(index)) > 0 { // an empty index would agree with doing nothing
			p.indexes, p.definitions = append(p.indexes, index), p.definitions+1
			config += "  " + index.name + ": " + index.Definition + "\n"
		}
	}
	p.Configure(config)
	return created
}

func (p *property) transact(write func(*sql.Tx)) {
	tx, err := p.conn.BeginTx(p.Ctx, nil)
	p.Must(err)
	committed := false
	defer func() {
		if !committed {
			p.Must(tx.Rollback())
		}
	}()
	write(tx)
	committed = true
	p.Must(tx.Commit())
}

// step makes its changes in one transaction, so that each is looked up after all are made.
func (p *property) step(changes ...func(ctx context.Context, tx *sql.Tx, polled bool) (string, error)) {
	logged := len(p.leader.Log())
	p.transact(func(tx *sql.Tx) {
		for _, change := range changes {
			statement, err := change(p.Ctx, tx, p.mode == "poll")
			p.Must(err)
			p.history = append(p.history, statement)
		}
	})
	p.history, p.transactions, p.changes = append(p.history, "COMMIT"), p.transactions+1, p.changes+len(changes)
	// A process for each wait would cost more than the rest of the step.
	status, body, err := search.Client{URL: p.leader.Site()}.Do(p.Ctx, http.MethodGet, "/v1/wait?timeout=1m", nil)
	p.Must(err)
	if status != http.StatusOK {
		p.Failf("the wait ended with status %d: %s\n%s", status, body, p.Tidemark("failures", "list").Stdout)
	}
	log := p.leader.Log()[logged:]
	for _, index := range p.indexes {
		before, reconciled := index.latest, strings.Contains(log, "kind=reconcile index="+p.Alias(index.name))
		if reconciled {
			index.reconciles++
		}
		p.check(index)
		if maps.Equal(before, index.latest) {
			continue
		}
		p.altered++
		if reconciled {
			p.reconciled++
		}
	}
}

func (p *property) expected(index *randomIndex) map[string]string {
	rows, err := p.conn.QueryContext(p.Ctx, index.Oracle)
	if err != nil {
		p.Failf("%v\n%s\n%s", err, index.Definition, index.Oracle)
	}
	defer rows.Close()
	documents := map[string]string{}
	for rows.Next() {
		var id, document string
		p.Must(rows.Scan(&id, &document))
		documents[id] = document
	}
	p.Must(rows.Err())
	return documents
}

// check requires the index to equal its oracle.
func (p *property) check(index *randomIndex) {
	hits, err := p.Engine.Search(p.Ctx, p.Alias(index.name), `{"size": 1000}`)
	p.Must(err)
	var faults []string
	missing := p.expected(index)
	index.latest = map[string]string{}
	for _, hit := range hits {
		index.latest[hit.ID] = string(hit.Source)
		difference := "orphaned"
		if want, expected := missing[hit.ID]; expected {
			difference, err = oracle.Diff([]byte(want), hit.Source)
			p.Must(err)
		}
		delete(missing, hit.ID)
		if difference != "" {
			faults = append(faults, fmt.Sprintf("%q: %s", hit.ID, difference))
		}
	}
	for id := range missing {
		faults = append(faults, fmt.Sprintf("%q: missing", id))
	}
	if faults != nil {
		p.Failf("%s differs from its oracle:\n%s\n\ndefinition: %s\n\noracle: %s\n\n%s\n%s",
			index.name, strings.Join(faults, "\n"), index.Definition, index.Oracle, p.shop.Schema, strings.Join(p.history, ";\n"))
	}
}

// withHiddenKeys returns an index's latest documents as they were written.
func (p *property) withHiddenKeys(index *randomIndex) map[string]string {
	_, body, err := p.Engine.Do(p.Ctx, http.MethodGet, "/"+p.Alias(index.name)+"/_search?size=1000&stored_fields=_tidemark.keys", nil)
	p.Must(err)
	var reply struct {
		Hits struct {
			Hits []struct {
				ID     string `json:"_id"`
				Fields map[string]json.RawMessage
			}
		}
	}
	p.Must(json.Unmarshal(body, &reply))
	documents := maps.Clone(index.latest)
	for _, hit := range reply.Hits.Hits {
		if keys := hit.Fields["_tidemark.keys"]; keys != nil {
			var members map[string]json.RawMessage
			p.Must(json.Unmarshal([]byte(documents[hit.ID]), &members))
			members["_tidemark"] = fmt.Appendf(nil, `{"keys": %s}`, keys)
			whole, err := json.Marshal(members)
			p.Must(err)
			documents[hit.ID] = string(whole)
		}
	}
	return documents
}

// replay takes indexes back to their first documents, and has a replay bring them up to date.
// It prefers those that had no reconcile, since the replay would then be one too.
func (p *property) replay(from time.Time) {
	altered := slices.DeleteFunc(slices.Clone(p.indexes), func(index *randomIndex) bool { return maps.Equal(index.loaded, index.latest) })
	slices.SortStableFunc(altered, func(a, b *randomIndex) int { return a.reconciles - b.reconciles })
	for _, index := range altered[:min(2, len(altered))] {
		var bulk []byte
		for id, history := range p.Writes(index.name) {
			action, source := "delete", ""
			if document, existed := index.written[id]; existed {
				action, source = "index", document+"\n"
			}
			quoted, err := json.Marshal(id)
			p.Must(err)
			// The version stays, so the product's next write wins.
			bulk = fmt.Appendf(bulk, `{%q: {"_id": %s, "version_type": "external_gte", "version": %d}}`+"\n%s", action, quoted, history[len(history)-1].Version, source)
		}
		p.EngineSays(`"errors":false`, "POST", "/"+p.Alias(index.name)+"/_bulk?refresh=true", string(bulk))
		result := p.Tidemark("replay", p.Alias(index.name), "--from", from.Format(time.RFC3339))
		p.replays++
		if strings.Contains(result.Stdout+result.Stderr, "reconciled the whole index") {
			p.replaysReconciled++
		}
		p.history = append(p.history, "-- a replay")
		p.check(index)
	}
}
