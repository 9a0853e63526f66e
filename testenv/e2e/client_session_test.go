package e2e

import "testing"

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
	r := newRig(t, setup{})
	r.exec(ansiPosts)
	r.mysqlURL += "?serverTimezone=GMT%2B8&sessionVariables=sql_mode=ANSI"
	r.configure(ansiIndex)
	r.tidemark("run", "--once")
	r.equal("posts", ansiOracle)
}
