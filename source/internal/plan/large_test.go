package plan

import (
	"bytes"
	"slices"
	"strconv"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/watermark"
)

const digitsTable = "CREATE TABLE d (n INT); INSERT INTO d VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);"

// Past 150,000 rows a page no longer grows, and its end is worked out from its first key.
func TestALongScanPassesOverNoRow(t *testing.T) {
	setting := newSetting(t, digitsTable+`CREATE TABLE i (id INT PRIMARY KEY, tags VARCHAR(9)); CREATE TABLE t (id INT PRIMARY KEY);
		INSERT INTO i SELECT IF(n < 155000, n, n + 94998) - 200000, IF(n < 149000, '', '7') FROM (
			SELECT a.n + 10 * b.n + 100 * c.n + 1000 * d.n + 10000 * e.n + 100000 * f.n AS n FROM d a, d b, d c, d, d e, d f WHERE f.n < 2) all_of
		WHERE n < 160000 ORDER BY n; ANALYZE TABLE i`)
	p, err := planOf(t, setting, countingOver("i JOIN t ON FIND_IN_SET(t.id, tags)"))
	must(t, err)
	want, err := conn.Rows(t.Context(), setting.Server, "SELECT id FROM i WHERE tags = '7' ORDER BY id")
	must(t, err)
	var ids []string
	read := rowsRead(t, setting.Server, func() { ids, err = p.Resolve(t.Context(), lookupOfT(p, "7"), &watermark.Cursor{}, 20_000) })
	must(t, err)
	if !slices.Equal(ids, slices.Concat(want...)) {
		t.Errorf("found %d of %d roots", len(ids), len(want))
	}
	if read >= 2*160_000 {
		t.Errorf("%d rows were read, so every page was counted first", read)
	}
}

func TestHiddenKeysOfNeighboursAreThoseOfEachAlone(t *testing.T) {
	setting := newSetting(t, digitsTable+`CREATE TABLE i (id INT PRIMARY KEY); CREATE TABLE t (id INT PRIMARY KEY);
		CREATE TABLE l (i INT, t INT, PRIMARY KEY (i, t), FOREIGN KEY (t) REFERENCES t (id) ON DELETE CASCADE);
		INSERT INTO t SELECT n FROM d; INSERT INTO i SELECT a.n * 10 + b.n FROM d a, d b; INSERT INTO l SELECT i.id, t.id FROM i JOIN t ON i.id % 11 > t.id`)
	definition := model.Definition{Bookkeeping: model.BookkeepingKept}
	definition.Select = "SELECT id, (SELECT COUNT(*) FROM l WHERE l.i = i.id) AS links FROM i"
	p, err := New(t.Context(), setting, "i", definition)
	must(t, err)
	var run []string
	for id := range 90 {
		run = append(run, strconv.Itoa(id+5))
	}
	for _, ids := range [][]string{run, slices.Concat(run[:40], run[45:])} {
		together, err := p.Read(t.Context(), ids)
		must(t, err)
		for _, at := range []int{0, 39, 40, len(ids) - 1} {
			alone, err := p.Read(t.Context(), ids[at:at+1])
			must(t, err)
			if !bytes.Equal(together[at].Body, alone[0].Body) || at == 0 && !bytes.Contains(alone[0].Body, []byte(`"keys":[`)) {
				t.Errorf("%s is %s in a batch, and %s alone", ids[at], together[at].Body, alone[0].Body)
			}
		}
	}
}
