CREATE TABLE products (id INT PRIMARY KEY, title VARCHAR(80));
INSERT INTO products VALUES (1, 'Corner sofa'), (2, 'Oak table');
-- Changes
UPDATE products SET title = 'Leather settee' WHERE id = 2;
DELETE FROM products WHERE id = 1;
-- Documents
{"2": {"id": 2, "title": "Leather settee"}}
