global:
  # Short, because a simulator passes through a day of drift in seconds.
  scrape_interval: 2s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: exod  # the alerts and dashboards look for this name
    static_configs:
      - targets: ["exod:9570"]
