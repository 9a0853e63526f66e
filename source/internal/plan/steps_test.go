package plan

import (
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/watch"
	"github.com/tidemark/tidemark/watermark"
)

const stepsSchema = `CREATE TABLE i (id INT PRIMARY KEY, price INT, a INT, b INT, path VARCHAR(20), tags VARCHAR(20), at TIMESTAMP NULL, day DATE NOT NULL DEFAULT '2001-01-01',
		updated_at TIMESTAMP NULL, KEY (price), KEY (a), KEY (path));
	CREATE TABLE t (id INT PRIMARY KEY, low INT, high INT, path VARCHAR(20), kind ENUM('a', 'b'), at TIMESTAMP NULL, updated_at TIMESTAMP NULL);
	CREATE TABLE x (id INT PRIMARY KEY, i INT, tags VARCHAR(20), KEY (i))`

func countingOver(from string) string {
	return selecting("SELECT i.id, COUNT(*) AS n FROM " + from + " GROUP BY i.id")
}

func pathOfLast(p *Plan) string {
	dependencies := p.Dependencies()
	d := dependencies[len(dependencies)-1]
	switch {
	case d.Reconcile:
		return "none: " + d.Why
	case d.EveryRoot:
		return "every root"
	}
	return strings.Join(d.Path, ", ")
}

func TestPredicatesGiveSteps(t *testing.T) {
	setting := inZone(t, newSetting(t, stepsSchema), "Asia/Shanghai")
	const inexact = "none: its condition cannot be tested on a changed row alone"
	for from, want := range map[string]string{
		"i LEFT JOIN t ON price /* c */ BETWEEN low AND `t`.`high`":                                "i.price BETWEEN t.low AND t.high",
		"i JOIN t ON CASE WHEN a AND b THEN LEFT(i.path, 2) END = t.path AND low > 0":              "CASE WHEN i.a AND i.b THEN LEFT(i.path, 2) END = t.path",
		"i JOIN t ON low <= price AND price < high":                                                "t.low <= i.price AND i.price < t.high",
		"i JOIN t ON kind = 'a' AND t.id = a OR kind = 'b' AND t.id = b":                           "t.id = i.a AND t.kind = 'a' OR t.id = i.b AND t.kind = 'b'",
		"i JOIN x ON x.i = i.id JOIN t ON FIND_IN_SET(t.id, x.tags)":                               "FIND_IN_SET(t.id, x.tags), x.i = i.id",
		"i JOIN (SELECT * FROM (SELECT LOWER(path) p FROM t) d) e ON e.p = i.path":                 "(LOWER(t.path)) = i.path",
		"i WHERE ABS(a) IN (SELECT low FROM t)":                                                    "(ABS(i.a)) = t.low",
		"i WHERE id NOT IN (SELECT low FROM t)":                                                    "i.id = t.low OR t.low IS NULL",
		"i JOIN (SELECT MAX(id) AS id FROM t GROUP BY low) d ON d.id = a":                          "t.id = i.a OR that for a row with the same low",
		"i CROSS JOIN t WHERE low = 1 AND a = 2":                                                   "every root",
		"i JOIN t ON t.id = a OR t.id > 0 AND 1":                                                   "t.id = i.a OR t.id > 0",
		"i JOIN t ON t.id = a OR EXISTS (SELECT 1)":                                                inexact,
		"i JOIN t ON kind + 0 = a":                                                                 inexact,
		"i JOIN t ON DATE(t.at) = day":                                                             inexact,
		"i JOIN t ON t.id = IF(day IS NULL, a, b)":                                                 inexact,
		"i JOIN (SELECT low / 3 AS third FROM t) d ON d.third < a":                                 "none: its derived table is joined on a column that other rows help to make",
		"i JOIN (SELECT DISTINCT path FROM t) d ON HEX(d.path) = i.path":                           inexact,
		"i JOIN (SELECT id FROM t LIMIT 1) d ON d.id < a":                                          "none: it is under LIMIT or ROLLUP",
		"i JOIN x ON x.i = i.id JOIN t ON t.id = x.id + a":                                         "none: its condition reads two other tables at once",
		"i JOIN t ON t.id < (SELECT COUNT(*) FROM DUAL WHERE a > 0)":                               "none: its condition has a subquery or the clock in it",
		"i LEFT JOIN x ON x.i = i.id WHERE x.id NOT IN (SELECT id FROM t)":                         inexact,
		"i JOIN (SELECT i, COUNT(*) n FROM x GROUP BY i) d ON d.i = i.id JOIN t ON t.id + 1 = d.n": "none: it is compared with a value that is worked out from several rows",
	} {
		p, err := planOf(t, setting, countingOver(from))
		must(t, err)
		if got := pathOfLast(p); got != want {
			t.Errorf("%s\n got %s\nwant %s", from, got, want)
		}
	}
}

// A poll sees a row only as it is, so it would miss the documents that a range has left.
func TestAPollTakesOnlyStepsThatReadTheKey(t *testing.T) {
	setting := newSetting(t, stepsSchema+"; INSERT INTO i (id, tags) VALUES (1, '7'), (2, '8'); INSERT INTO t (id) VALUES (7)")
	setting.Polled = true
	p, err := planOf(t, setting, countingOver("i JOIN t ON price BETWEEN low AND high"))
	must(t, err)
	if effect := p.Polls("")[1].Effect; effect.Reconcile == "" {
		t.Errorf("a range is followed by %+v", effect.Lookup)
	}
	for from, want := range map[string]string{"i JOIN t ON FIND_IN_SET(t.id, tags)": "1", "i JOIN t": "1 2"} {
		p, err = planOf(t, setting, countingOver(from))
		must(t, err)
		ids, err := p.Resolve(t.Context(), p.Polls("")[1].Effect.Lookup.With([]string{"7"}), &watermark.Cursor{}, 9)
		if got := strings.Join(ids, " "); err != nil || got != want {
			t.Errorf("%s: got %q and %v, want %q", from, got, err, want)
		}
	}
}

// lookupOfT returns the lookup for images of the table t.
func lookupOfT(p *Plan, images ...string) model.Lookup {
	at := slices.IndexFunc(p.Watches(), func(w *watch.Watch) bool { return w.Table.Name.Table == "t" })
	return p.Watches()[at].Old[0].Lookup.With(images)
}

func TestAStoredLookupIsForItsOwnSteps(t *testing.T) {
	setting := newSetting(t, stepsSchema)
	var plans []*Plan
	for _, on := range []string{"t.id = a", "t.id = a + 1", "t.id = a + 2"} {
		p, err := planOf(t, setting, countingOver("i JOIN t ON "+on))
		must(t, err)
		plans = append(plans, p)
	}
	lookups := []model.Lookup{lookupOfT(plans[0], "1"), lookupOfT(plans[1], "1"), lookupOfT(plans[2], "1"), {Step: "(t)", Values: []string{"1"}}}
	for made, lookup := range lookups {
		for used, p := range plans {
			_, err := p.Resolve(t.Context(), lookup, nil, 9)
			if _, reconciles := errors.AsType[*model.RowError](err); reconciles != (made != used) || !reconciles && err != nil {
				t.Errorf("lookup %d in plan %d: %v", made, used, err)
			}
		}
	}
}

func TestStepsFindTheirRootsInALargeTable(t *testing.T) {
	const roots = 12_000
	setting := newSetting(t, stepsSchema+`; CREATE TABLE d (n INT); INSERT INTO d VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
		INSERT INTO i (id, price, a, b, path, tags) SELECT n, n, n % 3000, n % 4000, CONCAT(n, '/p'), CONCAT(n % 2999, ',', n % 3001)
			FROM (SELECT a.n + 10 * b.n + 100 * c.n + 1000 * d.n + 10000 * e.n AS n FROM d a, d b, d c, d, d e) all_of WHERE n < 12000;
		INSERT INTO x SELECT id, id DIV 2, tags FROM i; ANALYZE TABLE i, x`)
	text := func(s string) string { return hex.EncodeToString([]byte(s)) }
	for _, c := range []struct {
		from   string
		images []string
		where  string
		scans  bool
	}{
		{"i JOIN t ON price BETWEEN low AND high", []string{"10,20"}, "price BETWEEN 10 AND 20", false},
		{"i JOIN t ON price BETWEEN low AND high", []string{"10,20", "N,5", "9995,10005"}, "price BETWEEN 10 AND 20 OR price BETWEEN 9995 AND 10005", false},
		{"i JOIN t ON i.path LIKE CONCAT(t.path, '%')", []string{text("777"), text("88/")}, "path LIKE '777%' OR id = 88", false},
		{"i JOIN t ON i.id = SUBSTRING(t.path, 3)", []string{text("t-5"), text("t-11000")}, "id IN (5, 11000)", false},
		{"i JOIN t ON t.id = a OR t.id = price", []string{"7", "9"}, "a IN (7, 9)", false},
		{"i JOIN t ON t.id = a OR t.id = b", []string{"7", "1999"}, "a IN (7, 1999) OR b IN (7, 1999)", true},
		{"i JOIN t ON FIND_IN_SET(t.id, tags)", []string{"1002", "5"}, "FIND_IN_SET(1002, tags) OR FIND_IN_SET(5, tags)", true},
		// The first page of this one ends at 9999.
		{"i JOIN t ON ABS(price - t.id) < 3", []string{"9999"}, "id BETWEEN 9997 AND 10001", true},
		{"i JOIN x ON x.i = i.id JOIN t ON FIND_IN_SET(t.id, x.tags)", []string{"1002"}, "id IN (SELECT i FROM x WHERE FIND_IN_SET(1002, tags))", true},
	} {
		p, err := planOf(t, setting, countingOver(c.from))
		must(t, err)
		rows, err := conn.Rows(t.Context(), setting.Server, "SELECT id FROM i WHERE "+c.where+" ORDER BY id")
		must(t, err)
		want, lookup := slices.Concat(rows...), lookupOfT(p, c.images...)
		var ids []string
		read := rowsRead(t, setting.Server, func() { ids, err = p.Resolve(t.Context(), lookup, nil, roots) })
		must(t, err)
		if (read >= roots) != c.scans || (p.Dependencies()[len(p.Uses)-1].Scans != nil) != c.scans {
			t.Errorf("%s read %d rows, and is said to scan %v", c.from, read, p.Dependencies()[len(p.Uses)-1].Scans)
		}
		if !slices.Equal(slices.Compact(slices.Sorted(slices.Values(ids))), slices.Sorted(slices.Values(want))) {
			t.Errorf("%s\n got %q\nwant %q", c.from, ids, want)
		}
		const pageSize = 4
		var paged []string
		for cursor := (&watermark.Cursor{}); ; cursor.After = (&watermark.Row{Key: paged[len(paged)-1]}) {
			page, err := p.Resolve(t.Context(), lookup, cursor, pageSize)
			must(t, err)
			paged = append(paged, page...)
			if len(page) < pageSize {
				break
			}
		}
		if !slices.Equal(paged, want) {
			t.Errorf("%s, in pages\n got %q\nwant %q", c.from, paged, want)
		}
	}
}
