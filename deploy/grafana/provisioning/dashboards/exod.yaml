apiVersion: 1
providers:
  - name: exod
    folder: exod
    type: file
    options:
      path: /etc/grafana/dashboards
