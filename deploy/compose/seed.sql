-- The image's client would otherwise read this file as Latin-1.
SET NAMES utf8mb4;

CREATE DATABASE shop CHARACTER SET utf8mb4;
USE shop;

CREATE TABLE brands (
  id INT PRIMARY KEY,
  name VARCHAR(100) NOT NULL
);

CREATE TABLE products (
  id INT AUTO_INCREMENT PRIMARY KEY,
  brand_id INT,
  title VARCHAR(200) NOT NULL,
  price DECIMAL(10, 2) NOT NULL,
  status ENUM('draft', 'live') NOT NULL DEFAULT 'live',
  updated_at TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE CURRENT_TIMESTAMP(6),
  KEY (updated_at, id),
  FOREIGN KEY (brand_id) REFERENCES brands (id)
);

INSERT INTO brands VALUES (1, 'Harbour'), (2, 'Estuary');

INSERT INTO products (brand_id, title, price, status) VALUES
  (1, 'Oilskin jacket', 129.00, 'live'),
  (1, 'Deck boots', 74.50, 'live'),
  (2, 'Café mug', 12.90, 'live'),
  (NULL, 'Tide table', 4.00, 'live'),
  (2, 'Brass barometer', 88.00, 'draft');

-- All that Tidemark needs.
CREATE USER search IDENTIFIED BY 'search-password';
GRANT SELECT ON shop.* TO search;
GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO search;
