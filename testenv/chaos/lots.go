package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidemark/tidemark/testenv/internal/oracle"
)

const (
	minLots, hotLots = 500, 30
	// A lot is open since longAgo, or until never, unless it is given a time within a round.
	longAgo, never = "'2000-01-01'", "'2999-01-01'"
)

const lotTables = `CREATE TABLE lots (id INT PRIMARY KEY, revision INT NOT NULL,
		opens DATETIME(3) NOT NULL, closes DATETIME(3) NOT NULL, KEY (opens), KEY (closes));
	CREATE TABLE bids (id INT PRIMARY KEY AUTO_INCREMENT, lot_id INT NOT NULL, amount INT NOT NULL, KEY (lot_id));
	CREATE TABLE visits (lot_id INT, page INT, views INT NOT NULL, PRIMARY KEY (lot_id, page))`

// lots is the workload of an auction, and its index is a statement with a GROUP BY and a subquery.
type lots struct {
	server *database
	dice

	cold, spent []int
	// closing lots have a time to close, and are replaced when next drawn. So a lot opens once and closes once.
	closing map[int]bool
	lastID  int
	// horizon is the latest time that the round may give a lot. It has passed by the quiet point.
	horizon time.Time

	mu          sync.Mutex
	hot, ending []int
}

func loadLots(ctx context.Context, server *database, o options) (*lots, error) {
	w := &lots{server: server, dice: dice{rand.New(rand.NewPCG(o.seed, 4))}, closing: map[int]bool{}, lastID: o.lots}
	var rows []string
	for id := 1; id <= o.lots; id++ {
		w.spent, rows = append(w.spent, id), append(rows, fmt.Sprintf("(%d, 0, %s, %s)", id, longAgo, never))
	}
	w.hot, w.spent = slices.Clone(w.spent[:hotLots]), w.spent[hotLots:]
	_, err := server.db().ExecContext(ctx, lotTables+"; INSERT INTO lots VALUES "+strings.Join(rows, ",")+`;
		INSERT INTO bids (lot_id, amount) SELECT id, id FROM lots WHERE id % 3 > 0;
		INSERT INTO visits SELECT id, 0, 1 FROM lots WHERE id % 2 > 0; ANALYZE TABLE lots, bids, visits`)
	return w, err
}

func (w *lots) definition() string {
	return w.server.only(`{settings: {` + rareRefresh + `}, select: "SELECT l.id, l.revision, COUNT(b.id) AS bids, MAX(b.amount) AS highest,
      CAST((SELECT COALESCE(SUM(v.views), 0) FROM visits v WHERE v.lot_id = l.id) AS SIGNED) AS views
      FROM lots l LEFT JOIN bids b ON b.lot_id = l.id GROUP BY l.id"}`)
}

func (w *lots) oracle() []oracle.Query {
	return []oracle.Query{{DB: w.server.db(), SQL: `SELECT id, JSON_OBJECT('id', id, 'revision', revision,
		'bids', COALESCE(b.n, 0), 'highest', b.highest, 'views', COALESCE(v.n, 0)) FROM lots
		LEFT JOIN (SELECT lot_id, COUNT(*) n, MAX(amount) highest FROM bids GROUP BY 1) b ON b.lot_id = id
		LEFT JOIN (SELECT lot_id, SUM(views) n FROM visits GROUP BY 1) v ON v.lot_id = id`}}
}

// openLots is a second index of the same rows, which they enter and leave by time alone.
type openLots struct{ *lots }

func (w openLots) definition() string {
	return w.server.only(`{settings: {` + rareRefresh + `}, table: lots, columns: [id, revision], where: "opens <= NOW(3) AND closes > NOW(3)"}`)
}

func (w openLots) oracle() []oracle.Query {
	return []oracle.Query{{DB: w.server.db(), SQL: `SELECT id, JSON_OBJECT('id', id, 'revision', revision)
		FROM lots WHERE UTC_TIMESTAMP(3) BETWEEN opens AND closes`}}
}

func (*lots) mayReturn(string) bool { return false }

func (w *lots) watched() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return texts(slices.Concat(w.hot, w.ending))
}

func (w *lots) beginRound(span time.Duration) {
	w.horizon = time.Now().Add(span)
	w.cold, w.spent = append(w.cold, w.spent...), nil
	w.Shuffle(len(w.cold), func(i, j int) { w.cold[i], w.cold[j] = w.cold[j], w.cold[i] })
}

// soon returns a time before the horizon, or once that has passed, the horizon.
func (w *lots) soon() string {
	ahead := w.between(0, max(time.Until(w.horizon), time.Millisecond))
	return w.horizon.Add(-ahead).UTC().Format("'2006-01-02 15:04:05.000'")
}

func (w *lots) step(ctx context.Context) (int64, error) {
	rows, _, err := w.server.attempt(ctx, w.transaction(), w.oneIn(25))
	return rows, err
}

// transaction may be rolled back or lost in a crash, so no statement counts on a row being there.
func (w *lots) transaction() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	var hot []int
	for _, slot := range w.Perm(hotLots)[:6] {
		hot = append(hot, w.hot[slot])
	}
	statements := []string{"UPDATE lots SET revision = revision + 1 WHERE id IN " + list(hot[:4]), w.visit(hot[4]), w.visit(hot[5])}
	if len(w.cold) < 3 {
		return statements
	}
	drawn := w.cold[:3]
	w.cold = w.cold[3:]
	for _, id := range drawn {
		if !w.closing[id] && w.oneIn(20) { // a hot lot ends, and this one takes its place
			slot := w.IntN(hotLots)
			id, w.hot[slot] = w.hot[slot], id
			w.closing[id] = true
		}
		statements = append(statements, w.change(id)...)
	}
	w.ending = w.ending[max(0, len(w.ending)-deletedWatched):]
	return statements
}

func (w *lots) visit(id int) string {
	return fmt.Sprintf("INSERT INTO visits VALUES (%d, %d, 1) ON DUPLICATE KEY UPDATE views = views + 1", id, w.IntN(3))
}

func (w *lots) change(id int) []string {
	if w.closing[id] {
		delete(w.closing, id)
		w.lastID++
		w.spent, w.ending = append(w.spent, w.lastID), append(w.ending, id)
		return []string{
			fmt.Sprintf("DELETE l, b, v FROM lots l LEFT JOIN bids b ON b.lot_id = l.id LEFT JOIN visits v ON v.lot_id = l.id WHERE l.id = %d", id),
			fmt.Sprintf("INSERT INTO lots VALUES (%d, 0, %s, %s)", w.lastID, w.soon(), never),
		}
	}
	w.spent = append(w.spent, id)
	var statement string
	switch w.IntN(7) {
	case 0, 1:
		w.closing[id], w.ending = true, append(w.ending, id)
		statement = fmt.Sprintf("UPDATE lots SET revision = revision + 1, closes = %s WHERE id = %d", w.soon(), id)
	case 2:
		statement = fmt.Sprintf("UPDATE lots SET revision = revision + 1 WHERE id = %d", id)
	case 3:
		statement = fmt.Sprintf("INSERT INTO bids (lot_id, amount) VALUES (%d, %d)", id, w.IntN(10_000))
	case 4:
		statement = fmt.Sprintf("DELETE FROM bids WHERE lot_id = %d ORDER BY id LIMIT 1", id)
	case 5:
		statement = fmt.Sprintf("UPDATE bids SET lot_id = %d WHERE lot_id = %d", w.hot[w.IntN(hotLots)], id)
	default:
		statement = w.visit(id)
	}
	return []string{statement}
}
