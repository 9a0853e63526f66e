//go:build bench && linux

package main

import "slices"

// attributeShop has products, whose properties are rows of attribute and value. No document shows the key of its seller.
var attributeShop = &application{
	tables: slices.Concat(categoryTree, []string{
		`CREATE TABLE settings (id INT AUTO_INCREMENT PRIMARY KEY, path VARCHAR(40) NOT NULL UNIQUE, value VARCHAR(200) NOT NULL)`,
		`CREATE TABLE badges (id INT PRIMARY KEY, name VARCHAR(40) NOT NULL)`,
		`CREATE TABLE sellers (id INT PRIMARY KEY, name VARCHAR(40) NOT NULL, balance DECIMAL(12, 2) NOT NULL)`,
		`CREATE TABLE attributes (id INT PRIMARY KEY, code VARCHAR(20) NOT NULL UNIQUE)`,
		`CREATE TABLE products (id INT PRIMARY KEY, seller_id INT NOT NULL, category_id INT NOT NULL, badge_ids JSON NOT NULL, cents INT NOT NULL,
			KEY (category_id), FOREIGN KEY (seller_id) REFERENCES sellers (id) ON DELETE CASCADE)`,
		`CREATE TABLE product_values (product_id INT, attribute_id INT, value VARCHAR(80) NOT NULL, PRIMARY KEY (product_id, attribute_id),
			FOREIGN KEY (product_id) REFERENCES products (id) ON DELETE CASCADE, FOREIGN KEY (attribute_id) REFERENCES attributes (id) ON DELETE CASCADE)`,
		`CREATE TABLE stock (product_id INT PRIMARY KEY, quantity INT NOT NULL, FOREIGN KEY (product_id) REFERENCES products (id) ON DELETE CASCADE)`,
		`INSERT INTO settings (path, value) VALUES ('currency', 'EUR'), ('last_order', '0')`,
		`INSERT INTO badges SELECT id, CONCAT('b', id) FROM categories WHERE id <= @groups + 4`,
		`INSERT INTO attributes VALUES (1, 'name'), (2, 'colour'), (3, 'packing_note')`,
		`INSERT INTO products ` + eachDocument + ` SELECT n, ` + itsBlock + `, ` + itsCategory + `, CONCAT('[', ` + itsTags + `, ']'), 100 + n % 9000 FROM s`,
		`INSERT INTO sellers SELECT DISTINCT seller_id, CONCAT('Seller ', seller_id), 100 FROM products`,
		`INSERT INTO product_values SELECT p.id, a.id, IF(a.id = 1, CONCAT('Product ', p.id), ELT(1 + p.id % 3, 'red', 'green', 'blue'))
			FROM products p STRAIGHT_JOIN attributes a ON a.id <= 2 ORDER BY p.id`,
		`INSERT INTO stock SELECT id, 1000 FROM products ORDER BY id`,
		`ANALYZE TABLE categories, settings, badges, sellers, attributes, products, product_values, stock`,
	}),
	index: indexKind{
		definition: `select: |` + categoryTrail + `
  SELECT p.id, p.cents, s.name AS seller, n.value AS name, c.value AS colour, k.quantity > 0 AS in_stock,
    (SELECT value FROM settings WHERE path = 'currency') AS currency,
    (SELECT GROUP_CONCAT(t.name ORDER BY t.height DESC SEPARATOR '/') FROM trail t WHERE t.category_id = p.category_id) AS category,
    (SELECT GROUP_CONCAT(b.name ORDER BY b.id) FROM badges b WHERE b.id MEMBER OF (p.badge_ids)) AS badges
  FROM products p JOIN sellers s ON s.id = p.seller_id
  LEFT JOIN stock k ON k.product_id = p.id
  LEFT JOIN product_values n ON n.product_id = p.id AND n.attribute_id = (SELECT id FROM attributes WHERE code = 'name')
  LEFT JOIN product_values c ON c.product_id = p.id AND c.attribute_id = 2
  WHERE s.balance > 0
`,
		oracle: `SELECT p.id, JSON_OBJECT('id', p.id, 'cents', p.cents, 'seller', s.name, 'currency', o.value,
			'name', (SELECT value FROM product_values WHERE product_id = p.id AND attribute_id = 1),
			'colour', (SELECT value FROM product_values WHERE product_id = p.id AND attribute_id = 2),
			'in_stock', (SELECT SIGN(quantity) FROM stock WHERE product_id = p.id),
			'category', CONCAT_WS('/', c1.name, c2.name, c3.name),
			'badges', (SELECT GROUP_CONCAT(name ORDER BY id) FROM badges WHERE JSON_CONTAINS(p.badge_ids, CAST(id AS JSON))))
			FROM products p JOIN sellers s ON s.id = p.seller_id AND s.balance > 0 JOIN settings o ON o.path = 'currency'` + categoryJoins,
	},
	mix: []writeKind{
		{100, noDocument, false, `UPDATE settings SET value = '{n}' WHERE path = 'last_order'`},
		{20, noDocument, false, `INSERT INTO settings (path, value) VALUES ('job_{n}', 'queued')`},
		{100, noDocument, false, `UPDATE sellers SET balance = balance + 9.5 WHERE id = 1 + {n} % 20`},
		{330, oneDocument, false, `UPDATE stock SET quantity = quantity - 1 WHERE product_id = {id}`},
		{30, oneDocument, false, `INSERT INTO product_values VALUES ({id}, 3, 'Fragile')`},
		{50, oneDocument, true, `UPDATE stock SET quantity = 0 WHERE product_id = {id}`},
		{150, oneDocument, true, `UPDATE products SET cents = cents + 10 WHERE id = {id}`},
		{133, oneDocument, true, `UPDATE product_values SET value = 'Edit {n}' WHERE product_id = {id} AND attribute_id = 1`},
		{40, newDocument, true, `INSERT INTO products VALUES ({id}, 1, 21, '[11, 12]', 500)`},
		{40, oneDocument, true, `DELETE FROM products WHERE id = {id}`},
		{2, oneBlock, true, `UPDATE sellers SET name = 'Renamed {n}' WHERE id = {id}`},
		{2, oneBlock, true, `DELETE FROM sellers WHERE id = {id}`},
		{1, smallTag, true, `UPDATE badges SET name = 'r{n}' WHERE id = {id}`},
		{1, smallCategory, true, `UPDATE categories SET name = 'r{n}' WHERE id = {id}`},
		{1, smallCategory, true, `UPDATE categories SET parent_id = IF(parent_id = 5, 20, 5) WHERE id = {id}`},
	},
}
