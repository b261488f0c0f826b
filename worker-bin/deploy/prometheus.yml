# For compose.yaml.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: windlass
    # A service's name resolves to each of its containers, so `--scale worker=3` gives three targets.
    dns_sd_configs:
      - names: [worker, serve]
        type: A
        port: 9350
        refresh_interval: 10s
    # The dashboards and the alerts tell installations apart by this label.
    relabel_configs:
      - target_label: namespace
        replacement: compose
