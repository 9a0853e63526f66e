-- In the style of Magento: a table for each type of attribute, and store 0 for the defaults.
CREATE TABLE store (store_id SMALLINT PRIMARY KEY, code VARCHAR(32), website_id SMALLINT NOT NULL);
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
CREATE TABLE catalog_product_index_price (
  entity_id INT, customer_group_id INT, website_id SMALLINT, final_price DECIMAL(20, 6), PRIMARY KEY (entity_id, customer_group_id, website_id),
  FOREIGN KEY (entity_id) REFERENCES catalog_product_entity (entity_id) ON DELETE CASCADE);
CREATE TABLE catalog_product_website (product_id INT, website_id SMALLINT, PRIMARY KEY (product_id, website_id));
INSERT INTO store VALUES (0, 'admin', 0), (1, 'en', 1), (2, 'de', 2);
INSERT INTO eav_attribute VALUES (73, 'name'), (82, 'weight'), (93, 'color'), (97, 'status'), (140, 'material');
INSERT INTO eav_attribute_option_value VALUES (1, 50, 0, 'Blue'), (2, 50, 2, 'Blau');
INSERT INTO catalog_product_entity VALUES (1, 'BAG-1', NULL), (2, 'BAG-2', NULL), (3, 'BAG-3', NULL);
INSERT INTO catalog_product_entity_varchar VALUES
  (1, 1, 73, 0, 'Bag'), (2, 1, 73, 2, 'Tasche'), (3, 1, 73, 1, 'Holdall'), (4, 1, 140, 0, '31,35'), (5, 2, 73, 0, 'Pouch'), (6, 3, 73, 2, 'Kleine Tasche');
INSERT INTO catalog_product_entity_int VALUES (1, 1, 97, 0, 1), (2, 1, 93, 0, 50), (3, 2, 97, 0, 1), (5, 3, 97, 0, 1);
INSERT INTO catalog_product_entity_decimal VALUES (1, 1, 82, 0, 0.8);
INSERT INTO catalog_product_index_price VALUES (1, 0, 1, 30), (1, 0, 2, 34.5), (1, 1, 2, 29), (3, 1, 2, 9.5);
INSERT INTO catalog_category_entity VALUES (3, 0), (4, 3), (5, 3), (6, 0);
INSERT INTO catalog_category_product VALUES (1, 4, 1, 10), (2, 5, 1, 1), (3, 4, 3, 9);
INSERT INTO catalog_product_website VALUES (1, 1), (1, 2), (2, 9), (3, 2);
-- Changes
DELETE FROM catalog_product_entity_varchar WHERE value_id = 2;
INSERT INTO catalog_product_entity_decimal VALUES (2, 1, 82, 2, 1);
INSERT INTO catalog_product_entity_int VALUES (4, 1, 97, 2, 2);
UPDATE eav_attribute SET attribute_code = 'kilos' WHERE attribute_id = 82;
DELETE FROM eav_attribute_option_value WHERE store_id = 2;
UPDATE catalog_product_index_price SET customer_group_id = 2 WHERE website_id = 1;
DELETE FROM catalog_category_product WHERE category_id = 5;
UPDATE catalog_category_entity SET parent_id = 6 WHERE entity_id = 3;
UPDATE catalog_product_entity SET sku = 'BAG-01' WHERE entity_id = 1;
INSERT INTO catalog_product_website VALUES (2, 1);
DELETE FROM eav_attribute WHERE attribute_id = 140;
-- Documents
{"1": {"sku": "BAG-01", "name": "Bag", "kilos": 1, "status": 2, "color": 50, "color_value": "Blue", "price_0": 34.5, "price_1": 29, "position_4": 10, "category_ids": [6, 3, 4]},
 "3": {"sku": "BAG-3", "name": "Kleine Tasche", "status": 1, "color_value": null, "price_1": 9.5, "position_4": 9, "category_ids": [6, 3, 4]},
 "products_en/1": {"sku": "BAG-01", "name": "Holdall", "kilos": 0.8, "status": 1, "color": 50, "color_value": "Blue", "price_2": 30, "position_4": 10, "category_ids": [6, 3, 4]},
 "products_en/2": {"sku": "BAG-2", "name": "Pouch", "status": 1, "color_value": null, "category_ids": []}}
