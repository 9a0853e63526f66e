package plan

import (
	"strings"
	"testing"

	"github.com/tidemark/tidemark/watermark"
)

// Each image is of a row of t that has just been deleted, with the columns that its steps read.
func TestStepsFindEachDocumentThatARowHasAltered(t *testing.T) {
	setting := newSetting(t, stepsSchema+`; INSERT INTO i (id, a, b) VALUES (1, 1, 5), (2, 2, 5), (3, 3, 5), (4, NULL, 6);
		INSERT INTO x (id, i) VALUES (1, 1); INSERT INTO t (id, low, high) VALUES (1, 7, 1), (2, 7, 2), (3, 8, NULL)`)
	for _, c := range []struct{ rule, from, image, want string }{
		{"a row displaces NULLs that pass", "i LEFT JOIN t ON t.id > 0 WHERE COALESCE(t.high, 3) = a", "1", "1 3"},
		{"a row meets a missing parent", "i LEFT JOIN x ON x.i = i.id LEFT JOIN t ON t.id = COALESCE(x.id, 9)", "9", "1 2 3 4"},
		{"a row meets only a real parent", "i LEFT JOIN x ON x.i = i.id LEFT JOIN t ON t.id = COALESCE(x.id, 9)", "1", "1"},
		{"a peer becomes the greatest", "i JOIN (SELECT MAX(id) AS id FROM t GROUP BY low) d ON d.id = a", "9,7", "1 2"},
		{"peers get another rank", "i JOIN (SELECT id, RANK() OVER (PARTITION BY low ORDER BY high) AS r FROM t) d ON d.id = a", "1,8", "1 3"},
		{"a NULL on the left of NOT IN", "i WHERE a NOT IN (SELECT high FROM t)", "2", "2 4"},
		{"a NULL on the right of NOT IN", "i WHERE a NOT IN (SELECT high FROM t)", "N", "1 2 3 4"},
		{"each half of an OR", "i JOIN t ON t.id = a OR t.id + 5 = b", "1", "1 4"},
		{"a half of an OR that reads one row", "i JOIN t ON t.id = a OR t.id > 8", "9", "1 2 3 4"},
		{"a predicate beside a wide equality", "i JOIN t ON t.low = b AND a > t.high", "5,2", "3"},
		{"an outer join keeps a row that fails", "i CROSS JOIN t LEFT JOIN x ON x.i = i.id AND t.id < x.id", "", "1 2 3 4"},
		{"no predicate", "i CROSS JOIN t", "", "1 2 3 4"},
	} {
		if setting.Server.MySQL57 && strings.Contains(c.from, " OVER ") {
			continue
		}
		p, err := planOf(t, setting, countingOver(c.from))
		must(t, err)
		ids, err := p.Resolve(t.Context(), lookupOfT(p, c.image), &watermark.Cursor{}, 9)
		if got := strings.Join(ids, " "); err != nil || got != c.want {
			t.Errorf("%s: got %q and %v, want %q", c.rule, got, err, c.want)
		}
	}
}
