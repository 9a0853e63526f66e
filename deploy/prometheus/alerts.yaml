# Every process reports the figures of the whole pipeline, so the rules take their max.
groups:
  - name: tidemark
    rules:
      # Every other rule is silent when there are no metrics. A retired pipeline fires for a day.
      - alert: TidemarkGone
        expr: |
          max by (pipeline) (max_over_time(tidemark_build_info[1d])) unless on (pipeline) tidemark_build_info
          or (absent(tidemark_build_info) unless on () max_over_time(tidemark_build_info[1d]))
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'No process of {{ or $labels.pipeline "any pipeline" }} can be scraped. Start one, or check the token.'

      - alert: TidemarkTargetDown
        expr: up{job="tidemark"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped. Read its log, and restart it if it is frozen."

      - alert: TidemarkNoLeader
        expr: max by (pipeline) (tidemark_leader) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No process leads {{ $labels.pipeline }}. Start one with the role all or capture."

      - alert: TidemarkStateUnreadable
        expr: max by (pipeline, instance) (tidemark_state_readable) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot read the state of {{ $labels.pipeline }}. Check Elasticsearch."

      - alert: TidemarkStalled
        expr: max by (pipeline, index) (tidemark_stalled) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.index }} has stalled. `tidemark status` names the cause."

      - alert: TidemarkIndexSuspended
        expr: max by (pipeline, index) (tidemark_suspended) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.index }} gets no changes. `tidemark status` says why."

      # Lag grows all through the first load, until which there is no last success.
      - alert: TidemarkLagging
        expr: |
          max by (pipeline, index) (tidemark_lag_seconds) > 60
          unless max by (pipeline, index) (tidemark_last_success_timestamp_seconds) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.index }} is {{ $value | humanizeDuration }} behind MySQL. See `tidemark status`."

      # By the trend, because a healthy pipeline's time left is the retention, which may be short.
      - alert: TidemarkBinlogRunningOut
        expr: |
          max by (pipeline) (tidemark_binlog_time_left_seconds)
          and max by (pipeline) (predict_linear(tidemark_binlog_time_left_seconds[10m], 6 * 3600)) < 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            MySQL may purge the position of {{ $labels.pipeline }} in {{ $value | humanizeDuration }}, which costs
            a full reconcile. Raise binlog_expire_logs_seconds.

      # Well above kafka.max_job_backlog, which a healthy snapshot keeps filled.
      - alert: TidemarkKafkaBacklog
        expr: max by (pipeline) (tidemark_kafka_lag_events) > 50000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanize }} events of {{ $labels.pipeline }} wait in Kafka. Add sinks, or check the cluster's load."

      - alert: TidemarkFailedDocuments
        expr: max by (pipeline, index) (tidemark_failed_documents) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} documents of {{ $labels.index }} could not be written. See `tidemark failures list`."

      - alert: TidemarkDrift
        expr: max by (pipeline, index) (tidemark_drift_remaining_documents) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} documents of {{ $labels.index }} differ from MySQL. Run `tidemark verify --repair`."

      - alert: TidemarkJobLeftPaused
        expr: max by (pipeline, index, job_id, kind) (tidemark_job_paused) == 1
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.kind }} of {{ $labels.index }} is still paused. Run `tidemark jobs resume {{ $labels.job_id }}`."
