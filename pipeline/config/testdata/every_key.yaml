lease: 3s
lanes: 5
stall_after: 7s
mysql: {url: db/shop, username: me, password: " p ", mode: poll, time_zone: "-3:30"}
elasticsearch: {cloud_id: "x:abc", api_key: k, request_timeout: 9s}
kafka:
  brokers: a:1, b:2
  topic: T
  group: G
  partitions: 2
  replication_factor: 3
  session_timeout: 11s
  compression: GZIP
  commit_interval: 250ms
  max_job_backlog: 12
  sasl: {mechanism: scram_sha_512, username: k, password: 007}
http: {listen: 81, token: t}
log: {format: json, level: WARN}
scan:
  {page_size: 13, overlap: 14s, safety_margin: 0, max_rows_per_second: 15, order: primary_key,
   poll_interval: 16ms, reconcile_interval: 1d12h, max_threads_running: 0}
limits: {max_document_bytes: 1.5 MiB, max_array_length: 17, max_failures: 18}
rebuild: {keep_previous: 7d}
expiry: {interval: 19s, max_rows_per_second: 20}
verify: {interval: 21h, repair: yes, max_rows_per_second: 22}
