CREATE TABLE products (id INT PRIMARY KEY, title VARCHAR(80));
CREATE TABLE embeddings (product_id INT PRIMARY KEY, embedding JSON);
INSERT INTO products VALUES (1, 'Kettle'), (2, 'Toaster'), (3, 'Whisk');
INSERT INTO embeddings VALUES (1, '[0.5, 0.75, 0.25]'), (2, '[1, 0, 0]');
-- Changes
UPDATE embeddings SET embedding = '[0.5, 1, 0]' WHERE product_id = 2;
UPDATE products SET title = 'Steel kettle' WHERE id = 1;
INSERT INTO embeddings VALUES (3, '[0, 0, 1]');
-- Documents
{"1": {"id": 1, "title": "Steel kettle", "embedding": [0.5, 0.75, 0.25]}, "2": {"id": 2, "title": "Toaster", "embedding": [0.5, 1, 0]},
 "3": {"id": 3, "title": "Whisk", "embedding": [0, 0, 1]}}
