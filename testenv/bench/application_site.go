//go:build bench && linux

package main

import "slices"

// contentSite has posts. No document shows the key of its author, or of a reader who commented.
var contentSite = &application{
	tables: slices.Concat(categoryTree, []string{
		`CREATE TABLE options (name VARCHAR(40) PRIMARY KEY, value VARCHAR(200) NOT NULL)`,
		`CREATE TABLE tags (id INT PRIMARY KEY, name VARCHAR(40) NOT NULL)`,
		`CREATE TABLE authors (id INT PRIMARY KEY, name VARCHAR(40) NOT NULL, karma INT NOT NULL)`,
		`CREATE TABLE readers (id INT PRIMARY KEY)`,
		`CREATE TABLE posts (id INT PRIMARY KEY, author_id INT NOT NULL, category_id INT NOT NULL, tag_ids VARCHAR(40) NOT NULL,
			status VARCHAR(12) NOT NULL, title VARCHAR(80) NOT NULL, views INT NOT NULL DEFAULT 0,
			KEY (category_id), FOREIGN KEY (author_id) REFERENCES authors (id) ON DELETE CASCADE)`,
		`CREATE TABLE comments (id INT AUTO_INCREMENT PRIMARY KEY, post_id INT NOT NULL, reader_id INT NOT NULL,
			FOREIGN KEY (post_id) REFERENCES posts (id) ON DELETE CASCADE, FOREIGN KEY (reader_id) REFERENCES readers (id) ON DELETE CASCADE)`,
		`INSERT INTO options VALUES ('site_name', 'Almanac'), ('last_cron', '0')`,
		`INSERT INTO tags SELECT id, CONCAT('t', id) FROM categories WHERE id <= @groups + 4`,
		`INSERT INTO posts ` + eachDocument + ` SELECT n, ` + itsBlock + `, ` + itsCategory + `, ` + itsTags + `, 'published', CONCAT('Post ', n), 0 FROM s`,
		`INSERT INTO authors SELECT DISTINCT author_id, CONCAT('Author ', author_id), 10 FROM posts`,
		`INSERT INTO readers SELECT id FROM authors`,
		`INSERT INTO comments SELECT id, id, author_id FROM posts ORDER BY id`,
		`INSERT INTO posts SELECT -id, 1, 21, '', 'draft', 'Untitled', 0 FROM categories WHERE id <= 50`,
		`ANALYZE TABLE categories, options, tags, authors, readers, posts, comments`,
	}),
	index: indexKind{
		definition: `select: |` + categoryTrail + `
  SELECT p.id, p.title, a.name AS author,
    (SELECT value FROM options WHERE name = 'site_name') AS site,
    (SELECT GROUP_CONCAT(t.name ORDER BY t.height DESC SEPARATOR '/') FROM trail t WHERE t.category_id = p.category_id) AS category,
    (SELECT GROUP_CONCAT(g.name ORDER BY g.id) FROM tags g WHERE FIND_IN_SET(g.id, p.tag_ids)) AS tags,
    (SELECT COUNT(*) FROM comments m WHERE m.post_id = p.id) AS comments
  FROM posts p JOIN authors a ON a.id = p.author_id
  WHERE p.status = 'published' AND a.karma > 0
`,
		oracle: `SELECT p.id, JSON_OBJECT('id', p.id, 'title', p.title, 'author', a.name, 'site', o.value,
			'category', CONCAT_WS('/', c1.name, c2.name, c3.name),
			'tags', (SELECT GROUP_CONCAT(name ORDER BY id) FROM tags WHERE CONCAT(',', p.tag_ids, ',') LIKE CONCAT('%,', id, ',%')),
			'comments', (SELECT COUNT(*) FROM comments WHERE post_id = p.id))
			FROM posts p JOIN authors a ON a.id = p.author_id AND a.karma > 0 AND p.status = 'published'
			JOIN options o ON o.name = 'site_name'` + categoryJoins,
	},
	mix: []writeKind{
		{150, noDocument, false, `UPDATE options SET value = '{n}' WHERE name = 'last_cron'`},
		{60, noDocument, false, `INSERT INTO options VALUES ('cache_{n}', 'a cached page')`},
		{40, noDocument, false, `DELETE FROM options WHERE name LIKE 'cache%' ORDER BY name LIMIT 1`},
		{100, noDocument, false, `UPDATE posts SET title = 'Draft {n}' WHERE id = -1 - {n} % 50`},
		{50, noDocument, false, `UPDATE authors SET karma = karma + 1 WHERE id = 1 + {n} % 20`},
		{150, oneDocument, false, `UPDATE posts SET views = views + 1 WHERE id = {id}`},
		{200, oneDocument, true, `UPDATE posts SET title = 'Edit {n}' WHERE id = {id}`},
		{150, oneDocument, true, `INSERT INTO comments (post_id, reader_id) VALUES ({id}, 1)`},
		{50, newDocument, true, `INSERT INTO posts VALUES ({id}, 1, 21, '11,12', 'published', 'Post {id}', 0)`},
		{41, oneDocument, true, `DELETE FROM posts WHERE id = {id}`},
		{2, oneBlock, true, `UPDATE authors SET name = 'Renamed {n}' WHERE id = {id}`},
		{2, oneBlock, true, `DELETE FROM authors WHERE id = {id}`},
		{2, oneBlock, true, `DELETE FROM readers WHERE id = {id}`},
		{1, smallTag, true, `UPDATE tags SET name = 'r{n}' WHERE id = {id}`},
		{1, smallCategory, true, `UPDATE categories SET name = 'r{n}' WHERE id = {id}`},
		{1, smallCategory, true, `UPDATE categories SET parent_id = IF(parent_id = 5, 20, 5) WHERE id = {id}`},
	},
}
