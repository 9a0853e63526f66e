package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/watch"
)

// joinedUses returns the aliases of the uses that equalities alone lead from to the root.
func joinedUses(p *Plan) string {
	joined := lists.Filter(p.Uses[1:], func(u *watch.Use) bool {
		for u.Parent != nil {
			u = u.Parent
		}
		return u == p.Root()
	})
	return strings.Join(lists.Map(joined, func(u *watch.Use) string { return strings.Trim(u.Path, "()") }), " ")
}

func TestAnOuterJoinLeadsBothWaysOnlyIfItsNullsAreRejected(t *testing.T) {
	setting := newSetting(t, statementsSchema)
	const grid = "p CROSS JOIN b s LEFT JOIN c x ON x.p = p.id AND x.b = s.id "
	cases := map[string]bool{
		grid + "JOIN p y ON y.id = x.n":                                                        true,
		grid + "JOIN (SELECT id AS n FROM p) y USING (n)":                                      true,
		grid + "RIGHT JOIN p y ON y.id = x.n":                                                  true,
		grid + "LEFT JOIN p y ON y.id = x.n":                                                   false,
		grid + "LEFT JOIN p y ON y.id = x.n WHERE y.sku > ''":                                  true,
		grid + "WHERE EXISTS (SELECT 1 FROM p y WHERE y.id = x.n)":                             true,
		grid + "WHERE NOT EXISTS (SELECT 1 FROM p y WHERE y.id = x.n)":                         false,
		grid + "WHERE EXISTS (SELECT COUNT(*) FROM p y WHERE y.id = x.n)":                      false,
		"p CROSS JOIN b s LEFT JOIN (c x JOIN p y ON y.id = x.n) ON x.p = p.id AND x.b = s.id": false,
		"p JOIN (SELECT x.p FROM b s LEFT JOIN c x ON x.b = s.id) v ON v.p = p.id":             true,
	}
	for _, test := range []string{
		"x.n > 0", "x.n IS NOT NULL", "NOT x.n IS NULL", "x.n", "(x.n > 0) IS FALSE", "x.n NOT IN (1, 2)", "x.n NOT BETWEEN 1 AND 2", "2 BETWEEN x.n AND s.id",
		"x.n = 1 OR x.b = 2", "s.id = 1 AND LOWER(x.n + 1) NOT LIKE 'a'", "(x.n, s.id) = (1, 2)", "x.n IN (SELECT id FROM p y)", "NOT (x.n = 1 AND x.b = 2)",
	} {
		cases[grid+"WHERE "+test] = true
	}
	for _, test := range []string{
		"x.n IS NULL", "x.n <=> s.name", "x.n = 1 OR s.id = 2", "(x.n > 0) IS NOT TRUE", "COALESCE(x.n, 1) > 0", "2 NOT BETWEEN x.n AND s.id", "1 IN (x.n, s.id)",
		"(x.n, s.id) <> (1, 2)", "(x.n, s.id) NOT IN ((1, 2))", "x.n NOT IN (SELECT id FROM p y)", "x.n > ALL (SELECT id FROM p y)", "NOT (x.n = 1 AND s.id = 2)",
		"CONCAT_WS('', x.n, 'a') = 'a'", "NOT x.n IS NOT NULL",
	} {
		cases[grid+"WHERE "+test] = false
	}
	for rows, want := range cases {
		p, err := planOf(t, setting, selecting("SELECT p.id, COUNT(*) AS total FROM "+rows+" GROUP BY p.id"))
		if err != nil {
			t.Errorf("%s: %v", rows, err)
		} else if got := slices.Contains(strings.Fields(joinedUses(p)), "s"); got != want {
			t.Errorf("%s: a path from s is %t, and should be %t", rows, got, want)
		}
	}
}

func TestARecursionGivesOnlyThePathsThatHold(t *testing.T) {
	setting := newSetting(t, statementsSchema+`; CREATE TABLE tree (id INT PRIMARY KEY, up INT, wide BIGINT, code VARCHAR(9), above VARCHAR(9))`)
	const (
		up   = "WITH RECURSIVE w (leaf, next) AS (SELECT id, up FROM tree a UNION SELECT %s FROM w JOIN tree s ON s.id = w.next%s) "
		down = "WITH RECURSIVE w (node) AS (SELECT %s UNION SELECT %s) "
		read = "SELECT p.id, COUNT(*) AS total FROM p JOIN %s GROUP BY p.id"
	)
	plain, below := fmt.Sprintf(up, "leaf, s.up", ""), "s.id FROM w JOIN tree s ON s.up = w.node"
	for _, c := range []struct{ with, joined, want string }{
		{plain, "w ON w.leaf = p.b", "a s"},
		{plain, "w ON w.next = p.b", "a s"},
		{plain, "w ON w.leaf = p.b JOIN b ON b.id = w.next", "a s b"},
		{plain, "(SELECT leaf FROM w GROUP BY leaf) v ON v.leaf = p.b", "a s"},
		{plain, "w ON w.leaf = p.b JOIN w v ON v.leaf = p.id", "a s a 2 s 2"},
		{plain, "(SELECT leaf FROM w LIMIT 1) v ON v.leaf = p.b", ""},
		{plain + ", twice AS (SELECT * FROM w) ", "twice ON twice.leaf = p.b JOIN twice v", ""},
		{fmt.Sprintf(up, "leaf, s.up", " LIMIT 9"), "w ON w.leaf = p.b", ""},
		{fmt.Sprintf(up, "next, s.up", ""), "w ON w.leaf = p.b", ""},
		{fmt.Sprintf(up, "leaf, s.up + 1", ""), "w ON w.leaf = p.b", "a"},
		{fmt.Sprintf(up, "leaf, s.wide", ""), "w ON w.leaf = p.b", "a"},
		{fmt.Sprintf(up, "leaf, s.up", " OR s.id = 1"), "w ON w.leaf = p.b", "a"},
		{fmt.Sprintf(down, "id FROM tree a WHERE up IS NULL", below), "w ON w.node = p.b", "a s"},
		{fmt.Sprintf(down, "7", below), "w ON w.node = p.b", "s"},
		{fmt.Sprintf(down, "code FROM tree a", "s.code FROM w, tree s WHERE s.above = w.node"), "w ON w.node = p.sku", "a s"},
		{fmt.Sprintf(down, "id FROM tree a", "s.id FROM w LEFT JOIN tree s ON s.up = w.node"), "w ON w.node = p.b", ""},
	} {
		if setting.Server.MariaDB && strings.Contains(c.with, "LIMIT") {
			continue
		}
		sql := c.with + fmt.Sprintf(read, c.joined)
		p, err := planOf(t, setting, selecting(sql))
		if err != nil {
			t.Errorf("%s: %v", sql, err)
		} else if got := joinedUses(p); got != c.want {
			t.Errorf("%s\nhas paths from %q, and should have from %q", sql, got, c.want)
		}
	}
}

func TestADocumentWalksUpFromItsOwnLinksAlone(t *testing.T) {
	setting := newSetting(t, `CREATE TABLE product (id INT PRIMARY KEY);
		CREATE TABLE filed (product_id INT, category_id INT, PRIMARY KEY (product_id, category_id));
		CREATE TABLE category (id INT PRIMARY KEY, parent_id INT);
		INSERT INTO product WITH RECURSIVE n (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM n WHERE n < 900) SELECT n FROM n;
		INSERT INTO filed SELECT id, id FROM product; INSERT INTO category SELECT id, NULLIF(id DIV 10, 0) FROM product;
		ANALYZE TABLE product, filed, category`)
	p, err := planOf(t, setting, selecting("WITH RECURSIVE up AS (SELECT product_id, category_id FROM filed "+
		"UNION SELECT up.product_id, c.parent_id FROM up JOIN category c ON c.id = up.category_id) "+
		"SELECT SUM(up.category_id) AS total FROM product p JOIN up ON up.product_id = p.id GROUP BY p.id"))
	must(t, err)
	var documents []model.Document
	rows := rowsRead(t, setting.Server, func() {
		documents, err = p.Read(t.Context(), []string{"777"})
		must(t, err)
	})
	if got := string(documents[0].Body); got != `{"total":861}` || rows == 0 || rows > 100 {
		t.Errorf("got %s from %d rows\n%s", got, rows, p.Queries("777"))
	}
}

// rowsRead is MySQL's count of the rows that some work reads. Queries that take turns share one connection.
func rowsRead(t *testing.T, server *conn.Server, work func()) (rows int) {
	t.Helper()
	var sessions []string
	count := func(sign int) {
		id, err := server.Row(t.Context(), "SELECT CONNECTION_ID()")
		must(t, err)
		counters, err := conn.Rows(t.Context(), server, "SHOW SESSION STATUS LIKE 'Handler_read%'")
		must(t, err)
		for _, counter := range counters {
			n, err := strconv.Atoi(counter[1])
			must(t, err)
			rows += sign * n
		}
		sessions = append(sessions, id[0])
	}
	count(-1)
	work()
	count(1)
	if sessions[0] != sessions[1] {
		t.Fatal("the work did not run on the connection whose rows were counted")
	}
	return rows
}

func TestALookupBelowAJoinOfTextToANumberUsesTheIndex(t *testing.T) {
	setting := newSetting(t, `CREATE TABLE post (id INT PRIMARY KEY);
		CREATE TABLE meta (id INT PRIMARY KEY, post_id INT, val VARCHAR(40), KEY (post_id), KEY (val));
		CREATE TABLE picture (id INT PRIMARY KEY, album_id INT, KEY (album_id));
		CREATE TABLE album (id INT PRIMARY KEY, name VARCHAR(9));
		CREATE TABLE digit (n INT); INSERT INTO digit VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
		INSERT INTO post SELECT a.n + 10 * b.n + 100 * c.n + 1000 * d.n FROM digit a, digit b, digit c, digit d WHERE d.n < 5;
		INSERT INTO meta SELECT id, id, id + 1000 FROM post;
		INSERT INTO picture SELECT id + 1000, id FROM post;
		INSERT INTO album SELECT id, 'a' FROM post;
		UPDATE meta SET val = ELT(id, '01700', ' 1700', '1700.0', '+1700', '1700px', '17e2', '1.7E3', '17000e-1', '.17e4', '0.17e4', '1699.99999999999999999999', '\t1700')
			WHERE id BETWEEN 1 AND 12;
		ANALYZE TABLE post, meta, picture, album`)
	for _, c := range []struct{ keys, step, want string }{
		{"table: post, include: {meta: {table: meta, join: {post_id: id}, many: true, include: {" +
			"picture: {table: picture, join: {id: val}, include: {album: {table: album, join: {id: album_id}}}}}}}", "meta.picture.album", "1 2 3 4 700"},
		{selecting("SELECT post.id, MAX(name) AS album FROM post JOIN meta ON post_id = post.id JOIN picture ON picture.id = val JOIN album ON album.id = album_id GROUP BY post.id"),
			"(album)", "1 10 11 12 2 3 4 5 6 7 700 8 9"},
	} {
		p, err := planOf(t, setting, c.keys)
		must(t, err)
		effect := lists.First(p.Watches(), func(w *watch.Watch) bool { return w.Table.Name.Table == "album" }).New[0]
		var ids []string
		rows := rowsRead(t, setting.Server, func() {
			ids, err = p.Resolve(t.Context(), effect.Lookup.With([]string{"700"}), nil, 100)
			must(t, err)
		})
		slices.Sort(ids)
		t.Logf("%s: %d rows read", c.step, rows)
		if got := strings.Join(ids, " "); got != c.want || rows < len(ids) || rows > 250 {
			t.Errorf("%s\nnames %q after %d rows of 5,000, and should name %q", c.keys, got, rows, c.want)
		}
	}
}

func TestALargeBatchReadsOnlyItsOwnRoots(t *testing.T) {
	setting := newSetting(t, `CREATE TABLE topic (id INT PRIMARY KEY, parent_id INT, name VARCHAR(9));
		CREATE TABLE post (id INT PRIMARY KEY, topic_id INT NOT NULL, title CHAR(200) NOT NULL DEFAULT '', KEY (topic_id));
		CREATE TABLE digit (n INT); INSERT INTO digit VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
		INSERT INTO topic SELECT a.n + 10 * b.n, NULL, 'a' FROM digit a, digit b;
		INSERT INTO post (id, topic_id) SELECT a.n + 10 * b.n + 100 * c.n + 1000 * d.n + 10000 * e.n, a.n + 10 * b.n
			FROM digit a, digit b, digit c, digit d, digit e WHERE e.n < 5 ORDER BY 1;
		ANALYZE TABLE topic, post`)
	p, err := planOf(t, setting, selecting(`SELECT post.id, t.names FROM post
		LEFT JOIN (SELECT id, COUNT(name) AS names FROM topic GROUP BY id) t ON t.id = post.topic_id`))
	must(t, err)
	ids := make([]string, 1500)
	for i := range ids {
		ids[i] = strconv.Itoa(20_000 + i)
	}
	rows := rowsRead(t, setting.Server, func() {
		_, err = p.Read(t.Context(), ids)
		must(t, err)
	})
	if rows < len(ids) || rows > 20_000 {
		t.Errorf("MySQL read %d rows for %d of 50,000 documents", rows, len(ids))
	}
}
