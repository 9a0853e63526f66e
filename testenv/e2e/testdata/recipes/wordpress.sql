-- In the style of WordPress: no foreign keys, zero dates, and 0 for "none".
SET sql_mode = '';
CREATE TABLE wp_users (ID BIGINT UNSIGNED PRIMARY KEY, user_login VARCHAR(60), user_pass VARCHAR(255), display_name VARCHAR(250));
CREATE TABLE wp_usermeta (umeta_id BIGINT UNSIGNED PRIMARY KEY, user_id BIGINT UNSIGNED, meta_key VARCHAR(255), meta_value LONGTEXT, KEY (user_id));
CREATE TABLE wp_posts (
  ID BIGINT UNSIGNED PRIMARY KEY, post_author BIGINT UNSIGNED NOT NULL, post_parent BIGINT UNSIGNED NOT NULL, post_type VARCHAR(20), post_status VARCHAR(20),
  post_title TEXT, post_content LONGTEXT, guid VARCHAR(255), post_password VARCHAR(255) NOT NULL DEFAULT '',
  post_date_gmt DATETIME NOT NULL DEFAULT '0000-00-00 00:00:00', post_modified DATETIME NOT NULL DEFAULT '0000-00-00 00:00:00', KEY (post_author), KEY (post_parent));
CREATE TABLE wp_postmeta (meta_id BIGINT UNSIGNED PRIMARY KEY, post_id BIGINT UNSIGNED, meta_key VARCHAR(255), meta_value LONGTEXT, KEY (post_id), KEY (meta_key(191)));
CREATE TABLE wp_comments (comment_ID BIGINT UNSIGNED PRIMARY KEY, comment_post_ID BIGINT UNSIGNED, comment_parent BIGINT UNSIGNED, comment_content TEXT, KEY (comment_post_ID));
CREATE TABLE wp_terms (term_id BIGINT UNSIGNED PRIMARY KEY, name VARCHAR(200), slug VARCHAR(200));
CREATE TABLE wp_term_taxonomy (term_taxonomy_id BIGINT UNSIGNED PRIMARY KEY, term_id BIGINT UNSIGNED, taxonomy VARCHAR(32), UNIQUE (term_id, taxonomy));
CREATE TABLE wp_term_relationships (object_id BIGINT UNSIGNED, term_taxonomy_id BIGINT UNSIGNED, term_order INT, PRIMARY KEY (object_id, term_taxonomy_id), KEY (term_taxonomy_id));
CREATE TABLE wp_2_posts LIKE wp_posts;
CREATE TABLE wp_2_postmeta LIKE wp_postmeta;
INSERT INTO wp_users VALUES (1, 'editor', 'hidden', 'The editor');
INSERT INTO wp_usermeta VALUES (1, 1, 'session_tokens', 'hidden');
INSERT INTO wp_posts (ID, post_author, post_parent, post_type, post_status, post_title, guid, post_date_gmt) VALUES
  (7, 1, 0, 'post', 'publish', 'Brewing tea', '', '2026-03-01 09:30:00'), (8, 1, 7, 'attachment', 'inherit', 'Pot', '/uploads/pot.jpg', '2026-03-01 09:00:00'),
  (9, 1, 0, 'post', 'draft', 'Grinding coffee', '', '0000-00-00 00:00:00'), (70, 1, 0, 'post', 'publish', 'Iced tea', '', '2026-06-01 12:00:00');
UPDATE wp_posts SET post_content = '<!-- wp:heading --><h2>Method</h2><!-- /wp:heading -->\n<p>Boil &amp; <em>pour</em>.</p><style>p {}</style>' WHERE ID = 7;
UPDATE wp_posts SET post_content = '<p>Chill</p><p>Pour</p>' WHERE ID = 70;
INSERT INTO wp_postmeta VALUES (1, 7, 'minutes', '4'), (2, 7, 'goes_with', 'milk'), (3, 7, 'goes_with', 'lemon'), (4, 7, '_thumbnail_id', '8'), (5, 7, '_edit_lock', '1:1'),
  (6, 7, 'card', 'a:2:{s:6:"serves";i:2;s:5:"tools";a:1:{i:0;s:3:"pot";}}'), (7, 70, 'card', 'a:1:{s:6:"serves";s:2:"10";}');
INSERT INTO wp_comments VALUES (1, 7, 0, 'Thanks');
INSERT INTO wp_terms VALUES (3, 'Drinks', 'drinks'), (4, 'Quick', 'quick');
INSERT INTO wp_term_taxonomy VALUES (13, 3, 'category'), (14, 4, 'post_tag');
INSERT INTO wp_term_relationships VALUES (7, 13, 0), (7, 14, 0), (70, 13, 0);
-- Changes
UPDATE wp_users SET display_name = 'The desk';
UPDATE wp_postmeta SET meta_value = '12' WHERE meta_id = 1;
DELETE FROM wp_postmeta WHERE meta_id = 2;
UPDATE wp_postmeta SET meta_value = 'a:1:{s:6:"serves";i:1;}' WHERE meta_id = 6;
UPDATE wp_posts SET post_content = CONCAT(post_content, '<br>Stir') WHERE ID = 7;
UPDATE wp_posts SET guid = '/uploads/cup.jpg' WHERE ID = 8;
UPDATE wp_terms SET name = 'Hot drinks' WHERE term_id = 3;
UPDATE wp_term_taxonomy SET taxonomy = 'category' WHERE term_id = 4;
UPDATE wp_term_relationships SET term_order = 1 WHERE term_taxonomy_id = 13;
UPDATE wp_posts SET post_status = 'publish' WHERE ID = 9;
-- Documents
{"7": {"post_id": 7, "post_title": "Brewing tea", "post_content": "Method\nBoil & pour.\nStir", "post_date_gmt": "2026-03-01T09:30:00Z", "post_author": {"login": "editor", "display_name": "The desk"},
       "meta": {"minutes": ["12"], "goes_with": ["lemon"], "card": [{"serves": 1}]}, "thumbnail": "/uploads/cup.jpg",
       "terms": {"category": [{"term_id": 4, "term_order": 0, "name": "Quick", "slug": "quick"}, {"term_id": 3, "term_order": 1, "name": "Hot drinks", "slug": "drinks"}]}},
 "70": {"post_id": 70, "post_title": "Iced tea", "post_content": "Chill\nPour", "post_date_gmt": "2026-06-01T12:00:00Z",
        "post_author": {"login": "editor", "display_name": "The desk"}, "meta": {"card": [{"serves": "10"}]}, "thumbnail": null,
        "terms": {"category": [{"term_id": 3, "term_order": 1, "name": "Hot drinks", "slug": "drinks"}]}},
 "9": {"post_id": 9, "post_content": null, "post_title": "Grinding coffee", "post_date_gmt": null, "post_author": {"login": "editor", "display_name": "The desk"},
       "meta": {}, "thumbnail": null, "terms": {}}}
