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

  - name: a failover is quiet, and a lasting vacancy is not
    interval: 1m
    input_series:
      - {series: 'tidemark_leader{pipeline="shop", instance="a"}', values: 1 1 0x10}
      - {series: 'tidemark_leader{pipeline="shop", instance="b"}', values: 0 0 0 1 1 1 0x6}
    alert_rule_test:
      - {alertname: TidemarkNoLeader, eval_time: 2m, exp_alerts: []}
      - {alertname: TidemarkNoLeader, eval_time: 5m, exp_alerts: []}
      - alertname: TidemarkNoLeader
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: shop}
            exp_annotations:
              summary: "No process leads shop. Start one with the role all or capture."

  - name: one process is cut off from the state
    interval: 1m
    input_series:
      - {series: 'tidemark_state_readable{pipeline="shop", instance="a"}', values: 1 0x5}
      - {series: 'tidemark_state_readable{pipeline="shop", instance="b"}', values: 1x6}
    alert_rule_test:
      - {alertname: TidemarkStateUnreadable, eval_time: 2m, exp_alerts: []}
      - alertname: TidemarkStateUnreadable
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: shop, instance: a}
            exp_annotations:
              summary: "a cannot read the state of shop. Check Elasticsearch."

  - name: a stall begins and ends
    interval: 1m
    input_series:
      - {series: 'tidemark_stalled{pipeline="shop", instance="a", index="products"}', values: 0 1 1 1 0}
      - {series: 'tidemark_stalled{pipeline="shop", instance="b", index="products"}', values: 0 1 1 1 0}
      - {series: 'tidemark_stalled{pipeline="shop", instance="a", index="brands"}', values: 0x4}
    alert_rule_test:
      - {alertname: TidemarkStalled, eval_time: 2m, exp_alerts: []}
      - alertname: TidemarkStalled
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: shop, index: products}
            exp_annotations:
              summary: "products has stalled. `tidemark status` names the cause."
      - {alertname: TidemarkStalled, eval_time: 4m, exp_alerts: []}

  - name: one index is suspended
    interval: 1m
    input_series:
      - {series: 'tidemark_suspended{pipeline="shop", instance="a", index="products"}', values: 0 1 1 1 0}
      - {series: 'tidemark_suspended{pipeline="shop", instance="b", index="products"}', values: 0 1 1 1 0}
      - {series: 'tidemark_suspended{pipeline="shop", instance="a", index="brands"}', values: 0x4}
    alert_rule_test:
      - {alertname: TidemarkIndexSuspended, eval_time: 2m, exp_alerts: []}
      - alertname: TidemarkIndexSuspended
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: shop, index: products}
            exp_annotations:
              summary: "products gets no changes. `tidemark status` says why."
      - {alertname: TidemarkIndexSuspended, eval_time: 4m, exp_alerts: []}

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

  - name: failures stay until they are retried
    interval: 1m
    input_series:
      - {series: 'tidemark_failed_documents{pipeline="shop", instance="a", index="products"}', values: 3x10 0}
      - {series: 'tidemark_failed_documents{pipeline="shop", instance="b", index="products"}', values: 3x10 0}
      - {series: 'tidemark_failed_documents{pipeline="shop", instance="a", index="brands"}', values: 0x11}
    alert_rule_test:
      - {alertname: TidemarkFailedDocuments, eval_time: 9m, exp_alerts: []}
      - alertname: TidemarkFailedDocuments
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: shop, index: products}
            exp_annotations:
              summary: "3 documents of products could not be written. See `tidemark failures list`."
      - {alertname: TidemarkFailedDocuments, eval_time: 11m, exp_alerts: []}

  - name: only drift that was not mended counts
    interval: 1m
    input_series:
      - {series: 'tidemark_drift_remaining_documents{pipeline="shop", instance="a", index="products"}', values: 2x10}
      - {series: 'tidemark_drift_remaining_documents{pipeline="shop", instance="b", index="products"}', values: 2x10}
      - {series: 'tidemark_drift_found_documents{pipeline="shop", instance="a", index="brands", kind="stale"}', values: 5x10}
      - {series: 'tidemark_drift_remaining_documents{pipeline="shop", instance="a", index="brands"}', values: 0x10}
    alert_rule_test:
      - {alertname: TidemarkDrift, eval_time: 9m, exp_alerts: []}
      - alertname: TidemarkDrift
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: shop, index: products}
            exp_annotations:
              summary: "2 documents of products differ from MySQL. Run `tidemark verify --repair`."

  - name: a paused job is forgotten
    interval: 1m
    input_series:
      - {series: 'tidemark_job_paused{pipeline="shop", instance="a", index="products", job_id="7", kind="rebuild"}', values: 1x360}
      - {series: 'tidemark_job_paused{pipeline="shop", instance="b", index="products", job_id="7", kind="rebuild"}', values: 1x360}
      - {series: 'tidemark_job_paused{pipeline="shop", instance="a", index="brands", job_id="8", kind="replay"}', values: 0x360}
    alert_rule_test:
      - {alertname: TidemarkJobLeftPaused, eval_time: 5h59m, exp_alerts: []}
      - alertname: TidemarkJobLeftPaused
        eval_time: 6h
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: shop, index: products, job_id: "7", kind: rebuild}
            exp_annotations:
              summary: "The rebuild of products is still paused. Run `tidemark jobs resume 7`."
