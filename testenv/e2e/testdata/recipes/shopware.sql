-- In the style of Shopware: binary ids, a version in each key, and a table of translations for each entity.
SET @live = X'000000000000000000000000000000aa', @draft = X'000000000000000000000000000000bb',
  @en = X'000000000000000000000000000000e1', @de = X'000000000000000000000000000000d1',
  @shirt = X'0190a1b2c3d47e5f8a6b7c8d9e0f1a2b', @large = X'0190a1b2c3d47e5f8a6b7c8d9e0f1a2c', @maker = X'0190a1b2c3d47e5f8a6b000000000001', @tag = X'0190a1b2c3d47e5f8a6b000000000002';
CREATE TABLE language (id BINARY(16) PRIMARY KEY, name VARCHAR(50));
CREATE TABLE product_manufacturer (id BINARY(16), version_id BINARY(16), PRIMARY KEY (id, version_id));
CREATE TABLE product_manufacturer_translation (
  product_manufacturer_id BINARY(16), product_manufacturer_version_id BINARY(16), language_id BINARY(16), name VARCHAR(255),
  PRIMARY KEY (product_manufacturer_id, product_manufacturer_version_id, language_id), FOREIGN KEY (language_id) REFERENCES language (id) ON DELETE CASCADE,
  FOREIGN KEY (product_manufacturer_id, product_manufacturer_version_id) REFERENCES product_manufacturer (id, version_id) ON DELETE CASCADE);
CREATE TABLE product (
  id BINARY(16), version_id BINARY(16), product_number VARCHAR(64), active TINYINT(1), product_manufacturer_id BINARY(16), product_manufacturer_version_id BINARY(16),
  PRIMARY KEY (id, version_id), FOREIGN KEY (product_manufacturer_id, product_manufacturer_version_id) REFERENCES product_manufacturer (id, version_id) ON DELETE SET NULL);
CREATE TABLE product_translation (
  product_id BINARY(16), product_version_id BINARY(16), language_id BINARY(16), name VARCHAR(255), PRIMARY KEY (product_id, product_version_id, language_id),
  FOREIGN KEY (language_id) REFERENCES language (id) ON DELETE CASCADE, FOREIGN KEY (product_id, product_version_id) REFERENCES product (id, version_id) ON DELETE CASCADE);
CREATE TABLE product_tag (product_id BINARY(16), product_version_id BINARY(16), tag_id BINARY(16), PRIMARY KEY (product_id, product_version_id, tag_id),
  FOREIGN KEY (product_id, product_version_id) REFERENCES product (id, version_id) ON DELETE CASCADE);
INSERT INTO language VALUES (@en, 'English'), (@de, 'Deutsch');
INSERT INTO product_manufacturer VALUES (@maker, @live);
INSERT INTO product_manufacturer_translation VALUES (@maker, @live, @en, 'Acme');
INSERT INTO product VALUES (@shirt, @live, 'SW-1', 1, @maker, @live), (@shirt, @draft, 'SW-1', 0, NULL, NULL);
INSERT INTO product_translation VALUES (@shirt, @live, @en, 'Shirt'), (@shirt, @live, @de, 'Hemd'), (@shirt, @draft, @en, 'Unfinished');
INSERT INTO product_tag VALUES (@shirt, @live, @tag);
-- Changes
UPDATE product SET active = 0;
UPDATE product_translation SET name = 'Oberhemd' WHERE name = 'Hemd';
UPDATE product_manufacturer_translation SET name = 'Acme Ltd';
DELETE FROM product_tag;
DELETE FROM product_manufacturer;
-- Documents
{"0190a1b2c3d47e5f8a6b7c8d9e0f1a2b:000000000000000000000000000000aa": {
  "id": "0190a1b2c3d47e5f8a6b7c8d9e0f1a2b", "productNumber": "SW-1", "active": false, "manufacturerId": null, "manufacturerVersionId": null, "manufacturerName": {}, "tagIds": [],
  "name": {"000000000000000000000000000000e1": "Shirt", "000000000000000000000000000000d1": "Oberhemd"}}}
