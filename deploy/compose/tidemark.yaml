name: shop
mysql:
  url: mysql://search:${MYSQL_PASSWORD}@mysql:3306/shop
elasticsearch:
  url: http://elasticsearch:9200
kafka:
  brokers: [kafka:9092]
http:
  # A published port does not reach the container's own loopback.
  listen: 0.0.0.0:7878
  token: ${TIDEMARK_TOKEN}
indexes:
  products:
    table: products
    where: status <> 'draft'
    columns: [id, title, price]
    settings: {number_of_replicas: 0} # there is one node
    include:
      brand: {table: brands, join: {id: brand_id}}
