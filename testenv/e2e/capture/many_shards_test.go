package capture

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

// So many shards are loaded and searched for duplicates side by side.
func TestAStartAsksEachOfManyShardsOnce(t *testing.T) {
	t.Parallel()
	const shards = 70
	r := rig.New(t, rig.Setup{})
	var selects, grants []string
	for i := range shards {
		r.Exec(fmt.Sprintf("CREATE TABLE t_%[1]d (id INT PRIMARY KEY, secret INT); INSERT INTO t_%[1]d VALUES (%[1]d, 0)", i))
		selects = append(selects, fmt.Sprintf("SELECT id, JSON_OBJECT('id', id, 'secret', secret) FROM t_%d", i))
		grants = append(grants, fmt.Sprintf("GRANT SELECT ON t_%d TO %s", i, r.ID))
	}
	r.Exec("INSERT INTO t_3 VALUES (60, 0)")
	r.Configure(`indexes: {t: {tables: 't_\d+', columns: [id, secret]}}`)
	r.Answers(3, "", "run", "--once")
	r.Answers(0, "several shards hold this id: .*t_3, .*t_60", "failures", "list")
	r.Exec("DELETE FROM t_3 WHERE id = 60")
	r.Tidemark("run", "--once")
	r.Equal("t", strings.Join(selects, " UNION ALL "))

	ofOneShard := regexp.MustCompile("`t_50`")
	before := len(r.MySQLProxy.Queries(ofOneShard))
	r.Tidemark("check")
	if asked := r.MySQLProxy.Queries(ofOneShard)[before:]; len(asked) != 1 {
		r.Failf("a shard like the others was asked %q", asked)
	}

	// Another privilege on the whole database does not pass for SELECT.
	r.Exec(fmt.Sprintf("REVOKE SELECT ON `%[1]s%%`.* FROM %[1]s; GRANT SHOW VIEW ON %[1]s.* TO %[1]s; %[2]s; GRANT SELECT (id) ON t_69 TO %[1]s",
		r.ID, strings.Join(grants[:69], "; ")))
	r.Answers(2, "t_69 cannot be read.*GRANT SELECT \\(`secret`\\)", "check")
}
