name: shop
mysql:
  # Sinks never connect to MySQL, so they are not given its password.
  url: mysql://search:${MYSQL_PASSWORD:-}@mysql:3306/shop
elasticsearch:
  url: http://elasticsearch:9200
kafka:
  brokers: [kafka:9092]
  partitions: 8 # of a new topic; at most this many sinks have work
http:
  listen: 0.0.0.0:7878
  token: ${TIDEMARK_TOKEN}
log:
  format: json
indexes:
  products:
    table: products
