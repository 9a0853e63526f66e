# promtool test rules alerts_test.yaml
# Where a figure describes the pipeline, two processes report it, and one alert must result.
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: one pipeline vanishes, and another loses only its standby
    interval: 1m
    input_series:
      - {series: 'tidemark_build_info{pipeline="shop", instance="a"}', values: 1x4 stale}
      - {series: 'tidemark_build_info{pipeline="blog", instance="b"}', values: 1x30}
      - {series: 'tidemark_build_info{pipeline="blog", instance="c"}', values: 1x4 stale}
    alert_rule_test:
      - {alertname: TidemarkGone, eval_time: 6m, exp_alerts: []}
      - alertname: TidemarkGone
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: shop}
            exp_annotations:
              summary: "No process of shop can be scraped. Start one, or check the token."

  - name: the only pipeline vanishes and returns
    interval: 1m
    input_series:
      - {series: 'tidemark_build_info{pipeline="shop", instance="a"}', values: 1x4 stale _x4 1x5}
    alert_rule_test:
      - alertname: TidemarkGone
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: shop}
            exp_annotations:
              summary: "No process of shop can be scraped. Start one, or check the token."
      - {alertname: TidemarkGone, eval_time: 11m, exp_alerts: []}

  - name: nothing was ever scraped
    interval: 1m
    input_series:
      - {series: 'up{job="tidemark", instance="a"}', values: 0x10}
    alert_rule_test:
      - alertname: TidemarkGone
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "No process of any pipeline can be scraped. Start one, or check the token."

  - name: one target is down
    interval: 1m
    input_series:
      - {series: 'up{job="tidemark", instance="a"}', values: 0x10}
      - {series: 'up{job="tidemark", instance="b"}', values: 1x10}
      - {series: 'up{job="other", instance="c"}', values: 0x10}
    alert_rule_test:
      - {alertname: TidemarkTargetDown, eval_time: 4m, exp_alerts: []}
      - alertname: TidemarkTargetDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: tidemark, instance: a}
            exp_annotations:
              summary: "a cannot be scraped. Read its log, and restart it if it is frozen."

  - name: lag is not added up over processes, and a first load is quiet
    interval: 1m
    input_series:
      - {series: 'tidemark_lag_seconds{pipeline="shop", instance="a", index="products"}', values: 60x14 90x15}
      - {series: 'tidemark_lag_seconds{pipeline="shop", instance="b", index="products"}', values: 60x14 90x15}
      - {series: 'tidemark_last_success_timestamp_seconds{pipeline="shop", instance="a", index="products"}', values: 1+60x30}
      - {series: 'tidemark_lag_seconds{pipeline="shop", instance="a", index="brands"}', values: 0+60x30}
      - {series: 'tidemark_last_success_timestamp_seconds{pipeline="shop", instance="a", index="brands"}', values: 0x30}
    alert_rule_test:
      - {alertname: TidemarkLagging, eval_time: 14m, exp_alerts: []}
      - {alertname: TidemarkLagging, eval_time: 24m, exp_alerts: []}
      - alertname: TidemarkLagging
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: shop, index: products}
            exp_annotations:
              summary: "products is 1m 30s behind MySQL. See `tidemark status`."

  - name: a standstill uses up the retention, and a short retention alone is quiet
    interval: 1m
    input_series:
      - {series: 'tidemark_binlog_time_left_seconds{pipeline="shop", instance="a"}', values: 22770-60x40}
      - {series: 'tidemark_binlog_time_left_seconds{pipeline="shop", instance="b"}', values: 22770-60x40}
      - {series: 'tidemark_binlog_time_left_seconds{pipeline="blog", instance="c"}', values: 600x40}
    alert_rule_test:
      - {alertname: TidemarkBinlogRunningOut, eval_time: 24m, exp_alerts: []}
      - alertname: TidemarkBinlogRunningOut
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: shop}
            exp_annotations:
              summary: "MySQL may purge the position of shop in 5h 54m 30s, which costs a full reconcile. Raise binlog_expire_logs_seconds."

  - name: a snapshot's backlog is quiet, and a larger one is not
    interval: 1m
    input_series:
      - {series: 'tidemark_kafka_lag_events{pipeline="shop", instance="a"}', values: 30000x14 80000x15}
      - {series: 'tidemark_kafka_lag_events{pipeline="shop", instance="b"}', values: 30000x14 80000x15}
    alert_rule_test:
      - {alertname: TidemarkKafkaBacklog, eval_time: 14m, exp_alerts: []}
      - {alertname: TidemarkKafkaBacklog, eval_time: 24m, exp_alerts: []}
      - alertname: TidemarkKafkaBacklog
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: shop}
            exp_annotations:
              summary: "80k events of shop wait in Kafka. Add sinks, or check the cluster's load."

  - name: cluster_unreachable begins and ends
    interval: 1m
    input_series:
      - {series: 'tidemark_cause{pipeline="shop", instance="a", code="cluster_unreachable"}', values: 0 1x2 0}
      - {series: 'tidemark_cause{pipeline="shop", instance="b", code="cluster_unreachable"}', values: 0x4}
    alert_rule_test:
      - {alertname: TidemarkStateUnreadable, eval_time: 2m, exp_alerts: []}
      - alertname: TidemarkStateUnreadable
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: shop, code: cluster_unreachable, instance: a}
            exp_annotations:
              summary: "The search cluster is unreachable (shop, instance a). Check the cluster and the network."
      - {alertname: TidemarkStateUnreadable, eval_time: 4m, exp_alerts: []}

  - name: state_unreadable begins and ends
    interval: 1m
    input_series:
      - {series: 'tidemark_cause{pipeline="shop", instance="a", code="state_unreadable"}', values: 0 1x2 0}
      - {series: 'tidemark_cause{pipeline="shop", instance="b", code="state_unreadable"}', values: 0x4}
    alert_rule_test:
      - {alertname: TidemarkStateRefused, eval_time: 2m, exp_alerts: []}
      - alertname: TidemarkStateRefused
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: shop, code: state_unreadable, instance: a}
            exp_annotations:
              summary: "The stored state cannot be read (shop, instance a). Run `tidemark check`."
      - {alertname: TidemarkStateRefused, eval_time: 4m, exp_alerts: []}

  - name: mysql_unreachable begins and ends
    interval: 1m
    input_series:
      - {series: 'tidemark_cause{pipeline="shop", instance="a", code="mysql_unreachable"}', values: 0 1x2 0}
      - {series: 'tidemark_cause{pipeline="shop", instance="b", code="mysql_unreachable"}', values: 0 1x2 0}
    alert_rule_test:
      - {alertname: TidemarkMySQLUnreachable, eval_time: 2m, exp_alerts: []}
      - alertname: TidemarkMySQLUnreachable
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: shop, code: mysql_unreachable}
            exp_annotations:
              summary: "MySQL is unreachable (shop). Start MySQL, or check the network."
      - {alertname: TidemarkMySQLUnreachable, eval_time: 4m, exp_alerts: []}

  - name: mysql_login_refused begins and ends
    interval: 1m
    input_series:
      - {series: 'tidemark_cause{pipeline="shop", instance="a", code="mysql_login_refused"}', values: 0 1x2 0}
      - {series: 'tidemark_cause{pipeline="shop", instance="b", code="mysql_login_refused"}', values: 0 1x2 0}
    alert_rule_test:
      - {alertname: TidemarkMySQLLoginRefused, eval_time: 2m, exp_alerts: []}
      - alertname: TidemarkMySQLLoginRefused
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: shop, code: mysql_login_refused}
            exp_annotations:
              summary: "MySQL refuses the login (shop). Restore the account, or give Tidemark its new password."
      - {alertname: TidemarkMySQLLoginRefused, eval_time: 4m, exp_alerts: []}

  - name: mysql_unusable begins and ends
    interval: 1m
    input_series:
      - {series: 'tidemark_cause{pipeline="shop", instance="a", code="mysql_unusable"}', values: 0 1x2 0}
      - {series: 'tidemark_cause{pipeline="shop", instance="b", code="mysql_unusable"}', values: 0 1x2 0}
    alert_rule_test:
      - {alertname: TidemarkMySQLUnusable, eval_time: 2m, exp_alerts: []}
      - alertname: TidemarkMySQLUnusable
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: shop, code: mysql_unusable}
            exp_annotations:
              summary: "MySQL answers, but cannot be used (shop). Fix what `tidemark status` quotes."
      - {alertname: TidemarkMySQLUnusable, eval_time: 4m, exp_alerts: []}

  - name: no_leader begins and ends
    interval: 1m
    input_series:
      - {series: 'tidemark_cause{pipeline="shop", instance="a", code="no_leader"}', values: 0 1x2 0}
      - {series: 'tidemark_cause{pipeline="shop", instance="b", code="no_leader"}', values: 0 1x2 0}
    alert_rule_test:
      - {alertname: TidemarkNoLeader, eval_time: 2m, exp_alerts: []}
      - alertname: TidemarkNoLeader
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: shop, code: no_leader}
            exp_annotations:
              summary: "No process is following MySQL (shop). Start `tidemark run` with the role all or capture."
      - {alertname: TidemarkNoLeader, eval_time: 4m, exp_alerts: []}

  - name: kafka_unreachable begins and ends
    interval: 1m
    input_series:
      - {series: 'tidemark_cause{pipeline="shop", instance="a", code="kafka_unreachable"}', values: 0 1x2 0}
      - {series: 'tidemark_cause{pipeline="shop", instance="b", code="kafka_unreachable"}', values: 0 1x2 0}
    alert_rule_test:
      - {alertname: TidemarkKafkaUnreachable, eval_time: 2m, exp_alerts: []}
      - alertname: TidemarkKafkaUnreachable
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: shop, code: kafka_unreachable}
            exp_annotations:
              summary: "Kafka is unreachable (shop). Start the brokers, or check the network."
      - {alertname: TidemarkKafkaUnreachable, eval_time: 4m, exp_alerts: []}

  - name: kafka_partition_stuck begins and ends
    interval: 1m
    input_series:
      - {series: 'tidemark_cause{pipeline="shop", instance="a", code="kafka_partition_stuck"}', values: 0 1x2 0}
      - {series: 'tidemark_cause{pipeline="shop", instance="b", code="kafka_partition_stuck"}', values: 0 1x2 0}
    alert_rule_test:
      - {alertname: TidemarkKafkaPartitionStuck, eval_time: 2m, exp_alerts: []}
      - alertname: TidemarkKafkaPartitionStuck
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: shop, code: kafka_partition_stuck}
            exp_annotations:
              summary: "A Kafka partition is stuck (shop). Read the sinks' logs, and restart the one that has the partition."
      - {alertname: TidemarkKafkaPartitionStuck, eval_time: 4m, exp_alerts: []}

  - name: replication_stopped begins and ends
    interval: 1m
    input_series:
      - {series: 'tidemark_cause{pipeline="shop", instance="a", code="replication_stopped"}', values: 0 1x2 0}
      - {series: 'tidemark_cause{pipeline="shop", instance="b", code="replication_stopped"}', values: 0 1x2 0}
    alert_rule_test:
      - {alertname: TidemarkReplicationStopped, eval_time: 2m, exp_alerts: []}
      - alertname: TidemarkReplicationStopped
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: shop, code: replication_stopped}
            exp_annotations:
              summary: "MySQL's replication has stopped (shop). See SHOW REPLICA STATUS, then START REPLICA."
      - {alertname: TidemarkReplicationStopped, eval_time: 4m, exp_alerts: []}

  - name: stalled begins and ends
    interval: 1m
    input_series:
      - {series: 'tidemark_cause{pipeline="shop", instance="a", code="stalled"}', values: 0 1x2 0}
      - {series: 'tidemark_cause{pipeline="shop", instance="b", code="stalled"}', values: 0 1x2 0}
    alert_rule_test:
      - {alertname: TidemarkStalled, eval_time: 2m, exp_alerts: []}
      - alertname: TidemarkStalled
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: shop, code: stalled}
            exp_annotations:
              summary: "Work has stalled (shop). Run `tidemark status`, which names the stage."
      - {alertname: TidemarkStalled, eval_time: 4m, exp_alerts: []}

  - name: index_blocked begins and ends
    interval: 1m
    input_series:
      - {series: 'tidemark_cause{pipeline="shop", instance="a", code="index_blocked", index="products"}', values: 0 1x2 0}
      - {series: 'tidemark_cause{pipeline="shop", instance="b", code="index_blocked", index="products"}', values: 0 1x2 0}
    alert_rule_test:
      - {alertname: TidemarkIndexBlocked, eval_time: 2m, exp_alerts: []}
      - alertname: TidemarkIndexBlocked
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: shop, code: index_blocked, index: products}
            exp_annotations:
              summary: "An index takes no writes (shop, index products). Send the request that `tidemark status` gives."
      - {alertname: TidemarkIndexBlocked, eval_time: 4m, exp_alerts: []}

  - name: index_paused begins and ends
    interval: 1m
    input_series:
      - {series: 'tidemark_cause{pipeline="shop", instance="a", code="index_paused", index="products"}', values: 0 1x2 0}
      - {series: 'tidemark_cause{pipeline="shop", instance="b", code="index_paused", index="products"}', values: 0 1x2 0}
    alert_rule_test:
      - {alertname: TidemarkIndexPaused, eval_time: 2m, exp_alerts: []}
      - alertname: TidemarkIndexPaused
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: shop, code: index_paused, index: products}
            exp_annotations:
              summary: "An index is paused after too many failures (shop, index products). See `tidemark failures list`, then run `tidemark failures retry`."
      - {alertname: TidemarkIndexPaused, eval_time: 4m, exp_alerts: []}

  - name: index_suspended begins and ends
    interval: 1m
    input_series:
      - {series: 'tidemark_cause{pipeline="shop", instance="a", code="index_suspended", index="products"}', values: 0 1x2 0}
      - {series: 'tidemark_cause{pipeline="shop", instance="b", code="index_suspended", index="products"}', values: 0 1x2 0}
    alert_rule_test:
      - {alertname: TidemarkIndexSuspended, eval_time: 2m, exp_alerts: []}
      - alertname: TidemarkIndexSuspended
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: shop, code: index_suspended, index: products}
            exp_annotations:
              summary: "An index is suspended (shop, index products). Restore what is missing, or change the definition and rebuild."
      - {alertname: TidemarkIndexSuspended, eval_time: 4m, exp_alerts: []}

  - name: index_abandoned begins and ends
    interval: 1m
    input_series:
      - {series: 'tidemark_cause{pipeline="shop", instance="a", code="index_abandoned", index="products"}', values: 0 1x2 0}
      - {series: 'tidemark_cause{pipeline="shop", instance="b", code="index_abandoned", index="products"}', values: 0 1x2 0}
    alert_rule_test:
      - {alertname: TidemarkIndexAbandoned, eval_time: 2m, exp_alerts: []}
      - alertname: TidemarkIndexAbandoned
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: shop, code: index_abandoned, index: products}
            exp_annotations:
              summary: "An index may lack changes (shop, index products). Run `tidemark verify products --repair`."
      - {alertname: TidemarkIndexAbandoned, eval_time: 4m, exp_alerts: []}

  - name: mass_delete begins and ends
    interval: 1m
    input_series:
      - {series: 'tidemark_cause{pipeline="shop", instance="a", code="mass_delete", index="products"}', values: 0 1x2 0}
      - {series: 'tidemark_cause{pipeline="shop", instance="b", code="mass_delete", index="products"}', values: 0 1x2 0}
    alert_rule_test:
      - {alertname: TidemarkMassDelete, eval_time: 2m, exp_alerts: []}
      - alertname: TidemarkMassDelete
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: shop, code: mass_delete, index: products}
            exp_annotations:
              summary: "A mass delete waits for approval (shop, index products). `tidemark status` says what would go. If that is right, run `tidemark jobs resume ID --force`."
      - {alertname: TidemarkMassDelete, eval_time: 4m, exp_alerts: []}

  - name: server_down begins and ends
    interval: 1m
    input_series:
      - {series: 'tidemark_cause{pipeline="shop", instance="a", code="server_down", server="us"}', values: 0 1x2 0}
      - {series: 'tidemark_cause{pipeline="shop", instance="b", code="server_down", server="us"}', values: 0 1x2 0}
    alert_rule_test:
      - {alertname: TidemarkServerDown, eval_time: 2m, exp_alerts: []}
      - alertname: TidemarkServerDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: shop, code: server_down, server: us}
            exp_annotations:
              summary: "A MySQL server is down (shop, server us). Start it, and its indexes catch up."
      - {alertname: TidemarkServerDown, eval_time: 4m, exp_alerts: []}

  - name: shard_unreadable begins and ends
    interval: 1m
    input_series:
      - {series: 'tidemark_cause{pipeline="shop", instance="a", code="shard_unreadable", index="products"}', values: 0 1x2 0}
      - {series: 'tidemark_cause{pipeline="shop", instance="b", code="shard_unreadable", index="products"}', values: 0 1x2 0}
    alert_rule_test:
      - {alertname: TidemarkShardUnreadable, eval_time: 2m, exp_alerts: []}
      - alertname: TidemarkShardUnreadable
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: shop, code: shard_unreadable, index: products}
            exp_annotations:
              summary: "A shard cannot be read (shop, index products). Fix the table or the grant that `tidemark status` names."
      - {alertname: TidemarkShardUnreadable, eval_time: 4m, exp_alerts: []}

  - name: alias_taken begins and ends
    interval: 1m
    input_series:
      - {series: 'tidemark_cause{pipeline="shop", instance="a", code="alias_taken", index="products"}', values: 0 1x2 0}
      - {series: 'tidemark_cause{pipeline="shop", instance="b", code="alias_taken", index="products"}', values: 0 1x2 0}
    alert_rule_test:
      - {alertname: TidemarkAliasTaken, eval_time: 2m, exp_alerts: []}
      - alertname: TidemarkAliasTaken
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: shop, code: alias_taken, index: products}
            exp_annotations:
              summary: "Another index has taken the alias (shop, index products). `tidemark status` names it. Take the name off it, or rebuild with --adopt."
      - {alertname: TidemarkAliasTaken, eval_time: 4m, exp_alerts: []}

  - name: job_stalled begins and ends
    interval: 1m
    input_series:
      - {series: 'tidemark_cause{pipeline="shop", instance="a", code="job_stalled", index="products"}', values: 0 1x10 0}
      - {series: 'tidemark_cause{pipeline="shop", instance="b", code="job_stalled", index="products"}', values: 0 1x10 0}
    alert_rule_test:
      - {alertname: TidemarkJobStalled, eval_time: 10m, exp_alerts: []}
      - alertname: TidemarkJobStalled
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: shop, code: job_stalled, index: products}
            exp_annotations:
              summary: "A job cannot advance (shop, index products). `tidemark status` says what is in its way."
      - {alertname: TidemarkJobStalled, eval_time: 12m, exp_alerts: []}

  - name: mapping_outgrown begins and ends
    interval: 1m
    input_series:
      - {series: 'tidemark_cause{pipeline="shop", instance="a", code="mapping_outgrown", index="products"}', values: 0 1x30 0}
      - {series: 'tidemark_cause{pipeline="shop", instance="b", code="mapping_outgrown", index="products"}', values: 0 1x30 0}
    alert_rule_test:
      - {alertname: TidemarkMappingOutgrown, eval_time: 30m, exp_alerts: []}
      - alertname: TidemarkMappingOutgrown
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: shop, code: mapping_outgrown, index: products}
            exp_annotations:
              summary: "A mapping cannot hold its values (shop, index products). Searches may be wrong until a rebuild has ended; see `tidemark status`."
      - {alertname: TidemarkMappingOutgrown, eval_time: 32m, exp_alerts: []}

  - name: costly_changes begins and ends
    interval: 1m
    input_series:
      - {series: 'tidemark_cause{pipeline="shop", instance="a", code="costly_changes", index="products"}', values: 0 1x30 0}
      - {series: 'tidemark_cause{pipeline="shop", instance="b", code="costly_changes", index="products"}', values: 0 1x30 0}
    alert_rule_test:
      - {alertname: TidemarkCostlyChanges, eval_time: 30m, exp_alerts: []}
      - alertname: TidemarkCostlyChanges
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: shop, code: costly_changes, index: products}
            exp_annotations:
              summary: "Costly changes keep an index behind (shop, index products). `tidemark status` names the table and the fix."
      - {alertname: TidemarkCostlyChanges, eval_time: 32m, exp_alerts: []}

  - name: rebuild_failed begins and ends
    interval: 1m
    input_series:
      - {series: 'tidemark_cause{pipeline="shop", instance="a", code="rebuild_failed", index="products"}', values: 0 1x2 0}
      - {series: 'tidemark_cause{pipeline="shop", instance="b", code="rebuild_failed", index="products"}', values: 0 1x2 0}
    alert_rule_test:
      - {alertname: TidemarkRebuildFailed, eval_time: 2m, exp_alerts: []}
      - alertname: TidemarkRebuildFailed
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: shop, code: rebuild_failed, index: products}
            exp_annotations:
              summary: "A rebuild has failed (shop, index products). Fix what `tidemark status` quotes, and rebuild again."
      - {alertname: TidemarkRebuildFailed, eval_time: 4m, exp_alerts: []}

  - name: failed_documents begins and ends
    interval: 1m
    input_series:
      - {series: 'tidemark_cause{pipeline="shop", instance="a", code="failed_documents", index="products"}', values: 0 1x10 0}
      - {series: 'tidemark_cause{pipeline="shop", instance="b", code="failed_documents", index="products"}', values: 0 1x10 0}
    alert_rule_test:
      - {alertname: TidemarkFailedDocuments, eval_time: 10m, exp_alerts: []}
      - alertname: TidemarkFailedDocuments
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: shop, code: failed_documents, index: products}
            exp_annotations:
              summary: "Some documents could not be written (shop, index products). See `tidemark failures list`, then run `tidemark failures retry`."
      - {alertname: TidemarkFailedDocuments, eval_time: 12m, exp_alerts: []}

  - name: embeddings_stalled begins and ends
    interval: 1m
    input_series:
      - {series: 'tidemark_cause{pipeline="shop", instance="a", code="embeddings_stalled", index="products"}', values: 0 1x10 0}
      - {series: 'tidemark_cause{pipeline="shop", instance="b", code="embeddings_stalled", index="products"}', values: 0 1x10 0}
    alert_rule_test:
      - {alertname: TidemarkEmbeddingsStalled, eval_time: 10m, exp_alerts: []}
      - alertname: TidemarkEmbeddingsStalled
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: shop, code: embeddings_stalled, index: products}
            exp_annotations:
              summary: "The embedding model gives no vectors (shop, index products). `tidemark status` quotes its error; other fields are up to date."
      - {alertname: TidemarkEmbeddingsStalled, eval_time: 12m, exp_alerts: []}

  - name: drift begins and ends
    interval: 1m
    input_series:
      - {series: 'tidemark_cause{pipeline="shop", instance="a", code="drift", index="products"}', values: 0 1x10 0}
      - {series: 'tidemark_cause{pipeline="shop", instance="b", code="drift", index="products"}', values: 0 1x10 0}
    alert_rule_test:
      - {alertname: TidemarkDrift, eval_time: 10m, exp_alerts: []}
      - alertname: TidemarkDrift
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: shop, code: drift, index: products}
            exp_annotations:
              summary: "An index differs from MySQL (shop, index products). Run `tidemark verify products --repair`."
      - {alertname: TidemarkDrift, eval_time: 12m, exp_alerts: []}

  - name: drift_repaired begins and ends
    interval: 1m
    input_series:
      - {series: 'tidemark_cause{pipeline="shop", instance="a", code="drift_repaired", index="products"}', values: 0 1x2 0}
      - {series: 'tidemark_cause{pipeline="shop", instance="b", code="drift_repaired", index="products"}', values: 0 1x2 0}
    alert_rule_test:
      - {alertname: TidemarkDriftRepaired, eval_time: 2m, exp_alerts: []}
      - alertname: TidemarkDriftRepaired
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: shop, code: drift_repaired, index: products}
            exp_annotations:
              summary: "The audit has repaired wrong documents (shop, index products). Look for writes that bypass the binlog, or that another program makes to the index."
      - {alertname: TidemarkDriftRepaired, eval_time: 4m, exp_alerts: []}

  - name: job_paused begins and ends
    interval: 1m
    input_series:
      - {series: 'tidemark_cause{pipeline="shop", instance="a", code="job_paused", index="products"}', values: 0 1x360 0}
      - {series: 'tidemark_cause{pipeline="shop", instance="b", code="job_paused", index="products"}', values: 0 1x360 0}
    alert_rule_test:
      - {alertname: TidemarkJobLeftPaused, eval_time: 360m, exp_alerts: []}
      - alertname: TidemarkJobLeftPaused
        eval_time: 361m
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: shop, code: job_paused, index: products}
            exp_annotations:
              summary: "A job is paused (shop, index products). Run `tidemark jobs resume ID`."
      - {alertname: TidemarkJobLeftPaused, eval_time: 362m, exp_alerts: []}
