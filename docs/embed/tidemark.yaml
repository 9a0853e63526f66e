# yaml-language-server: $schema=../tidemark.schema.json
name: shop
mysql:
  url: mysql://search:${MYSQL_PASSWORD}@127.0.0.1:3306/shop
elasticsearch:
  url: http://127.0.0.1:9200
indexes:
  products:
    table: products
