# Scrapes the pods of deploy/kubernetes. A `prometheus.io/scrape` annotation could not send the key.
rule_files: [alerts.yml]

scrape_configs:
  - job_name: vaeserve
    # The secret `vaeserve`, mounted in Prometheus's pod. With no key, delete these two lines.
    authorization:
      credentials_file: /etc/prometheus/secrets/vaeserve/api-key
    kubernetes_sd_configs:
      - role: pod
        # Only vaeserve's own, since every pod that matches is sent the key.
        namespaces:
          names: [default]
        selectors:
          - role: pod
            label: app.kubernetes.io/name=vaeserve
            field: status.phase=Running
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_container_port_name]
        regex: http
        action: keep
      - source_labels: [__meta_kubernetes_pod_name]
        target_label: pod
