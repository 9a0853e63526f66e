package translate

import (
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/source/internal/sqltext"
	"github.com/tidemark/tidemark/source/propose/migrate"
)

// In these tests @ stands for :sql_last_value.
func statementWith(clauses string) string {
	return strings.TrimSpace("SELECT * FROM t " + strings.ReplaceAll(clauses, "@", ":"+lastValue))
}

func onlyNIsNullable(expression sqltext.Tokens) bool {
	return slices.ContainsFunc(expression, func(t sqltext.Token) bool { return t.Is("n") })
}

func TestDropPolling(t *testing.T) {
	for clauses, want := range map[string]string{
		"WHERE u > @ ORDER BY u LIMIT 500":                                "",
		"WHERE n > @ ORDER BY n LIMIT 500":                                "WHERE n IS NOT NULL",
		"WHERE u > @ AND @ < UNIX_TIMESTAMP(n)":                           "WHERE UNIX_TIMESTAMP(n) IS NOT NULL",
		"WHERE n > @ OR u > @":                                            "",
		"WHERE @ <= u":                                                    "",
		"WHERE a = 1 AND u >= @ AND b = 2":                                "WHERE a = 1 AND b = 2",
		"WHERE u > @ AND v > @ AND a BETWEEN 1 AND 2":                     "WHERE a BETWEEN 1 AND 2",
		"WHERE a AND u > @ AND v > @":                                     "WHERE a",
		"WHERE (UNIX_TIMESTAMP(u) > @ AND u < NOW()) ORDER BY u":          "WHERE (u < NOW())",
		"WHERE a AND (u > @ OR v > @) GROUP BY id":                        "WHERE a GROUP BY id",
		"WHERE a AND u > @ OR b":                                          "WHERE a OR b",
		"WHERE u > DATE_SUB(@, INTERVAL 5 MINUTE)":                        "",
		"WHERE u BETWEEN @ AND NOW()":                                     "WHERE u <= NOW()",
		"GROUP BY id HAVING MAX(u) > @":                                   "GROUP BY id",
		"JOIN (SELECT id FROM s WHERE u > @ LIMIT 9) x USING (id)":        "JOIN (SELECT id FROM s) x USING (id)",
		"WHERE a = (SELECT a FROM s ORDER BY b LIMIT 1) AND u > @":        "WHERE a = (SELECT a FROM s ORDER BY b LIMIT 1)",
		"WHERE a = 'u > @' ORDER BY a LIMIT 3":                            "WHERE a = 'u > @' ORDER BY a LIMIT 3",
		"WHERE u > @ OR id IN (SELECT id FROM s WHERE u > @) GROUP BY id": "GROUP BY id",
		"WHERE a AND id IN (SELECT id FROM s WHERE u > @)":                "WHERE a AND id IN (SELECT id FROM s)",
		"ORDER BY id LIMIT :size OFFSET :offset":                          "",
		"WHERE a -- live\nAND u > @\nGROUP BY id":                         "WHERE a -- live\n\nGROUP BY id",
		"WHERE u > @ AND LEFT(a, 1) = 'x' ORDER BY u, id LIMIT 10;":       "WHERE LEFT(a, 1) = 'x';",
	} {
		var notes, obstacles migrate.Notes
		got := dropPolling(statementWith(clauses), onlyNIsNullable, &notes, &obstacles)
		if got != statementWith(want) || obstacles != nil || (notes == nil) != (clauses == want) {
			t.Errorf("%s gives %q, notes %q and obstacles %q; want %q", clauses, got, notes, obstacles, want)
		}
	}
}

func TestGuards(t *testing.T) {
	for clauses, want := range map[string]string{
		"WHERE updated_at > @ AND updated_at < NOW()":                                                                         "",
		"WHERE a AND NOW() - INTERVAL 5 SECOND >= t.modified AND UNIX_TIMESTAMP(t.modified) > @":                              "WHERE a",
		"WHERE (edited > @ AND edited < NOW()) OR (created > @ AND created < NOW())":                                          "",
		"WHERE COALESCE(edited, created) BETWEEN @ AND NOW()":                                                                 "",
		"WHERE COALESCE(edited, created, '1970-01-01') > @ AND (COALESCE(edited, created, '1970-01-01') < CURRENT_TIMESTAMP)": "",
		"WHERE IFNULL(edited, due) > @ AND IFNULL(edited, due) < NOW()":                                                       "WHERE (edited IS NOT NULL OR edited IS NULL AND due < NOW())",
		"WHERE GREATEST(due, paid) > @ AND NOW() >= GREATEST(due, paid)":                                                      "WHERE (due <= NOW() AND paid <= NOW())",
		"WHERE published > @ AND published < NOW()":                                                                           "WHERE published < NOW()",
		"WHERE updated > @ AND created < NOW()":                                                                               "WHERE created < NOW()",
		"WHERE created > @ AND created < NOW() - INTERVAL 30 DAY":                                                             "WHERE created < NOW() - INTERVAL 30 DAY",
		"WHERE created > @ AND created > NOW() - INTERVAL 5 MINUTE":                                                           "WHERE created > NOW() - INTERVAL 5 MINUTE",
		"WHERE created > @ AND NOT created < NOW()":                                                                           "WHERE NOT created < NOW()",
		"WHERE created > @ AND created <> NOW()":                                                                              "WHERE created <> NOW()",
	} {
		var notes, obstacles migrate.Notes
		if got := dropPolling(statementWith(clauses), onlyNIsNullable, &notes, &obstacles); got != statementWith(want) || obstacles != nil {
			t.Errorf("%s gives %q and obstacles %q; want %q", clauses, got, obstacles, want)
		}
	}
}

func TestOtherUsesOfTheLastValueAreObstacles(t *testing.T) {
	for _, clauses := range []string{
		"WHERE u < @", "WHERE u = @", "WHERE u <> @", "WHERE NOT u > @", "WHERE NOT (u > @)", "WHERE u > GREATEST(@, '2020-01-01')",
		"WHERE u > @ XOR a", "WHERE id > @ AND id < @ + 100", "WHERE IF(u > @, 0, 1)", "WHERE u NOT BETWEEN @ AND NOW()",
		"WHERE NOT EXISTS (SELECT 1 FROM s WHERE s.id = t.id AND s.u > @)", "WHERE id NOT IN (SELECT id FROM s WHERE u > @)",
		"WHERE (SELECT COUNT(*) FROM s WHERE u > @) < 3",
	} {
		var notes, obstacles migrate.Notes
		if got := dropPolling(statementWith(clauses), onlyNIsNullable, &notes, &obstacles); obstacles == nil {
			t.Errorf("%s gives %q and no obstacle", clauses, got)
		}
	}
}

func TestBindParameters(t *testing.T) {
	got := bindParameters("SELECT ':a', :a, :b, ?, ?, '?'", map[string]string{"a": "'x'"}, []string{"':sql_last_value'", "7"})
	if want := "SELECT ':a', 'x', :b, :sql_last_value, 7, '?'"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
