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

  # One alert for each critical cause and each warning. docs/operations.md lists them.
  - name: tidemark-causes
    rules:
      - alert: TidemarkStateUnreadable
        expr: max by (pipeline, code, instance) (tidemark_cause{code="cluster_unreachable"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The search cluster is unreachable ({{ $labels.pipeline }}, instance {{ $labels.instance }}). Check the cluster and the network."

      - alert: TidemarkStateRefused
        expr: max by (pipeline, code, instance) (tidemark_cause{code="state_unreadable"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The stored state cannot be read ({{ $labels.pipeline }}, instance {{ $labels.instance }}). Run `tidemark check`."

      - alert: TidemarkMySQLUnreachable
        expr: max by (pipeline, code) (tidemark_cause{code="mysql_unreachable"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "MySQL is unreachable ({{ $labels.pipeline }}). Start MySQL, or check the network."

      - alert: TidemarkMySQLLoginRefused
        expr: max by (pipeline, code) (tidemark_cause{code="mysql_login_refused"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "MySQL refuses the login ({{ $labels.pipeline }}). Restore the account, or give Tidemark its new password."

      - alert: TidemarkMySQLUnusable
        expr: max by (pipeline, code) (tidemark_cause{code="mysql_unusable"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "MySQL answers, but cannot be used ({{ $labels.pipeline }}). Fix what `tidemark status` quotes."

      - alert: TidemarkNoLeader
        expr: max by (pipeline, code) (tidemark_cause{code="no_leader"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No process is following MySQL ({{ $labels.pipeline }}). Start `tidemark run` with the role all or capture."

      - alert: TidemarkKafkaUnreachable
        expr: max by (pipeline, code) (tidemark_cause{code="kafka_unreachable"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Kafka is unreachable ({{ $labels.pipeline }}). Start the brokers, or check the network."

      - alert: TidemarkKafkaPartitionStuck
        expr: max by (pipeline, code) (tidemark_cause{code="kafka_partition_stuck"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "A Kafka partition is stuck ({{ $labels.pipeline }}). Read the sinks' logs, and restart the one that has the partition."

      - alert: TidemarkReplicationStopped
        expr: max by (pipeline, code) (tidemark_cause{code="replication_stopped"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "MySQL's replication has stopped ({{ $labels.pipeline }}). See SHOW REPLICA STATUS, then START REPLICA."

      - alert: TidemarkStalled
        expr: max by (pipeline, code) (tidemark_cause{code="stalled"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Work has stalled ({{ $labels.pipeline }}). Run `tidemark status`, which names the stage."

      - alert: TidemarkIndexBlocked
        expr: max by (pipeline, code, index) (tidemark_cause{code="index_blocked"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "An index takes no writes ({{ $labels.pipeline }}, index {{ $labels.index }}). Send the request that `tidemark status` gives."

      - alert: TidemarkIndexPaused
        expr: max by (pipeline, code, index) (tidemark_cause{code="index_paused"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "An index is paused after too many failures ({{ $labels.pipeline }}, index {{ $labels.index }}). See `tidemark failures list`, then run `tidemark failures retry`."

      - alert: TidemarkIndexSuspended
        expr: max by (pipeline, code, index) (tidemark_cause{code="index_suspended"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "An index is suspended ({{ $labels.pipeline }}, index {{ $labels.index }}). Restore what is missing, or change the definition and rebuild."

      - alert: TidemarkIndexAbandoned
        expr: max by (pipeline, code, index) (tidemark_cause{code="index_abandoned"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "An index may lack changes ({{ $labels.pipeline }}, index {{ $labels.index }}). Run `tidemark verify {{ $labels.index }} --repair`."

      - alert: TidemarkMassDelete
        expr: max by (pipeline, code, index) (tidemark_cause{code="mass_delete"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "A mass delete waits for approval ({{ $labels.pipeline }}, index {{ $labels.index }}). `tidemark status` says what would go. If that is right, run `tidemark jobs resume ID --force`."

      - alert: TidemarkServerDown
        expr: max by (pipeline, code, server) (tidemark_cause{code="server_down"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "A MySQL server is down ({{ $labels.pipeline }}, server {{ $labels.server }}). Start it, and its indexes catch up."

      - alert: TidemarkShardUnreadable
        expr: max by (pipeline, code, index) (tidemark_cause{code="shard_unreadable"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "A shard cannot be read ({{ $labels.pipeline }}, index {{ $labels.index }}). Fix the table or the grant that `tidemark status` names."

      - alert: TidemarkAliasTaken
        expr: max by (pipeline, code, index) (tidemark_cause{code="alias_taken"}) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Another index has taken the alias ({{ $labels.pipeline }}, index {{ $labels.index }}). `tidemark status` names it. Take the name off it, or rebuild with --adopt."

      - alert: TidemarkJobStalled
        expr: max by (pipeline, code, index) (tidemark_cause{code="job_stalled"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A job cannot advance ({{ $labels.pipeline }}, index {{ $labels.index }}). `tidemark status` says what is in its way."

      - alert: TidemarkMappingOutgrown
        expr: max by (pipeline, code, index) (tidemark_cause{code="mapping_outgrown"}) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "A mapping cannot hold its values ({{ $labels.pipeline }}, index {{ $labels.index }}). Searches may be wrong until a rebuild has ended; see `tidemark status`."

      - alert: TidemarkCostlyChanges
        expr: max by (pipeline, code, index) (tidemark_cause{code="costly_changes"}) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Costly changes keep an index behind ({{ $labels.pipeline }}, index {{ $labels.index }}). `tidemark status` names the table and the fix."

      - alert: TidemarkRebuildFailed
        expr: max by (pipeline, code, index) (tidemark_cause{code="rebuild_failed"}) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "A rebuild has failed ({{ $labels.pipeline }}, index {{ $labels.index }}). Fix what `tidemark status` quotes, and rebuild again."

      - alert: TidemarkFailedDocuments
        expr: max by (pipeline, code, index) (tidemark_cause{code="failed_documents"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Some documents could not be written ({{ $labels.pipeline }}, index {{ $labels.index }}). See `tidemark failures list`, then run `tidemark failures retry`."

      - alert: TidemarkEmbeddingsStalled
        expr: max by (pipeline, code, index) (tidemark_cause{code="embeddings_stalled"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The embedding model gives no vectors ({{ $labels.pipeline }}, index {{ $labels.index }}). `tidemark status` quotes its error; other fields are up to date."

      - alert: TidemarkDrift
        expr: max by (pipeline, code, index) (tidemark_cause{code="drift"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "An index differs from MySQL ({{ $labels.pipeline }}, index {{ $labels.index }}). Run `tidemark verify {{ $labels.index }} --repair`."

      - alert: TidemarkDriftRepaired
        expr: max by (pipeline, code, index) (tidemark_cause{code="drift_repaired"}) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The audit has repaired wrong documents ({{ $labels.pipeline }}, index {{ $labels.index }}). Look for writes that bypass the binlog, or that another program makes to the index."

      - alert: TidemarkJobLeftPaused
        expr: max by (pipeline, code, index) (tidemark_cause{code="job_paused"}) == 1
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "A job is paused ({{ $labels.pipeline }}, index {{ $labels.index }}). Run `tidemark jobs resume ID`."
