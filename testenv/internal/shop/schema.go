// Package shop generates a shop's catalogue, and random changes to it, from a seed.
package shop

// The foreign keys cascade as a real shop's do, which the binlog does not show.
var schema = []string{
	`CREATE TABLE brands (
		id INT UNSIGNED PRIMARY KEY,
		name VARCHAR(80) NOT NULL,
		country CHAR(2) NOT NULL,
		` + updatedAt + `)`,
	`CREATE TABLE categories (
		id INT UNSIGNED PRIMARY KEY,
		name VARCHAR(80) NOT NULL,
		` + updatedAt + `)`,
	`CREATE TABLE tags (
		id INT UNSIGNED PRIMARY KEY,
		name VARCHAR(80) NOT NULL,
		` + updatedAt + `)`,
	`CREATE TABLE products (
		id BIGINT UNSIGNED PRIMARY KEY,
		sku VARCHAR(24) NOT NULL,
		title VARCHAR(200) NOT NULL,
		description TEXT NOT NULL,
		brand_id INT UNSIGNED,
		category_id INT UNSIGNED NOT NULL,
		price DECIMAL(10,2) NOT NULL,
		stock INT NOT NULL,
		status ENUM('draft','active','retired') NOT NULL,
		attributes JSON NOT NULL,
		` + updatedAt + `,
		FOREIGN KEY (brand_id) REFERENCES brands (id) ON DELETE SET NULL,
		FOREIGN KEY (category_id) REFERENCES categories (id))`,
	`CREATE TABLE variants (
		id BIGINT UNSIGNED PRIMARY KEY,
		product_id BIGINT UNSIGNED NOT NULL,
		position INT NOT NULL,
		size VARCHAR(8) NOT NULL,
		stock INT NOT NULL,
		` + updatedAt + `,
		FOREIGN KEY (product_id) REFERENCES products (id) ON DELETE CASCADE ON UPDATE CASCADE)`,
	`CREATE TABLE product_tags (
		product_id BIGINT UNSIGNED NOT NULL,
		tag_id INT UNSIGNED NOT NULL,
		` + updatedAt + `,
		PRIMARY KEY (product_id, tag_id),
		FOREIGN KEY (product_id) REFERENCES products (id) ON DELETE CASCADE ON UPDATE CASCADE,
		FOREIGN KEY (tag_id) REFERENCES tags (id) ON DELETE CASCADE)`,
}

const updatedAt = `updated_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP,
		KEY (updated_at)`

// FlatIndex defines an index of products alone, as the YAML under its name.
const FlatIndex = `{table: products}`

// FlatOracle says what FlatIndex must hold.
const FlatOracle = `SELECT p.id, JSON_OBJECT(` + productFields + `) FROM products p`

// JoinedIndex defines an index of products with all that belongs to them.
const JoinedIndex = `{table: products, include: {
      brand: {table: brands, join: {id: brand_id}, columns: [id, name, country]},
      category: {table: categories, join: {id: category_id}, columns: [id, name]},
      variants: {table: variants, join: {product_id: id}, many: true, order_by: position, columns: [id, size, stock]},
      tags: {table: tags, through: {table: product_tags, join: {product_id: id}}, join: {id: tag_id}, many: true, columns: [id, name]}}}`

// StatementIndex defines the documents and the mapping of JoinedIndex by one statement.
const StatementIndex = `
select: |
  SELECT p.*,
    IF(b.id IS NULL, NULL, JSON_OBJECT('id', b.id, 'name', b.name, 'country', b.country)) AS brand,
    JSON_OBJECT('id', c.id, 'name', c.name) AS category,
    (SELECT CONCAT('[', COALESCE(GROUP_CONCAT(JSON_OBJECT('id', v.id, 'size', v.size, 'stock', v.stock) ORDER BY v.position), ''), ']')
      FROM variants v WHERE v.product_id = p.id) AS variants,
    (SELECT COALESCE(JSON_ARRAYAGG(JSON_OBJECT('id', t.id, 'name', t.name)), JSON_ARRAY())
      FROM product_tags l JOIN tags t ON t.id = l.tag_id WHERE l.product_id = p.id) AS tags
  FROM products p LEFT JOIN brands b ON b.id = p.brand_id JOIN categories c ON c.id = p.category_id
fields: {variants: {as: json}}
mappings:
  properties:
    brand: {properties: {id: &number {type: long}, name: &string {type: text, fields: {keyword: {type: keyword}}}, country: *string}}
    category: {properties: {id: *number, name: *string}}
    variants: {properties: {id: *number, size: *string, stock: *number}}
    tags: {properties: {id: *number, name: *string}}`

// JoinedOracle says what JoinedIndex must hold. It builds arrays with GROUP_CONCAT
// because JSON_ARRAYAGG cannot be ordered.
const JoinedOracle = `SELECT p.id, JSON_OBJECT(` + productFields + `,
	'brand', (SELECT JSON_OBJECT('id', b.id, 'name', b.name, 'country', b.country) FROM brands b WHERE b.id = p.brand_id),
	'category', (SELECT JSON_OBJECT('id', c.id, 'name', c.name) FROM categories c WHERE c.id = p.category_id),
	'variants', JSON_EXTRACT(CONCAT('[', COALESCE((
		SELECT GROUP_CONCAT(JSON_OBJECT('id', v.id, 'size', v.size, 'stock', v.stock) ORDER BY v.position, v.id)
		FROM variants v WHERE v.product_id = p.id), ''), ']'), '$'),
	'tags', JSON_EXTRACT(CONCAT('[', COALESCE((
		SELECT GROUP_CONCAT(JSON_OBJECT('id', t.id, 'name', t.name) ORDER BY t.id)
		FROM product_tags l JOIN tags t ON t.id = l.tag_id WHERE l.product_id = p.id), ''), ']'), '$')
	) FROM products p`

const productFields = `
	'id', p.id, 'sku', p.sku, 'title', p.title, 'description', p.description,
	'brand_id', p.brand_id, 'category_id', p.category_id, 'price', p.price, 'stock', p.stock,
	'status', p.status, 'attributes', p.attributes,
	'updated_at', DATE_FORMAT(p.updated_at, '%Y-%m-%dT%H:%i:%sZ')`
