apiVersion: 1
providers:
  - name: wavegauge
    type: file
    options:
      path: /var/lib/grafana/dashboards
