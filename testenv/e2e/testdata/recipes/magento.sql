-- In the style of Magento: a table for each type of attribute, and store 0 for the defaults.
CREATE TABLE store (store_id SMALLINT PRIMARY KEY, code VARCHAR(32));
CREATE TABLE eav_attribute (attribute_id SMALLINT PRIMARY KEY, attribute_code VARCHAR(255));
CREATE TABLE eav_attribute_option_value (value_id INT PRIMARY KEY, option_id INT NOT NULL, store_id SMALLINT NOT NULL, value VARCHAR(255), KEY (option_id),
  FOREIGN KEY (store_id) REFERENCES store (store_id) ON DELETE CASCADE);
CREATE TABLE catalog_product_entity (entity_id INT PRIMARY KEY, sku VARCHAR(64), updated_at TIMESTAMP NULL);
CREATE TABLE catalog_product_entity_varchar (
  value_id INT PRIMARY KEY, entity_id INT NOT NULL, attribute_id SMALLINT NOT NULL, store_id SMALLINT NOT NULL, value VARCHAR(255), UNIQUE (entity_id, attribute_id, store_id),
  FOREIGN KEY (entity_id) REFERENCES catalog_product_entity (entity_id) ON DELETE CASCADE,
  FOREIGN KEY (attribute_id) REFERENCES eav_attribute (attribute_id) ON DELETE CASCADE, FOREIGN KEY (store_id) REFERENCES store (store_id) ON DELETE CASCADE);
CREATE TABLE catalog_product_entity_int (
  value_id INT PRIMARY KEY, entity_id INT NOT NULL, attribute_id SMALLINT NOT NULL, store_id SMALLINT NOT NULL, value INT, UNIQUE (entity_id, attribute_id, store_id), KEY (value),
  FOREIGN KEY (entity_id) REFERENCES catalog_product_entity (entity_id) ON DELETE CASCADE,
  FOREIGN KEY (attribute_id) REFERENCES eav_attribute (attribute_id) ON DELETE CASCADE, FOREIGN KEY (store_id) REFERENCES store (store_id) ON DELETE CASCADE);
CREATE TABLE catalog_product_entity_decimal (
  value_id INT PRIMARY KEY, entity_id INT NOT NULL, attribute_id SMALLINT NOT NULL, store_id SMALLINT NOT NULL, value DECIMAL(20, 6), UNIQUE (entity_id, attribute_id, store_id),
  FOREIGN KEY (entity_id) REFERENCES catalog_product_entity (entity_id) ON DELETE CASCADE,
  FOREIGN KEY (attribute_id) REFERENCES eav_attribute (attribute_id) ON DELETE CASCADE, FOREIGN KEY (store_id) REFERENCES store (store_id) ON DELETE CASCADE);
CREATE TABLE catalog_category_entity (entity_id INT PRIMARY KEY, parent_id INT NOT NULL, KEY (parent_id));
CREATE TABLE catalog_category_product (entity_id INT PRIMARY KEY, category_id INT NOT NULL, product_id INT NOT NULL, position INT, UNIQUE (category_id, product_id), KEY (product_id));
CREATE TABLE catalog_product_website (product_id INT, website_id SMALLINT, PRIMARY KEY (product_id, website_id));
INSERT INTO store VALUES (0, 'admin'), (1, 'en'), (2, 'de');
INSERT INTO eav_attribute VALUES (73, 'name'), (77, 'price'), (93, 'color'), (97, 'status'), (140, 'material');
INSERT INTO eav_attribute_option_value VALUES (1, 50, 0, 'Blue'), (2, 50, 2, 'Blau');
INSERT INTO catalog_product_entity VALUES (1, 'BAG-1', NULL), (2, 'BAG-2', NULL);
INSERT INTO catalog_product_entity_varchar VALUES (1, 1, 73, 0, 'Bag'), (2, 1, 73, 2, 'Tasche'), (3, 1, 73, 1, 'Holdall'), (4, 1, 140, 0, '31,35'), (5, 2, 73, 0, 'Pouch');
INSERT INTO catalog_product_entity_int VALUES (1, 1, 97, 0, 1), (2, 1, 93, 0, 50), (3, 2, 97, 0, 1);
INSERT INTO catalog_product_entity_decimal VALUES (1, 1, 77, 0, 34.5);
INSERT INTO catalog_category_entity VALUES (3, 0), (4, 3);
INSERT INTO catalog_category_product VALUES (1, 3, 1, 0), (2, 4, 1, 0);
INSERT INTO catalog_product_website VALUES (1, 1), (2, 9);
-- Changes
DELETE FROM catalog_product_entity_varchar WHERE value_id = 2;
INSERT INTO catalog_product_entity_decimal VALUES (2, 1, 77, 2, 39);
INSERT INTO catalog_product_entity_int VALUES (4, 1, 97, 2, 2);
DELETE FROM eav_attribute_option_value WHERE store_id = 2;
DELETE FROM catalog_category_product WHERE category_id = 3;
UPDATE catalog_product_entity SET sku = 'BAG-01' WHERE entity_id = 1;
INSERT INTO catalog_product_website VALUES (2, 1);
-- Documents
{"1": {"sku": "BAG-01", "name": "Bag", "price": 39, "status": 2, "material": [31, 35], "color": 50, "color_value": "Blue", "category_ids": [4]},
 "2": {"sku": "BAG-2", "name": "Pouch", "price": null, "status": 1, "material": null, "color": null, "color_value": null, "category_ids": []}}
