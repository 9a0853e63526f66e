global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  # The alerts expect this job name. Scrape every process: only the leader knows that it leads.
  - job_name: tidemark
    authorization:
      credentials_file: tidemark-token # holds http.token
    static_configs:
      - targets: ["127.0.0.1:7878"]
    # In Kubernetes, instead of static_configs:
    # dns_sd_configs:
    #   - {names: [tidemark.NAMESPACE.svc.cluster.local], type: A, port: 7878}
