package capture

import (
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

const (
	ansiPosts = `CREATE TABLE posts (id INT PRIMARY KEY, a TEXT, b TEXT, state TEXT, at DATETIME);
		INSERT INTO posts VALUES (1, 'x', 'y', 'live', '2026-06-24 10:00'), (2, 'x', 'y', 'draft', NULL)`
	ansiIndex = `
mysql: {time_zone: null}
indexes:
  posts: {table: posts, columns: [at], where: '"state" <> ''draft''', computed: {both: "a || ' ' || b"}}`
	ansiOracle = `SELECT 1, JSON_OBJECT('at', '2026-06-24T02:00:00Z', 'both', 'x y')`
)

func TestTheURLsZoneAndModeAreHonoured(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{})
	r.Exec(ansiPosts)
	r.MySQLURL += "?serverTimezone=GMT%2B8&sessionVariables=sql_mode=ANSI"
	r.Configure(ansiIndex)
	r.Tidemark("run", "--once")
	r.Equal("posts", ansiOracle)
}
