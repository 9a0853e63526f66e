-- In the style of a Laravel application: polymorphic links, soft deletes, and few foreign keys.
CREATE TABLE brands (id BIGINT UNSIGNED PRIMARY KEY, name VARCHAR(255), deleted_at TIMESTAMP NULL);
CREATE TABLE categories (id BIGINT UNSIGNED PRIMARY KEY, parent_id BIGINT UNSIGNED, name VARCHAR(255), KEY (parent_id));
CREATE TABLE products (
  id BIGINT UNSIGNED PRIMARY KEY, brand_id BIGINT UNSIGNED, category_id BIGINT UNSIGNED, name VARCHAR(255),
  published_at TIMESTAMP NULL, updated_at TIMESTAMP NULL, deleted_at TIMESTAMP NULL, KEY (brand_id), KEY (category_id), KEY (published_at));
CREATE TABLE tags (id BIGINT UNSIGNED PRIMARY KEY, name VARCHAR(255));
CREATE TABLE taggables (tag_id BIGINT UNSIGNED, taggable_type VARCHAR(255), taggable_id BIGINT UNSIGNED, KEY (tag_id), KEY (taggable_type, taggable_id));
CREATE TABLE comments (id BIGINT UNSIGNED PRIMARY KEY, commentable_type VARCHAR(255), commentable_id BIGINT UNSIGNED, body TEXT, deleted_at TIMESTAMP NULL,
  KEY (commentable_type, commentable_id));
CREATE TABLE notifications (id CHAR(36) PRIMARY KEY, notifiable_type VARCHAR(255), notifiable_id BIGINT UNSIGNED, data TEXT, KEY (notifiable_type, notifiable_id));
CREATE TABLE images (id BIGINT UNSIGNED PRIMARY KEY, imageable_type VARCHAR(255), imageable_id BIGINT UNSIGNED, url TEXT, KEY (imageable_type, imageable_id));
INSERT INTO brands VALUES (1, 'Acme', NULL);
INSERT INTO categories VALUES (1, NULL, 'Home'), (2, 1, 'Lamps'), (3, NULL, 'Office');
INSERT INTO products VALUES (1, 1, 2, 'Desk lamp', '2024-01-01', NULL, NULL), (2, 1, NULL, 'Floor lamp', '2037-01-01', NULL, NULL), (3, NULL, NULL, 'Candle', '2024-01-01', NULL, '2024-02-01');
INSERT INTO tags VALUES (1, 'led'), (2, 'news');
INSERT INTO taggables VALUES (1, 'App\\Models\\Product', 1), (2, 'App\\Models\\Post', 1);
INSERT INTO comments VALUES (1, 'App\\Models\\Product', 1, 'Bright', NULL), (2, 'App\\Models\\Product', 1, 'Spam', '2024-02-01'), (3, 'App\\Models\\Post', 1, 'Well put', NULL);
INSERT INTO notifications VALUES ('a', 'App\\Models\\User', 1, '{}');
-- Changes
UPDATE brands SET deleted_at = NOW();
UPDATE categories SET parent_id = 3 WHERE id = 1;
UPDATE tags SET name = 'LED' WHERE id = 1;
UPDATE taggables SET taggable_type = 'App\\Models\\Product' WHERE tag_id = 2;
UPDATE comments SET deleted_at = NULL WHERE id = 2;
UPDATE products SET deleted_at = NULL WHERE id = 3;
-- Documents
{"1": {"id": 1, "name": "Desk lamp", "published_at": 1704067200, "brand": null, "categories": ["Office", "Home", "Lamps"], "tags": ["LED", "news"], "comments": ["Bright", "Spam"]},
 "3": {"id": 3, "name": "Candle", "published_at": 1704067200, "brand": null, "categories": [], "tags": [], "comments": []}}
