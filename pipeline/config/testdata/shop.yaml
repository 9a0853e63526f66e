name: shop
mysql:
  url: mysql://search:${MYSQL_PASSWORD}@db.example:3306/shop
  mode: binlog
  time_zone: Asia/Shanghai
elasticsearch:
  url: http://search.example:9200
kafka:
  brokers: [broker.example:9092]
scan:
  page_size: 500
  overlap: 3m
indexes:
  products:
    table: products
    updated_at: updated_at
    where: status <> 'draft'
    columns: [id, title, 价格]
    computed:
      in_stock: {sql: stock > 0, type: boolean}
    expires_at: sale_ends_at
    settings: {number_of_shards: 1}
    mappings: {properties: {title: {type: text, analyzer: english}}}
    include:
      brand: {table: brands, join: {id: brand_id}}
      variants: {table: variants, join: {product_id: id}, many: true, order_by: position}
      tags:
        table: tags
        through: {table: product_tags, join: {product_id: id}}
        join: {id: tag_id}
        many: true
